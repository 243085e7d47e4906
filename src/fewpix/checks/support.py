"""How well the examples cover each part of the folder.

Photos of a class that nobody named form a cluster with no example in it, so each has many photos nearer to it than any
example. Among photos of a known class that count is about the class's photos for each of its examples.
"""

import numpy as np

from fewpix.arrays import Array
from fewpix.methods.task import SelfTraining, Task

_WEIGHT = 0.35
_FOLDS = 8
_NEIGHBOURS = 10
_SMOOTHING, _SMOOTHING_STEPS = 0.9, 20
_SIZE_WEIGHT = 0.7


def fit_support(task: Task, trained: SelfTraining) -> tuple[Array, Array]:
    """Values for the self-trained kernel's keys, `(keys, 1)`, and each example's support while it is held out."""
    folds = task.group_ranks() % _FOLDS
    choices = [np.ones(len(folds), bool), *((folds != fold) | ~task.judged for fold in range(_FOLDS))]
    isolation = np.column_stack([_isolation(trained, np.flatnonzero(kept), task.classes) for kept in choices])
    count = min(_NEIGHBOURS, len(trained.gram) - 1)
    neighbours = np.argpartition(2 * np.eye(len(trained.gram), dtype=np.float32) - trained.gram, count)[:, :count]
    smoothed = isolation
    for _ in range(_SMOOTHING_STEPS):
        smoothed = (1 - _SMOOTHING) * isolation + _SMOOTHING * smoothed[neighbours].mean(1)
    values = trained.solver.solve((_WEIGHT * (smoothed[:, 0].mean() - smoothed)).astype(np.float32))
    held_out = (trained.gram[: len(folds)] @ values)[np.arange(len(folds)), 1 + folds]
    return values[:, :1], held_out


def _isolation(trained: SelfTraining, examples: Array, classes: int) -> Array:
    """For each row, the log of how many are nearer than any of `examples`, less what its class's size explains."""
    gram, labels = trained.gram, trained.labels
    nearer = np.count_nonzero(gram > gram[:, examples].max(1, keepdims=True), axis=1)
    expected = np.bincount(labels, minlength=classes) / np.maximum(np.bincount(labels[examples], minlength=classes), 1)
    return np.asarray(np.log1p(nearer) - _SIZE_WEIGHT * np.log(expected[labels]))
