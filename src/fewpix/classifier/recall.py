"""Getting a classifier's examples and unlabelled photos back, as features, to fit it again with more."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.classifier import Classifier
from fewpix.encoders.pipeline import Encoded
from fewpix.heads.head import Component, Kernel
from fewpix.heads.kernels import SPREAD_FLOOR
from fewpix.images.photo import Photo, digest

_MOST_ZEROS = 0.05


@dataclass(frozen=True)
class Recalled(Encoded):
    """An example whose file may be gone."""

    label: Any = None  # its class's position; with tags, a row of `Tagged.truth`
    time: float = math.nan

    @property
    def is_whole(self) -> bool:
        """One that was restored from a kernel's key has zeros for the features that the kernel did not compare."""
        return bool(np.mean(self.required() == 0) < _MOST_ZEROS)

    @property
    def capture_time(self) -> float:
        return self.time


def recall_examples(classifier: Classifier) -> list[Recalled]:
    if memory := classifier.memory:
        parts = zip(memory.paths, memory.features, memory.pictures, memory.labels, memory.times.tolist(), strict=True)
        return [
            Recalled(Photo(path), features, key=bytes.fromhex(picture), label=label, time=time)
            for path, features, picture, label, time in parts
        ]
    if not classifier.examples:
        return []
    model = classifier.model
    rows = _features_of_keys((model.novelty.head or model.head).kernels[0], model.head.width)
    return [
        Recalled(Photo(path), features, key=digest(features), label=label)
        for (path, label), features in zip(classifier.examples, rows, strict=False)
    ]


def recall_folder(classifier: Classifier) -> Array | None:
    """The unlabelled photos that it learned from, with only the features that it compared."""
    head = classifier.model.head
    if classifier.method != "auto" or classifier.model.novelty.head is None or not head.kernels:
        return None
    return _features_of_keys(head.kernels[0], head.width)[len(classifier.model.novelty.head.kernels[0].values) :]


def _features_of_keys(kernel: Kernel, width: int) -> Array:
    features = np.zeros((len(kernel.values), width), np.float16)
    for component in kernel.components:
        features[:, component.normaliser.columns] = _restored(component)
    return features


def _restored(component: Component) -> Array:
    """A key has lost its length, which kernels ignore. It gets the examples' usual one."""
    centre, scale = component.normaliser.centre, component.normaliser.scale
    if centre is None or scale is None:
        return component.keys
    spread = 1 / scale - SPREAD_FLOOR * (1 / scale).mean() / (1 + SPREAD_FLOOR)
    return np.asarray(centre + component.keys * np.linalg.norm(spread * scale) / scale)
