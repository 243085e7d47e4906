import csv
import io
import json
import os
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

import fewpix
from fewpix.cli import main
from fewpix.files import cache_folder
from tests.browsing import chromium, watched_page
from tests.tiny import fill, make_encoder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "sample"


def use_cache(patch, folder):
    """Empty features, but the converted encoders, which take a while to make."""
    (encoders := cache_folder() / "encoders").mkdir(parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    (folder / "encoders").symlink_to(encoders.resolve())
    patch.setenv("FEWPIX_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWPIX_DEVICE", "cpu")
        yield use_cache(patch, tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cold_cache(monkeypatch, tmp_path):
    return use_cache(monkeypatch, tmp_path / "cache")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(make_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("examples"), 8)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("photos"), 10, first=100)


@pytest.fixture(scope="session")
def colours(tiny, examples):
    return fewpix.fit(examples, encoder=tiny)


@pytest.fixture(scope="session")
def saved(colours, tmp_path_factory):
    colours.save(path := tmp_path_factory.mktemp("saved") / "colours.fewpix")
    return path


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsysbinary):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ending.value.code or 0, *map(os.fsdecode, capsysbinary.readouterr()))
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def loopback():
    """Starts servers that answer with `reply(request) -> (status, body[, headers])` and keep each request."""
    servers = []

    def start(reply):
        seen = []

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.append(request := {"path": self.path, "headers": self.headers, **json.loads(body or "{}")})
                status, content, *headers = reply(request)
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for pair in {
                    "Content-Type": "application/json",
                    "Content-Length": len(content),
                    **dict(*headers),
                }.items():
                    self.send_header(*pair)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_HEAD = do_POST = do_CONNECT = answer

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}", seen

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
