"""The classifiers of ProtoNet (Snell and others, 2017) and Meta-Baseline (Chen and others, 2021).

Departure: the originals meta-train their own encoders on person and object regions. These use the frozen encoder.
"""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, class_means, unit
from fewpix.heads.head import Head
from fewpix.methods.task import Fitted, Task


def _means(task: Task) -> Array:
    return class_means(task.features[:, task.layout.final].astype(np.float32), task.labels, task.classes)


def fit_protonet(task: Task) -> Fitted:
    """score = −‖u − mean‖², less the term in u alone, which is the same for every class."""
    means = _means(task).astype(np.float32)
    return Fitted(Head(task.features.shape[1], replace(task.prior(2 * means, -(means**2).sum(1)), normalise=False)))


def fit_meta_baseline(task: Task) -> Fitted:
    """score = 10 · cos(u, mean)."""
    return Fitted(task.linear_head(10 * unit(_means(task))))
