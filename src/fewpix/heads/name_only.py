"""Classes that have a name but no examples, beside classes that have examples."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array
from fewpix.heads.distances import Means, log_distances
from fewpix.heads.head import Prior
from fewpix.heads.novelty import AnomalyTest, NoveltyDetector


@dataclass(frozen=True)
class NameOnly:
    """Such a class leads the others as far as its name beats theirs and the photo is unlike the examples."""

    names: Prior  # of the classes without examples
    rival_names: Prior  # of those with examples
    means: Means  # of those with examples
    distance_weight: float
    bias: float
    novelty: NoveltyDetector  # for a photo that goes to one of these classes
    order: Array  # each class's position among the rivals followed by these
    anomaly: AnomalyTest | None = None  # where the one rival is a plain class, this stands in for the distance

    def lead(self, features: Array) -> Array:
        """`(photos, classes without examples)`, in logits."""
        if self.anomaly is not None:
            distance = -self.anomaly.familiarity(features)
        else:
            distance = log_distances(self.means, features).min(-1, keepdims=True)
        unlikeness = self.distance_weight * distance + self.bias
        return self.names(features) - self.rival_names(features).max(-1, keepdims=True) + unlikeness

    def extend(self, features: Array, logits: Array, familiarity: Array) -> tuple[Array, Array]:
        """From the logits and familiarity of the classes with examples to those of all the classes."""
        lead = self.lead(features)
        every = np.concatenate([logits, logits.max(-1, keepdims=True) + lead], axis=1).take(self.order, axis=1)
        leads = (lead.max(-1) >= 0).astype(lead.dtype)
        return every, leads * self.novelty.familiarity(features, lead, []) + (1 - leads) * familiarity
