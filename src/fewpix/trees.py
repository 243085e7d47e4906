"""Working on all the arrays inside nested dataclasses and tuples."""

import hashlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fewpix.arrays import Array

T = TypeVar("T")


def map_arrays(item: T, convert: Callable[[Array], Any]) -> T:
    """A copy of nested dataclasses and tuples with each array converted."""
    parts: Any = item
    if isinstance(item, np.ndarray):
        parts = convert(item)
    elif isinstance(item, tuple):
        parts = tuple(map_arrays(part, convert) for part in item)
    elif is_dataclass(item):
        parts = replace(parts, **{f.name: map_arrays(getattr(item, f.name), convert) for f in fields(item)})
    return parts


def in_double_precision(item: T) -> T:
    """And in C order, so that neither the batch size nor saving can tip a close call.

    BLAS sums in another order for another batch size or memory order, and a file keeps only C order.
    """
    return map_arrays(item, lambda each: np.ascontiguousarray(each, np.float64) if each.dtype.kind == "f" else each)


def fingerprint(item: object) -> bytes:
    """A hash of nested dataclasses and tuples, with all of each array."""
    hashed = map_arrays(item, lambda values: hashlib.sha256(values.tobytes()).hexdigest())
    return hashlib.sha256(ascii(hashed).encode()).digest()[:16]
