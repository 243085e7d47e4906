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


def fingerprint(item: object) -> bytes:
    """A hash of nested dataclasses and tuples, with all of each array."""
    hashed = map_arrays(item, lambda values: hashlib.sha256(values.tobytes()).hexdigest())
    return hashlib.sha256(ascii(hashed).encode()).digest()[:16]
