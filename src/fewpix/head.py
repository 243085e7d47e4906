"""The fitted form that every method returns, and its one scoring formula.

    score(x) = prior(x) + Σ over kernels of (Σ over views of weight · exp(sharpness · (x̂ · keysᵀ − 1))) · values

The formula uses only what NumPy and torch share, so that the ONNX export traces this same code with `xp=torch`.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fewpix.arrays import Array
from fewpix.errors import FewpixError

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


def _unit(rows: Array) -> Array:
    return rows / ((rows * rows).sum(-1)[..., None] ** 0.5 + 1e-12)


def _dots(rows: Array, keys: Array) -> Array:
    if isinstance(rows, np.ndarray) and len(rows) <= 16:
        return np.vecdot(keys[:, None], rows).T  # BLAS would wake threads that then spin against the encoder's
    return rows @ keys.T


@dataclass(frozen=True)
class Lens:
    """Takes columns `start:stop` of the features, standardises them if asked, and scales them to unit length."""

    start: int
    stop: int
    centre: Array | None = None
    scale: Array | None = None

    @classmethod
    def on(cls, columns: slice) -> "Lens":
        return cls(columns.start, columns.stop)

    def standardised(self, features: Array) -> Array:
        rows = features[:, self.start : self.stop]
        return rows if self.centre is None or self.scale is None else (rows - self.centre) * self.scale

    def __call__(self, features: Array) -> Array:
        return _unit(self.standardised(features))


@dataclass(frozen=True)
class View:
    lens: Lens
    keys: Array  # (keys, lens width)
    weight: float = 1.0


@dataclass(frozen=True)
class Kernel:
    views: tuple[View, ...]
    sharpness: float
    values: Array  # (keys, classes)
    key_means: Array | None = None  # each key's mean similarity to all keys; if given, similarities are centred

    def similarities(self, features: Array, xp: Any = np) -> Array:
        """`(rows, keys)`."""
        first, *others = (
            view.weight * xp.exp(self.sharpness * (_dots(view.lens(features), view.keys) - 1)) for view in self.views
        )
        total: Array = sum(others, first)
        if self.key_means is None:
            return total
        own, overall = total.mean(-1)[:, None], self.key_means.mean()
        spreads = (1 - 2 * own + overall).clip(min=1e-10) * (1 - 2 * self.key_means + overall).clip(min=1e-10)
        return (total - own - self.key_means + overall) / spreads**0.5


@dataclass(frozen=True)
class Adapter:
    """CLIP-Adapter's residual bottleneck on the feature before it is normalised."""

    down: Array
    up: Array
    ratio: float

    def __call__(self, rows: Array) -> Array:
        return self.ratio * ((rows @ self.down.T).clip(min=0) @ self.up.T).clip(min=0) + (1 - self.ratio) * rows


@dataclass(frozen=True)
class Prior:
    """An affine term `a` on columns `start:stop`. With `trust` it becomes `trust · (softmax(a) − 1/N + slope · a)`."""

    start: int
    stop: int
    weight: Array  # (classes, width)
    bias: Array | None = None
    normalise: bool = True
    adapter: Adapter | None = None
    trust: Array | None = None  # (classes,)
    slope: float = 0.0

    def affine(self, features: Array) -> Array:
        rows = features[:, self.start : self.stop]
        rows = self.adapter(rows) if self.adapter else rows
        logits = (_unit(rows) if self.normalise else rows) @ self.weight.T
        return logits if self.bias is None else logits + self.bias

    def __call__(self, features: Array, xp: Any = np) -> Array:
        return self.squash(self.affine(features), xp)

    def squash(self, logits: Array, xp: Any = np) -> Array:
        if self.trust is None:
            return logits
        raised = xp.exp(logits - xp.amax(logits, -1)[:, None])
        return self.trust * (raised / raised.sum(-1)[:, None] - 1 / len(self.weight) + self.slope * logits)


@dataclass(frozen=True)
class Head:
    width: int  # of the features that it scores
    prior: Prior | None
    kernels: tuple[Kernel, ...] = ()

    def formula(self, features: Array, xp: Any = np) -> Array:
        terms = [kernel.similarities(features, xp) @ kernel.values for kernel in self.kernels]
        first, *others = [self.prior(features, xp), *terms] if self.prior else terms
        return sum(others, first)

    def scores(self, features: Array) -> Array:
        """`(rows, classes)` for `(rows, width)`, in the features' precision but at least single."""
        if features.ndim != 2 or features.shape[1] != self.width:
            raise FewpixError(f"Expected features shaped (rows, {self.width}), not {features.shape}.")
        features = features.astype(np.promote_types(features.dtype, np.float32), copy=False)
        if not np.isfinite(features).all():
            raise FewpixError("The features hold values that are not numbers.")
        return self.formula(features)
