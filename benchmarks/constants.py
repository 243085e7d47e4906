"""Whether `auto`'s constants carry over: each set is scored with those that did best on the other sets."""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.accuracy import script_accuracy
from benchmarks.data import SHOTS, Encoded, sample, slashed, table
from fewpix.methods import auto

INDUCTIVE = {"softness": (0.2, 0.3, 0.45), "slope": (0, 0.05, 0.1), "noise": (0.03, 0.15)}
UNLABELLED = {"unlabelled_noise": (0.2, 0.6, 2), "pseudo_label_temperature": (0.03, 0.05, 0.08)}


def _error(data, shots, draws, constants, unlabelled):
    wrong = []
    for seed in range(draws):
        task = data.task(data.draw(shots, seed), sample(data.test, len(data.classes), seed) if unlabelled else None)
        wrong.append(np.mean(auto.fit(task, constants).head.scores(data.test).argmax(1) != data.test_labels))
    return 100 * np.mean(wrong)


def run(sets, draws):
    encoded, rows = [Encoded.of(data) for data in sets], []
    script = 100 - np.array([[script_accuracy(data, shots, draws) for shots in SHOTS] for data in encoded])
    for title, grid in (("Without unlabelled photos", INDUCTIVE), ("With them", UNLABELLED)):
        choices = [
            replace(auto.CONSTANTS, **dict(zip(grid, values, strict=True))) for values in product(*grid.values())
        ]
        errors = np.array(
            [[[_error(d, k, draws, c, grid is UNLABELLED) for k in SHOTS] for d in encoded] for c in choices]
        )
        left_out = []
        for i in range(len(encoded)):
            relative = np.delete(errors, i, 1).sum(1) / np.delete(script, i, 0).sum(0)
            left_out.append(errors[relative.mean(1).argmin(), i])
        shipped = errors[choices.index(auto.CONSTANTS)]
        rows.append(
            [title, len(choices), *(slashed(script.sum(0) / np.sum(each, 0), 2) for each in (shipped, left_out))]
        )
    table("Error ratio at 1 / 4 / 16 shots", ["", "Choices", "Shipped constants", "Set left out"], rows)
