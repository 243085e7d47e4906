"""Support-set standardisation with a linear SVM, C = 1 (Raghuraman, Harley and Guibas, 2023)."""

from dataclasses import replace

import numpy as np
from sklearn.svm import SVC

from fewpix.heads.head import Head
from fewpix.methods.papers.linear_probe import per_class
from fewpix.methods.task import Fitted, Task


def fit(task: Task) -> Fitted:
    rows = task.features[:, task.layout.final].astype(np.float64)
    mean, spread = rows.mean(0), rows.std(0, ddof=1) + 1e-4
    sides = [1] if task.classes == 2 else range(task.classes)
    models = [SVC(kernel="linear", C=1).fit((rows - mean) / spread, task.labels == side) for side in sides]
    weight = np.concatenate([model.coef_ for model in models]) / spread
    bias = np.concatenate([model.intercept_ for model in models]) - weight @ mean
    return Fitted(Head(task.features.shape[1], replace(task.prior(*per_class(weight, bias)), normalise=False)))
