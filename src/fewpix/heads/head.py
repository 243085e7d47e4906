"""The fitted form that every method returns, and its one scoring formula.

    score(x) = prior(x) + Σ over kernels of (Σ over components of weight · exp(sharpness · (x̂ · keysᵀ − 1))) · values

The formula uses only what `fewpix.graph.Value` also offers, so that the ONNX export runs this same code.
"""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, softmax
from fewpix.errors import FewpixError

SAME_PICTURE = 0.995  # the similarity, at a sharpness of 1, from which a photo is taken to be a kernel's key


def _unit(rows: Array) -> Array:
    return rows / ((rows * rows).sum(-1, keepdims=True) ** 0.5 + 1e-12)


def dots(rows: Array, keys: Array) -> Array:
    if isinstance(rows, np.ndarray) and len(rows) <= 16:
        return np.vecdot(keys[:, None], rows).T  # BLAS would wake threads that then spin against the encoder's
    return rows @ keys.T


@dataclass(frozen=True)
class Normaliser:
    """Takes columns `start:stop` of the features, and if asked standardises them and scales them to unit length."""

    start: int
    stop: int
    centre: Array | None = None
    scale: Array | None = None
    unit_length: bool = True

    @classmethod
    def on(cls, columns: slice) -> "Normaliser":
        return cls(columns.start, columns.stop)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.stop)

    def standardised(self, features: Array) -> Array:
        rows = features[:, self.columns]
        return rows if self.centre is None or self.scale is None else (rows - self.centre) * self.scale

    def __call__(self, features: Array) -> Array:
        rows = self.standardised(features)
        return _unit(rows) if self.unit_length else rows


@dataclass(frozen=True)
class Component:
    """One feature's part in a kernel."""

    normaliser: Normaliser
    keys: Array  # (keys, the normaliser's columns)
    weight: float = 1.0


@dataclass(frozen=True)
class Kernel:
    components: tuple[Component, ...]
    sharpness: float
    values: Array  # (keys, classes)
    key_means: Array | None = None  # each key's mean similarity to all keys; if given, similarities are centred

    def similarities(self, features: Array) -> Array:
        """`(rows, keys)` for `(rows, width)`."""
        first, *others = (
            each.weight * np.exp(self.sharpness * (dots(each.normaliser(features), each.keys) - 1))
            for each in self.components
        )
        return self.centred(sum(others, first))

    def centred(self, total: Array) -> Array:
        if self.key_means is None:
            return total
        own, overall = total.mean(-1, keepdims=True), self.key_means.mean()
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
class Damping:
    """A factor on a photo's logits, from `least` to 1, that is otherwise affine in its unit-length feature."""

    weight: Array  # (width, 1)
    bias: float
    least: float

    def __call__(self, rows: Array) -> Array:
        return (rows @ self.weight + self.bias).clip(min=self.least, max=1)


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
    damping: Damping | None = None

    def affine(self, features: Array) -> Array:
        rows = features[:, self.start : self.stop]
        rows = self.adapter(rows) if self.adapter else rows
        rows = _unit(rows) if self.normalise else rows
        logits = rows @ self.weight.T if self.bias is None else rows @ self.weight.T + self.bias
        return self.damping(rows) * logits if self.damping else logits

    def __call__(self, features: Array) -> Array:
        return self.squash(self.affine(features))

    def squash(self, logits: Array) -> Array:
        if self.trust is None:
            return logits
        return self.trust * (softmax(logits) - 1 / len(self.weight) + self.slope * logits)


@dataclass(frozen=True)
class Head:
    width: int  # of the features that it scores
    prior: Prior | None
    kernels: tuple[Kernel, ...] = ()

    def similarities(self, features: Array) -> list[Array]:
        return [kernel.similarities(features) for kernel in self.kernels]

    def formula(self, features: Array, similarities: list[Array] | None = None) -> Array:
        """`similarities` are those of the features, if already known."""
        pairs = zip(similarities or self.similarities(features), self.kernels, strict=True)
        terms = [each @ kernel.values for each, kernel in pairs]
        first, *others = [self.prior(features), *terms] if self.prior else terms
        return sum(others, first)

    def scores(self, features: Array) -> Array:
        """`(rows, classes)` for `(rows, width)`, in the features' precision but at least single."""
        if features.ndim != 2 or features.shape[1] != self.width:
            raise FewpixError(f"Expected features shaped (rows, {self.width}), not {features.shape}.")
        features = features.astype(np.promote_types(features.dtype, np.float32), copy=False)
        if not np.isfinite(features).all():
            raise FewpixError("The features hold values that are not numbers.")
        return self.formula(features)
