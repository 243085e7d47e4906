import base64
import io
import shutil

import pytest
from PIL import Image

import fewpix
from fewpix.datasets.descriptions import read_class_file
from fewpix.encoders.sources import find_weights
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.research.describe.wording import DEFAULT_SUMMARISER, Shortener, clean
from tests.conftest import SAMPLE
from tests.tiny import fill

SOON = {"retry-after-ms": "1"}


def said(content, ending="stop"):
    return 200, {
        "choices": [{"index": 0, "finish_reason": ending, "message": {"role": "assistant", "content": content}}]
    }


def failed(status, message="no", **details):
    return status, {"error": {"message": message, **details}}, SOON


@pytest.fixture
def describe(cli, loopback, tiny, tmp_path):
    """Runs `describe` on one red photo, or on `folder`, against a server that gives these replies in turn."""
    one = fill(tmp_path / "one", 1, colours=["red"])

    def run(*replies, folder=one, code=0):
        waiting = list(replies)
        address, seen = loopback(lambda request: waiting.pop(0) if waiting[1:] else waiting[0])
        options = ("--server", address, "--model", "eyes", "--encoder", tiny, "--concurrency", 2)
        outcome = cli("describe", folder, "-o", tmp_path / "out", *options, code=code)
        file = tmp_path / "out/red.txt"
        return read_class_file(file) if file.exists() else {}, seen, outcome.err

    return run


def test_a_server_gets_a_jpeg_and_the_class_but_not_openais_credentials(describe, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-organisation")
    lines, (request,), _ = describe(said("## Title\n* **Very** red \\n thing 🙂"))
    assert lines == {"red/0.png": "Title Very red thing"}
    text, image = request["messages"][0]["content"]
    assert (request["path"], text["text"][:21]) == ("/v1/chat/completions", "This image shows red.")
    kind, content = image["image_url"]["url"].split(",")
    assert (kind, Image.open(io.BytesIO(base64.b64decode(content))).format) == ("data:image/jpeg;base64", "JPEG")
    assert "secret" not in str(request["headers"])


@pytest.mark.parametrize(
    "first",
    [
        said("It is", "length"),
        said(None),
        failed(503),
        failed(429),
        failed(400, "Use 'max_completion_tokens' instead."),
    ],
)
def test_passing_trouble_is_tried_again(describe, first):
    lines, seen, _ = describe(first, said("Red."))
    assert (lines, len(seen)) == ({"red/0.png": "Red."}, 2)


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        (said("It is", "length"), 2, "cut off"),
        (said(None), 2, "empty"),
        (said("<think>hm</think> ***"), 1, "empty"),
        (said("", "content_filter"), 1, "declined"),
        (failed(413, "too big"), 1, "too big"),
        (failed(500, "no projector"), 4, "no projector"),
        (failed(429, type="insufficient_quota"), 1, "quota is spent"),
        (failed(401), 1, "FEWPIX_API_KEY"),
        ((200, b"<html>", {"Content-Type": "text/html"}), 1, "not a chat completion"),
    ],
)
def test_a_bad_answer_is_never_kept(describe, reply, requests, message):
    lines, seen, err = describe(reply, code=1)
    assert (lines, len(seen)) == ({}, requests)
    assert message in err


def test_photos_do_not_follow_a_redirect(describe, loopback):
    elsewhere, leaked = loopback(lambda request: said("Red."))
    assert describe((307, {}, {"Location": elsewhere}), code=1)[0] == {}
    assert not leaked


def test_a_rerun_asks_only_for_what_is_missing_and_fit_takes_the_result(describe, tiny, tmp_path):
    folder = fill(tmp_path / "set/examples", 2)
    shutil.move(folder / "red/1.png", folder / "red/with space.png")
    fill(tmp_path / "set/test", 2, first=50)
    assert len(describe(failed(400), said("Plain."), folder=tmp_path / "set")[1]) == 6
    lines, seen, _ = describe(said("Plain."), folder=tmp_path / "set")
    assert (set(lines), len(seen)) == ({"red/0.png", "red/with space.png"}, 1)
    assert fewpix.fit(folder, method="idea", descriptions=tmp_path / "out", encoder=tiny).report.counts == [2, 2, 2]


def test_a_long_answer_is_kept_when_the_server_then_stops_the_run(describe, tmp_path, monkeypatch):
    monkeypatch.setattr(Shortener, "summarise", lambda self, texts: [self.trim(text) for text in texts])
    monkeypatch.setattr("fewpix.research.describe.server.thread_map", lambda ask, items, *_: map(ask, items))
    folder = fill(tmp_path / "two", 2, colours=["red"])
    lines, _, err = describe(said("It is red. " * 60), failed(401), folder=folder, code=1)
    assert (list(lines), "FEWPIX_API_KEY" in err) == (["red/0.png"], True)


def test_the_real_local_model_describes_a_photo(cli, tmp_path):
    (folder := tmp_path / "examples/pet").mkdir(parents=True)
    shutil.copy(SAMPLE / "examples/cat/cat1.jpg", folder)
    cli("describe", folder.parent, "-o", tmp_path / "out", "--question", "Which animal is this? Answer in a few words.")
    assert "cat" in read_class_file(tmp_path / "out/pet.txt")["pet/cat1.jpg"].lower()


def test_bart_brings_a_long_answer_within_the_encoders_limit():
    tokenizer = Tokenizer(find_weights("siglip2-b16"))
    shortener = Shortener(tokenizer, DEFAULT_SUMMARISER)
    parts = ("wings", "tail", "legs", "beak", "head", "back", "belly", "neck", "chest")
    answer = "A wren sits on a mossy branch. " + " ".join(
        f"Its {part} look brown in the evening light." for part in parts
    )
    assert not tokenizer.fits(answer)
    wren, robin = shortener.summarise([answer, answer.replace("A wren sits on a mossy", "A robin sings on a")])
    assert (tokenizer.fits(wren), tokenizer.fits(robin), "wren" in wren, "robin" in robin) == (True,) * 4
    assert tokenizer.fits(shortener.trim("猫" * 500))


def test_cleaning_keeps_the_words():
    assert clean("1. A [wren](http://x), 10–12 cm.\x1b[0m\n\n- `brown`_back") == "A wren, 10–12 cm. brown back"
