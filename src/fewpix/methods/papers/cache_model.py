"""The cache model that Tip-Adapter, IDEA and TT-DNA share.

    score_c = 100 · t_c·x + cache_weight · Σ over the class's keys of exp(sharpness · (key·x − 1))

Every class's keys weigh the same in all, which changes nothing when shots are even.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from fewpix.arrays import Array, one_hot, unit
from fewpix.heads.head import Component, Head, Kernel, Normaliser
from fewpix.methods.search import Family, Grid
from fewpix.methods.task import PAPER_SCALE, Settings, Task

if TYPE_CHECKING:
    from torch import Tensor

# One wide grid for all data, where the official code has a range for each data set.
GRID = {"sharpness": np.geomspace(0.1, 50, 16).tolist(), "cache_weight": np.geomspace(0.1, 200, 18).tolist()}
_BATCH = 256
_LEAST_STEPS = 400  # a small task's epoch is one step, and validation accuracy rises until about here


def cache_head(task: Task, text: Array, keys: Array, values: Array, settings: Settings) -> Head:
    component = Component(Normaliser.on(task.layout.final), keys)
    kernel = Kernel((component,), settings["sharpness"], settings["cache_weight"] * values)
    return Head(task.features.shape[1], task.prior(PAPER_SCALE * text), (kernel,))


class Cache(Family):
    """One key for each example: the mean of its views, then normalised."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.image_keys = unit(task.all_views[..., task.layout.final].mean(1, dtype=np.float32))
        self.values = one_hot(task.labels, task.classes) * (task.shots / task.counts).astype(np.float32)

    def keys(self, mix: float) -> Array:
        return self.image_keys

    def head(self, settings: Settings) -> Head:
        return cache_head(self.task, self.task.text, self.keys(settings.get("mix", 0)), self.values, settings)

    def sweep(self, features: Array, grid: Grid) -> Iterator[Array]:
        queries = self.task.final(features)
        prior = PAPER_SCALE * queries @ self.task.text.T
        for mix in grid.get("mix", [0]):
            gaps = queries @ self.keys(mix).T - 1
            for sharpness in grid["sharpness"]:
                # Trained keys are not unit length. The cap keeps a sharp kernel within single precision.
                cache = np.exp(np.clip(sharpness * gaps, -60, 60)) @ self.values
                yield from (prior + weight * cache for weight in grid["cache_weight"])

    def train(
        self, parameters: list["Tensor"], match: Callable[["Tensor"], "Tensor"], weight: float, rate: float, epochs: int
    ) -> None:
        """Train what `match`, from unit features to their similarities with the keys, depends on, at sharpness 1."""
        import torch

        from fewpix.methods.training import tensor, train

        task, text, values = self.task, tensor(self.task.text), tensor(self.values)

        def logits(features: "Tensor") -> "Tensor":
            queries = torch.nn.functional.normalize(features)
            return PAPER_SCALE * queries @ text.T + weight * (match(queries) - 1).exp() @ values

        epochs = max(epochs, math.ceil(_LEAST_STEPS / math.ceil(len(task.labels) / _BATCH)))
        optimiser = torch.optim.AdamW(parameters, task.setting("learning_rate", rate), eps=1e-4)
        train(task, logits, optimiser, task.setting("epochs", epochs), _BATCH)
