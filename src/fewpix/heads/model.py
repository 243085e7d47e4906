"""All of a classifier that works on features: its head, calibration, novelty detector and exits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpix.arrays import Array, sigmoid, softmax
from fewpix.heads.exits import Exit
from fewpix.heads.head import Head
from fewpix.heads.name_only import NameOnly
from fewpix.heads.novelty import NoveltyDetector
from fewpix.trees import in_double_precision

TAG_CUT = 0.4  # the probability from which a photo gets a tag. F1 is best under a half, where probabilities are right.

_CHUNK = 256


@dataclass(frozen=True)
class Prediction:
    probabilities: Array  # (photos, classes)
    familiarity: Array  # (photos,), below zero for a photo like none of the classes


@dataclass(frozen=True)
class Model:
    head: Head
    logit_scale: float  # the factor from scores to logits
    novelty: NoveltyDetector
    exits: tuple[Exit, ...] = ()
    name_only: NameOnly | None = None  # if given, the head and the detector cover only the classes with examples
    tags: bool = False  # whether each class is a question of its own

    def probabilities(self, logits: Array) -> Array:
        return sigmoid(logits) if self.tags else softmax(logits)

    @property
    def classes(self) -> int:
        return len(self.name_only.order if self.name_only else self.novelty.names.weight)

    def formula(self, features: Array) -> tuple[Array, Array]:
        """Logits, `(photos, classes)`, and familiarity, from whole feature vectors and with no exits."""
        similarities = self.head.similarities(features)
        scores = self.head.formula(features, similarities)
        if (anomaly := self.novelty.anomaly) is not None:
            lead = anomaly.lead * anomaly.familiarity(features).clip(min=0) / self.logit_scale
            scores = scores + lead * anomaly.is_plain
        answer = self.logit_scale * scores, self.novelty.familiarity(features, scores, similarities)
        return self.name_only.extend(features, *answer) if self.name_only else answer

    @cached_property
    def _precise(self) -> "Model":
        return in_double_precision(self)

    def predict(self, features: Sequence[Array] | Array) -> Prediction:
        """For one or more photos, each a whole feature vector or the prefix that an exit left.

        Exits apply to whole vectors too, so that the cache cannot change an answer.
        """
        parts = [self._precise._predict(features[start : start + _CHUNK]) for start in range(0, len(features), _CHUNK)]
        return Prediction(np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts]))

    def _predict(self, features: Sequence[Array] | Array) -> tuple[Array, Array]:
        widths = np.array([len(row) for row in features])
        rows = np.zeros((len(features), self.head.width))
        for row, given in zip(rows, features, strict=True):
            row[: len(given)] = given
        logits, familiarity = np.empty((len(rows), self.classes)), np.empty(len(rows))
        staying = np.arange(len(rows))
        for each in self.exits:
            leaves, own_logits, guessed = each(rows[staying, : each.width])
            leaves |= widths[staying] == each.width
            logits[staying[leaves]], familiarity[staying[leaves]] = own_logits[leaves], guessed[leaves]
            staying = staying[~leaves]
        logits[staying], familiarity[staying] = self.formula(rows[staying] if self.exits else rows)
        return self.probabilities(logits), familiarity

    def likeness(self, features: Array) -> Array:
        """`(photos, keys)`: similarity, at a sharpness of 1, to the examples that the novelty detector keeps."""
        kernels = (self._precise.novelty.head or self._precise.head).kernels if self.novelty.means else ()
        if not kernels:
            return np.zeros((len(features), 0))
        return np.asarray(kernels[0].similarities(features.astype(np.float64)) ** (1 / kernels[0].sharpness))
