"""Learning, without labels, what background a set of photos shares. docs/methods.md states the method.

A patch is background if it has a close match in a fifth of the other photos. A subject does not, even if it recurs:
its pose and place differ.
"""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.backends import Output
from fewpix.encoders.cache import Stored
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.subject import DEPTHS, Background, above_half_peak, locate, patch_tokens
from fewpix.images.photo import Photo, UnreadableError, picture_key
from fewpix.progress import track

MIN_PHOTOS = 6
_VERSION = 1  # raise it with any change to what a survey finds
_CANDIDATES = 4096  # patches, drawn evenly from the photos
_MATCHED_SHARE = 0.2  # of the other photos, so that each of several cameras' backgrounds counts
_KEPT_SHARE = 0.82  # of the candidates, the commonest first
_SURELY_BACKGROUND = 0.1  # a rarity below which a patch is kept whatever its rank
_CENTROIDS = 256
# Photos of varied scenes have a rarity of 0.38 or more, and textures that fill the frame a contrast near 1.2.
_MOST_RARITY = 0.34
_LEAST_CONTRAST = 1.28
_FIGURES = 4


@dataclass(frozen=True)
class Survey:
    background: Background
    rarity: float  # the median patch's cosine distance to its match in the other photos
    contrast: float  # how many times rarer than its median patch a typical photo's rarest are
    subject_area: float  # the typical share of the frame that stands out, in the photos where something does

    @property
    def shares_background(self) -> bool:
        return self.rarity < _MOST_RARITY and self.contrast > _LEAST_CONTRAST


def survey(encoder: Encoder, photos: Sequence[Photo], groups: Sequence[int]) -> Survey | None:
    """Photos of one group, such as one class's examples, never count as matches for each other.

    `None` if too few photos are readable and distinct. The result is cached.
    """
    distinct: dict[bytes, tuple[Photo, int]] = {}
    for photo, group in zip(photos, groups, strict=True):
        try:
            distinct.setdefault(picture_key(photo, photo.read()), (photo, group))
        except UnreadableError:
            continue
    key = hashlib.sha256(encoder.identity + repr((_VERSION, [(k, g) for k, (_, g) in distinct.items()])).encode())
    if not (stored := encoder.cache.get([key.digest()]).get(key.digest())):
        if (packed := _measure(encoder, list(distinct.values()))) is None:
            return None
        encoder.cache.put({key.digest(): (stored := Stored(packed, b""))})
    spread, rarity, contrast, area = stored.features[:_FIGURES].tolist()
    centroids = stored.features[_FIGURES:].reshape(-1, len(DEPTHS) * encoder.section.stage_widths[-1])
    return Survey(Background(centroids, spread), rarity=rarity, contrast=contrast, subject_area=area)


def _measure(encoder: Encoder, photos: list[tuple[Photo, int]]) -> Array | None:
    """The survey's figures and then its centroids, as one float16 vector."""
    outputs = track(encoder.with_patches((photo for photo, _ in photos), DEPTHS), "Background", len(photos))
    read = [
        (output.patches, group)
        for output, (_, group) in zip(outputs, photos, strict=True)
        if isinstance(output, Output) and np.isfinite(output.features).all()
    ]
    groups = np.array([group for _, group in read])
    if len(read) < MIN_PHOTOS or len(set(groups)) < 2:
        return None
    rng = np.random.default_rng(0)
    candidates, rarities = _rarities([grids for grids, _ in read], groups, rng)
    common = rarities <= max(np.quantile(rarities, _KEPT_SHARE), _SURELY_BACKGROUND)
    centroids = _k_means(candidates[common], rng).astype(np.float16)
    provisional = Background(centroids, spread=1.0)
    novelty = np.stack([locate(grids, provisional).novelty for grids, _ in read])
    contrast = np.median(np.quantile(rarities, 0.99, axis=1) / np.maximum(np.median(rarities, axis=1), 0.01))
    figures = [max(novelty.std(), 1e-3), np.median(rarities), contrast, _subject_area(novelty)]
    return np.concatenate([figures, centroids.ravel()]).astype(np.float16)


def _tokens(grids: Sequence[Array]) -> Array:
    return np.asarray(patch_tokens([grid.reshape(-1, grid.shape[-1]) for grid in grids]))


def _rarities(photos: list[tuple[Array, ...]], groups: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Candidate patches, `(photos, each, width)`, and their distances to their matches, `(photos, each)`."""
    candidates = np.stack([rng.permutation(_tokens(grids))[: _CANDIDATES // len(photos)] for grids in photos])
    flat = candidates.reshape(-1, candidates.shape[-1])
    distances = np.stack([1 - (flat @ _tokens(grids).T).max(1) for grids in photos], axis=-1)
    by_photo = distances.reshape(len(photos), -1, len(photos))
    rarities = [
        np.quantile(own[:, groups != group], _MATCHED_SHARE, axis=1, method="nearest")
        for own, group in zip(by_photo, groups, strict=True)
    ]
    return candidates, np.stack(rarities)


def _k_means(patches: Array, rng: np.random.Generator) -> Array:
    from scipy.cluster.vq import kmeans2

    start = rng.permutation(patches)[: min(_CENTROIDS, len(patches) // 4)]
    with warnings.catch_warnings(action="ignore"):  # a cluster that ends up empty keeps its place, which is harmless
        return np.asarray(kmeans2(patches, start, iter=8, minit="matrix")[0])


def _subject_area(novelty: Array) -> float:
    peaks = novelty.max(1)
    raised = above_half_peak(novelty[peaks >= np.median(peaks)])
    return float(np.median(raised.sum(1) ** 2 / (raised * raised).sum(1)) / novelty.shape[1])
