"""What every method in the table must do."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fewpix.classifier.classifier import Classifier, load
from fewpix.classifier.learning import fit_model
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.prompts import LearnedPrompts
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.errors import FewpixError
from fewpix.methods import METHODS
from fewpix.methods.task import Rows
from tests.synthetic import World, accuracy

pytestmark = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def widened(method, features):
    """BDC-Adapter expects features from patches after the usual features."""
    return np.hstack([features, features[:, :8]]) if method.from_patches else features


def prepare(method, tiny, counts=4, validation=False):
    world, encoder = World(), open_encoder(tiny)
    task = world.enrich(world.task(counts, assess=True), 2 * bool(method.views), method.needs_descriptions)
    prompts = cache(lambda: LearnedPrompts(encoder.weights.load(), Tokenizer(encoder.weights), "cpu", False))
    held, test = (Rows(widened(method, rows.values), rows.labels) for rows in (world.rows(4), world.rows(20)))
    task = replace(task, names=["ant", "bee", "moth"], features=widened(method, task.features), prompts=prompts)
    if method.name == "coop":  # the tiny text tower is untrained, so its prompts have further to go
        task = replace(task, settings={"epochs": 300, "learning_rate": 0.0002})
    return replace(task, validation=held if validation else None), test


@pytest.mark.parametrize(("counts", "validation"), [(4, False), (1, False), (1, True), ([1, 3, 12], False)])
def test_learns_separable_classes(method, tiny, counts, validation):
    task, test = prepare(method, tiny, counts, validation)
    assert accuracy(method.fit(task).head, test) >= 0.9


def test_is_repeatable_pure_and_storable(method, tiny, tmp_path):
    task, test = prepare(method, tiny)
    before = copy.deepcopy((task.features, task.text, task.views, task.descriptions))
    fitted = method.fit(task)
    np.testing.assert_equal((task.features, task.text, task.views, task.descriptions), before)
    np.testing.assert_allclose(method.fit(task).head.scores(test.values), fitted.head.scores(test.values), atol=1e-4)

    model = fit_model(task, method).model
    probabilities = model.predict(test.values).probabilities
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_allclose(model.predict(test.values[::-1]).probabilities[::-1], probabilities, atol=1e-12)
    np.testing.assert_allclose(model.predict(test.values[7:8]).probabilities[0], probabilities[7], atol=1e-12)
    Classifier(model, list(task.names), passes=(), method=method.name).save(tmp_path / "stored")
    assert (load(tmp_path / "stored").model.predict(test.values).probabilities == probabilities).all()

    for wrong in (test.values[:, 1:], test.values * np.nan):
        with pytest.raises(FewpixError):
            fitted.head.scores(wrong)
    with pytest.raises(FewpixError, match="has no setting 'colour'"):
        method.fit(replace(task, settings={"colour": 1}))
