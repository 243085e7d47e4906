"""Sorting a folder into groups of similar photos, for a start with no examples."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, unit
from fewpix.encoders.layout import Layout
from fewpix.heads.kernels import Mixture, even_mixture, joined

SAMPLE = 300
_MOST_GROUPS = 12


@dataclass(frozen=True)
class Groups:
    mixture: Mixture
    centres: Array  # the largest group's first

    @classmethod
    def of(cls, layout: Layout, features: Array) -> "Groups":
        """By Ward's linkage, into more groups than there are likely classes, so that few are mixed."""
        from scipy.cluster.hierarchy import cut_tree, linkage

        mixture = even_mixture(layout, features)
        rows, count = in_chunks(joined(mixture), features), min(round(len(features) ** 0.5), _MOST_GROUPS)
        members = cut_tree(linkage(rows, "ward"), count).ravel() if count > 1 else np.zeros(len(rows), int)
        return cls(mixture, unit(class_means(rows, members, count))[np.argsort(-np.bincount(members), kind="stable")])

    def places(self, features: Array) -> list[tuple[int, float]]:
        """Each photo's group, and how typical it is of that."""
        likeness = in_chunks(lambda some: joined(self.mixture)(some) @ self.centres.T, features)
        return list(zip(likeness.argmax(1).tolist(), likeness.max(1).astype(float).round(3).tolist(), strict=True))
