"""TT-DNA and TT-DNA-F, the Test-Time Distribution Learning Adapter. Its λ is `cache_weight` and its η `sharpness`.

    TT-DNA:    score_c = λ · exp(−η(1 − μ_c·x)) + 100 · t_c·x
    TT-DNA-F:  score_c = λ · exp(−η(1 − w_c·x)) + 100 · (t_c + 0.6 a_c)·x

μ_c is the normalised mean of the class's real and synthetic examples; the query model w_c starts there, and the
textual adapter a_c at zero. The paper leaves open λ, η, the loss, the steps and the factor on the text. We train by
cross-entropy on the same examples, and chose the defaults on validation Bongard problems.
"""

from collections.abc import Sequence

import numpy as np

from fewpix.arrays import Array, class_means, unit
from fewpix.heads.head import Head
from fewpix.methods.papers.cache_model import GRID, Cache, cache_head
from fewpix.methods.search import Family, search
from fewpix.methods.task import PAPER_SCALE, Fitted, Settings, Task

DEFAULT = {"sharpness": 1.0, "cache_weight": 100.0}
DEFAULT_TRAINED = {"sharpness": 3.0, "cache_weight": 10.0}
_STEPS = 100
_RESIDUAL = 0.6


def _supports(task: Task) -> tuple[Array, Array]:
    if task.synthetic is None:
        return task.final(task.features), task.labels
    features = np.concatenate([task.features, task.synthetic.values])
    return task.final(features), np.concatenate([task.labels, task.synthetic.labels])


def _means(task: Task) -> Array:
    return unit(class_means(*_supports(task), task.classes))


def _head(task: Task, text: Array, keys: Array, settings: Settings) -> Head:
    return cache_head(task, text, keys, np.eye(task.classes, dtype=np.float32), settings)


class Means(Cache):
    def __init__(self, task: Task) -> None:
        self.task, self.image_keys, self.values = task, _means(task), np.eye(task.classes, dtype=np.float32)


def fit(task: Task) -> Fitted:
    return search(task, Means, GRID, DEFAULT)


def fit_many(tasks: Sequence[Task]) -> list[Head]:
    return [_head(task, task.text, _means(task), DEFAULT | dict(task.settings)) for task in tasks]


def fit_trained_many(tasks: Sequence[Task]) -> list[Head]:
    from torch import Tensor

    from fewpix.methods.training import array, tensor, train_many

    first = tasks[0]
    settings = DEFAULT_TRAINED | dict(first.settings)
    features, labels = (np.stack(parts) for parts in zip(*map(_supports, tasks), strict=True))
    supports, text = tensor(features), tensor(np.stack([task.text for task in tasks]))
    keys = tensor(np.stack([_means(task) for task in tasks]), trained=bool(first.setting("query_model", 1)))
    adapter = text.new_zeros(text.shape, requires_grad=bool(first.setting("textual_adapter", 1)))

    def logits() -> Tensor:
        visual = settings["cache_weight"] * (settings["sharpness"] * (supports @ keys.mT - 1)).exp()
        return visual + PAPER_SCALE * supports @ (text + _RESIDUAL * adapter).mT

    if parameters := [part for part in (keys, adapter) if part.requires_grad]:
        train_many(logits, labels, parameters, first.setting("learning_rate", 1e-3), first.setting("epochs", _STEPS))
    parts = zip(tasks, array(text + _RESIDUAL * adapter), array(keys), strict=True)
    return [_head(task, its_text, its_keys, settings) for task, its_text, its_keys in parts]


class Trained(Family):
    def head(self, settings: Settings) -> Head:
        return fit_trained_many([self.task])[0]


def fit_trained(task: Task) -> Fitted:
    return search(task, Trained, {name: [value] for name, value in DEFAULT_TRAINED.items()}, DEFAULT_TRAINED)
