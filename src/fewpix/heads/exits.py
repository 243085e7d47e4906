"""Early exits: small heads on the tower's inner stages that answer for a photo when they are sure enough."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, margin
from fewpix.heads.head import Kernel

_SIMILARITY_LIMIT = 1.001
_MOST_NEARNESS = 0.4  # a log ratio of distances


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
    usual_similarity: float = 0.0
    nearness_weight: float = 0.0

    def deviation(self, features: Array) -> Array:
        return np.linalg.norm(self.kernel.components[0].normaliser.standardised(features), axis=1)

    def corrected(self, familiarity: Array, similarity: Array) -> Array:
        """Far from its keys a kernel guesses the mean, so the distance to them must lower the familiarity."""
        nearness = np.log((_SIMILARITY_LIMIT - self.usual_similarity) / (_SIMILARITY_LIMIT - similarity))
        return np.asarray(familiarity + self.nearness_weight * np.minimum(nearness, _MOST_NEARNESS))

    def is_typical(self, familiarity: Array, similarity: Array, deviation: Array) -> Array:
        near = (similarity >= self.least_similarity) & (deviation <= self.most_deviation)
        return near & (familiarity >= self.least_familiarity)

    def __call__(self, features: Array) -> tuple[Array, Array, Array]:
        """For `(photos, width)`: whether each leaves here, its scores, `(photos, classes)`, and its familiarity."""
        similarities = self.kernel.similarities(features)
        outputs = similarities @ self.kernel.values
        scores, similarity = outputs[:, :-1], similarities.max(1)
        familiarity = self.corrected(outputs[:, -1], similarity)
        typical = self.is_typical(familiarity, similarity, self.deviation(features))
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
