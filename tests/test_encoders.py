import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

import fewpix
from fewpix.arrays import unit
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.text_tower import LearnedPrompts
from fewpix.encoders.weights import find_weights
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from tests.conftest import SAMPLE
from tests.tiny import make_encoder, picture

PATHS = [str(SAMPLE / "photos" / name) for name in ("cat5.jpg", "rocket.jpg", "grass5.jpg")]
TEXTS = ["A photo of a T-shirt_cat, café &amp; C++.", "word " * 200]


@pytest.mark.parametrize("name", ["siglip2-b16", "clip-rn50", "clip-b32"])
def test_each_backend_gives_open_clips_own_features(name):
    weights = find_weights(name)
    model, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{weights.folder}")
    tokens = open_clip.get_tokenizer(f"local-dir:{weights.folder}")(TEXTS)
    with torch.no_grad():
        images = model.eval().encode_image(torch.stack([preprocess(Image.open(path)) for path in PATHS]), True).numpy()
        texts = model.encode_text(tokens, True).numpy()
    for device, least in (("cpu", 0.999), ("torch-cpu", 0.99999)):
        encoder = Encoder(weights, device)
        assert (encoder.tokenizer(TEXTS) == tokens.numpy()).all()
        assert (unit(encoder.images(list(map(Photo, PATHS)))[:, encoder.layout.final]) * images).sum(1).min() > least
        assert (encoder.texts(TEXTS) * texts).sum(1).min() > least
    prompts = LearnedPrompts(model, encoder.tokenizer, "cpu", False)
    start = len(encoder.tokenizer.ids("")) - 1
    vectors = prompts._tower.embedding(torch.from_numpy(encoder.tokenizer(["a photo of"])))[:, start : start + 3]
    assert prompts(vectors, ["cat."]).detach().numpy()[0] @ encoder.texts(["a photo of cat."])[0] > 0.9999


@pytest.fixture
def counted(tiny, cold_cache, monkeypatch):
    """An encoder with an empty cache, and a list that grows with each picture that it computes."""
    encoder, calls = open_encoder(tiny), []
    real = encoder.backend.images
    monkeypatch.setattr(encoder.backend, "images", lambda pixels, *rest: calls.extend(pixels) or real(pixels, *rest))
    return encoder, calls


