"""Weighing a class that has only a name against those that have examples."""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, in_chunks
from fewpix.checks.anomalies import fit_anomaly_test
from fewpix.checks.strangers import fit_from_names
from fewpix.heads.distances import fit_means, log_distances
from fewpix.heads.head import Prior
from fewpix.heads.name_only import NameOnly
from fewpix.methods.auto import CONSTANTS, UNCHECKED_AGREEMENT
from fewpix.methods.mixing import usual_shares
from fewpix.methods.names import name_prior, vagueness
from fewpix.methods.task import Task

# Each pair is for everyday photos and for vague ones. For those, a photo must be clearly unlike the examples.
_NAME_WEIGHTS = (0.8, 0.2)
_BIASES = (0.9, -2.0)
_BIASES_OF_CATCH_ALL = (0.65, -2.0)
_DISTANCE_WEIGHT = 2.5
_ANOMALY_WEIGHT = 12.0
# With no two independent classmates and no folder, all that is known is how far apart classmates usually are.
_GUESSED_LOG_DISTANCE, _GUESSED_DISTANCE_WEIGHT = -1.9, 1.0


def fit_name_only(task: Task) -> NameOnly:
    """For a task in which some classes have examples and some have none."""
    taught, vague = task.counts > 0, vagueness(task, task.features)
    labels = np.searchsorted(np.flatnonzero(taught), task.labels)
    shares = usual_shares(task.layout, UNCHECKED_AGREEMENT, False, CONSTANTS.subject_share)
    weights = [(columns, weight) for columns, weight in shares.weights(task.layout) if weight]
    means, distances = fit_means(task.layout, weights, task.features, labels, task.groups, int(taught.sum()))

    biases = _BIASES if task.catch_alls is None else _BIASES_OF_CATCH_ALL
    distance_weight, bias = _DISTANCE_WEIGHT, float(np.interp(vague, (0, 1), biases))
    anomaly = fit_anomaly_test(task) if taught.sum() == 1 else None
    if anomaly is not None:
        usual, distance_weight, bias = 0.0, _ANOMALY_WEIGHT, 0.0
    elif task.judged.any():
        usual = float(np.nanmean(distances[np.arange(len(labels)), labels]))
    elif task.folder is not None:
        nearest = in_chunks(lambda rows: log_distances(means, rows).min(1), task.folder)
        usual = float(np.quantile(nearest, taught.mean() / 2))  # the median of these classes' photos, if all are even
    else:
        usual, distance_weight, bias = _GUESSED_LOG_DISTANCE, _GUESSED_DISTANCE_WEIGHT, 0.0

    names, name_weight = name_prior(task), float(np.interp(vague, (0, 1), _NAME_WEIGHTS))
    return NameOnly(
        names=_part(names, ~taught, name_weight),
        rival_names=_part(names, taught, name_weight),
        means=means,
        distance_weight=distance_weight,
        bias=bias - distance_weight * usual,
        novelty=fit_from_names(task, task.text[~taught]),
        order=np.argsort(np.argsort(~taught, kind="stable")),
        anomaly=anomaly,
    )


def _part(prior: Prior, classes: Array, factor: float) -> Prior:
    bias = None if prior.bias is None else factor * prior.bias[classes]
    return replace(prior, weight=factor * prior.weight[classes], bias=bias)


def taught_part(task: Task, name_only: NameOnly) -> Task:
    """The classes with examples, and the unlabelled photos that go to one of them."""
    photos = task.unlabelled
    if photos is not None:
        photos = photos[in_chunks(name_only.lead, photos).max(1) < 0]
    return replace(task.without_empty_classes(), unlabelled=photos)
