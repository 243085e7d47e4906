"""Telling whether a photo looks like any of the classes, with no negative examples.

    familiarity = the best score − 0.3 · log(distance to that class's mean) + 0.06 · agreement² · its name's logit

less a threshold that few of the examples, each left out in turn, fall below. It rests on the examples alone, because
unlabelled photos may hold the very strangers that it is meant to find.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, one_hot, unit
from fewpix.head import Head, Lens, Prior, View
from fewpix.methods.task import Basis, Task

_DISTANCE_WEIGHT = 0.3
_NAME_WEIGHT = 0.06
_FALSE_ALARMS = 0.025  # half the promised 5%, since a few examples estimate a tail roughly
_LEAST_ROOM = 0.35  # of the way from how an example scores in its own class to how it scores in another
_NAMES_ONLY_SLACK = 1.5  # logits by which a known photo's name may trail the neutral prompt


@dataclass(frozen=True)
class Guard:
    head: Head | None  # `None` where the classifier's own head is the same
    names: Prior
    means: tuple[View, ...] = ()  # one key for each class
    no_mean: Array | None = None  # for a class without examples, the usual log distance; NaN for the others
    threshold: float = 0.0

    def familiarity(self, features: Array, own_scores: Array) -> Array:
        """Below zero, the photo is unknown."""
        if not self.means:
            return self.names(features).max(1) - self.threshold
        scores = self.head.formula(features) if self.head else own_scores
        best = scores.argmax(1)
        cosines = [(view.lens(features) * view.keys[best]).sum(1) for view in self.means]
        return self.combine(scores, self.log_distance(cosines), self.names(features)) - self.threshold

    def log_distance(self, cosines: list[Array]) -> Array:
        logs = [
            view.weight * np.log(np.maximum(1 - each, 1e-5)) for view, each in zip(self.means, cosines, strict=True)
        ]
        return np.sum(logs, axis=0)

    def combine(self, scores: Array, distance: Array, names: Array) -> Array:
        best = scores.argmax(1)
        if self.no_mean is not None:
            distance = np.where(np.isnan(self.no_mean[best]), distance, self.no_mean[best])
        return scores.max(1) - _DISTANCE_WEIGHT * distance + names[np.arange(len(best)), best]


def fit_guard(task: Task, basis: Basis, head: Head, neutral: Array | None) -> Guard:
    """`neutral`, the text feature of a prompt with no class in it, is the yardstick when there are no examples."""
    if neutral is not None:
        weight = _NAME_WEIGHT * task.logit_scale * (task.text - neutral)
        return Guard(None, task.prior(weight), threshold=-_NAME_WEIGHT * _NAMES_ONLY_SLACK)
    names = task.prior(_NAME_WEIGHT * basis.agreement**2 * task.logit_scale * task.text)
    means, cosines, rival_cosines = [], [], []
    rivals = np.where(one_hot(task.labels, task.classes), -1, basis.left_out)
    best, counts = basis.left_out.argmax(1), task.counts[task.labels]
    for view in basis.head.kernels[0].views:
        lens = Lens(view.lens.start, view.lens.stop)
        rows = in_chunks(lens, task.features)
        centres = class_means(rows, task.labels, task.classes).astype(np.float32)
        means.append(View(lens, unit(centres), view.weight))
        cosines.append(_left_out_cosines(rows, centres, task.labels, best, counts))
        rival_cosines.append((rows * means[-1].keys[rivals.argmax(1)]).sum(1))
    guard = Guard(None if head is basis.head else basis.head, names, tuple(means))
    distance, named = guard.log_distance(cosines), in_chunks(names, task.features)
    if not task.counts.all():
        guard = replace(guard, no_mean=np.where(task.counts > 0, np.nan, np.median(distance)).astype(np.float32))
    known = guard.combine(basis.left_out, distance, named)
    # Examples from one burst are all alike, and would make any new photo a stranger. The other classes give a scale.
    usual, foreign = np.median(known), np.median(guard.combine(rivals, guard.log_distance(rival_cosines), named))
    ceiling = usual - _LEAST_ROOM * (usual - foreign)
    return replace(guard, threshold=min(_lower_bound(known, bool(task.counts.all())), float(ceiling)))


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
