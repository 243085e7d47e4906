"""Comparing every patch of a photo with the tags' names, so that small things count.

SigLIP pools its patches by attention. A patch that is put through that head alone gets a feature in the text's space.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.architectures import native
from fewpix.encoders.weights import Weights
from fewpix.trees import fingerprint

_BEST_PATCHES = 2


@dataclass(frozen=True, eq=False)
class Queries:
    names: tuple[str, ...]
    directions: Array  # float32, (tags, final width): a unit-length feature's dot product with one is a logit

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint(self.directions)


class Matches(NamedTuple):
    """From `find_matches`, each array has a leading batch axis of one."""

    scores: Any  # (2 × tags,): each tag's logit in its best patches, then each tag's for the whole frame
    patches: Any  # (tags, patches): every patch's logit


def supports(weights: Weights) -> bool:
    return weights.has_text and native.supports(weights) and native.NativeArchitecture(weights).pools_by_attention


def find_matches(tokens: Any, final: Any, weights: Weights, queries: Queries) -> Matches:
    """From graph values: the last tokens, `(1, patches, width)`, and the final feature, `(1, width)`."""

    def logits(rows: Any) -> Any:
        return rows @ queries.directions.T / np.sqrt((rows * rows).sum(-1, keepdims=True) + 1e-12)

    patches = logits(native.NativeArchitecture(weights).patch_features(tokens)).transpose(0, 2, 1)
    best, _ = patches.top(_BEST_PATCHES)
    return Matches(np.concatenate([best.mean(-1), logits(final)], axis=1), patches)


def match(grid: Array, final: Array, weights: Weights, queries: Queries) -> Matches:
    """One photo's matches, from its last patch grid and its final feature."""
    tokens = np.ascontiguousarray(grid).reshape(-1, grid.shape[-1])
    return Matches(*_compiled(weights, queries, *tokens.shape)(tokens, final.astype(np.float32)))


@lru_cache(maxsize=2)
def _compiled(weights: Weights, queries: Queries, patches: int, width: int) -> Any:
    from fewpix.encoders.backends.openvino import compile_formula

    return compile_formula(
        lambda tokens, final: find_matches(tokens, final, weights, queries), [(1, patches, width), (1, width)]
    )
