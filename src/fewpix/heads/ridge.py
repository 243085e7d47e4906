"""Kernel ridge regression, with leave-one-out answers and the marginal likelihood in closed form."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, get_lapack_funcs, solve_triangular

from fewpix.arrays import Array
from fewpix.errors import FewpixError
from fewpix.heads.head import Kernel
from fewpix.heads.kernels import Mixture, kernel_on

EXACT_ROWS = 6144  # the exact solution's cost is cubic in the rows
_LANDMARKS = 4096
_LANDMARK_JITTER = 1e-2
_CHUNK = 2048


def spread_evenly(labels: Array, count: int) -> Array:
    """The positions of `count` rows, taking one from each class in turn."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    grouped = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[grouped], labels[grouped])
    return np.sort(grouped[np.argsort(turn, kind="stable")[:count]])


def _larger_groups(groups: Array | None) -> list[Array]:
    """The positions of the members of each group that has several."""
    if groups is None:
        return []
    order = np.argsort(groups, kind="stable")
    return [members for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(members) > 1]


class RidgeSolver:
    """The Cholesky factor of `gram + diag(noise)`. `noise` is the ridge: the larger, the less a row is believed."""

    def __init__(self, gram: Array, noise: Array | float) -> None:
        regularised = gram.copy()
        regularised[np.diag_indices_from(gram)] += noise
        try:
            self._factor = cholesky(regularised.T, lower=True, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise FewpixError("The ridge is too small for examples this alike. Set a larger one.") from None

    def solve(self, targets: Array) -> Array:
        """The dual coefficients, `(rows, outputs)` like `targets`."""
        return np.asarray(cho_solve((self._factor, True), targets, check_finite=False))

    @cached_property
    def inverse_factor(self) -> Array:
        return np.asarray(get_lapack_funcs("trtri", (self._factor,))(self._factor, lower=1)[0])

    @cached_property
    def _precision(self) -> Array:
        return np.einsum("ij,ij->j", self.inverse_factor, self.inverse_factor)

    def left_out(self, targets: Array, coefficients: Array, groups: Array | None = None) -> Array:
        """What the other rows predict for each row; with `groups`, only the rows of other groups."""
        errors = coefficients / self._precision[:, None]
        for members in _larger_groups(groups):
            columns = self.inverse_factor[:, members]
            errors[members] = np.linalg.solve(columns.T @ columns, coefficients[members])
        return targets - errors

    def negative_log_likelihood(self, targets: Array) -> float:
        """As a Gaussian process of the likeliest amplitude; for each target value, and up to constants."""
        misfit = (solve_triangular(self._factor, targets, lower=True, check_finite=False) ** 2).sum()
        return float(np.log(misfit + 1e-12) + 2 * np.log(self._factor.diagonal()).mean())


class KernelRidge:
    """Factorises once for `features`, `(rows, width)`, and each row's `noise`, then fits any targets.

    Past `EXACT_ROWS`, rows drawn evenly from the `labels` serve as keys (Nyström's method), at a linear cost.
    """

    def __init__(self, mixture: Mixture, features: Array, noise: Array, labels: Array, sharpness: float = 1.0) -> None:
        self._features, self._noise = features, noise.astype(np.float32)[:, None]
        self._exact = len(features) <= EXACT_ROWS
        self.keys = np.arange(len(features)) if self._exact else spread_evenly(labels, _LANDMARKS)
        rows = features[self.keys].astype(np.float32)
        self._kernel = kernel_on(mixture, rows, sharpness)
        self.gram = self._kernel.similarities(rows)
        self._solver = RidgeSolver(self.gram, self._noise[:, 0] if self._exact else _LANDMARK_JITTER)

    def solve(self, targets: Array, groups: Array | None = None) -> tuple[Kernel, Array]:
        """The fitted kernel term, and what the rows outside its group predict for each row, `(rows, outputs)`."""
        targets = targets.astype(np.float32, copy=False)
        if not self._exact:
            return self._solve_on_landmarks(targets, np.arange(len(targets)) if groups is None else groups)
        values = self._solver.solve(targets)
        return replace(self._kernel, values=values), self._solver.left_out(targets, values, groups)

    def _solve_on_landmarks(self, targets: Array, groups: Array) -> tuple[Kernel, Array]:
        whiten = self._solver.inverse_factor
        chunks = np.array_split(np.argsort(groups, kind="stable"), -(-len(targets) // _CHUNK))

        def embedded(chunk: Array) -> Array:
            similarities = self._kernel.similarities(self._features[chunk].astype(np.float32))
            return similarities @ whiten.T / self._noise[chunk] ** 0.5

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
            influence = solve_triangular(factor, rows.T, lower=True, check_finite=False).T
            errors = targets[chunk] - rows @ weights * self._noise[chunk] ** 0.5
            left_out[chunk] = targets[chunk] - errors / np.maximum(1 - (influence**2).sum(1, keepdims=True), 1e-3)
            for members in _larger_groups(groups[chunk]):
                kept = (1 + 1e-3) * np.eye(len(members)) - influence[members] @ influence[members].T
                left_out[chunk[members]] = targets[chunk[members]] - np.linalg.solve(kept, errors[members])
        return replace(self._kernel, values=whiten.T @ weights), left_out
