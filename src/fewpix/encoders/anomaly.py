"""Scoring a photo by its patches that are least like any patch of the good examples, or that lack what those show.

As in `subject.py`, the formula is written once, for graph values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.landmarks import Landmarks, find_absent
from fewpix.encoders.subject import patch_tokens
from fewpix.trees import fingerprint

_LAYER_WEIGHTS = (0.0, 0.25, 1.0)  # at `subject.DEPTHS`. The first layer sees harmless grain and light.
_WORST_PATCHES = 4


@dataclass(frozen=True, eq=False)
class PatchBank:
    centroids: Array  # float16, (centroids, width of `bank_tokens`)
    landmarks: Landmarks | None = None  # if the examples share one arrangement

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint(self)


class Anomaly(NamedTuple):
    """From `find_anomaly`, each array has a leading batch axis of one."""

    score: Any  # (1,): the log of the worst patches' mean squared distance
    distances: Any  # (patches,): each one's squared distance to the nearest centroid, or to a landmark that is absent


def bank_tokens(layers: Sequence[Any]) -> Any:
    weighted = zip(layers, _LAYER_WEIGHTS, strict=True)
    return np.concatenate([weight**0.5 * patch_tokens([layer]) for layer, weight in weighted if weight], axis=-1)


def find_anomaly(layers: Sequence[Any], bank: PatchBank) -> Anomaly:
    """`layers` are graph values, each `(1, patches, channels)`."""
    patches, centroids = bank_tokens(layers)[0], bank.centroids.astype(np.float32)
    closeness = patches @ centroids.T - (centroids * centroids).sum(1) / 2
    distances = (sum(_LAYER_WEIGHTS) - 2 * closeness.max(1)).clip(min=1e-4)
    if bank.landmarks is not None:
        distances = np.maximum(distances, find_absent(patches, bank.landmarks))
    worst, _ = distances.top(_WORST_PATCHES)
    return Anomaly(np.log(worst.mean(0, keepdims=True))[None], distances[None])


def measure(grids: Sequence[Array], bank: PatchBank) -> Anomaly:
    """One photo's anomaly, from its patch grids at `subject.DEPTHS`."""
    layers = [np.ascontiguousarray(grid).reshape(-1, grid.shape[-1]) for grid in grids]
    return Anomaly(*_compiled(bank, *layers[0].shape)(*layers))


@lru_cache(maxsize=4)
def _compiled(bank: PatchBank, patches: int, channels: int) -> Any:
    from fewpix.encoders.backends.openvino import compile_formula

    return compile_formula(lambda *layers: find_anomaly(layers, bank), [(1, patches, channels)] * len(_LAYER_WEIGHTS))
