"""Good examples alone, with the real encoders, on a shared background with small things pasted on it."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import fewpix
from fewpix.checks.anomalies import fit_anomaly_test
from fewpix.classifier.learning import fit_model
from fewpix.deploy.export import export
from fewpix.encoders.layout import Layout, Section
from fewpix.methods import METHODS
from fewpix.methods.task import Task
from tests.conftest import SAMPLE
from tests.scenes import ground, scene
from tests.synthetic import World


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """`good/` holds examples; `test/` has good photos and two kinds of defect."""
    home, rng = tmp_path_factory.mktemp("line"), np.random.default_rng(0)
    photos = {f"good/{number}": ground(rng) for number in range(8)} | {f"test/good/{n}": ground(rng) for n in range(8)}
    photos |= {f"test/{kind}/{number}": scene(kind, number)[0] for kind in ("cat", "brick") for number in range(3)}
    for name, photo in photos.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        photo.save(home / f"{name}.jpg", quality=90)
    return home


@pytest.fixture(scope="module")
def parts(line):
    fewpix.fit(line / "good").save(line / "parts.fewpix")
    return fewpix.load(line / "parts.fewpix")


def test_a_flat_folder_marks_what_is_not_like_it(cli, parts, line):
    assert (parts.classes, [each.encoder for each in parts.passes]) == (["good"], ["dinov2-s14"])
    found = cli("eval", line / "parts.fewpix", line / "test", "--json").json["strangers"]
    assert (found["auroc"], found["caught"], found["count"]) == (1, 1, 6)
    assert found["false_alarms"] <= 1 / 8
    assert "AUROC 1.000" in cli("eval", line / "parts.fewpix", line / "test", "--report", line / "report.html").out
    assert "too few examples to promise that: it takes 19" in parts.report.verdict


def test_the_heat_map_shows_where_and_stays_faint_on_a_good_photo(cli, parts, line, tmp_path):
    picture, middle = scene("cat", 1)
    heat = parts.heatmap(picture)
    peak = (np.array(np.unravel_index(heat.argmax(), heat.shape))[::-1] + 0.5) / heat.shape[::-1]
    assert np.abs(peak - middle).max() < 0.08
    assert parts.heatmap(line / "test/good/0.jpg").max() < 0.7
    cli("predict", line / "parts.fewpix", line / "test/cat/1.jpg", "--heatmaps", tmp_path / "heat")
    assert len(list(tmp_path.glob("heat/_unknown/*.jpg"))) == 1


@pytest.mark.parametrize("grown", [True, False])
def test_a_few_bad_examples_name_their_kind_and_the_other_kind_is_still_caught(parts, line, grown):
    bad = {"cat": [scene("cat", number)[0] for number in (5, 6)]}
    both = fewpix.fit(bad, base=parts) if grown else fewpix.fit({"good": line / "good"} | bad)
    assert both.plain == "good"
    assert [row.label for row in both.predict(line / "test/cat")] == ["cat"] * 3
    assert all(row.unknown or row.label != "good" for row in both.predict(line / "test/brick"))
    assert sum(row.label == "good" and not row.unknown for row in both.predict(line / "test/good")) >= 7


def test_more_good_examples_in_a_new_light_join_the_bank(parts, line):
    def dim(photo):
        return photo.convert("L").point(lambda level: level // 3).transpose(Image.Transpose.ROTATE_90)

    rng = np.random.default_rng(1)
    *examples, new = (dim(ground(rng)) for _ in range(5))
    grown = fewpix.fit({"good": examples}, base=parts)
    assert grown.model.novelty.anomaly.threshold < parts.model.novelty.anomaly.threshold + 0.3
    assert [row.unknown for row in grown.predict([new, line / "test/brick"])] == [False, True, True, True]
    with pytest.raises(fewpix.FewpixError, match="Is 'more_good' more of 'good'"):
        fewpix.fit({"more_good": examples}, base=parts)


def test_what_is_unlike_the_good_examples_goes_to_a_named_defect(line):
    named = fewpix.fit(line / "good", classes=["defective"])
    assert [row.label for row in named.predict(line / "test/brick")] == ["defective"] * 3
    assert sum(row.label == "good" for row in named.predict(line / "test/good")) >= 7


def test_the_export_gives_the_same_verdict(parts, line, tmp_path):
    export(parts, tmp_path / "parts.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "parts.onnx")
    for row in parts.predict([line / "test/good/1.jpg", line / "test/brick/0.jpg"]):
        unknown, familiarity = session.run(["unknown", "familiarity"], {"image": np.asarray(Image.open(row.path))})
        assert (unknown, float(familiarity)) == (row.unknown, pytest.approx(row.familiarity, abs=0.2))


def test_varied_photos_of_one_thing_go_by_the_whole_frame(monkeypatch):
    monkeypatch.setattr("fewpix.classifier.plain._MOST_RARITY", 0)
    cats = fewpix.fit(SAMPLE / "examples/cat")
    assert [each.encoder for each in cats.passes] == ["siglip2-b16"]
    rows = cats.predict(SAMPLE / "photos" / name for name in ("cat5.jpg", "coffee5.jpg", "rocket.jpg"))
    assert [row.unknown for row in rows] == [False, True, True]


def test_one_burst_still_marks_what_is_far_from_it():
    world = World(2, spread=0.05)
    task = replace(world.task([6, 0]).without_empty_classes(), times=np.arange(6.0))
    familiarity = fit_model(task, METHODS["auto"]).model.predict(world.rows(5).values).familiarity
    assert (task.group_counts.tolist(), (familiarity < 0).tolist()) == ([1], [False] * 5 + [True] * 5)


@pytest.mark.parametrize("count", [16, 400])
@pytest.mark.parametrize("asked", [0.02, 0.1])
def test_false_alarms_are_within_a_factor_of_two_of_those_asked_for(count, asked):
    layout, rng, rates = Layout.of(Section("random", (), 8, scores_width=1)), np.random.default_rng(0), []
    for _ in range(20):
        features = np.column_stack([rng.normal(size=(count, 8)), rng.gumbel(-0.9, 0.2, count)])
        task = Task(layout, ["good"], np.zeros((1, 8)), features, np.zeros(count, int), plain=0, false_alarms=asked)
        rates.append(np.mean(rng.gumbel(-0.9, 0.2, 2000) > fit_anomaly_test(task).threshold))
    assert asked / 2.5 < np.mean(rates) < 2 * asked


def test_false_alarms_also_set_the_cut_for_several_classes(tiny, examples, photos):
    fits = (fewpix.fit(examples, encoder=tiny, false_alarms=share) for share in (0.01, 0.4))
    strict, lax = (np.array([row.familiarity for row in each.predict(photos)]) for each in fits)
    assert (strict >= lax).all()
    assert strict.mean() > lax.mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["cat"]}, "add --tags"),
        ({"examples": {"cat": SAMPLE / "photos/cat5.jpg"}}, "two or more different examples"),
        ({"examples": SAMPLE / "examples/cat", "method": "tip"}, "not made for a single class"),
        ({"examples": SAMPLE / "examples/cat", "false_alarms": 5}, "such as 0.02"),
    ],
)
def test_what_cannot_work_is_refused(tiny, options, message):
    with pytest.raises(fewpix.FewpixError, match=message):
        fewpix.fit(**options, encoder=tiny)


def test_growing_with_the_same_good_photos_keeps_the_threshold(parts, line):
    assert (
        fewpix.fit(line / "good", base=parts).model.novelty.anomaly.threshold == parts.model.novelty.anomaly.threshold
    )


def test_a_copy_outside_the_bank_is_scored_without_its_twin_inside(line, monkeypatch):
    monkeypatch.setattr("fewpix.classifier.plain._BANK_PHOTOS", 4)
    frames = [np.asarray(Image.open(path)) for path in sorted((line / "good").iterdir())[:4]]
    bursts = [(frame * light).astype(np.uint8) for frame in frames for light in (1, 0.99)]
    monkeypatch.setattr(Task, "groups", np.arange(8) // 2)
    fitted = fewpix.fit({"good": bursts})
    scores = fitted.memory.features[:, fitted.model.novelty.anomaly.column].astype(float)
    np.testing.assert_allclose(scores[1::2], scores[::2], atol=0.05)


def test_a_sentence_and_a_numbered_defect_are_no_trouble(line):
    described = fewpix.fit(line / "good", classes={"good": "a patch of gravel"})
    assert fewpix.fit({"1": line / "test/cat"}, base=described).classes == ["good", "1"]


def test_a_large_share_of_false_alarms_is_reached_where_classes_are_far_apart():
    world = World(spread=0.7, naming=0)
    model = fit_model(world.task(100, false_alarms=0.3), METHODS["auto"]).model
    assert np.mean(model.predict(world.rows(300).values).familiarity < 0) == pytest.approx(0.3, abs=0.1)
