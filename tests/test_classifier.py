import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_score

import fewpix
from fewpix.datasets.labelled import Labelled
from fewpix.images.photo import Photo
from fewpix.methods import METHODS, method_names
from fewpix.sklearn import FewpixClassifier
from tests.conftest import SAMPLE, use_cache
from tests.tiny import COLOURS, fill, picture


def labels(rows):
    return [row.label for row in rows]


def test_the_real_model_on_the_sample_by_examples_names_and_sentences():
    paths = sorted((SAMPLE / "photos").iterdir())
    truth = [path.stem.rstrip("0123456789") for path in paths]
    taught = list(fewpix.fit(SAMPLE / "examples").predict(paths))
    assert labels(taught)[:-1] == truth[:-1]
    assert taught[-1].unknown
    assert sum(row.unknown for row in taught) <= 2
    assert labels(fewpix.fit(classes=["cat", "coffee", "rocket"]).predict([paths[4], paths[8], paths[-1]])) == [
        "cat",
        "coffee",
        "rocket",
    ]
    assert labels(fewpix.fit(classes={"a": "a rocket on its pad", "b": "a tabby"}).predict([paths[-1], paths[4]])) == [
        "a",
        "b",
    ]
    mixed = fewpix.fit({"0": SAMPLE / "examples/cat", "1": paths[8], "rocket": []})
    assert labels(mixed.predict([paths[4], paths[9], paths[-1]])) == ["0", "1", "rocket"]


def test_an_encoder_without_text_learns_from_examples_alone():
    paths = [SAMPLE / "photos" / name for name in ("cat5.jpg", "gravel5.jpg", "rocket.jpg")]
    *known, stranger = fewpix.fit(SAMPLE / "examples", encoder="dinov2-s14").predict(paths)
    assert (labels(known), stranger.unknown) == (["cat", "gravel"], True)
    for options, message in [
        ({"classes": ["rocket"]}, "reads no text, and 'rocket' has only its name"),
        ({"method": "zero-shot"}, "needs an encoder that reads text"),
        ({"descriptions": {str(path): "a thing" for path in SAMPLE.glob("examples/*/*")}}, "reads no text"),
    ]:
        with pytest.raises(fewpix.FewpixError, match=message):
            fewpix.fit(SAMPLE / "examples", encoder="dinov2-s14", **options)


def test_two_encoders_give_one_answer_whatever_the_cache_holds(tiny, examples, tmp_path, monkeypatch):
    both, seen = f"dinov2-s14+{tiny}", [picture(name, seed) for name in COLOURS for seed in range(200, 240)]
    fewpix.fit(examples, encoder=both, unlabelled=seen).save(tmp_path / "a.fewpix")
    fitted = fewpix.load(tmp_path / "a.fewpix")
    unseen = [picture(colour, seed) for colour in [*COLOURS, (120, 100, 50)] for seed in range(300, 304)]
    use_cache(monkeypatch, tmp_path / "cold")
    cold = list(fitted.predict(unseen))
    assert labels(cold)[:12] == [name for name in COLOURS for _ in range(4)]
    widths = {len(item.features) for item in fitted.encode(Photo("", each) for each in unseen)}
    assert min(widths) < fitted.extractor.layout.sections[1].start < max(widths)
    list(fitted.predict(unseen, nearest=1))
    assert list(fitted.predict(unseen)) == cold
    with pytest.raises(fewpix.FewpixError, match="tip uses one encoder"):
        fewpix.fit(examples, encoder=both, method="tip")


@pytest.mark.parametrize("method", method_names())
def test_every_method_fits_from_files_and_is_saved(method, tiny, examples, photos, tmp_path):
    options = {"settings": {"epochs": 20}} if "epochs" in METHODS[method].settings else {}
    if METHODS[method].needs_descriptions:
        options["descriptions"] = {str(path): f"all {path.parent.name}" for path in examples.glob("*/*")}
    fitted = fewpix.fit(examples, method=method, encoder=tiny, shots=3, **options)
    fitted.save(tmp_path / "a.fewpix")
    loaded = fewpix.load(tmp_path / "a.fewpix")
    assert list(loaded.predict(photos, top=2, nearest=1)) == list(fitted.predict(photos, top=2, nearest=1))
    assert (loaded.report, loaded.method, loaded.wording) == (fitted.report, method, fitted.wording)
    assert loaded.report.counts == [3, 3, 3]
    # The tiny text tower is untrained: it leaves some methods at chance, and misleads those that mix it in.
    if method not in ("zero-shot", "clip-adapter", "coop"):
        assert loaded.evaluate(photos).accuracy > 0.6


def test_paths_images_arrays_and_bytes_give_one_answer(colours, photos):
    path = photos / "green/100.png"
    rows = colours.predict([path, Image.open(path), np.asarray(Image.open(path)), path.read_bytes()])
    assert len({replace(row, path="") for row in rows}) == 1
    in_memory = fewpix.fit({name: [picture(name)] for name in COLOURS}, encoder=colours.passes[0].encoder)
    assert labels(in_memory.predict(path)) == ["green"]


def test_runners_up_and_nearest_examples(colours, examples):
    (row,) = colours.predict(examples / "red/3.png", top=5, nearest=2)
    assert row.confidence + sum(share for _, share in row.runners_up) == pytest.approx(1, abs=1e-3)
    assert row.nearest[0] == str(examples / "red/3.png")
    assert "/red/" in row.nearest[1]


def test_rows_stream(colours):
    taken = []
    endless = (taken.append(seed) or picture("red", seed) for seed in range(10**9))
    assert next(colours.predict(endless)).label == "red"
    assert len(taken) < 1000


