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
from fewpix.encoders.subject import DEPTHS, Background, above_half_peak, locate, patch_tokens, prominence
from fewpix.errors import UnreadableError
from fewpix.images.decode import open_picture
from fewpix.images.photo import Photo, picture_key
from fewpix.progress import track

MIN_PHOTOS = 6
_VERSION = 4  # raise it with any change to what a survey finds
_CANDIDATES = 4096  # patches, drawn evenly from the photos
_MATCHED_SHARE = 0.2  # of the other photos
_KEPT_SHARE = 0.82  # of each photo's candidates, the commonest first
_SAME_CAMERA, _SAME_CAMERA_MATCHES = 0.1, 3  # a cosine distance, and in how many other photos
_CENTROIDS = 256
# Photos of varied scenes have a rarity of 0.37 or more, and textures that fill the frame a contrast near 1.2.
_MOST_RARITY = 0.34
_LEAST_CONTRAST = 1.28
_LEAST_RARITY = 0.01  # below it, differences are noise
_ONE_SCENE = 0.08
_FIGURES = 5


@dataclass(frozen=True)
class Survey:
    background: Background
    rarity: float  # the median patch's cosine distance to its match in the other photos
    contrast: float  # how many times rarer than its median patch a typical photo's rarest are
    subject_area: float  # the typical share of the frame that stands out, in the photos where something does

    @property
    def is_one_scene(self) -> bool:
        """Whether even a typical photo's rarest patches recur, as in one burst, so that nothing can stand out."""
        return self.contrast * max(self.rarity, _LEAST_RARITY) < _ONE_SCENE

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
            with open_picture(photo) as picture:
                distinct.setdefault(picture_key(photo, picture.digest) + picture.rendered_as, (photo, group))
        except UnreadableError:
            continue
    if len(distinct) < MIN_PHOTOS:
        return None
    identity = repr((_VERSION, [(picture, group) for picture, (_, group) in distinct.items()]))
    key = hashlib.sha256(encoder.identity + identity.encode()).digest()
    if stored := encoder.cache.get([key]).get(key):
        return _unpack(stored.features, width=len(DEPTHS) * encoder.section.stage_widths[-1])
    outputs = encoder.with_patches([photo for photo, _ in distinct.values()], DEPTHS)
    read = [
        (output.patches, group)
        for output, (_, group) in zip(track(outputs, "Background", len(distinct)), distinct.values(), strict=True)
        if isinstance(output, Output) and np.isfinite(output.features).all()
    ]
    if len(read) < MIN_PHOTOS or len({group for _, group in read}) < 2:
        return None
    found = survey_patches([grids for grids, _ in read], np.array([group for _, group in read]))
    encoder.cache.put({key: Stored(packed := _pack(found), b"")})
    return _unpack(packed, width=found.background.centroids.shape[1])  # rounded just as a cached one is


def _pack(found: Survey) -> Array:
    figures = [
        found.background.spread,
        found.background.full_prominence,
        found.rarity,
        found.contrast,
        found.subject_area,
    ]
    return np.concatenate([figures, found.background.centroids.ravel()]).astype(np.float16)


def _unpack(packed: Array, width: int) -> Survey:
    spread, full_prominence, rarity, contrast, area = packed[:_FIGURES].tolist()
    background = Background(packed[_FIGURES:].reshape(-1, width), spread, full_prominence)
    return Survey(background, rarity=rarity, contrast=contrast, subject_area=area)


def survey_patches(photos: list[tuple[Array, ...]], groups: Array) -> Survey:
    """From each photo's patch grids at `DEPTHS`."""
    rng = np.random.default_rng(0)
    candidates, rarities = _rarities(photos, groups, rng)
    common = rarities <= np.quantile(rarities, _KEPT_SHARE, axis=1, keepdims=True)
    centroids = k_means(candidates[common], rng).astype(np.float16)
    provisional = Background(centroids, spread=1.0)
    novelty = np.stack([locate(grids, provisional).novelty for grids in photos])
    spread, full_prominence = float(novelty.std()), float(np.quantile(prominence(novelty), 0.9))
    contrasts = np.quantile(rarities, 0.99, axis=1) / np.maximum(np.median(rarities, axis=1), _LEAST_RARITY)
    return Survey(
        Background(centroids, spread=max(spread, 1e-3), full_prominence=max(full_prominence, 1e-3)),
        rarity=float(np.median(rarities)),
        contrast=float(np.median(contrasts)),
        subject_area=_subject_area(novelty),
    )


def _tokens(grids: Sequence[Array]) -> Array:
    return np.asarray(patch_tokens([grid.reshape(-1, grid.shape[-1]) for grid in grids]))


def _rarities(photos: list[tuple[Array, ...]], groups: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Candidate patches, `(photos, each, width)`, and their distances to their matches, `(photos, each)`."""
    candidates = np.stack([rng.permutation(_tokens(grids))[: _CANDIDATES // len(photos)] for grids in photos])
    flat = candidates.reshape(-1, candidates.shape[-1])
    distances = np.stack([1 - (flat @ _tokens(grids).T).max(1) for grids in photos], axis=-1)
    by_photo = distances.reshape(len(photos), -1, len(photos))
    rarities = [_rarity(own[:, groups != group]) for own, group in zip(by_photo, groups, strict=True)]
    return candidates, np.stack(rarities)


def _rarity(distances: Array) -> Array:
    """From one photo's `(patches, other photos)`. A few near-exact matches mark a fixed camera among many."""
    nearest, rank = np.sort(distances, axis=1), round(_MATCHED_SHARE * (distances.shape[1] - 1))
    few = nearest[:, min(_SAME_CAMERA_MATCHES - 1, rank)]
    return few if np.median(few) < _SAME_CAMERA else nearest[:, rank]


def k_means(patches: Array, rng: np.random.Generator) -> Array:
    from scipy.cluster.vq import kmeans2

    start = rng.permutation(patches)[: min(_CENTROIDS, len(patches) // 4)]
    with warnings.catch_warnings(action="ignore"):  # a cluster that ends up empty keeps its place, which is harmless
        return np.asarray(kmeans2(patches, start, iter=8, minit="matrix")[0])


def _subject_area(novelty: Array) -> float:
    peaks = novelty.max(1)
    raised = above_half_peak(novelty[peaks >= np.median(peaks)])
    return float(np.median(raised.sum(1) ** 2 / (raised * raised).sum(1)) / novelty.shape[1])
