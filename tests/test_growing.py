"""Adding to a classifier whose photos are gone, and the interfaces for engineers."""

import shutil
from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import fewpix
from fewpix.classifier.recall import recall_examples, recall_folder
from fewpix.sklearn import FewpixClassifier
from tests.conftest import ROOT, SAMPLE
from tests.serving import serving
from tests.tiny import encoded, fill, picture


@pytest.fixture
def old(tiny, tmp_path):
    """A classifier of red and green, whose examples have been deleted."""
    gone = fill(tmp_path / "gone", 8, colours=["green", "red"])
    fewpix.fit(gone, encoder=tiny).save(tmp_path / "old.fewpix")
    shutil.rmtree(gone)
    return tmp_path / "old.fewpix"


def test_growing_gives_what_fitting_afresh_does(cli, old, tiny, examples, photos, tmp_path):
    cli("fit", fill(tmp_path / "more", 8, colours=["blue"]), "--from", old, "--unlabelled", photos, "-o", old)
    afresh = fewpix.fit({name: examples / name for name in ("green", "red", "blue")}, encoder=tiny, unlabelled=photos)
    grown = fewpix.load(old)
    assert (grown.classes, grown.report.counts) == (afresh.classes, [8, 8, 8])
    assert_allclose(grown.probabilities(photos), afresh.probabilities(photos), atol=1e-6)


def test_a_picture_given_again_counts_once_and_keeps_its_new_class(old):
    again = fewpix.fit({"Red": [picture("red", 0), picture("red", 50)]}, base=old)
    files = {"red": encoded(picture("red", 0)), "green": encoded(picture("red", 1))}
    assert again.classes == ["green", "red"]
    assert fewpix.fit(files, base=old).report.counts == [9, 7]
    assert len(fewpix.fit({"red": b"junk"}, base=old).report.unreadable) == 1
    assert len(recall_examples(fewpix.fit({"Red": picture("red", 51)}, base=again))) == 19


def test_what_was_learned_from_a_folder_is_kept(tiny, examples, photos):
    first = fewpix.fit(examples, encoder=tiny, unlabelled=photos)
    assert len(recall_folder(first)) == fewpix.fit({"red": picture("red", 77)}, base=first).report.unlabelled == 30


def test_a_self_trained_kernel_starts_with_the_examples_keys(tiny, examples, photos):
    fitted = fewpix.fit(examples, encoder=tiny, unlabelled=photos)
    (own,), (examples_only,) = fitted.model.head.kernels, fitted.model.novelty.head.kernels
    features = recall_folder(fitted).astype(float)
    assert_allclose(own.similarities(features)[:, :24], examples_only.similarities(features), atol=1e-6)


def test_the_kernels_keys_give_the_examples_back(colours):
    exact, restored = (
        np.stack([each.features for each in recall_examples(classifier)])
        for classifier in (colours, replace(colours, memory=None))
    )
    for component in colours.model.head.kernels[0].components:
        rows = component.normaliser(restored.astype(float))
        assert (rows * component.normaliser(exact.astype(float))).sum(1).min() > 0.99


def test_a_format_1_file_grows():
    stored = fewpix.load(ROOT / "tests/stored/format1.fewpix")
    new = next(path for path in sorted((SAMPLE / "examples").iterdir()) if path.name not in stored.classes)
    grown = fewpix.fit(new, base=stored)
    assert (grown.classes, grown.report.counts) == ([*stored.classes, new.name], [2, 2, 4])
    assert fewpix.fit({"cat": SAMPLE / "examples/gravel/gravel1.jpg"}, base=stored).report.counts == [3, 1]
    photos = [SAMPLE / f"photos/{name}5.jpg" for name in grown.classes]
    assert [row.label for row in grown.predict(photos)] == grown.classes


def test_the_page_learns_without_the_old_photos(old, tmp_path):
    with serving(old, "--project", tmp_path / "project", cwd=tmp_path) as api:
        files = [("file", (f"{number}.png", encoded(picture("blue", number)))) for number in range(3)]
        labels = {each["id"]: ["blue"] for each in api.post("/page/upload", files=files).json()}
        api.post("/page/label", json={"labels": labels, "create": True}).raise_for_status()
        (tmp_path / "new.fewpix").write_bytes(api.get("/page/classifier").content)
    grown = fewpix.load(tmp_path / "new.fewpix")
    assert grown.report.counts == [8, 8, 3]
    assert [row.label for row in grown.predict(picture(name, 60) for name in grown.classes)] == grown.classes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "dinov2-s14"}, "grows on the features"),
        ({"tags": True}, "cannot grow"),
        ({"method": "tip"}, "auto"),
    ],
)
def test_what_cannot_grow_is_refused(old, options, message):
    with pytest.raises(fewpix.FewpixError, match=message):
        fewpix.fit(base=old, **options)


def test_data_frames_go_in_and_come_out(tiny, examples, photos, colours):
    paths = sorted(examples.glob("*/*"))
    frame = pandas.DataFrame({"Path": paths, "Label": [path.parent.name for path in paths], "site": 3.5})
    assert (fewpix.fit(frame, encoder=tiny).probabilities(photos) == colours.probabilities(photos)).all()
    rows = pandas.DataFrame(colours.predict(photos))
    assert colours.evaluate(rows).accuracy == 1
    estimator = FewpixClassifier(encoder=tiny).fit(frame[["Path"]], frame["Label"])
    assert estimator.predict(rows[["path"]]).tolist() == rows["label"].tolist()


def test_probabilities_and_features_have_a_row_for_each_input(colours, tiny, photos):
    paths = [photos / "red/100.png", photos / "blue/100.png", photos / "red/100.png"]
    assert colours.probabilities(paths).argmax(1).tolist() == [2, 0, 2]
    features = fewpix.embed(paths, encoder=tiny)
    assert (features.shape, features.dtype, (features[0] == features[2]).all()) == ((3, 32), np.float32, True)
    assert_allclose(np.linalg.norm(fewpix.embed(paths, encoder=tiny, feature="stage2"), axis=1), 1, atol=1e-5)
    assert fewpix.embed([], encoder=tiny).shape == (0, 32)
    with pytest.raises(fewpix.FewpixError, match="Give one of stage1"):
        fewpix.embed(paths, encoder=tiny, feature="last")


def test_a_catch_all_keeps_its_rule_when_a_class_is_added():
    examples, photos = {name: SAMPLE / "examples" / name for name in ("cat", "coffee")}, SAMPLE / "photos/brick5.jpg"
    grown = fewpix.fit(classes=["rocket"], base=fewpix.fit(examples, classes=["something else"]))
    afresh = fewpix.fit(examples, classes=["something else", "rocket"])
    (grown_row,), (fresh_row,) = (each.predict(photos, probabilities=True) for each in (grown, afresh))
    assert grown_row.probabilities == pytest.approx(fresh_row.probabilities, abs=0.02)
