"""LAMP (arXiv 2610.22182): ProKeR, plus three inner layers that fit the same residual on centred kernels.

    score = Tx + (1 − ρ) Aᵀk(S, x) + ρ Σ_ℓ w_ℓ A_ℓᵀκ̃_ℓ(S, x)

ρ is `layer_share`, and r, the layers' sharpness over ProKeR's, is `layer_sharpness`. Departures: those of our ProKeR,
and one pooled vector for each layer instead of four cells, which the paper's ablation finds to do as well.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from fewpix.arrays import Array
from fewpix.errors import FewpixError
from fewpix.heads.head import Component, Head, Kernel, Normaliser
from fewpix.methods.papers import proker
from fewpix.methods.search import Grid, points, search
from fewpix.methods.task import Fitted, Settings, Task
from fewpix.trees import map_arrays

_WEIGHTS = [(1 / 3,) * 3] + [tuple(q / 4 for q in parts) for parts in product(range(5), repeat=3) if sum(parts) == 4]
_GRID: Grid = {
    "layer_sharpness": [0.5, 1.0, 2.0],
    "layer_weights": list(range(len(_WEIGHTS))),
    "layer_share": [0.0, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0],
}
_DEFAULT = {"layer_sharpness": 1.0, "layer_weights": 0.0, "layer_share": 0.1}


class Layered(proker.Residual):
    def __init__(self, task: Task, base: Settings) -> None:
        super().__init__(task)
        self.base, self.final = base, self.final_kernel(base)
        self._layers: dict[float, list[Kernel]] = {}

    def _layer(self, columns: slice, sharpness: float) -> Kernel:
        # Centring divides by small spreads, which would blow single precision's rounding up beyond the ridge.
        rows, normaliser = self.rows.astype(np.float64), Normaliser.on(columns)
        plain = Kernel((Component(normaliser, normaliser(rows)),), sharpness, self.residual)
        gram = plain.similarities(rows)
        kernel = replace(plain, key_means=gram.mean(1))
        kernel = replace(kernel, values=self.solve(kernel.centred(gram), self.base["ridge"]))
        return map_arrays(kernel, lambda values: values.astype(np.float32))

    def _parts(self, settings: Settings) -> list[tuple[float, Kernel]]:
        ratio, share = settings["layer_sharpness"], settings["layer_share"]
        if ratio not in self._layers:
            depths = [self.task.layout.main.at_depths(depth)[0] for depth in (1 / 3, 2 / 3, 1)]
            self._layers[ratio] = [self._layer(columns, ratio * self.base["sharpness"]) for columns in depths]
        weights = [share * weight for weight in _WEIGHTS[int(settings["layer_weights"])]]
        return [(1 - share, self.final), *zip(weights, self._layers[ratio], strict=True)]

    def head(self, settings: Settings) -> Head:
        kernels = tuple(replace(part, values=share * part.values) for share, part in self._parts(settings) if share)
        return replace(self.task.linear_head(self.task.text), kernels=kernels)

    def sweep(self, features: Array, grid: Grid) -> Iterator[Array]:
        features = features.astype(np.float32)
        prior, terms = self.task.final(features) @ self.task.text.T, {}
        for settings in points(grid):
            parts = self._parts(settings)
            for _, part in parts:
                if id(part) not in terms:
                    terms[id(part)] = part.similarities(features) @ part.values
            yield sum((share * terms[id(part)] for share, part in parts), prior)


def fit(task: Task) -> Fitted:
    if not task.layout.main.stages:
        raise FewpixError("lamp needs an encoder whose inner layers fewpix can read. Use proker with this one.")
    if task.setting("layer_weights", 0) >= len(_WEIGHTS):
        raise FewpixError(f"layer_weights numbers the mixtures from 0 (equal weights) to {len(_WEIGHTS) - 1}.")
    base = proker.fit(task)
    smallest_share = _DEFAULT | {"layer_share": 0.0}
    fitted = search(task, lambda part: Layered(part, base.settings), _GRID, _DEFAULT, prefer=smallest_share)
    return replace(fitted, settings=base.settings | fitted.settings, logit_scale=base.logit_scale)
