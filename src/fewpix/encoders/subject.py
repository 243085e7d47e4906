"""Finding a photo's subject: the patches that stand out from a background which the photos share.

The formulas here are written once, for graph values. OpenVINO or torch runs them, and the export copies them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fewpix.arrays import Array, softmax
from fewpix.trees import fingerprint

DEPTHS = (1 / 3, 2 / 3, 1)  # early layers tell fine defects apart, and late ones animals
_POOLED_PATCHES = 32
_POOLING_TEMPERATURE = 0.4  # in deviations of the patches' novelty
_BLEND_TEMPERATURE = 0.03
_HALO = 0.3  # in patches, off the deviation: a subject also changes the patches next to it
_BOX_WINDOW = 0.1  # of the frame: novelty further than this from the peak is likely something else
_CROP_REACH = 2.0  # in deviations of the subject's position; an even blob reaches √3


@dataclass(frozen=True, eq=False)
class Background:
    centroids: Array  # float16, (centroids, width of a patch token)
    spread: float  # the deviation of a patch's distance to its nearest centroid
    full_prominence: float = 1.0  # that of a photo in which something clearly stands out

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint(self)


class Subject(NamedTuple):
    """From `find_subject`, each array has a leading batch axis of one."""

    features: Any  # (width of a patch token,): how the most novel patches differ from the background
    box: Any  # (4,): the mean x and y of its position and their deviations, as fractions of the frame
    novelty: Any  # (patches,): each one's distance to the background


def patch_tokens(layers: Sequence[Any]) -> Any:
    """Layers shaped `(…, patches, channels)`, each layer-normed, then joined into tokens of unit length."""
    centred = [layer - layer.mean(-1, keepdims=True) for layer in layers]
    squares = [(layer * layer).sum(-1, keepdims=True) for layer in centred]
    parts = [layer / np.sqrt(len(layers) * square + 1e-6) for layer, square in zip(centred, squares, strict=True)]
    return np.concatenate(parts, axis=-1)


def find_subject(tokens: Any, grid: tuple[int, int], background: Background) -> Subject:
    """`tokens` is a graph value, `(1, rows × columns, width)`."""
    patches, centroids = tokens[0], background.centroids.astype(np.float32)
    closeness = patches @ centroids.T - (centroids * centroids).sum(1) / 2  # (1 − distance²) / 2
    novelty = np.sqrt((1 - 2 * closeness.max(1)).clip(min=1e-8))
    highest, places = novelty.top(min(_POOLED_PATCHES, grid[0] * grid[1]))
    # A blend of the nearest centroids is steadier than the nearest alone.
    residuals = patches.take(places) - softmax(closeness.take(places) / _BLEND_TEMPERATURE) @ centroids
    features = pooling_weights(highest, background)[None] @ residuals
    return Subject(features * centroids.shape[1] ** 0.5, _box(novelty, places[0], grid)[None], novelty[None])


def pooling_weights(novelty: Any, background: Background) -> Any:
    return softmax(novelty / (_POOLING_TEMPERATURE * background.spread))


def prominence(novelty: Array) -> Array:
    """By how much a photo's most novel patch tops its median one."""
    return np.asarray(novelty.max(-1) - np.median(novelty, -1))


def above_half_peak(novelty: Any) -> Any:
    """How far each patch lies above the middle between its photo's mean and its peak."""
    return (novelty - (novelty.mean(-1, keepdims=True) + novelty.max(-1, keepdims=True)) / 2).clip(min=0) + 1e-9


def _box(novelty: Any, peak: Any, grid: tuple[int, int]) -> Any:
    cell = 1 / np.array(grid[::-1], np.float32)
    positions = novelty.graph.constant(((np.indices(grid).reshape(2, -1)[::-1].T + 0.5) * cell).astype(np.float32))
    from_peak = positions - positions.take(peak)
    weights = above_half_peak(novelty) * np.exp((from_peak * from_peak).sum(1) / (-2 * _BOX_WINDOW**2))
    weights = (weights / weights.sum(0))[:, None]
    centre = (weights * positions).sum(0)
    offsets = positions - centre
    deviations = np.sqrt((weights * offsets * offsets).sum(0)) - _HALO * cell
    return np.concatenate([centre, np.maximum(deviations, cell / 2)])


def crop_share(box: Array) -> float:
    """The least fraction of a picture's short side that `crop_edges` takes."""
    return min(2 * _CROP_REACH * float(box[2:].max()), 1.0)


def crop_edges(box: Any, size: Any) -> Any:
    """Left, top, right and bottom of a square round the subject, within a picture of `size`: `(width, height)`."""
    half = np.minimum((_CROP_REACH * box[2:] * size).max(0), size / 2)
    centre = np.minimum(np.maximum(box[:2] * size, half), size - half)
    return np.concatenate([np.floor(centre - half + 1e-3), -np.floor(-centre - half + 1e-3)])


def locate(grids: Sequence[Array], background: Background) -> Subject:
    """The subject of one photo, from its patch grids at `DEPTHS`."""
    rows, columns, channels = grids[0].shape
    run = _compiled(background, (rows, columns), channels, len(grids))
    return Subject(*run(*(np.ascontiguousarray(grid).reshape(-1, channels) for grid in grids)))


@lru_cache(maxsize=4)
def _compiled(background: Background, grid: tuple[int, int], channels: int, layers: int) -> Any:
    from fewpix.encoders.backends.openvino import compile_formula

    shapes = [(1, grid[0] * grid[1], channels)] * layers
    return compile_formula(lambda *inputs: find_subject(patch_tokens(inputs), grid, background), shapes)
