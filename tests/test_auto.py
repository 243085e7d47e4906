from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewpix.arrays import softmax, unit
from fewpix.classifier.learning import fit_model
from fewpix.classifier.suggest import choose
from fewpix.encoders.layout import Layout, Section
from fewpix.heads import ridge
from fewpix.heads.calibration import calibration_error
from fewpix.heads.exit_planning import plan_exits
from fewpix.heads.exit_teaching import Lesson
from fewpix.heads.kernels import standardising
from fewpix.methods import METHODS, auto
from fewpix.methods.task import Task
from tests.synthetic import LAYOUT, World, accuracy


def model(task):
    return fit_model(task, METHODS["auto"]).model


@pytest.mark.parametrize("exact_rows", [100, 10])
def test_leave_one_out_equals_refitting(monkeypatch, exact_rows):
    monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(ridge, "_LANDMARKS", 9)
    task = World(spread=1).task(6)
    mixture, targets = [(standardising(LAYOUT.final, task.features), 1.0)], np.eye(3)[task.labels]
    solver = ridge.KernelRidge(mixture, task.features, np.full(18, 0.1), task.labels)
    kernel, left_out = solver.solve(targets)
    similar = kernel.similarities(task.features.astype(float))
    if exact_rows == 10:
        assert np.bincount(task.labels[solver.keys]).tolist() == [3, 3, 3]
        similar = similar @ np.linalg.solve(similar[solver.keys] + 0.01 * np.eye(9), similar.T)
    for row in range(18):
        others = np.arange(18) != row
        weights = np.linalg.solve(similar[others][:, others] + 0.1 * np.eye(17), targets[others])
        assert_allclose(left_out[row], similar[row, others] @ weights, atol=1e-3)


def test_misleading_names_get_no_trust():
    world = World(naming=0.3)
    task = world.task(2)
    misled = auto.fit(replace(task, text=np.roll(task.text, 1, 0))).head
    assert auto.fit(task).head.prior.trust.min() > 0.9
    assert misled.prior.trust.max() == 0
    assert accuracy(misled, world.rows(20)) == 1


def test_meaningless_names_seldom_get_trust_from_a_dozen_examples():
    trusts = [auto.fit(World(2, spread=3, naming=0, seed=seed).task(6)).head.prior.trust[0] for seed in range(40)]
    assert np.mean(np.array(trusts) > 0) < 0.3


@pytest.mark.parametrize("telling", ["final", "inner"])
def test_the_examples_decide_which_layers_count_when_names_say_nothing(telling):
    world = World(spread=1)
    world.centres[:, LAYOUT.final if telling == "inner" else slice(LAYOUT.final.start)] = 0
    final = auto.fit(replace(world.task(6), text=0 * world.text)).head.kernels[0].components[0]
    assert final.weight > 0.6 if telling == "final" else final.weight < 0.4


def test_few_examples_go_by_the_final_feature_unless_the_photos_are_like_blank_frames():
    def final_share(seed, vague):
        world = World(2, spread=3, naming=0, seed=seed)
        world.centres[:, LAYOUT.final] += 10
        task = replace(world.task(6), blanks=unit(np.full((1, 32), 1.0 if vague else -1.0)))
        return auto.fit(task).head.kernels[0].components[0].weight

    assert np.mean([final_share(seed, vague=False) for seed in range(10)]) > 0.8
    assert np.mean([final_share(seed, vague=True) for seed in range(10)]) < 0.5


@pytest.mark.parametrize("folder", [[50] * 6, [240, 12, 12, 12, 12, 12], [100, 100, 100, 0, 0, 0]])
def test_unlabelled_photos_help_whatever_the_shares(folder):
    gains = []
    for seed in range(4):
        world = World(6, spread=1.8, naming=0, seed=seed)
        task, photos = world.task(2), world.rows(folder)
        with_them = auto.fit(replace(task, unlabelled=photos.values)).head
        gains.append(accuracy(with_them, photos) - accuracy(auto.fit(task).head, photos))
    assert np.mean(gains) > 0.03


def test_good_extras_are_used_and_bad_ones_change_nothing():
    world = World(6, spread=2.5, naming=0)
    task, drawn, test = world.enrich(world.task(5), descriptions=True), world.rows(30), world.rows(100)
    plain = replace(task, descriptions=None)
    base = auto.fit(plain).head
    assert accuracy(auto.fit(replace(plain, synthetic=drawn)).head, test) > accuracy(base, test)
    assert accuracy(auto.fit(task).head, test) > accuracy(base, test)
    wrong = replace(
        task, synthetic=replace(drawn, labels=(drawn.labels + 1) % 6), descriptions=np.roll(task.descriptions, 5, 0)
    )
    assert (auto.fit(wrong).head.scores(test.values) == base.scores(test.values)).all()


