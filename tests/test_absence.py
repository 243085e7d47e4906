"""From good examples alone, with the real encoder: a tray that lacks one of its items."""

import numpy as np
import onnxruntime
import pytest

import fewpix
from fewpix.deploy.export import export
from tests.conftest import ROOT
from tests.scenes import SLOTS, tray

EXAMPLES = 4


@pytest.fixture(scope="module")
def trays(tmp_path_factory):
    file = tmp_path_factory.mktemp("trays") / "trays.fewpix"
    fewpix.fit({"good": [tray(number) for number in range(EXAMPLES)]}).save(file)
    return fewpix.load(file)


def unknown(classifier, photos):
    return [row.unknown for row in classifier.predict(photos)]


def test_a_missing_item_is_marked_though_others_look_the_same(trays):
    assert unknown(trays, [tray(10), tray(11), tray(12, without=0), tray(13, without=4)]) == [False, False, True, True]


def test_a_tray_may_lie_further_off_than_any_example_did(trays):
    assert unknown(trays, [tray(14, shift=(70, -40)), tray(15, without=2, shift=(70, -40))]) == [False, True]


def test_the_heat_map_peaks_where_the_item_should_be(trays):
    photo = tray(16, without=5, shift=(-60, 30))
    heat = trays.heatmap(photo)
    peak = (np.array(np.unravel_index(heat.argmax(), heat.shape))[::-1] + 0.5) / heat.shape[::-1] * photo.size
    assert np.abs(peak - np.add(SLOTS[5], (-60, 30))).max() < 70


def test_an_item_that_a_later_good_example_lacks_is_optional(trays):
    grown = fewpix.fit({"good": [tray(17, without=0), tray(18, without=0)]}, base=trays)
    assert unknown(grown, [tray(19, without=0), tray(20, without=4)]) == [False, True]


def test_the_export_notices_it_too(trays, tmp_path):
    export(trays, tmp_path / "trays.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "trays.onnx")
    photos = tray(10), tray(12, without=0)
    assert [session.run(["unknown"], {"image": np.asarray(photo)})[0] for photo in photos] == [False, True]


def test_a_format_6_file_gives_the_same_verdicts():
    stored = fewpix.load(ROOT / "tests/stored/format6.fewpix")
    assert unknown(stored, [tray(10), tray(12, without=0)]) == [False, True]
