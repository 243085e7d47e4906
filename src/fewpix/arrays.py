"""Small NumPy operations that every layer shares. All of them work along the last axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(rows: Array) -> Array:
    """Rows of length one, in at least single precision. A row of zeros stays as it is."""
    rows = rows.astype(np.promote_types(rows.dtype, np.float32), copy=False)
    return rows / np.maximum(np.sqrt(np.einsum("...i,...i", rows, rows)), 1e-12)[..., None]


def softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def sigmoid(odds: Array) -> Array:
    return 1 / (1 + np.exp(-odds.clip(min=-80)))


def one_hot(labels: Array, count: int) -> Array:
    return (labels[..., None] == np.arange(count)).astype(np.float32)


def class_means(rows: Array, labels: Array, count: int) -> Array:
    """`(count, width)`; a class without rows gets zeros."""
    members = one_hot(labels, count).T
    return members @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)


def margin(scores: Array) -> Array:
    """How far the best score lies above the second."""
    top = np.partition(scores, -2, axis=-1)
    return top[..., -1] - top[..., -2]


def at_best(values: Array, scores: Array) -> Array:
    """The value at each row's highest score; of ties, their mean. It also takes graph values."""
    best = (scores >= scores.max(-1, keepdims=True)).astype(scores.dtype)
    return (values * best).sum(-1) / best.sum(-1)


def in_chunks(function: Callable[[Array], Array], features: Array, size: int = 2048) -> Array:
    """`function` of the rows in single precision, a chunk at a time to bound the memory."""
    starts = range(0, max(len(features), 1), size)
    return np.concatenate([function(features[start : start + size].astype(np.float32)) for start in starts])
