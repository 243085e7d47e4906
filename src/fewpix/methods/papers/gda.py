"""Gaussian discriminant analysis (Wang and others, 2024), with each view as a row.

P = D · ((n − 1)Σ + tr(Σ) I)⁻¹;  score_c = 100 · t_c·x + gaussian_weight · (μ_cᵀPx − ½ μ_cᵀPμ_c + log(1/N))
"""

import numpy as np

from fewpix.arrays import class_means
from fewpix.heads.head import Head
from fewpix.methods.search import Family, search
from fewpix.methods.task import PAPER_SCALE, Fitted, Settings, Task


class Gaussians(Family):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        width = task.layout.final_width
        rows = task.final(task.all_views).reshape(-1, width)
        labels = task.labels.repeat(task.all_views.shape[1])
        means = class_means(rows, labels, task.classes)
        centred = rows - means[labels]
        scatter = (centred.T @ centred).astype(np.float64)
        trace = max(np.trace(scatter) / (len(rows) - 1), 1e-3)  # zero at one shot without views
        self.weight = width * np.linalg.solve(scatter + trace * np.eye(width), means.T).T
        self.bias = -np.log(task.classes) - (self.weight * means).sum(1) / 2

    def head(self, settings: Settings) -> Head:
        share = settings["gaussian_weight"]
        weight, bias = PAPER_SCALE * self.task.text + share * self.weight, share * self.bias
        return self.task.linear_head(weight.astype(np.float32), bias.astype(np.float32))


def fit(task: Task) -> Fitted:
    grid = {"gaussian_weight": [10.0**power for power in range(-4, 3)]}
    return search(task, Gaussians, grid, {"gaussian_weight": 0.001 if task.shots < 2 else 0.1})
