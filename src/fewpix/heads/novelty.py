"""Telling whether a photo looks like any of the classes, with no negative examples.

    familiarity = the best score − 0.3 · log(distance to that class's mean) + 0.06 · agreement² · its name's logit
                  + its support in the folder

less a threshold that few of the examples, each left out with its group, fall below. The scores come from the examples
alone, because unlabelled photos may hold the very strangers that are to be found.
"""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, at_best
from fewpix.heads.distances import Means, log_distances
from fewpix.heads.head import Head, Prior

DISTANCE_WEIGHT = 0.3


@dataclass(frozen=True)
class AnomalyTest:
    """For photos of the plain class, familiarity is how far their anomaly score lies under a threshold."""

    column: int  # of the features
    is_plain: Array  # (classes,): one for that class, and zero for the others
    threshold: float
    lead: float  # logits that the plain class gains for each unit of familiarity

    def familiarity(self, features: Array) -> Array:
        """`(photos, 1)`."""
        return self.threshold - features[:, self.column : self.column + 1]


@dataclass(frozen=True)
class NoveltyDetector:
    head: Head | None  # `None` where the classifier's own head is the same
    names: Prior
    means: Means = ()
    no_mean: Array | None = None  # for a class without examples, the usual log distance; NaN for the others
    threshold: float = 0.0
    support: Array | None = None  # (keys, 1): values for the keys of the classifier's own kernel
    blanks: Prior | None = None  # an upper bound for each kind of blank frame, below zero near it
    anomaly: AnomalyTest | None = None

    def familiarity(self, features: Array, own_scores: Array, own_similarities: list[Array]) -> Array:
        """`(photos,)`, given their features and what the classifier's head made of them. Below zero is unknown."""
        if self.means:
            scores = self.head.formula(features, self._to_examples(own_similarities)) if self.head else own_scores
            found = self.combine(scores, log_distances(self.means, features), self.names(features))
        else:
            found = self.names(features).max(-1)
        if self.support is not None:
            found = found + (own_similarities[0] @ self.support).sum(-1)
        found = found - self.threshold
        if self.anomaly is not None:
            plain = at_best(self.anomaly.is_plain, own_scores)
            found = plain * self.anomaly.familiarity(features).sum(-1) + (1 - plain) * found
        return found if self.blanks is None else np.minimum(found, self.blanks(features).min(-1))

    def _to_examples(self, own_similarities: list[Array]) -> list[Array] | None:
        """After self-training, which brings `support`, the classifier's kernel starts with this head's keys."""
        if self.head is None or self.support is None:
            return None
        return [own_similarities[0][:, : len(self.head.kernels[0].values)]]

    def combine(self, scores: Array, distances: Array, names: Array) -> Array:
        """From three arrays shaped `(photos, classes)`."""
        if self.no_mean is not None:
            distances = distances * np.isnan(self.no_mean).astype(np.float32) + np.nan_to_num(self.no_mean)
        return at_best(scores - DISTANCE_WEIGHT * distances + names, scores)