def test_a_label_is_the_same_whatever_the_cache_holds(tiny, examples, tmp_path, monkeypatch):
    seen = [picture(name, seed) for name in COLOURS for seed in range(200, 260)]
    quick, other = (fewpix.fit(examples, encoder=tiny, unlabelled=seen, shots=shots) for shots in (8, 2))
    assert quick.model.exits
    assert not fewpix.fit(examples, encoder=tiny, unlabelled=seen, exact=True).model.exits
    unseen = [
        picture(colour, seed) for colour in [*COLOURS, (120, 100, 50), (120, 50, 120)] for seed in range(300, 320)
    ]
    use_cache(monkeypatch, tmp_path / "cold")
    cold = list(quick.predict(unseen))
    widths = {len(item.features) for item in quick.encode(Photo("", each) for each in unseen)}
    assert len(widths) > 1
    assert list(quick.predict(unseen)) == cold
    for number, first in enumerate([other, quick.exact()]):
        use_cache(monkeypatch, tmp_path / str(number))
        list(first.predict(unseen))
        assert list(quick.predict(unseen)) == cold
    assert [replace(next(quick.predict(each)), path=row.path) for each, row in zip(unseen, cold, strict=True)] == cold


def test_fit_names_suspect_examples(tiny, tmp_path):
    folder = fill(tmp_path, 8)
    picture("blue", 50).save(folder / "red/wrong.png")
    shutil.copy(folder / "green/0.png", folder / "blue/twice.png")
    (folder / "red/empty.png").touch()
    report = fewpix.fit(folder, encoder=tiny).report
    assert (str(folder / "red/wrong.png"), "red", "blue") in report.mislabelled
    assert (str(folder / "blue/twice.png"), str(folder / "green/0.png")) in report.duplicates
    assert report.unreadable == [(str(folder / "red/empty.png"), "empty file")]
    assert ("red", "blue", 1) in report.confusions


@pytest.mark.parametrize("names", [("0", "1"), ("type_a", "type_b"), ("C++", "C#"), ("t-shirt", "tshirt")])
def test_names_that_say_nothing_need_examples(tiny, examples, names):
    fitted = fewpix.fit(dict(zip(names, (examples / "red", examples / "blue"), strict=True)), encoder=tiny)
    assert labels(fitted.predict([picture("red", 99), picture("blue", 99)])) == list(names)
    with pytest.raises(fewpix.FewpixError, match="Add examples, or describe it"):
        fewpix.fit(classes=names, encoder=tiny)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": []}, "needs 1 to 10,000 classes"),
        ({"classes": [f"kind {i}" for i in range(10_001)]}, "needs 1 to 10,000 classes"),
        ({"examples": Labelled(["a", "b"], [Photo("")] * 200_001, [0] * 200_001)}, "limit is 200,000 examples"),
        ({"classes": "cat,dog", "method": "magic"}, "Use one of auto, zero-shot"),
        ({"classes": "cat,dog", "method": "idea"}, "needs --descriptions"),
        ({"classes": "cat,dog", "encoder": "magic"}, "Use siglip2-b16"),
        ({"classes": "cat,dog", "encoder": "clip-b32+"}, "Name each once"),
        ({"examples": "nowhere"}, "does not exist"),
    ],
)
def test_bad_input_is_refused_before_any_encoding(options, message):
    with pytest.raises(fewpix.FewpixError, match=message):
        fewpix.fit(**{"encoder": "missing"} | options)


def test_evaluation_matches_classes_by_name(colours, photos):
    result = colours.evaluate({"RED": photos / "red", "blue": [photos / "blue", photos / "red/100.png"]})
    assert (result.count, result.accuracy) == (21, 20 / 21)
    assert result.balanced_accuracy == pytest.approx((1 + 10 / 11) / 2)
    assert result.confusion.tolist() == [[10, 0, 1], [0, 0, 0], [0, 0, 10]]
    red = result.per_class["red"]
    assert [red[name] for name in ("count", "recall", "precision", "f1")] == [10, 1, 10 / 11, 20 / 21]
    assert red["recall_interval"] == pytest.approx((0.025**0.1, 1))
    assert result.accuracy_interval == pytest.approx(binomtest(20, 21).proportion_ci())
    true = [answer.true == "red" for answer in result.answers]
    assert red["average_precision"] == pytest.approx(average_precision_score(true, result.probabilities[:, 2]))
    assert red["precision_recall"][-1]["precision"] == 10 / 11
    assert sum(band["count"] for band in result.to_dict()["calibration"]) == 21
    with pytest.raises(fewpix.FewpixError, match="the test has pink"):
        colours.evaluate({"pink": photos / "red"})


def test_evaluation_scores_classes_that_the_classifier_lacks_as_strangers(tiny, examples, photos):
    result = fewpix.fit({name: examples / name for name in ("red", "green")}, encoder=tiny).evaluate(photos)
    assert (result.count, result.accuracy, result.classes) == (20, 1, ["red", "green"])
    strangers = result.to_dict()["strangers"]
    assert (strangers["auroc"], strangers["per_class"]) == (1, {"blue": {"count": 10, "caught": 1, "passed_as": {}}})


def test_the_estimator_works_in_cross_val_score(tiny, photos):
    paths = sorted(photos.glob("*/*"))
    numbers = [len(path.parent.name) for path in paths]
    assert (
        cross_val_score(FewpixClassifier(encoder=tiny), paths, numbers, cv=3, error_score="raise").tolist() == [1] * 3
    )
    fitted = FewpixClassifier(encoder=tiny).fit(np.array(list(map(str, paths))), numbers)
    assert fitted.predict([paths[0], paths[0]]).tolist() == [4, 4]
