"""Kernel ridge regression on standardised views, with leave-one-out answers in closed form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from fewpix.arrays import Array
from fewpix.head import Kernel, Lens, View

EXACT_ROWS = 6144  # the exact solution's cost is cubic in the rows
_LANDMARKS = 4096
_CHUNK = 2048
_SHARPNESS = 1.0
_SPREAD_FLOOR = 0.1  # of the mean deviation, so that a few examples cannot blow up a dimension that they agree on


def standardising(columns: slice, features: Array) -> Lens:
    rows = features[:, columns]
    spread = rows.std(0, dtype=np.float64) if len(rows) > 1 else np.zeros(1)
    if spread.mean() < 1e-6:
        return Lens.on(columns)
    centre, scale = rows.mean(0, dtype=np.float64), 1 / (spread + _SPREAD_FLOOR * spread.mean())
    return Lens(columns.start, columns.stop, centre.astype(np.float32), scale.astype(np.float32))


def spread_evenly(labels: Array, count: int) -> Array:
    """The positions of `count` rows, taking one from each class in turn."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    grouped = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[grouped], labels[grouped])
    return np.sort(grouped[np.argsort(turn, kind="stable")[:count]])


Mixture = list[tuple[Lens, float]]


def kernel_on(lenses: Mixture, rows: Array) -> Kernel:
    """A kernel with these rows as its keys, and no values yet."""
    return Kernel(tuple(View(lens, lens(rows), weight) for lens, weight in lenses), _SHARPNESS, np.empty(0))


def likeliest(mixtures: Sequence[Mixture], features: Array, targets: Array, noise: float) -> Mixture:
    """Of several weightings of the same views, that with the best marginal likelihood as a Gaussian process."""
    keys = [lens(features.astype(np.float32)) for lens, _ in mixtures[0]]
    grams = [np.exp(_SHARPNESS * (rows @ rows.T - 1)).astype(np.float64) for rows in keys]

    def surprise(mixture: Mixture) -> float:
        gram = sum(
            (share * gram for (_, share), gram in zip(mixture, grams, strict=True)), noise * np.eye(len(targets))
        )
        factor = cholesky(gram, lower=True, check_finite=False)
        misfit = (solve_triangular(factor, targets, lower=True, check_finite=False) ** 2).sum()
        return float(np.log(misfit + 1e-12) + 2 * np.log(factor.diagonal()).mean())

    return min(mixtures, key=surprise)


class Ridge:
    """Factorises once, then fits any targets. `noise` is each row's ridge: the larger, the less the row is believed.

    Past `EXACT_ROWS`, a subset of the rows serves as keys (Nyström's method), and the cost grows linearly.
    """

    def __init__(self, lenses: Mixture, features: Array, noise: Array, labels: Array) -> None:
        self._features, self._noise = features, noise.astype(np.float32)[:, None]
        self._exact = len(features) <= EXACT_ROWS
        self.keys = np.arange(len(features)) if self._exact else spread_evenly(labels, _LANDMARKS)
        rows = features[self.keys].astype(np.float32)
        self._kernel = kernel_on(lenses, rows)
        self.gram = self._kernel.similarities(rows)
        ridge = self._noise[:, 0] if self._exact else np.full(len(rows), 1e-2, np.float32)
        self._whiten = lapack.strtri(cholesky(self.gram + np.diag(ridge), lower=True, check_finite=False), lower=1)[0]

    def solve(self, targets: Array) -> tuple[Kernel, Array]:
        """The fitted kernel term, and what all the other rows predict for each row."""
        targets = targets.astype(np.float32, copy=False)
        if not self._exact:
            return self._solve_on_landmarks(targets)
        values = self._whiten.T @ (self._whiten @ targets)
        precision = np.einsum("ij,ij->j", self._whiten, self._whiten)
        return replace(self._kernel, values=values), targets - values / precision[:, None]

    def _solve_on_landmarks(self, targets: Array) -> tuple[Kernel, Array]:
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(targets), _CHUNK)]

        def embedded(chunk: slice) -> Array:
            similarities = self._kernel.similarities(self._features[chunk].astype(np.float32))
            return similarities @ self._whiten.T / self._noise[chunk] ** 0.5

        normal, moments = np.eye(len(self.keys)), np.zeros((len(self.keys), targets.shape[1]))
        for chunk in chunks:
            rows = embedded(chunk)
            normal += rows.T @ rows
            moments += rows.T @ (targets[chunk] / self._noise[chunk] ** 0.5)
        factor = cholesky(normal, lower=True, overwrite_a=True, check_finite=False)
        weights, factor = cho_solve((factor, True), moments).astype(np.float32), factor.astype(np.float32)
        left_out = np.empty_like(targets)
        for chunk in chunks:
            rows = embedded(chunk)
            leverage = (solve_triangular(factor, rows.T, lower=True, check_finite=False) ** 2).sum(0)[:, None]
            errors = targets[chunk] - rows @ weights * self._noise[chunk] ** 0.5
            left_out[chunk] = targets[chunk] - errors / np.maximum(1 - leverage, 1e-3)
        return replace(self._kernel, values=self._whiten.T @ weights), left_out