def test_confidence_matches_accuracy():
    confidence, right = [], []
    for seed in range(6):
        test = (world := World(8, spread=2.5, naming=0, seed=seed)).rows(100)
        probabilities = model(world.task(16)).predict(test.values).probabilities
        confidence += probabilities.max(1).tolist()
        right += (probabilities.argmax(1) == test.labels).tolist()
    assert 0.5 < np.mean(right) < 0.9
    assert calibration_error(np.array(confidence), np.array(right)) < 0.05


def test_strangers_are_unknown_even_if_the_unlabelled_photos_held_them():
    world, strangers = World(5, spread=0.7, naming=0), World(2, spread=0.7, seed=1)
    fitted = model(world.task(16, unlabelled=np.concatenate([world.rows(40).values, strangers.rows(50).values])))
    assert np.mean(fitted.predict(world.rows(200).values).familiarity < 0) < 0.05
    assert np.mean(fitted.predict(strangers.rows(200).values).familiarity < 0) > 0.95


def planned(world, photos):
    task = world.task(8, unlabelled=photos)
    exact, rows = model(task), np.concatenate([photos, task.features])
    plan = plan_exits(LAYOUT, rows, Lesson(exact.predict(rows), np.arange(len(rows)), len(photos)))
    return exact, replace(exact, exits=plan.exits), plan.saving


def test_exits_save_work_and_lose_neither_a_rare_class_nor_strangers():
    world = World(4, spread=0.4, naming=0)
    exact, quick, saving = planned(world, world.rows([100, 100, 100, 0]).values)
    assert saving > 2
    test, strangers = world.rows(100), World(3, spread=0.4, seed=5).rows(100).values
    assert np.mean(quick.predict(test.values).probabilities.argmax(1) == test.labels) > 0.99
    found = [np.mean(each.predict(strangers).familiarity < 0) for each in (exact, quick)]
    assert found[1] > found[0] - 0.02


def test_exits_are_as_sure_as_the_classifier_of_the_photos_that_taught_them():
    world = World(4, spread=1.2, naming=0)
    photos = world.rows(60).values
    exact, quick, _ = planned(world, photos)
    leaves, logits, _ = quick.exits[0](photos[:, : quick.exits[0].width].astype(float))
    own, expected = softmax(logits[leaves]).max(1), exact.predict(photos[leaves]).probabilities.max(1)
    assert own.mean() == pytest.approx(expected.mean(), abs=0.005)


def test_no_exits_without_evidence_or_where_inner_layers_know_nothing():
    world = World(4, spread=0.4)
    assert not planned(world, world.rows(10).values)[1].exits
    world.centres[:, : LAYOUT.final.start] = 0
    assert not planned(world, world.rows(100).values)[1].exits


def test_suggestions_cover_every_cluster_and_then_go_where_the_classifier_is_lost():
    world = World(6)
    pool = world.rows([100, 50, 20, 20, 10, 10])
    assert set(pool.labels[choose(LAYOUT, pool.values, 8)]) == set(range(6))
    known = world.task([8, 8, 8, 8, 0, 0])
    known = replace(known, names=known.names[:4], text=known.text[:4])
    assert set(pool.labels[choose(LAYOUT, pool.values, 2, model(known))]) == {4, 5}


WITH_SUBJECT = Layout.of(Section("random", (4, 4, 4), 32, subject_widths=(8, 6, 6)))
SUBJECT = slice(WITH_SUBJECT.main.final.stop, WITH_SUBJECT.main.box.start)


def subject_share(rows, unlabelled=None):
    task = Task(WITH_SUBJECT, list("abcd"), np.zeros((4, 32), np.float32), rows.values, rows.labels)
    components = auto.fit(replace(task, unlabelled=unlabelled)).head.kernels[0].components
    return sum(each.weight for each in components if each.normaliser.start >= SUBJECT.start)


@pytest.mark.parametrize(("blank", "expected"), [(SUBJECT, 0.3), (slice(SUBJECT.start), 0.85)])
def test_the_examples_decide_between_the_subject_and_the_whole_frame(blank, expected):
    world = World(4, spread=1)
    world.centres[:, blank] = 0
    assert subject_share(world.rows(8)) == pytest.approx(expected)
    assert subject_share(world.rows(1)) == pytest.approx(auto.CONSTANTS.subject_share)


@pytest.mark.parametrize("with_folder", [True, False])
def test_a_bursts_shared_background_does_not_pass_for_its_class(with_folder):
    world = World(4, spread=0.5)
    world.centres[:, : SUBJECT.start] = 0
    bursts = world.rows(4)
    frames = bursts.values[:, : SUBJECT.start]
    frames[:] = frames[::4].repeat(4, 0) + 0.05 * frames
    assert subject_share(bursts, world.rows(20).values if with_folder else None) >= 0.8
