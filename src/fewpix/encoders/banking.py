"""Making a bank, and its landmarks, from the patches of good examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.anomaly import PatchBank, bank_tokens
from fewpix.encoders.landmarks import Landmarks, aligned, learn_landmarks, most_typical, narrow_landmarks
from fewpix.encoders.survey import k_means
from fewpix.images.photo import Photo

_CANDIDATES = 4096  # patches, from which a bank is made
_MOST_CENTROIDS = 2048  # a bank that has grown to this many is merged
_LEAST_FOR_LANDMARKS = 3  # examples, so that two remain when one is held out to set the threshold

Grids = tuple[Array, ...]  # one photo's patches at each of `subject.DEPTHS`


@dataclass(frozen=True)
class BankSource:
    patches: Mapping[Photo, Grids]
    earlier: PatchBank | None = None  # made from examples whose patches are gone

    @cached_property
    def bank(self) -> PatchBank:
        photos = list(self.patches)
        enough = self.earlier is not None or len(photos) >= _LEAST_FOR_LANDMARKS
        return PatchBank(self._centroids(photos), self._landmarks(photos) if enough else None)

    def bank_of(self, photos: Sequence[Photo]) -> PatchBank:
        """From only some of the examples, to score the others as the whole bank will score new photos."""
        return PatchBank(self._centroids(photos), None if self.bank.landmarks is None else self._landmarks(photos))

    @cached_property
    def _tokens(self) -> dict[Photo, Array]:
        return {
            photo: bank_tokens([grid.reshape(-1, grid.shape[-1]) for grid in grids])
            for photo, grids in self.patches.items()
        }

    def _centroids(self, photos: Sequence[Photo]) -> Array:
        rng = np.random.default_rng(0)
        tokens = [self._tokens[photo] for photo in photos]
        drawn = [each[rng.permutation(len(each))[: _CANDIDATES // len(photos)]] for each in tokens]
        parts = [k_means(np.concatenate(drawn), rng)] if drawn else []
        if self.earlier is not None:
            old = self.earlier.centroids.astype(np.float32)
            parts.append(old if len(old) < _MOST_CENTROIDS else k_means(old, rng))
        return np.concatenate(parts).astype(np.float16)

    @cached_property
    def _aligned(self) -> dict[Photo, Array]:
        tokens = list(self._tokens.values())
        guide = self.earlier.landmarks.tokens if self.earlier and self.earlier.landmarks else most_typical(tokens)
        return dict(zip(self._tokens, aligned(guide, tokens), strict=True))

    def _landmarks(self, photos: Sequence[Photo]) -> Landmarks | None:
        if self.earlier is None:
            return learn_landmarks([self._aligned[photo] for photo in photos])
        before = self.earlier.landmarks
        return None if before is None else narrow_landmarks(before, [self._aligned[photo] for photo in photos])
