"""Tip-Adapter and Tip-Adapter-F (Zhang and others, 2022). Their α is `cache_weight` and their β is `sharpness`.

Departures: the last epoch is kept, where the official code keeps the best on the test set; and training starts from
the weight that does best at sharpness 1, where that code has a value for each data set.
"""

from dataclasses import replace

from fewpix.methods.papers.cache_model import GRID, Cache
from fewpix.methods.search import search
from fewpix.methods.task import Fitted, Task

_DEFAULT = {"sharpness": 5.5, "cache_weight": 1.0}  # the paper's, for ImageNet


def fit(task: Task) -> Fitted:
    return search(task, Cache, GRID, _DEFAULT)


def starting_weight(task: Task) -> float:
    grid = {"sharpness": [1.0], "cache_weight": [1.0, 2.0, 3.0, 5.0, 10.0]}  # the span of the official values
    free = replace(task, settings={}, assess=False)
    return search(free, Cache, grid, {"sharpness": 1.0, "cache_weight": 3.0}).settings["cache_weight"]


class Trained(Cache):
    def __init__(self, task: Task, weight: float) -> None:
        from fewpix.methods.training import array, tensor

        super().__init__(task)
        keys = tensor(self.image_keys, trained=True)
        self.train([keys], lambda queries: queries @ keys.T, weight, rate=1e-3, epochs=20)
        self.image_keys = array(keys)


def fit_trained(task: Task) -> Fitted:
    weight = starting_weight(task)
    return search(task, lambda part: Trained(part, weight), GRID, {"sharpness": 1.0, "cache_weight": weight}, folds=1)
