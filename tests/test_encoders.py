import json
import os
import shutil
import sqlite3

import numpy as np
import open_clip
import pytest
import safetensors.torch
import torch

import fewpix
from fewpix.encoders.backends import Output
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.encoders.passes import Pass
from fewpix.encoders.sources import find_weights
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from tests.processes import python
from tests.tiny import make_encoder, picture


def fresh(name, device):
    return Extractor((Pass(Encoder(find_weights(name), device)),))


@pytest.fixture
def counted(tiny, cold_cache, monkeypatch):
    """An encoder with an empty cache, and a list that grows with each picture that it computes."""
    encoder, calls = open_extractor(tiny), []
    real = encoder.main.backend.images
    monkeypatch.setattr(
        encoder.main.backend, "images", lambda pixels, **rest: calls.extend(pixels) or real(pixels, **rest)
    )
    return encoder, calls


def test_features_have_names_and_each_encoders_are_its_own(tiny):
    photos, both = [Photo("", picture("red"))], open_extractor(f"{tiny}+dinov2-s14")
    alone, columns = open_extractor("dinov2-s14"), both.layout.columns
    assert list(columns)[7:] == [*(f"dinov2-s14/stage{number}" for number in range(1, 7)), "dinov2-s14/final"]
    assert (both.images(photos)[:, columns["dinov2-s14/final"]] == alone.images(photos)[:, -384:]).all()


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
    before, classifier = open_extractor(folder).images(photo), fewpix.fit(examples, encoder=folder)
    make_encoder(tmp_path / "model", seed=1)
    assert (open_extractor(folder).images(photo) != before).any()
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
    expected, name = list(colours.predict(photos)), f"{find_weights(tiny).revision}-32px-v3"
    source = (cold_cache / "encoders" / name).resolve()
    shutil.rmtree(cold_cache)
    weights = shutil.copytree(source, cold_cache / "encoders" / name) / "stage2.bin"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert (
        fresh(tiny, "cpu").images([Photo(expected[0].path)]) == colours.extractor.images([Photo(expected[0].path)])
    ).all()
    assert any(weights.read_bytes())


def test_a_feature_that_is_not_a_number_is_an_error_and_is_not_cached(counted, monkeypatch):
    encoder, _ = counted
    with monkeypatch.context() as patch:
        patch.setattr(encoder.main.backend, "images", lambda *_, **__: [Output(np.full(encoder.layout.width, np.nan))])
        assert "not numbers" in next(encoder.stream([Photo("", picture("red"))])).error
    assert np.isfinite(encoder.images([Photo("", picture("red"))])).all()


@pytest.mark.parametrize("device", ["cpu", "torch-cpu"])
def test_features_do_not_depend_on_the_batch(tiny, photos, monkeypatch, device):
    monkeypatch.setenv("FEWPIX_CACHE_GB", "0")
    encoder, found = fresh(tiny, device), list(Finder(photos))
    monkeypatch.setattr(encoder.main.cache, "get", lambda keys: {})
    together, apart = encoder.images(found)[[17, 5]], encoder.images([found[17], found[5]])
    np.testing.assert_allclose(together, apart, rtol=0, atol=0 if device == "cpu" else 0.004)


