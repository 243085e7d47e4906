"""A linear probe: L2 logistic regression on the unit-length final feature, by L-BFGS, without augmentation.

The inverse penalty is searched by decades, and with validation photos then in eighths of a decade round the best.
"""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from fewpix.arrays import Array
from fewpix.heads.head import Head
from fewpix.methods.search import Family, search
from fewpix.methods.task import Fitted, Settings, Task


def per_class(weight: Array, bias: Array) -> tuple[Array, Array]:
    """scikit-learn gives a single row for two classes."""
    if len(weight) == 1:
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    return weight.astype(np.float32), bias.astype(np.float32)


class Probe(Family):
    def head(self, settings: Settings) -> Head:
        model = LogisticRegression(C=settings["inverse_penalty"], max_iter=1000, class_weight="balanced")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it doubts that one example for each class is a classification problem
            model.fit(self.task.final(self.task.features), self.task.labels)
        return self.task.linear_head(*per_class(model.coef_, model.intercept_))


def fit(task: Task) -> Fitted:
    default = {"inverse_penalty": 100.0}
    if task.validation is None:
        return search(task, Probe, {"inverse_penalty": (1, 100, 10_000)}, default)
    coarse = search(task, Probe, {"inverse_penalty": [10.0**power for power in range(-6, 7, 2)]}, default).settings
    fine = [coarse["inverse_penalty"] * 10 ** (step / 8) for step in range(-8, 9)]
    return search(task, Probe, {"inverse_penalty": fine}, coarse)
