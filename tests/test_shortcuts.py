"""8-bit arithmetic and drafts, and the devices on which they do or do not pay."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import fewpix
from fewpix.arrays import unit
from fewpix.encoders.backends import int8_trial
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.extractor import open_extractor
from fewpix.images import decode
from fewpix.images.photo import Photo
from tests.conftest import SAMPLE, use_cache
from tests.processes import python
from tests.tiny import COLOURS, picture

NAMES = ("cat", "coffee", "gravel")


def crops(name, seeds):
    sources = [Image.open(path) for path in sorted(SAMPLE.glob(f"**/{name}?.jpg"))]
    corners = (np.random.default_rng(seed).uniform(0, 0.3, 2) for seed in seeds)
    return [
        (source := sources[seed % len(sources)]).crop(tuple(np.tile(source.size, 2) * [*corner, *(corner + 0.7)]))
        for seed, corner in zip(seeds, corners, strict=True)
    ]


@pytest.fixture(scope="module")
def folder():
    return [crop for name in NAMES for crop in crops(name, range(36))]


@pytest.fixture(scope="module")
def drafting(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("drafting") / "a.fewpix"
    fewpix.fit({name: SAMPLE / "examples" / name for name in NAMES}, unlabelled=folder).save(path)
    return fewpix.load(path)


@pytest.fixture
def eight_bits(monkeypatch):
    """Seven bits for the weights are right on every CPU."""
    bits = int8_trial.weight_bits() or 7
    monkeypatch.setattr(int8_trial, "weight_bits", lambda: bits)


def test_eight_bit_features_stay_close(eight_bits):
    photos = [Photo(str(path)) for path in sorted((SAMPLE / "photos").iterdir())[::4]]
    plain, quick = (unit(open_extractor(int8=int8).images(photos)[:, -768:]) for int8 in (False, True))
    assert 0.97 < (plain * quick).sum(1).min() < 1 - 1e-5


def test_eight_bits_are_chosen_on_evidence_and_never_with_exact(tiny, examples, eight_bits, monkeypatch, tmp_path):
    seen = [picture(name, seed) for name in COLOURS for seed in range(40)]
    fewpix.fit(examples, encoder=tiny, unlabelled=seen).save(tmp_path / "a.fewpix")
    assert fewpix.load(tmp_path / "a.fewpix").extractor.main.int8
    assert not fewpix.load(tmp_path / "a.fewpix").exact().extractor.main.int8
    assert not fewpix.fit(examples, encoder=tiny, unlabelled=seen, exact=True).int8
    assert not fewpix.fit(examples, encoder=tiny, unlabelled=seen[:50]).int8
    monkeypatch.setattr("fewpix.classifier.precision._LEAST_COSINE", 1.1)
    assert not fewpix.fit(examples, encoder=tiny, unlabelled=seen).int8


def test_a_cpu_whose_sums_overflow_never_gets_eight_bit_weights():
    code = "from fewpix.encoders.backends import int8_trial as t; t._LEAST_SPEED_UP = 0; print(t.run_trial())"
    assert python(code, OV_CPU_MAX_ISA="AVX2", ONEDNN_MAX_CPU_ISA="AVX2").stdout in ("7\n", "None\n")


def test_the_trial_is_run_once_and_refuses_what_is_no_faster(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPIX_CACHE", str(tmp_path))
    monkeypatch.setattr(int8_trial, "_LEAST_SPEED_UP", 1000)
    assert int8_trial.weight_bits() is None
    int8_trial._remembered.cache_clear()
    monkeypatch.delattr(int8_trial, "run_trial")
    assert int8_trial.weight_bits() is None


def test_a_tower_gives_the_same_features_whole_and_in_stages():
    encoder = open_encoder("dinov2-s14", int8=True, size=112)
    pixels = [encoder.weights.resize(Image.open(SAMPLE / "photos/cat5.jpg"))]
    (whole,), (staged,) = (encoder.backend.images(pixels, exit_tests=tests) for tests in ([], [lambda _: False]))
    assert (whole.features == staged.features).all()


def test_drafts_settle_easy_photos_and_leave_a_stranger_to_the_classifier(drafting):
    photos = [*(crop for name in NAMES for crop in crops(name, range(50, 54))), SAMPLE / "photos/rocket.jpg"]
    *known, stranger = drafting.predict(photos)
    assert ([row.label for row in known], stranger.unknown) == ([name for name in NAMES for _ in range(4)], True)
    encoded = list(drafting.encode(Photo("", photo) for photo in photos[:-1]))
    assert sum(not len(each.features) for each in encoded) > 6
    assert drafting.report.saving > 2
    assert not drafting.exact().drafts


def test_a_drafts_answer_is_the_same_whatever_the_cache_holds(drafting, tmp_path, monkeypatch):
    photos = [*crops("cat", range(60, 63)), *crops("brick", range(2))]
    use_cache(monkeypatch, tmp_path / "cold")
    cold = list(drafting.predict(photos))
    assert [replace(row, nearest=()) for row in drafting.predict(photos, nearest=1)] == cold
    assert list(drafting.predict(photos)) == cold


def test_a_large_jpeg_is_decoded_again_only_if_no_draft_settles_it(drafting, tmp_path, monkeypatch):
    for name, photo in (("easy", crops("gravel", [70])[0]), ("hard", Image.open(SAMPLE / "photos/rocket.jpg"))):
        photo.resize((1600, 1400)).save(tmp_path / f"{name}.jpg")
    sizes, decoded = [], decode._Decoded
    monkeypatch.setattr(decode, "_Decoded", lambda image, *rest: sizes.append(image.size) or decoded(image, *rest))
    easy, hard = (next(drafting.encode([Photo(str(tmp_path / f"{name}.jpg"))])) for name in ("easy", "hard"))
    assert (len(easy.features), sizes[:2]) == (0, [(200, 175)] * 2)
    use_cache(monkeypatch, tmp_path / "cold")
    assert (hard.features == drafting.extractor.images([hard.photo])[0]).all()


def test_drafts_are_not_prepared_for_a_folder_that_is_already_encoded(folder):
    examples = {name: SAMPLE / "examples" / name for name in NAMES}
    assert not fewpix.fit(examples, unlabelled=folder, only_these=True).drafts
