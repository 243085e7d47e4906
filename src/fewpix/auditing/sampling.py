"""Which rows to check, and how many rows each checked one stands for.

Doubtful rows and rare labels are drawn more often. A row's chance depends on the rows alone, so the filled sheet needs
no record of how it was drawn, and any part of it, or a plain random sample, serves as well.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from fewpix.arrays import Array

_DOUBTFUL = 0.15  # of the rows
_RARE = (0.2, 0.04)  # of an even share of the rows
_MOST_DOUBLINGS = 1 + len(_RARE)
_LEAST_CHECKED = 4  # in a stratum that stands alone


def strata(labels: Array, doubt: Array) -> Array:
    """For each row, how many times its chance is doubled."""
    sizes = np.bincount(labels)
    share_of_even = sizes[labels] * np.count_nonzero(sizes) / len(labels)
    return np.sum([doubt > np.quantile(doubt, 1 - _DOUBTFUL), *(share_of_even < share for share in _RARE)], axis=0)


def draw(doublings: Array, identities: Sequence[object], count: int, seed: int) -> Array:
    """Positions, shuffled. With the same seed, a larger sample holds the smaller, however the rows are sorted."""
    digests = b"".join(hashlib.blake2b(ascii((seed, each)).encode(), digest_size=8).digest() for each in identities)
    lots = np.frombuffer(digests, "<u8") / 2.0**doublings
    return np.random.default_rng(seed).permutation(np.argsort(lots)[:count])


def weights(doublings: Array, checked: Array) -> Array:
    """For every row, how many rows a checked one of its stratum stands for. `checked` holds positions."""
    sampled = np.bincount(doublings[checked], minlength=_MOST_DOUBLINGS + 1)
    # A stratum with few checked rows borrows from its neighbours, at the ratio of their chances.
    pools, pool, filled = np.empty(len(sampled), int), 0, 0
    for stratum, count in enumerate(sampled):
        if filled >= _LEAST_CHECKED and sampled[stratum:].sum() >= _LEAST_CHECKED:
            pool, filled = pool + 1, 0
        pools[stratum], filled = pool, filled + count
    pooled, relative = pools[doublings], 0.5**doublings
    return np.asarray(relative * (np.bincount(pooled) / np.bincount(pooled[checked], relative[checked]))[pooled])