def test_missing_or_cut_weights_are_an_error(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPIX_DEVICE", "torch-cpu")
    weights = shutil.copytree(tiny, tmp_path / "model") / "open_clip_model.safetensors"
    for spoil in (lambda: weights.write_bytes(weights.read_bytes()[:9000]), weights.unlink):
        spoil()
        with pytest.raises(fewpix.FewpixError, match="Cannot load the encoder"):
            fewpix.fit(classes=["cat", "dog"], encoder=str(weights.parent))


def test_threads_that_start_together_do_not_deadlock(tiny, colours):
    code = f"""
import faulthandler, threading, numpy as np, fewpix.encoders.encoder as module
faulthandler.dump_traceback_later(30, exit=True)
backend, start = module.open_encoder({tiny!r}).backend, threading.Barrier(8)
backend._runs(False, ())
work = lambda: (start.wait(), backend.images([np.zeros((32, 32, 3), np.uint8)]))
for thread in [threading.Thread(target=work) for _ in range(8)]:
    thread.start()
"""
    assert [python(code, FEWPIX_THREADS="8").returncode for _ in range(4)] == [0] * 4


def test_a_failed_download_is_an_error(loopback, tmp_path):
    address, _ = loopback(lambda request: (404, {}))
    done = python("import fewpix; fewpix.fit(classes='cat,dog')", HF_ENDPOINT=address, HF_HOME=str(tmp_path))
    assert "FewpixError: Cannot download the encoder" in done.stderr


def test_a_gated_model_says_how_to_get_it(loopback, tmp_path):
    address, _ = loopback(lambda request: (401, {}, {"X-Error-Code": "GatedRepo"}))
    code = "import fewpix; fewpix.fit(classes='cat,dog', encoder='hf-hub:some/model')"
    assert "is a gated model" in python(code, HF_ENDPOINT=address, HF_HOME=str(tmp_path)).stderr


def test_a_model_that_a_saved_classifier_fetched_serves_fit_offline(loopback, tmp_path):
    real = find_weights("dinov2-s14").folder
    (snapshot := tmp_path / real.relative_to(real.parents[2])).parent.mkdir(parents=True)
    snapshot.symlink_to(real)
    address, seen = loopback(lambda request: (500, {}))
    code = "from fewpix.encoders.sources import find_weights; print(find_weights('dinov2-s14').revision)"
    assert (python(code, HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=address).stdout, seen) == (f"{real.name}\n", [])


@pytest.mark.parametrize("name", ["clip-rn50", "hf-hub:timm/resnet50_clip.openai"])
def test_files_that_timm_left_do_not_hide_a_models_text_tower(name, tmp_path):
    real = find_weights("clip-rn50").folder
    shutil.copytree(real.parents[1] / "refs", tmp_path / real.parents[1].name / "refs")
    (snapshot := tmp_path / real.relative_to(real.parents[2])).mkdir(parents=True)
    described = {
        "architecture": "resnet50_clip",
        "pretrained_cfg": {"input_size": [3, 224, 224], "mean": [], "std": []},
    }
    (snapshot / "config.json").write_text(json.dumps(described))
    (snapshot / "model.safetensors").touch()
    (snapshot / "open_clip_model.safetensors").touch()  # spares the test a download
    code = f"from fewpix.encoders.sources import find_weights; print(find_weights({name!r}).has_text)"
    assert python(code, HF_HUB_CACHE=str(tmp_path)).stdout == "True\n"


def test_the_separator_is_stripped_as_open_clip_does_for_clipa(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    marks = {"pad_token": "<pad>", "sep_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(marks))
    config = json.loads((folder / "open_clip_config.json").read_text())
    config["model_cfg"]["text_cfg"]["tokenizer_kwargs"]["strip_sep_token"] = True
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    texts = ["a wren", "long " * 40]
    tokens = Tokenizer(find_weights(str(folder)))(texts)
    assert (tokens == open_clip.get_tokenizer(f"local-dir:{folder}")(texts).numpy()).all()
    assert 29 not in tokens


def test_a_checkpoint_may_be_in_bfloat16(tmp_path):
    safetensors.torch.save_file({"table": torch.eye(3, dtype=torch.bfloat16)}, tmp_path / "model.safetensors")
    code = f"""
import pathlib, numpy
from fewpix.encoders.architectures.checkpoint import Checkpoint, Weights
print(Checkpoint(Weights("", "", pathlib.Path({str(tmp_path)!r}))).rows("table", numpy.array([1])))
"""
    assert python(code).stdout == "[[0. 1. 0.]]\n"
