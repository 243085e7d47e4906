"""The threshold for unknown photos, where the examples may mislead."""

from dataclasses import replace

import numpy as np
import pytest

from fewpix.arrays import unit
from fewpix.checks.threshold import fit_threshold
from fewpix.classifier.learning import fit_model
from fewpix.methods import METHODS
from fewpix.methods.independence import tightness
from fewpix.methods.task import Rows
from tests.synthetic import World

HELD_OUT = 1.2


def threshold(typical, sizes=(50, 50, 50, 50), shots=2):
    """`typical` is how each class's photos in the folder score."""
    task, rng = World(4, spread=1).task(shots), np.random.default_rng(0)
    labels = np.arange(4).repeat(sizes)
    folder = Rows(np.take(typical, labels) + rng.normal(0, 0.1, len(labels)), labels)
    return fit_threshold(task, HELD_OUT + np.linspace(-0.2, 0.2, len(task.labels)), 0, folder)


def test_it_follows_a_folder_that_scores_above_or_below_the_held_out_examples():
    assert threshold([2.4] * 4) > threshold([1.3] * 4) + 0.25
    assert threshold([0.8] * 4) < threshold([1.3] * 4) - 0.15


def test_many_easy_empty_frames_do_not_raise_it_for_the_animals():
    usual = threshold([1.3] * 4)
    assert threshold([3, 1.3, 1.3, 1.3], sizes=(900, 20, 20, 20)) == pytest.approx(usual, abs=0.02)
    assert threshold([3] * 4, sizes=(900, 0, 0, 0)) == pytest.approx(usual, abs=0.05)


def test_many_examples_speak_for_themselves():
    moves = [threshold([2.4] * 4, shots=shots) - threshold([1.3] * 4, shots=shots) for shots in (2, 32)]
    assert moves[1] < moves[0] / 5


def test_a_folder_that_self_training_has_no_room_for_is_judged_by_its_start(monkeypatch):
    monkeypatch.setattr("fewpix.methods.auto.EXACT_ROWS", 80)
    world = World(spread=1)
    folder = world.rng.permutation(world.rows(40).values)
    model = fit_model(world.task(8, unlabelled=folder), METHODS["auto"]).model
    assert len(model.novelty.support) == 80
    assert np.mean(model.predict(folder).familiarity < 0) < 0.15


def test_tightness_follows_its_equation():
    labels = np.array([0, 0, 0, 2, 5, 5])
    rows = unit(np.random.default_rng(0).normal(size=(6, 8)) + labels[:, None])
    distances, classmates = 1 - rows @ rows.T, labels[:, None] == labels
    within = distances[classmates & ~np.eye(6, dtype=bool)].mean()
    assert tightness(rows, labels) == pytest.approx(np.log(distances[~classmates].mean() / within), abs=1e-3)
    assert tightness(rows[:3], labels[:3]) == tightness(rows[2:5], labels[2:5]) == 0


def test_without_a_folder_examples_that_look_alike_leave_room_for_known_photos():
    marked = []
    for seed in range(4):
        world = World(5, spread=1.2, naming=0, seed=seed)
        task, sittings = world.task(4), world.rows(1).values - world.centres
        own = task.features - world.centres[task.labels]
        alike = world.centres[task.labels] + 0.6 * sittings[task.labels] + 0.8 * own
        model = fit_model(replace(task, features=alike.astype(np.float16)), METHODS["auto"]).model
        marked.append(np.mean(model.predict(world.rows(40).values).familiarity < 0))
    assert np.mean(marked) < 0.2  # it is 0.6 with no slack
