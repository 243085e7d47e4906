"""Accuracy and counts from a checked sample.

A class's count is the rows with its label, less those wrongly given it, plus those missed. Only the two corrections
are estimated, and they are small where the labels are good, which is what narrows the interval.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewpix.arrays import Array
from fewpix.intervals import TAIL, Figure

# How many events are taken to lie just outside the sample: 1 is Clopper and Pearson's interval, and a half Jeffreys's.
_UNSEEN_ERRORS = 1.0
_UNSEEN_IN_A_CLASS = 0.75
_FEW_CLASSES = 10  # with more, a hidden mistake is less likely to touch any one of them


@dataclass(frozen=True)
class Sample:
    labels: Array  # of every row
    weights: Array  # for every row, how many a checked row like it stands for
    checked: Array  # positions
    truths: Array  # of the checked rows
    caught: Array  # which of them are marked unknown, and are indeed of no class that the rows have

    @cached_property
    def wrong(self) -> Array:
        return np.asarray((self.labels[self.checked] != self.truths) & ~self.caught)

    @cached_property
    def _others(self) -> Array:
        """For each checked row, how many unchecked ones it speaks for."""
        return np.asarray(np.maximum(self.weights[self.checked] - 1, 1e-9))

    @cached_property
    def _others_of_its_label(self) -> Array:
        """The same, scaled to each label's own total."""
        labels = self.labels[self.checked]
        unchecked = np.bincount(self.labels)[labels] - np.bincount(labels)[labels]
        return np.asarray(self._others * unchecked / np.bincount(labels, self._others)[labels])

    def accuracy(self) -> Figure:
        rows = len(self.labels)
        errors = self._total(self.wrong, np.ones(rows, bool), self._others, _UNSEEN_ERRORS)
        return Figure(rows - errors.estimate, rows - round(errors.high), rows - round(errors.low)).times(1 / rows)

    def class_counts(self, havings: list[Array], classes: int) -> list[Figure]:
        """Where each row has one class, so that the estimates add up to the rows."""
        error_rate = 1 - self.accuracy().estimate
        counts = [self.count(having, classes, error_rate) for having in havings]
        factor = len(self.labels) / sum(each.estimate for each in counts)
        pairs = ((round(factor * each.estimate, 1), each) for each in counts)
        return [Figure(own, min(each.low, math.floor(own)), max(each.high, math.ceil(own))) for own, each in pairs]

    def count(self, having: Array, classes: int, error_rate: float = 0.0) -> Figure:
        """Of the rows whose truth is one of the labels `having` a class, which is one of so many `classes`.

        If none of the rows that were given it is checked, they are taken to be wrong at the `error_rate`.
        """
        given, true = having[self.labels], having[self.truths]
        unseen = _UNSEEN_IN_A_CLASS * min(_FEW_CLASSES / classes, 1) ** 0.4
        extra = self._total(~true, given, self._others_of_its_label, unseen)
        if not given[self.checked].any():
            extra = replace(extra, estimate=error_rate * extra.high)
        missed = self._total(true, ~given, self._others_of_its_label, unseen)
        estimate = int(given.sum()) - extra.estimate + missed.estimate
        # The two corrections come from different rows, so their errors add in squares (Newcombe's method).
        below = math.hypot(extra.high - extra.estimate, missed.estimate - missed.low)
        above = math.hypot(extra.estimate - extra.low, missed.high - missed.estimate)
        return Figure(round(estimate, 1), round(estimate - below), round(estimate + above))

    def _total(self, events: Array, among: Array, others: Array, unseen: float) -> Figure:
        """How many of the rows `among` are `events`: those seen, and a beta interval for the unchecked ones."""
        from scipy.special import betaincinv

        inside = among[self.checked]
        events, others = events[inside], others[inside]
        seen, unchecked = int(events.sum()), int(among.sum() - inside.sum())
        if not unchecked or not len(events):
            return Figure(seen, seen, seen + unchecked)
        others = others * unchecked / max(others.sum(), 1e-9)  # they also speak for labels of which none was checked
        estimate = min(float(others[events].sum()), unchecked)
        # Unequal weights count as fewer trials (Korn and Graubard). A further event would have a typical row's weight.
        sizes = np.append(others[events], max(float(self.weights[among].mean()) - 1, unchecked / len(events)))
        rows_per_trial = float(sizes @ (sizes + 1) / sizes.sum())
        hits, misses = estimate / rows_per_trial, (unchecked - estimate) / rows_per_trial
        low = betaincinv(hits + 1 - unseen, misses + unseen, TAIL) if hits else 0.0
        high = betaincinv(hits + unseen, misses + 1 - unseen, 1 - TAIL) if misses else 1.0
        low, high = min(unchecked * float(low), estimate), max(unchecked * float(high), estimate)
        return Figure(seen + estimate, seen + low, seen + high)
