"""Early exits: small heads on the tower's inner stages that answer for a photo when they are sure enough."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, margin
from fewpix.heads.head import Kernel


@dataclass(frozen=True)
class Exit:
    """The kernel's outputs imitate the full classifier: a score for each class, then the familiarity."""

    width: int  # of the features up to its stage
    kernel: Kernel
    logit_scale: float
    least_margin: float
    least_familiarity: float
    least_similarity: float  # to the nearest of the photos that it was checked on
    most_deviation: float  # from their mean

    def deviation(self, features: Array) -> Array:
        return np.linalg.norm(self.kernel.components[0].normaliser.standardised(features), axis=1)

    def is_typical(self, familiarity: Array, similarity: Array, deviation: Array) -> Array:
        near = (similarity >= self.least_similarity) & (deviation <= self.most_deviation)
        return near & (familiarity >= self.least_familiarity)

    def __call__(self, features: Array) -> tuple[Array, Array, Array]:
        """For `(photos, width)`: whether each leaves here, its scores, `(photos, classes)`, and its familiarity."""
        similarities = self.kernel.similarities(features)
        outputs = similarities @ self.kernel.values
        scores, familiarity = outputs[:, :-1], outputs[:, -1]
        typical = self.is_typical(familiarity, similarities.max(1), self.deviation(features))
        return typical & (margin(scores) >= self.least_margin), scores, familiarity


@dataclass(frozen=True)
class ExitPlan:
    """What the encoder asks after each stage."""

    exits: tuple[Exit, ...]
    fingerprint: bytes

    def exits_at(self, features: Array) -> bool:
        return any(self._takes(each, features) for each in self.exits if each.width == len(features))

    def exits_within(self, features: Array) -> bool:
        return any(self._takes(each, features) for each in self.exits if each.width <= len(features))

    @staticmethod
    def _takes(each: Exit, features: Array) -> bool:
        return bool(each(features[None].astype(np.float64))[0][0])
