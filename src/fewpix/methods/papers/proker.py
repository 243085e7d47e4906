"""ProKeR (Bendou and others, 2025), with each view as a row. Its b is `sharpness` and its λ `ridge`.

    k(u, v) = exp(−b(1 − u·v));  A = (I + k(S, S)/λ)⁻¹(Y − STᵀ);  score = Tx + Aᵀk(S, x)

Departure: memory is quadratic in the rows, so large tasks use fewer than ten views of each example.
"""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, one_hot
from fewpix.heads.head import Component, Head, Kernel, Normaliser
from fewpix.heads.ridge import RidgeSolver
from fewpix.methods.search import Family, search
from fewpix.methods.task import Fitted, Settings, Task

_GRID = {"sharpness": [0.5, 1.0, 1.7, 3.0, 5.0, 10.0], "ridge": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0]}
_LOGIT_SCALE = 100.0


class Residual(Family):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        views = task.all_views
        self.rows = views.reshape(-1, views.shape[2]).astype(np.float32)
        labels = task.labels.repeat(views.shape[1])
        self.residual = one_hot(labels, task.classes) - task.final(self.rows) @ task.text.T
        self._cosines: dict[int, tuple[Component, Array]] = {}

    def gram(self, columns: slice, sharpness: float) -> tuple[Component, Array]:
        if columns.start not in self._cosines:
            keys = Normaliser.on(columns)(self.rows)
            self._cosines[columns.start] = Component(Normaliser.on(columns), keys), keys @ keys.T
        component, cosines = self._cosines[columns.start]
        return component, np.exp(sharpness * (cosines - 1))

    def solve(self, gram: Array, ridge: float) -> Array:
        """(I + gram/λ)⁻¹R."""
        return (ridge * RidgeSolver(gram, ridge).solve(self.residual)).astype(np.float32)

    def final_kernel(self, settings: Settings) -> Kernel:
        component, gram = self.gram(self.task.layout.final, settings["sharpness"])
        return Kernel((component,), settings["sharpness"], self.solve(gram, settings["ridge"]))

    def head(self, settings: Settings) -> Head:
        return replace(self.task.linear_head(self.task.text), kernels=(self.final_kernel(settings),))


def fit(task: Task) -> Fitted:
    """Where nothing can be held out, the settings are those that the paper transfers from ImageNet."""
    default = {"sharpness": 3.0, "ridge": 0.05} if task.shots < 4 else {"sharpness": 1.7, "ridge": 0.1}
    return replace(search(task, Residual, _GRID, default), logit_scale=_LOGIT_SCALE)
