"""BDC-Adapter (Zhang and others, 2023): score_c = a · exp(−δ(1 − cos(B, P_c))) + 100 · w_c·x.

B is the Brownian distance covariance of the last feature map's channels, P_c its class mean, and w_c starts at the
text feature and is trained on image and text features. It is rebuilt from a summary of the paper, without its code:
the channels are reduced by a fixed random projection instead of a learned one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fewpix.arrays import Array, class_means, unit
from fewpix.heads.head import Component, Head, Kernel, Normaliser
from fewpix.methods.task import PAPER_SCALE, Fitted, Task

_CHANNELS = 64


@cache
def _projection(channels: int) -> Array:
    return np.random.RandomState(0).standard_normal((channels, _CHANNELS)).astype(np.float32)


def distance_covariance(feature_map: Array) -> Array:
    """The last patch grid, `(rows, columns, channels)`, to the unit-length upper half of B."""
    positions = feature_map.reshape(-1, feature_map.shape[-1])
    channels = (positions @ _projection(positions.shape[1])).T
    distances = np.linalg.norm(channels[:, None] - channels[None], axis=-1)
    centred = distances - distances.mean(0) - distances.mean(1)[:, None] + distances.mean()
    return unit((centred * (2 - np.eye(_CHANNELS)) ** 0.5)[np.triu_indices(_CHANNELS)])


def fit_many(tasks: Sequence[Task]) -> list[Head]:
    from fewpix.methods.training import array, tensor, train_many

    first = tasks[0]
    rows = tensor(np.stack([np.concatenate([task.final(task.features), task.text]) for task in tasks]))
    labels = np.stack([np.concatenate([task.labels, np.arange(task.classes)]) for task in tasks])
    weights = tensor(np.stack([task.text for task in tasks]), trained=True)
    rate, steps = first.setting("learning_rate", 1e-3), first.setting("epochs", 30)
    train_many(lambda: PAPER_SCALE * rows @ weights.mT, labels, [weights], rate, steps)
    return [_head(task, weight) for task, weight in zip(tasks, array(weights), strict=True)]


def _head(task: Task, weight: Array) -> Head:
    normaliser = Normaliser(task.layout.width, task.features.shape[1])
    prototypes = unit(class_means(normaliser(task.features.astype(np.float32)), task.labels, task.classes))
    values = task.setting("cache_weight", 10.0) * np.eye(task.classes, dtype=np.float32)
    kernel = Kernel((Component(normaliser, prototypes),), task.setting("sharpness", 5.0), values)
    return replace(task.linear_head(PAPER_SCALE * weight), kernels=(kernel,))


def fit(task: Task) -> Fitted:
    return Fitted(fit_many([task])[0])
