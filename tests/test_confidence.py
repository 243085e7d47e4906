"""Confidence, the estimate of accuracy, classes without examples, and strangers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

import fewpix
from fewpix.classifier.learning import fit_model
from fewpix.heads import ridge
from fewpix.heads.kernels import standardising
from fewpix.methods import METHODS
from tests.conftest import SAMPLE
from tests.synthetic import LAYOUT, World
from tests.tiny import COLOURS, encoded, picture


def learn(task, method="auto"):
    return fit_model(replace(task, assess=True), METHODS[method])


def as_bursts(world, task, frames=4):
    """Each example becomes several near copies."""
    copies = task.features.repeat(frames, 0)
    copies = copies + world.rng.normal(0, 0.05 * world.spread, copies.shape)
    return replace(task, features=copies.astype(np.float16), labels=task.labels.repeat(frames), shots=0)


@pytest.mark.parametrize("exact_rows", [100, 10])
def test_leaving_a_group_out_equals_refitting_without_it(monkeypatch, exact_rows):
    monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(ridge, "_LANDMARKS", 9)
    task, groups = World(spread=1).task(6), np.arange(18) % 7
    mixture, targets = [(standardising(LAYOUT.final, task.features), 1.0)], np.eye(3)[task.labels]
    solver = ridge.KernelRidge(mixture, task.features, np.full(18, 0.1), task.labels)
    kernel, left_out = solver.solve(targets, groups)
    similar = kernel.similarities(task.features.astype(float))
    if exact_rows == 10:
        similar = similar @ np.linalg.solve(similar[solver.keys] + 0.01 * np.eye(9), similar.T)
    for row in range(18):
        others = groups != groups[row]
        weights = np.linalg.solve(similar[others][:, others] + 0.1 * np.eye(others.sum()), targets[others])
        assert_allclose(left_out[row], similar[row, others] @ weights, atol=0.01)


@pytest.mark.parametrize("with_folder", [True, False])
def test_bursts_are_found_and_independent_examples_are_not(with_folder):
    world = World(4, spread=1.5, naming=0)
    task = world.task(3, unlabelled=world.rows(30).values if with_folder else None)
    assert task.group_counts.sum() >= 9
    assert task.sameness < 0.1
    bursts = as_bursts(world, task)
    assert (bursts.groups.reshape(-1, 4) == bursts.groups[::4, None]).all()
    assert bursts.effective_counts.max() <= 3


@pytest.mark.parametrize("method", ["auto", "tip", "linear-probe"])
@pytest.mark.parametrize("with_folder", [True, False])
def test_one_burst_a_class_gives_no_estimate(method, with_folder):
    world = World(4, spread=2, naming=0)
    task = as_bursts(world, world.task(1, unlabelled=world.rows(30).values if with_folder else None))
    assert learn(task, method).findings.accuracy is None


@pytest.mark.parametrize("frames", [1, 4])
def test_with_a_folder_confidence_matches_accuracy_and_the_interval_holds(frames):
    gaps, holds = [], []
    for seed in range(10):
        world = World(6, spread=2.2, naming=0, seed=seed)
        folder = world.rows(60)
        learned = learn(as_bursts(world, world.task(4, unlabelled=folder.values), frames))
        probabilities = learned.model.predict(folder.values).probabilities
        accuracy, figure = np.mean(probabilities.argmax(1) == folder.labels), learned.findings.accuracy
        assert probabilities.max(1).mean() == pytest.approx(figure.estimate, abs=0.01)
        gaps.append(figure.estimate - accuracy)
        holds.append(figure.low <= accuracy <= figure.high)
    assert abs(np.mean(gaps)) < 0.1
    assert sum(holds) >= 9


def test_corrections_of_the_hardest_photos_do_not_drag_the_estimate_down():
    found = []
    for seed in range(5):
        world = World(4, spread=1.8, naming=0, seed=seed)
        folder, start = world.rows(100), world.task(2)
        rows = np.argsort(learn(start).model.predict(folder.values).probabilities.max(1))[:24]
        features, labels = np.r_[start.features, folder.values[rows]], np.r_[start.labels, folder.labels[rows]]
        others = np.delete(folder.values, rows, 0)
        learned = learn(replace(start, features=features, labels=labels, shots=0, unlabelled=others))
        held_out, given = learned.findings.held_out, learned.model.predict(folder.values).probabilities.argmax(1)
        left_out = np.mean(held_out.values.argmax(1) == held_out.labels)
        found.append([np.mean(given == folder.labels), left_out, learned.findings.accuracy.estimate])
    accuracy, left_out, estimate = np.mean(found, 0)
    assert left_out < accuracy - 0.05
    assert estimate == pytest.approx(accuracy, abs=0.03)


@pytest.mark.parametrize(
    ("seconds", "groups"),
    [
        ([0, 2, 4, 5000, 5002, 9000], [1, 2]),  # a burst of one class; a burst and a single photo of the other
        ([0, 2, 4, 1, 3, 5], [3, 3]),  # the classes alternate
        ([7] * 6, [3, 3]),  # the clock stands still
        ([0, np.nan, np.nan, np.nan, np.nan, 1], [3, 3]),
    ],
)
def test_classmates_of_one_sitting_form_a_group(seconds, groups):
    assert World(2, spread=2).task(3, times=np.array(seconds, float)).group_counts.tolist() == groups


def test_capture_times_come_from_the_files(tiny):
    def taken(colour, number, day):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:05:{day:02} 10:00:{number:02}"
        return encoded(picture(colour, number), "JPEG", exif=exif)

    folder = [picture(colour, number) for colour in COLOURS for number in range(50, 60)]
    for apart in (False, True):
        days = {colour: 1 + 8 * place + apart * np.arange(6) for place, colour in enumerate(COLOURS)}
        examples = {colour: [taken(colour, *pair) for pair in enumerate(days[colour])] for colour in COLOURS}
        report = fewpix.fit(examples, encoder=tiny, unlabelled=folder).report
        assert (report.accuracy is not None, "one sitting" in report.verdict) == (apart, not apart)


def test_a_class_without_examples_goes_by_its_name_and_a_large_one_does_not_win_by_size():
    world = World(4, spread=1.2, naming=0.2)
    test = world.rows(200)
    task = world.task([1, 0, 3, 40], neutral_text=world.text.mean(0, keepdims=True))
    labels = learn(task).model.predict(test.values).probabilities.argmax(1)
    assert np.bincount(test.labels, labels == test.labels).min() > 0.75 * 200


def test_strangers_in_the_folder_stand_out_by_having_no_example_among_them():
    found = []
    for seed in range(4):
        world = World(6, spread=1.6, naming=0, seed=seed)
        folder, task = world.rows(60), world.task([4, 4, 4, 4, 0, 0]).without_empty_classes()
        marked = [
            learn(each).model.predict(folder.values).familiarity < 0
            for each in (task, replace(task, unlabelled=folder.values))
        ]
        found.append([[each[folder.labels >= 4].mean(), each[folder.labels < 4].mean()] for each in marked])
    (caught_alone, _), (caught, false_alarms) = np.mean(found, 0)
    assert caught > caught_alone + 0.1
    assert false_alarms < 0.08


def sample(name):
    return sorted(SAMPLE.glob(f"**/{name}?.jpg"), key=lambda path: path.name)


def test_positives_against_a_named_negative(tmp_path):
    fewpix.fit({"cat": sample("cat")[:3]}, classes=["something else"]).save(tmp_path / "a.fewpix")
    cats = fewpix.load(tmp_path / "a.fewpix")
    others = [*sample("coffee"), *sample("brick"), SAMPLE / "photos/rocket.jpg"]
    assert {row.label for row in cats.predict(sample("cat")[3:])} == {"cat"}
    assert {row.label for row in cats.predict(others)} == {"something else"}
    assert cats.report.verdict.startswith("No estimate of accuracy. Add examples of something else.")


def test_confirming_one_photo_leaves_the_other_names_working():
    names = ["brick", "cat", "coffee", "gravel"]
    photos = [path for name in names for path in sample(name)[1:]]
    rows = list(fewpix.fit({"cat": sample("cat")[0]}, classes=names, unlabelled=photos).predict(photos))
    assert np.mean([row.label in row.path for row in rows]) > 0.9
    assert np.mean([row.unknown for row in rows]) < 0.1


@pytest.mark.parametrize("examples", [SAMPLE / "examples", None])
def test_blank_frames_are_unknown(examples):
    rng = np.random.default_rng(1)
    frames = [Image.new("RGB", (300, 200), colour) for colour in ((0, 0, 0), (235, 235, 230), (90, 90, 90))]
    frames.append(rng.normal(6, 3, (200, 300, 3)).clip(0).astype(np.uint8))
    classifier = fewpix.fit(examples, classes=["cat", "gravel"])
    assert [row.unknown for row in classifier.predict(frames)] == [True] * 4
    assert not any(row.unknown for row in classifier.predict(sample("cat")[4:]))


def test_blank_frames_are_known_where_the_examples_look_so():
    night = [np.random.default_rng(seed).normal(6, 3, (200, 300, 3)).clip(0).astype(np.uint8) for seed in range(5)]
    (row,) = fewpix.fit({"night": night[:4], "cat": sample("cat")[:4]}).predict(night[4])
    assert (row.label, row.unknown) == ("night", False)


def test_names_alone_are_less_sure_where_the_encoder_sees_little():
    rng = np.random.default_rng(0)
    textures = [Image.fromarray(rng.normal(120, 8, (40, 40)).astype(np.uint8)).resize((224, 224)) for _ in range(4)]
    names = ["cat", "coffee", "pitted surface", "rolled-in scale"]
    plain, damped = (fewpix.fit(classes=names, method=method) for method in ("zero-shot", "auto"))
    assert damped.probabilities(textures).max(1).mean() < plain.probabilities(textures).max(1).mean() - 0.15
    assert damped.probabilities(sample("cat"))[:, 0].min() > 0.9
