"""Turning scores into probabilities that mean what they say."""

import numpy as np

from fewpix.arrays import Array, softmax

_MAX_ROWS = 4000


def usual_logit_scale(classes: int) -> float:
    """Kernel ridge estimates class shares by least squares. This factor makes logits of its scores."""
    return float(4 + 4.5 * np.log(classes))


def fit_logit_scale(scores: Array, targets: Array, usual: float, spread: float) -> float:
    """Temperature scaling: the most probable factor on `scores`, `(rows, classes)`, under a log-normal prior.

    `targets` are labels, `(rows,)`, or probabilities shaped like the scores. The prior matters: a handful of examples
    that are all right would otherwise ask for infinite confidence.
    """
    from scipy.optimize import minimize_scalar

    rows = np.random.default_rng(0).permutation(len(scores))[:_MAX_ROWS]
    scores, targets = scores[rows] - scores[rows].max(1, keepdims=True), targets[rows]
    aimed = (scores * targets).sum() if targets.ndim == 2 else scores[np.arange(len(rows)), targets].sum()

    def loss(shift: float) -> float:
        factor = usual * float(np.exp(shift))
        return float(np.log(np.exp(factor * scores).sum(1)).sum() - factor * aimed + (shift / spread) ** 2 / 2)

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-8, 8), options={"xatol": 1e-3}).x))


def logit_scale_for(scores: Array, confidence: float, usual: float) -> float:
    """The factor on `scores`, within a few times the `usual` one, that gives them this mean confidence."""
    from scipy.optimize import minimize_scalar

    def gap(shift: float) -> float:
        return abs(float(softmax(usual * np.exp(shift) * scores).max(1).mean()) - confidence)

    return float(usual * np.exp(minimize_scalar(gap, bounds=(-3, 1), options={"xatol": 1e-3}).x))


def calibration_error(confidence: Array, right: Array, bins: int = 10) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over equal-width bins."""
    gaps = np.bincount(np.minimum((confidence * bins).astype(int), bins - 1), confidence - right)
    return float(np.abs(gaps).sum() / len(right))
