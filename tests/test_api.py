import asyncio
import http.client
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import fewpix
from fewpix.classifier.rows import Detail
from fewpix.deploy.http import bodies
from fewpix.deploy.http.batcher import Batcher
from fewpix.images.photo import Photo
from tests.serving import serving
from tests.tiny import encoded, fill, picture


@pytest.fixture(scope="module")
def home(tmp_path_factory, examples):
    home = fill(tmp_path_factory.mktemp("home"), 2, first=30)
    (home / "outside").symlink_to(examples)
    (home / "red/outside.png").symlink_to(examples / "red/0.png")
    return home


@pytest.fixture(scope="module")
def api(saved, home):
    with serving(saved, "--project", home / "project", cwd=home) as client:
        yield client


def begin_upload(api, size):
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port, timeout=20)
    connection.request(
        "POST", "/predict", headers={"Content-Length": size, "Content-Type": "multipart/form-data; boundary=a"}
    )
    return closing(connection)


def test_concurrent_requests_get_pythons_answers(api, colours, photos):
    def ask(path):
        files = [("file", (path.name, path.read_bytes())), ("file", ("<b>.jpg", b"junk"))]
        return api.post(
            "/predict", files=files, params={"top": 1 + int(path.stem) % 2, "probabilities": int(path.stem) % 3 == 0}
        ).json()

    paths = sorted(photos.glob("*/*"))
    with ThreadPoolExecutor(8) as pool:
        for path, row, (good, bad) in zip(
            paths, colours.predict(paths, probabilities=True), pool.map(ask, paths), strict=True
        ):
            assert (good["path"], good["label"], good["confidence"]) == (path.name, row.label, row.confidence)
            assert good["probabilities"] == (row.probabilities if int(path.stem) % 3 == 0 else None)
            assert len(good["runners_up"]) == int(path.stem) % 2
            assert (bad["path"], bad["label"], bad["error"]) == ("<b>.jpg", None, "not a picture in a supported format")


def test_health_and_openapi(api):
    assert api.get("/health").json() == {"status": "ok"}
    assert set(api.get("/openapi.json").json()["paths"]) == {"/predict", "/health"}


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "example.org"}],
)
def test_other_sites_cannot_drive_it(api, headers):
    assert api.post("/predict", files={"file": b"x"}, headers=headers).status_code == 403
    assert api.get("/page/state", headers=headers).status_code == 403


def test_requests_past_a_limit_are_refused_at_once(api):
    with begin_upload(api, bodies.MAX_BODY_BYTES + 1) as connection:
        assert connection.getresponse().status == 413
    assert api.post("/predict", content=iter([b"x"])).status_code == 411
    assert api.post("/predict", files=[("file", b"x")] * (bodies.MAX_FILES + 1)).status_code == 413


def test_only_bytes_that_have_arrived_fill_the_queue(api):
    with ExitStack() as stack:
        uploads = [stack.enter_context(begin_upload(api, bodies.MAX_BODY_BYTES)) for _ in range(8)]
        assert api.post("/predict", files={"file": b"x"}).status_code == 200
        for upload in uploads[: bodies.MAX_WAITING_BYTES // bodies.MAX_BODY_BYTES]:
            upload.send(bytes(bodies.MAX_BODY_BYTES - 1))
        time.sleep(0.3)
        refused = api.post("/predict", files={"file": b"x"})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    time.sleep(0.3)
    assert api.post("/predict", files={"file": b"x"}).status_code == 200


def test_a_body_that_ends_inside_its_second_file_is_refused(api):
    request = api.build_request("POST", "/predict", files=[("file", encoded(picture("red")))] * 2)
    headers = {"Content-Type": request.headers["Content-Type"]}
    assert len(api.post("/predict", content=request.read(), headers=headers).json()) == 2
    assert api.post("/predict", content=request.read()[:-500], headers=headers).status_code == 400


def test_a_stalled_upload_times_out(monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.05)
    scope, sent = {"type": "http", "method": "POST", "headers": [(b"content-length", b"9")]}, asyncio.Queue()
    asyncio.run(bodies.Bodies(None)(scope, asyncio.Queue().get, sent.put))
    assert sent.get_nowait()["status"] == 408


def test_a_stalled_upload_does_not_keep_the_server_from_stopping(saved, home):
    with serving(saved, "--project", home / "stopping", cwd=home) as api, begin_upload(api, 1000):
        assert api.get("/health").status_code == 200
        api.process.terminate()
        assert api.process.wait(timeout=bodies.STALL_SECONDS - 2) is not None
        assert "Traceback" not in api.process.stderr.read()


def test_scripts_get_their_type_whatever_the_registry_says(saved, home, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import mimetypes; mimetypes.add_type('text/plain', '.js')")
    with serving(saved, "--project", tmp_path / "project", cwd=home, PYTHONPATH=str(tmp_path)) as api:
        assert api.get("/static/page.js").headers["Content-Type"].startswith("text/javascript")


def test_it_serves_nothing_outside_its_folders(api, examples):
    top = api.get("/page/folders").json()
    assert (top["above"], "outside" in [each["name"] for each in top["folders"]]) == (None, False)
    api.post("/page/open", json={"id": top["id"]})
    while (state := api.get("/page/state").json())["busy"]:
        time.sleep(0.05)
    assert state["total"] == 6
    for name in (str(examples / "red/0.png"), "../../etc/passwd"):
        assert api.get("/page/picture", params={"id": name}).status_code == 404
    assert api.get("/static/%2e%2e/app.py").status_code == 404


def test_another_address_needs_a_token(cli, saved, home):
    assert "FEWPIX_TOKEN" in cli("serve", saved, "--host", "0.0.0.0", code=1).err
    token = "a-long-enough-secret"
    with serving(saved, "--project", home / "other", cwd=home, FEWPIX_TOKEN=token) as api:
        assert [api.get(path).status_code for path in ("/", "/page/state", "/?token=wrong", "/health")] == [
            401,
            401,
            401,
            200,
        ]
        assert (
            api.post("/predict", files={"file": b"x"}, headers={"Authorization": f"Bearer {token}"}).status_code == 200
        )
        assert api.get("/", params={"token": token}, follow_redirects=True).status_code == 200
        assert api.get("/page/folders").json()["folders"] == []
        example = next(iter(api.get("/page/state").json()["labels"]["labels"]))
        assert api.get("/page/picture", params={"id": example}).status_code == 404


def test_a_request_that_is_refused_fails_no_other_of_its_batch(tiny, examples, monkeypatch):
    tags = fewpix.fit(examples, encoder=tiny, tags=True)
    monkeypatch.setattr("fewpix.deploy.http.batcher._THREADS", 0)
    batcher, photos = Batcher(lambda: tags), [Photo(str(examples / "red/0.png"))]
    good, bad = (batcher.submit(photos, Detail(top)) for top in (1, 2))
    threading.Thread(target=batcher._serve, daemon=True).start()
    assert (good.result()[0].label, "no runners-up" in str(bad.exception())) == ("red", True)
