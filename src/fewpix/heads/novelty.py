"""Telling whether a photo looks like any of the classes, with no negative examples.

    familiarity = the best score − 0.3 · log(distance to that class's mean) + 0.06 · agreement² · its name's logit

less a threshold that few of the examples, each left out in turn, fall below. It rests on the examples alone, because
unlabelled photos may hold the very strangers that it is meant to find.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, one_hot, unit
from fewpix.heads.head import Component, Head, Normaliser, Prior

_DISTANCE_WEIGHT = 0.3
_NAME_WEIGHT = 0.06
_FALSE_ALARMS = 0.025  # half the promised 5%, since a few examples estimate a tail roughly
_LEAST_ROOM = 0.35  # of the way from how an example scores in its own class to how it scores in another
_NAMES_ONLY_SLACK = 1.5  # logits by which a known photo's name may trail the neutral prompt


@dataclass(frozen=True)
class SupervisedFit:
    """What `auto` learns from the examples and names alone. The checks on any method's answers rest on it."""

    head: Head
    agreement: float  # 0 to 1: how well the names fit the examples
    left_out: Array  # (examples, classes): each example's scores from all the others
    keys: Array  # which examples are the kernel's keys


@dataclass(frozen=True)
class NoveltyDetector:
    head: Head | None  # `None` where the classifier's own head is the same
    names: Prior
    means: tuple[Component, ...] = ()  # one key for each class
    no_mean: Array | None = None  # for a class without examples, the usual log distance; NaN for the others
    threshold: float = 0.0

    def familiarity(self, features: Array, own_scores: Array) -> Array:
        """`(photos,)`, given their features and the classifier's scores. Below zero, a photo is unknown."""
        if not self.means:
            return self.names(features).max(1) - self.threshold
        scores = self.head.formula(features) if self.head else own_scores
        best = scores.argmax(1)
        cosines = [(mean.normaliser(features) * mean.keys[best]).sum(1) for mean in self.means]
        return self.combine(scores, self.log_distance(cosines), self.names(features)) - self.threshold

    def log_distance(self, cosines: list[Array]) -> Array:
        logs = [
            mean.weight * np.log(np.maximum(1 - each, 1e-5)) for mean, each in zip(self.means, cosines, strict=True)
        ]
        return np.sum(logs, axis=0)

    def combine(self, scores: Array, distance: Array, names: Array) -> Array:
        best = scores.argmax(1)
        if self.no_mean is not None:
            distance = np.where(np.isnan(self.no_mean[best]), distance, self.no_mean[best])
        return scores.max(1) - _DISTANCE_WEIGHT * distance + names[np.arange(len(best)), best]


def fit_from_names(names: Prior, neutral: Array) -> NoveltyDetector:
    """With no examples, the yardstick is `neutral`: the logit weights of a prompt with no class in it, `(1, width)`."""
    weighted = replace(names, weight=_NAME_WEIGHT * (names.weight - neutral))
    return NoveltyDetector(None, weighted, threshold=-_NAME_WEIGHT * _NAMES_ONLY_SLACK)


def fit_from_examples(fit: SupervisedFit, features: Array, labels: Array, names: Prior) -> NoveltyDetector:
    """`features` are the examples', `(examples, width)`, and `names` gives the zero-shot logits."""
    classes = len(names.weight)
    counts = np.bincount(labels, minlength=classes)
    names = replace(names, weight=_NAME_WEIGHT * fit.agreement**2 * names.weight)
    means, cosines, rival_cosines = [], [], []
    rivals = np.where(one_hot(labels, classes), -1, fit.left_out)
    for component in fit.head.kernels[0].components:
        normaliser = Normaliser(component.normaliser.start, component.normaliser.stop)
        rows = in_chunks(normaliser, features)
        centres = class_means(rows, labels, classes).astype(np.float32)
        means.append(Component(normaliser, unit(centres), component.weight))
        cosines.append(_left_out_cosines(rows, centres, labels, fit.left_out.argmax(1), counts[labels]))
        rival_cosines.append((rows * means[-1].keys[rivals.argmax(1)]).sum(1))
    detector = NoveltyDetector(fit.head, names, tuple(means))
    distance, named = detector.log_distance(cosines), in_chunks(names, features)
    if not counts.all():
        detector = replace(detector, no_mean=np.where(counts > 0, np.nan, np.median(distance)).astype(np.float32))
    known = detector.combine(fit.left_out, distance, named)
    # Examples from one burst are all alike, and would make any new photo a stranger. The other classes give a scale.
    usual, foreign = np.median(known), np.median(detector.combine(rivals, detector.log_distance(rival_cosines), named))
    ceiling = usual - _LEAST_ROOM * (usual - foreign)
    return replace(detector, threshold=min(_lower_bound(known, bool(counts.all())), float(ceiling)))


def _left_out_cosines(rows: Array, centres: Array, labels: Array, best: Array, counts: Array) -> Array:
    """Each example's cosine to the mean, without it, of its best class; for a lone example, to the nearest other."""
    others = centres[best] - (best == labels)[:, None] * rows / counts[:, None].astype(np.float32)
    cosines = (rows * unit(others)).sum(1)
    lone = np.flatnonzero((best == labels) & (counts == 1))
    rivals = rows[lone] @ unit(centres).T
    rivals[np.arange(len(lone)), labels[lone]] = 0
    cosines[lone] = rivals.max(1, initial=0)
    return cosines


def _lower_bound(known: Array, every_class: bool) -> float:
    """The empirical quantile where there are enough examples for one; otherwise a prediction bound from Student's t."""
    from scipy.special import stdtrit

    count = len(known)
    quantile = np.quantile(known, _FALSE_ALARMS, method="lower")
    if count * _FALSE_ALARMS >= 2 and every_class:
        return float(quantile)
    spread = max(known.std(ddof=1), 0.05) if count > 1 else 0.1
    return float(
        min(quantile, known.mean() + stdtrit(max(count - 1, 2), _FALSE_ALARMS) * spread * (1 + 1 / count) ** 0.5)
    )