def test_the_cache_goes_by_content(counted, tmp_path):
    encoder, calls = counted
    picture("red").save(tmp_path / "a.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    red = encoder.images([Photo(str(tmp_path / "a.png"))])
    assert (encoder.images([Photo(str(tmp_path / "copy.png"))]) == red).all()
    assert len(calls) == 1
    picture("blue").save(tmp_path / "a.png")
    assert (encoder.images([Photo(str(tmp_path / "a.png"))]) != red).any()


def test_other_weights_under_the_same_path_are_another_encoder(tmp_path, examples, monkeypatch):
    monkeypatch.setenv("FEWPIX_DEVICE", "torch-cpu")
    folder, photo = str(make_encoder(tmp_path / "model")), [Photo("", picture("red"))]
    before, classifier = open_encoder(folder).images(photo), fewpix.fit(examples, encoder=folder)
    make_encoder(tmp_path / "model", seed=1)
    assert (open_encoder(folder).images(photo) != before).any()
    with pytest.raises(fewpix.FewpixError, match="has changed"):
        list(classifier.predict(examples))


def test_a_damaged_row_is_computed_again(counted, cold_cache, photos):
    encoder, calls = counted
    whole = encoder.images(list(Finder(photos)))
    with sqlite3.connect(cold_cache / "features/features-v1.sqlite") as connection:
        connection.execute("UPDATE features SET features = zeroblob(length(features)) WHERE rowid = 3")
    assert (encoder.images(list(Finder(photos))) == whole).all()
    assert len(calls) == len(whole) + 1


@pytest.mark.parametrize("blocked", ["features/features-v1.sqlite", "features"])
def test_work_goes_on_with_a_ruined_or_unwritable_cache(cold_cache, colours, photos, blocked):
    (cold_cache / blocked).parent.mkdir(exist_ok=True)
    (cold_cache / blocked).write_bytes(os.urandom(9000))
    assert colours.evaluate(photos).accuracy == 1


def test_the_cache_keeps_to_its_size_and_drops_the_oldest(cold_cache, monkeypatch):
    monkeypatch.setenv("FEWPIX_CACHE_GB", "0.001")
    cache, keys = FeatureCache(), [b"%d" % number for number in range(300)]
    for key in keys:
        cache.put({key: Stored(np.ones(5000, np.float16), b"")})
    assert 50 < len(kept := cache.get(keys)) <= 100
    assert set(kept) == set(keys[-len(kept) :])


def test_damaged_converted_weights_are_made_again(tiny, cold_cache, colours, photos):
    expected, name = list(colours.predict(photos)), f"{find_weights(tiny).revision}-v1"
    source = (cold_cache / "encoders" / name).resolve()
    shutil.rmtree(cold_cache)
    weights = shutil.copytree(source, cold_cache / "encoders" / name) / "stage2.bin"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert (
        Encoder(find_weights(tiny), "cpu").images([Photo(expected[0].path)])
        == colours.encoder.images([Photo(expected[0].path)])
    ).all()
    assert any(weights.read_bytes())


def test_a_feature_that_is_not_a_number_is_an_error_and_is_not_cached(counted, monkeypatch):
    encoder, _ = counted
    with monkeypatch.context() as patch:
        patch.setattr(encoder.backend, "images", lambda *_: [np.full(encoder.layout.width, np.nan, np.float16)])
        assert "not numbers" in next(encoder.stream([Photo("", picture("red"))])).error
    assert np.isfinite(encoder.images([Photo("", picture("red"))])).all()


def test_half_precision_overflow_is_redone_in_single(tiny):
    backend, pixels = Encoder(find_weights(tiny), "torch-cpu").backend, [np.asarray(picture("red", size=(32, 32)))]
    backend._loaded[0].visual.conv1.weight.mul_(1e6)
    single, backend.half = backend.images(pixels, None, None)[0], True
    assert not np.isfinite(backend._run(torch.from_numpy(np.stack(pixels)), True, None)[0]).all()
    assert (backend.images(pixels, None, None)[0] == single).all()


@pytest.mark.parametrize("device", ["cpu", "torch-cpu"])
def test_features_do_not_depend_on_the_batch(tiny, photos, monkeypatch, device):
    monkeypatch.setenv("FEWPIX_CACHE_GB", "0")
    encoder, found = Encoder(find_weights(tiny), device), list(Finder(photos))
    monkeypatch.setattr(encoder.cache, "get", lambda keys: {})
    assert (encoder.images(found)[[17, 5]] == encoder.images([found[17], found[5]])).all()


def test_missing_or_cut_weights_are_an_error(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPIX_DEVICE", "torch-cpu")
    weights = shutil.copytree(tiny, tmp_path / "model") / "open_clip_model.safetensors"
    for spoil in (lambda: weights.write_bytes(weights.read_bytes()[:9000]), weights.unlink):
        spoil()
        with pytest.raises(fewpix.FewpixError, match="Cannot load the encoder"):
            fewpix.fit(classes=["cat", "dog"], encoder=str(weights.parent))


def python(code, **environment):
    kept = {name: value for name, value in os.environ.items() if name not in fewpix.TELEMETRY_OFF}
    return subprocess.run([sys.executable, "-c", code], env=kept | environment, capture_output=True, text=True)


def test_threads_that_start_together_do_not_deadlock(tiny, colours):
    code = f"""
import faulthandler, threading, numpy as np, fewpix.encoders.encoder as module
faulthandler.dump_traceback_later(30, exit=True)
backend, start = module.open_encoder({tiny!r}).backend, threading.Barrier(8)
backend._compiled_stages()
work = lambda: (start.wait(), backend.images([np.zeros((32, 32, 3), np.uint8)], None, None))
for thread in [threading.Thread(target=work) for _ in range(8)]:
    thread.start()
"""
    assert [python(code, FEWPIX_THREADS="8").returncode for _ in range(4)] == [0] * 4


def test_a_failed_download_is_an_error(loopback, tmp_path):
    address, _ = loopback(lambda request: (404, {}))
    done = python("import fewpix; fewpix.fit(classes='cat,dog')", HF_ENDPOINT=address, HF_HOME=str(tmp_path))
    assert "FewpixError: Cannot download the encoder" in done.stderr


def test_telemetry_is_off_on_import_and_a_downloaded_model_needs_no_network_or_torch(loopback):
    find_weights("siglip2-b16")
    address, seen = loopback(lambda request: (500, {}))
    code = f"""
import os, sys, fewpix
assert [os.environ[name] for name in ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")] == ["1", "1"]
print(next(fewpix.fit(classes="cat,offline rocket").predict({PATHS[0]!r})).label, "torch" in sys.modules)
"""
    done = python(code, HF_ENDPOINT=address, https_proxy=address, http_proxy=address, CI="")
    assert (done.stdout, seen) == ("cat False\n", []), done.stderr
