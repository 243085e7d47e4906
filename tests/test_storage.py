"""The classifier file. Those in `stored/` were written by the release of their format, and stay as they are."""

import json
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import fewpix
from fewpix.classifier.storage import schema
from fewpix.classifier.storage.fields import Record
from fewpix.images.photo import Photo
from tests.conftest import ROOT, SAMPLE
from tests.scenes import SUBJECTS, scene
from tests.test_instruments import tiff

STORED = ROOT / "tests/stored"


def test_a_format_1_file_gives_the_same_labels():
    stored = fewpix.load(STORED / "format1.fewpix")
    expected = json.loads((STORED / "format1.json").read_text())
    rows = list(stored.predict(SAMPLE / "photos" / name for name in expected))
    assert [row.label for row in rows] == [label for label, _ in expected.values()]
    assert [row.confidence for row in rows] == pytest.approx([share for _, share in expected.values()], abs=0.05)
    assert stored.model.exits
    assert stored.report.counts == [2, 2]


def test_a_format_2_file_gives_the_same_labels():
    stored = fewpix.load(STORED / "format2.fewpix")
    assert "close-up" in stored.looks_at
    rows = list(stored.predict(scene(subject, 3)[0] for subject in SUBJECTS))
    assert [row.label for row in rows] == list(SUBJECTS)
    assert min(row.confidence for row in rows) > 0.9


@pytest.mark.parametrize("name", ["format3", "format3-names", "format3-good", "format3-tags"])
def test_format_3_files_give_the_same_rows_and_grow(name):
    stored, expected = fewpix.load(STORED / f"{name}.fewpix"), json.loads((STORED / "format3.json").read_text())[name]
    for photo, (label, confidence, familiarity) in expected.items():
        (row,) = stored.predict(SAMPLE / "photos" / photo)
        assert (row.label, row.confidence) == (label, pytest.approx(confidence, abs=0.08))
        assert row.familiarity == pytest.approx(familiarity, abs=0.2)
    assert fewpix.fit(base=stored).report.counts == stored.report.counts


def thermal(path):
    """Two 16-bit bands, of which the second holds the picture."""
    grey = np.asarray(Image.open(path).convert("L"), "u2")
    return tiff(np.stack([29_000 + grey // 8, 29_000 + 4 * grey]), photometric="minisblack", planarconfig="separate")


@pytest.mark.parametrize(("kind", "read"), [("drafts", str), ("deep", thermal)])
def test_format_4_files_give_the_same_rows(kind, read):
    stored = fewpix.load(STORED / f"format4-{kind}.fewpix")
    assert (bool(stored.drafts), stored.rendering.bands) == ((True, ()) if kind == "drafts" else (False, (2, 1, 1)))
    for photo, (label, confidence, familiarity) in json.loads((STORED / "format4.json").read_text())[kind].items():
        (row,) = stored.predict([read(SAMPLE / "photos" / photo)])
        assert row.unknown == (familiarity < 0)
        assert row.unknown or (row.label, row.confidence) == (label, pytest.approx(confidence, abs=0.08))


def test_a_format_5_file_gives_the_same_rows():
    stored = fewpix.load(STORED / "format5.fewpix")
    assert all(each.key_logit_scale for each in stored.model.exits)
    for photo, (label, confidence) in json.loads((STORED / "format5.json").read_text()).items():
        (row,) = stored.predict(SAMPLE / photo)
        assert (row.label, row.confidence) == (label, pytest.approx(confidence, abs=0.08))


@pytest.mark.parametrize("kind", ["exits", "names", "lamp", "adapter", "one-stage"])
def test_every_part_of_format_1_gives_its_old_answers_also_when_saved_again(kind, tmp_path):
    answers = np.load(STORED / "format1-answers.npz")
    fewpix.load(STORED / f"format1-{kind}.fewpix").save(tmp_path / "again.fewpix")
    stored = fewpix.load(tmp_path / "again.fewpix")
    prediction = stored.model.predict(answers["features"][:, -stored.model.head.width :])
    np.testing.assert_allclose(prediction.probabilities, answers[kind][:, :-1], atol=1e-7)
    np.testing.assert_allclose(prediction.familiarity, answers[kind][:, -1], atol=1e-7)
    assert (stored.int8, bool(stored.model.exits)) == (kind == "exits",) * 2
    assert stored.passes[0].inner_layers == (kind != "one-stage")


def test_a_classifier_fitted_without_inner_layers_gets_the_final_feature_alone(colours, examples):
    whole = colours.extractor
    final_only = replace(colours, passes=(replace(colours.passes[0], inner_layers=False),)).extractor
    photos = [Photo(str(examples / "red/0.png"))]
    assert (final_only.images(photos) == whole.images(photos)[:, whole.layout.final]).all()


def test_the_schema_leaves_no_field_out():
    records = [each for each in vars(schema).values() if isinstance(each, Record)]
    for record in records:
        built = record.build if is_dataclass(record.build) else fewpix.Classifier
        assert set(record.fields) == {field.name for field in fields(built)}


def test_equal_fits_give_equal_bytes(tiny, examples, photos, tmp_path):
    for name in "abc":
        command = ["fit", examples, "--encoder", tiny, "--unlabelled", photos, "-o", tmp_path / name]
        subprocess.run([sys.executable, "-m", "fewpix", *command], check=True, capture_output=True)
    fewpix.load(tmp_path / "a").save(tmp_path / "saved again")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_damaged_and_newer_files_say_what_to_do(saved, tmp_path):
    whole, file = saved.read_bytes(), tmp_path / "a.fewpix"
    for content in (b"", whole[:50], whole[:-10], whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]):
        file.write_bytes(content)
        with pytest.raises(fewpix.FewpixError, match="is damaged"):
            fewpix.load(file)
    safetensors.numpy.save_file({}, file, {"format": str(schema.FORMAT + 1), "fewpix": "{}"})
    with pytest.raises(fewpix.FewpixError, match="Upgrade fewpix"):
        fewpix.load(file)
