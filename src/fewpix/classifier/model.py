"""All of a classifier that works on features: its head, calibration, guard and exits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpix.arrays import Array, softmax
from fewpix.classifier.exits import Exit, ExitPlan
from fewpix.classifier.guard import Guard
from fewpix.head import Head, fingerprint, map_arrays

_CHUNK = 256


@dataclass(frozen=True)
class Verdict:
    probabilities: Array  # (photos, classes)
    familiarity: Array  # (photos,), below zero for a photo like none of the classes


@dataclass(frozen=True)
class Model:
    head: Head
    temperature: float
    guard: Guard
    exits: tuple[Exit, ...] = ()

    @cached_property
    def _precise(self) -> "Model":
        """In single precision, the size of a batch would show in the last digits, and could tip a close call."""
        return map_arrays(self, lambda values: values.astype(np.float64))

    @cached_property
    def plan(self) -> ExitPlan | None:
        return ExitPlan(self._precise.exits, fingerprint(self.exits)) if self.exits else None

    def judge(self, features: Sequence[Array] | Array) -> Verdict:
        """For one or more photos. Exits apply to whole features too, so that the cache cannot change an answer."""
        parts = [self._precise._judge(features[start : start + _CHUNK]) for start in range(0, len(features), _CHUNK)]
        return Verdict(np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts]))

    def _judge(self, features: Sequence[Array] | Array) -> tuple[Array, Array]:
        widths = np.array([len(row) for row in features])
        rows = np.zeros((len(features), self.head.width))
        for row, given in zip(rows, features, strict=True):
            row[: len(given)] = given
        logits, familiarity = np.empty((len(rows), len(self.guard.names.weight))), np.empty(len(rows))
        staying = np.arange(len(rows))
        for each in self.exits:
            leaves, scores, guessed = each(rows[staying, : each.width])
            leaves |= widths[staying] == each.width
            logits[staying[leaves]], familiarity[staying[leaves]] = each.temperature * scores[leaves], guessed[leaves]
            staying = staying[~leaves]
        rows = rows[staying] if self.exits else rows
        scores = self.head.formula(rows)
        logits[staying], familiarity[staying] = self.temperature * scores, self.guard.familiarity(rows, scores)
        return softmax(logits), familiarity

    def likeness(self, features: Array) -> Array:
        """`(photos, keys)`: similarity to the examples that the guard's head keeps, which come first."""
        kernels = (self._precise.guard.head or self._precise.head).kernels if self.guard.means else ()
        return kernels[0].similarities(features.astype(np.float64)) if kernels else np.zeros((len(features), 0))
