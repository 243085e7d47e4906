"""How far a photo lies from the mean of each class's examples."""

from collections.abc import Sequence

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, unit
from fewpix.encoders.layout import Layout
from fewpix.heads.head import Component, Normaliser, dots

Means = tuple[Component, ...]  # each with one key for each class

_LEAST_DISTANCE = 1e-5


def log_distances(means: Means, features: Array) -> Array:
    """`(photos, classes)`: a weighted mean, over the features, of the log of half the squared distance."""
    first, *others = (mean.weight * _log_distances(mean, mean.normaliser(features)) for mean in means)
    return sum(others, first)


def _log_distances(mean: Component, rows: Array) -> Array:
    lengths = 1 if mean.normaliser.unit_length else ((rows * rows).sum(-1, keepdims=True) + (mean.keys**2).sum(1)) / 2
    return np.log((lengths - dots(rows, mean.keys)).clip(min=_LEAST_DISTANCE))


def fit_means(
    layout: Layout, weights: Sequence[tuple[slice, float]], features: Array, labels: Array, groups: Array, classes: int
) -> tuple[Means, Array]:
    """The means, and each example's log distances to them, `(examples, classes)`, with its own group left out.

    An example whose group is its whole class has NaN there.
    """
    subjects = [columns for section in layout.sections for columns in section.subject]
    _, groups = np.unique(groups, return_inverse=True)
    counts, sizes = np.bincount(labels, minlength=classes)[labels, None], np.bincount(groups)[groups, None]
    means, distances = [], np.zeros((len(labels), classes), np.float32)
    for columns, weight in weights:
        normaliser = _keeping_length(columns, features) if columns in subjects else Normaliser.on(columns)
        rows = in_chunks(normaliser, features)
        centres, totals = class_means(rows, labels, classes).astype(np.float32), np.zeros_like(rows)
        np.add.at(totals, groups, rows)
        others = ((counts * centres[labels] - totals[groups]) / np.maximum(counts - sizes, 1)).astype(np.float32)
        if normaliser.unit_length:
            centres, others = unit(centres), unit(others)
        means.append(Component(normaliser, centres, weight))
        each = _log_distances(means[-1], rows)
        each[np.arange(len(rows)), labels] = np.log((((rows - others) ** 2).sum(1) / 2).clip(min=_LEAST_DISTANCE))
        distances += weight * each
    alone = np.flatnonzero(counts == sizes)
    distances[alone, labels[alone]] = np.nan
    return tuple(means), distances


def _keeping_length(columns: slice, features: Array) -> Normaliser:
    """A subject's features are long where something stands out, which is all that marks a defect of a new kind."""
    usual = float(np.median(np.linalg.norm(features[:, columns].astype(np.float32), axis=1)))
    scale = np.full(1, 1 / max(usual, 1e-3), np.float32)
    return Normaliser(columns.start, columns.stop, np.zeros(1, np.float32), scale, unit_length=False)
