"""CLIP-Adapter (Gao and others, 2021): score = 100 · T · norm(r · ReLU(W₂ ReLU(W₁u)) + (1 − r) · u).

It follows the official code: CoOp's trainer, a hidden width of a quarter and no biases. As in the paper, r (`ratio`)
is chosen for each task: the code's 0.2 suits ImageNet, and loses 15 to 30 points on EuroSAT.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fewpix.heads.head import Adapter, Head, Prior
from fewpix.methods.search import Family, search
from fewpix.methods.task import PAPER_SCALE, Fitted, Settings, Task
from fewpix.methods.training import array, coop_schedule, tensor
from fewpix.trees import map_arrays

_GRID = {"ratio": [0.2, 0.4, 0.6, 0.8]}


def _trained(task: Task, ratio: float) -> Prior:
    width, rng = task.layout.final_width, np.random.default_rng(task.seed)
    shapes = (max(width // 4, 1), width), (width, max(width // 4, 1))
    down, up = (tensor(rng.uniform(-1, 1, shape) / shape[1] ** 0.5, trained=True) for shape in shapes)
    prior = task.prior(PAPER_SCALE * task.text)
    live: Any = map_arrays(replace(prior, start=0, stop=width), tensor)
    coop_schedule(task, [down, up], replace(live, adapter=Adapter(down, up, ratio)))  # type: ignore[arg-type]
    return replace(prior, adapter=Adapter(array(down), array(up), ratio))


class Adapted(Family):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._at_ratio = cache(partial(_trained, task))

    def head(self, settings: Settings) -> Head:
        return Head(self.task.features.shape[1], self._at_ratio(settings["ratio"]))


def fit(task: Task) -> Fitted:
    return search(task, Adapted, _GRID, {"ratio": 0.2}, folds=1)
