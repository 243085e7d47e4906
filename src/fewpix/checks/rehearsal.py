"""How much the labels owe to the luck of the examples: a parametric bootstrap on the folder.

Take the classifier's labels for the truth, draw new examples from them, learn again, and count the labels that stay.
"""

import numpy as np

from fewpix.arrays import Array, one_hot
from fewpix.heads.ridge import RidgeSolver
from fewpix.methods.auto import CONSTANTS, pseudo_labels
from fewpix.methods.task import SelfTraining, Task

_ROUNDS = 5
_CLASSES_IN_ALL_DRAWS = 96  # luck averages out over classes, so many classes need few draws
_MOST_DRAWS = 16


def rehearse(task: Task, trained: SelfTraining) -> float:
    """The share of the unlabelled photos that keep their label, when they are not themselves drawn."""
    rng, classes = np.random.default_rng(task.seed), task.classes
    draws = int(np.clip(_CLASSES_IN_ALL_DRAWS // classes, 1, _MOST_DRAWS))
    truth, prior = one_hot(trained.labels, classes), trained.prior
    drawn = np.column_stack([_draw(trained.labels, task.effective_counts, rng) for _ in range(draws)])
    first = np.stack([_supervised(trained, truth, np.flatnonzero(rows)) for rows in drawn.T], axis=1)
    scores = first  # (rows, draws, classes)
    for _ in range(_ROUNDS):
        guessed = pseudo_labels(scores, float(task.effective_counts.mean()), CONSTANTS)
        targets = np.where(drawn[..., None], truth[:, None], guessed) - 1 / classes - prior[:, None]
        flat = targets.reshape(len(targets), -1).astype(np.float32)
        left_out = trained.solver.left_out(flat, trained.solver.solve(flat)).reshape(targets.shape)
        scores = CONSTANTS.anchor * first + (1 - CONSTANTS.anchor) * (left_out + prior[:, None])
    kept = (scores.argmax(-1) == trained.labels[:, None])[trained.first_photo :]
    counted = ~drawn[trained.first_photo :]
    return float(((kept & counted).sum() + 0.5) / (counted.sum() + 1))


def _draw(labels: Array, counts: Array, rng: np.random.Generator) -> Array:
    """Which rows are drawn. A count that is not whole is rounded at random."""
    drawn = np.zeros(len(labels), bool)
    for label, count in enumerate(counts):
        drawn[rng.permutation(np.flatnonzero(labels == label))[: int(count + rng.random())]] = True
    return drawn


def _supervised(trained: SelfTraining, truth: Array, rows: Array) -> Array:
    solver = RidgeSolver(trained.gram[np.ix_(rows, rows)], CONSTANTS.noise)
    values = solver.solve(truth[rows] - 1 / truth.shape[1] - trained.prior[rows])
    return np.asarray(trained.prior + trained.gram[:, rows] @ values)
