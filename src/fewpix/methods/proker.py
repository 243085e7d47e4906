"""ProKeR (Bendou and others, 2025), with each view as a row. Its b is `sharpness` and its λ `ridge`.

    k(u, v) = exp(−b(1 − u·v));  A = (I + k(S, S)/λ)⁻¹(Y − STᵀ);  score = Tx + Aᵀk(S, x)

Departure: memory is quadratic in the rows, so large tasks use fewer than ten views of each example.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg

from fewpix.arrays import Array, one_hot
from fewpix.head import Head, Kernel, Lens, View
from fewpix.methods.search import Family, search
from fewpix.methods.task import Fitted, Settings, Task

_GRID = {"sharpness": [0.5, 1.0, 1.7, 3.0, 5.0, 10.0], "ridge": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0]}
_TEMPERATURE = 100.0


class Residual(Family):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        views = task.all_views
        self.rows = views.reshape(-1, views.shape[2]).astype(np.float32)
        labels = task.labels.repeat(views.shape[1])
        self.residual = one_hot(labels, task.classes) - task.final(self.rows) @ task.text.T
        self._cosines: dict[int, tuple[View, Array]] = {}

    def gram(self, columns: slice, sharpness: float) -> tuple[View, Array]:
        if columns.start not in self._cosines:
            keys = Lens.on(columns)(self.rows)
            self._cosines[columns.start] = View(Lens.on(columns), keys), keys @ keys.T
        view, cosines = self._cosines[columns.start]
        return view, np.exp(sharpness * (cosines - 1))

    def solve(self, gram: Array, ridge: float) -> Array:
        """(I + gram/λ)⁻¹R. It overwrites `gram`."""
        gram[np.diag_indices_from(gram)] += ridge
        factors = scipy.linalg.lu_factor(gram.T, overwrite_a=True, check_finite=False)
        return ridge * scipy.linalg.lu_solve(factors, self.residual, check_finite=False)

    def final_kernel(self, settings: Settings) -> Kernel:
        view, gram = self.gram(self.task.layout.final, settings["sharpness"])
        return Kernel((view,), settings["sharpness"], self.solve(gram, settings["ridge"]))

    def head(self, settings: Settings) -> Head:
        return replace(self.task.linear_head(self.task.text), kernels=(self.final_kernel(settings),))


def fit(task: Task) -> Fitted:
    """Where nothing can be held out, the settings are those that the paper transfers from ImageNet."""
    default = {"sharpness": 3.0, "ridge": 0.05} if task.shots < 4 else {"sharpness": 1.7, "ridge": 0.1}
    return replace(search(task, Residual, _GRID, default), temperature=_TEMPERATURE)
