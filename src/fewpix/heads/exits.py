"""Early exits: small heads that answer for a photo from its cheapest features, when they are sure enough."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, margin
from fewpix.heads.head import SAME_PICTURE, Kernel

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
    ceiling: tuple[float, float] | None = None  # on the familiarity: a slope on the best score, and a bias
    key_logit_scale: float | None = None  # for the photos that it was taught on, whose scores are not shrunk

    def deviation(self, features: Array) -> Array:
        return np.linalg.norm(self.kernel.components[0].normaliser.standardised(features), axis=1)

    def corrected(self, familiarity: Array, similarity: Array) -> Array:
        """Far from its keys a kernel guesses the mean, so the distance to them must lower the familiarity."""
        nearness = np.log((_SIMILARITY_LIMIT - self.usual_similarity) / (_SIMILARITY_LIMIT - similarity))
        return np.asarray(familiarity + self.nearness_weight * np.minimum(nearness, _MOST_NEARNESS))

    def judge(self, outputs: Array, similarity: Array, deviation: Array) -> tuple[Array, Array]:
        """From the kernel's `outputs`: whether each photo is like the checked ones, and its familiarity."""
        familiarity = self.corrected(outputs[:, -1], similarity)
        near = (similarity >= self.least_similarity) & (deviation <= self.most_deviation)
        typical = near & (familiarity >= self.least_familiarity)
        if self.ceiling is None:
            return typical, familiarity
        ceiling = self.ceiling[0] * outputs[:, :-1].max(1) + self.ceiling[1]
        return typical & (ceiling > 0), np.minimum(familiarity, ceiling)

    def __call__(self, features: Array) -> tuple[Array, Array, Array]:
        """For `(photos, width)`: whether each leaves here, its logits, `(photos, classes)`, and its familiarity."""
        similarities = self.kernel.similarities(features)
        outputs, nearest = similarities @ self.kernel.values, similarities.max(1)
        typical, familiarity = self.judge(outputs, nearest, self.deviation(features))
        scales = np.where(nearest > SAME_PICTURE, self.key_logit_scale or self.logit_scale, self.logit_scale)
        return typical & (margin(outputs[:, :-1]) >= self.least_margin), scales[:, None] * outputs[:, :-1], familiarity


@dataclass(frozen=True)
class ExitPlan:
    """What the encoders ask after each stage. Each exit comes with the column at which its features start."""

    exits: tuple[tuple[int, Exit], ...]
    fingerprint: bytes

    @property
    def stops(self) -> list[int]:
        return [start + each.width for start, each in self.exits]

    def takes(self, features: Array, after: int) -> bool:
        row = features[None].astype(np.float64)
        return any(each(row[:, start:])[0][0] for start, each in self.exits if after < start + each.width <= row.size)
