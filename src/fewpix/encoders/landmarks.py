"""Noticing that something is absent: a screw, a hole, one pill of twelve.

A photo that lacks a screw has no strange patch, only a usual one in the wrong place. So what the good examples all
show at one place is a landmark, and a photo must show it near there too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from fewpix.arrays import Array

_MOST_SHIFT = 0.2  # of the frame
_TURNS = range(-24, 25, 6)  # degrees
_REACH = 2  # patches by which a landmark may lie off its place
_OUT_OF_REACH = 10.0  # more than any squared distance
_MOST_DISTANCE = 0.3  # squared, from a landmark to its match in each example
_LEAST_SHARE = 0.5  # of the places that must be landmarks, or else the photos share no arrangement
# A photo that fits badly at a fifth of the landmarks is another view, and lacks nothing.
_MISFIT_SHARE, _USUAL_MISFIT, _MISFIT_WEIGHT = 0.2, 0.22, 4.0


@dataclass(frozen=True, eq=False)
class Landmarks:
    tokens: Array  # float16, (patches, width): what the examples show at each place of a square grid
    expected: Array  # (patches,): one where all of them show it, and otherwise zero


class _Matches(NamedTuple):
    distances: Any  # (landmarks, patches), squared; large for a patch that is out of a landmark's reach
    steps: Any  # (landmarks, patches): how far each patch is from where the landmark should be


def find_absent(patches: Any, landmarks: Landmarks) -> Any:
    """`(patches,)`: how much is missing at each place of a photo. `patches` is a graph value, `(patches, width)`."""
    count = len(landmarks.tokens)
    matches = _match(patches, patches.graph.constant(landmarks.tokens.astype(np.float32)), count)
    is_place = (1 - matches.steps).clip(min=0)
    in_frame = is_place.max(1)
    distances = matches.distances.min(1) * in_frame * landmarks.expected
    misfit = distances.top(round(_MISFIT_SHARE * float(landmarks.expected.sum())))[0][-1:]
    absent = distances - _MISFIT_WEIGHT * (misfit - _USUAL_MISFIT).clip(min=0)
    return (absent[:, None] * is_place).max(0)


def _match(patches: Any, tokens: Any, count: int) -> _Matches:
    """With the landmarks shifted and turned, all together, to where they fit the photo best."""
    graph, side = patches.graph, isqrt(count)
    distances = (tokens * tokens).sum(1, keepdims=True) + (patches * patches).sum(1)
    distances = distances - 2 * (tokens @ patches.transpose(1, 0))
    poses = _poses(side)
    rows, columns = poses.clip(0, side - 1).astype(np.int32).transpose(2, 0, 1)
    entries = count * np.arange(count, dtype=np.int32) + side * rows + columns
    _, best = (-distances.reshape(-1).take(entries).sum(1)).top(1)
    offsets = graph.constant(poses).take(best)[0].astype(np.float32)[:, None] - _places(side).astype(np.float32)
    steps = np.maximum(offsets, -offsets).max(2)
    return _Matches(distances + _OUT_OF_REACH * (steps - _REACH).clip(0, 1), steps)


def _places(side: int) -> Array:
    return np.indices((side, side)).reshape(2, -1).T


def _poses(side: int) -> Array:
    """`(poses, places, 2)`: the row and column that each place goes to under each turn and shift."""
    middle, most, angles = (side - 1) / 2, round(_MOST_SHIFT * side), np.radians(_TURNS)
    turns = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    turned = np.rint((_places(side) - middle) @ turns + middle)
    shifts = _places(2 * most + 1) - most
    return np.asarray(turned + shifts[:, None, None], np.int8).reshape(-1, side * side, 2)


def aligned(tokens: Array, photos: Sequence[Array]) -> list[Array]:
    """Each photo's patches, `(patches, width)`, rearranged into the best match for each of `tokens`."""
    match = _compiled(*tokens.shape)
    return [patches[match(patches, tokens.astype(np.float32))[0].argmin(1)] for patches in photos]


@lru_cache(maxsize=2)
def _compiled(count: int, width: int) -> Any:
    from fewpix.encoders.backends.openvino import compile_formula

    def formula(patches: Any, tokens: Any) -> list[Any]:
        return [_match(patches[0], tokens[0], count).distances[None]]

    return compile_formula(formula, [(1, count, width)] * 2)


def most_typical(photos: Sequence[Array]) -> Array:
    mean = np.mean(photos, axis=0)
    return min(photos, key=lambda patches: float(np.square(patches - mean).sum()))


def learn_landmarks(examples: Sequence[Array]) -> Landmarks | None:
    """From `aligned` examples."""
    if len(examples) < 2:
        return None
    mean = np.mean(examples, axis=0)
    # An example is nearer to a mean that includes it than a new photo would be.
    limit = _MOST_DISTANCE * (1 - 1 / len(examples)) ** 2
    return _if_enough(mean.astype(np.float16), _shown_by_all(mean, examples, limit))


def narrow_landmarks(earlier: Landmarks, examples: Sequence[Array]) -> Landmarks | None:
    """Without those that any of these further examples lacks. They are `aligned` to the earlier tokens."""
    return _if_enough(earlier.tokens, earlier.expected * _shown_by_all(earlier.tokens, examples, _MOST_DISTANCE))


def _shown_by_all(tokens: Array, examples: Sequence[Array], limit: float) -> Array:
    return np.asarray(np.all([np.square(patches - tokens).sum(1) < limit for patches in examples], axis=0))


def _if_enough(tokens: Array, expected: Array) -> Landmarks | None:
    return Landmarks(tokens, expected.astype(np.float32)) if expected.mean() >= _LEAST_SHARE else None
