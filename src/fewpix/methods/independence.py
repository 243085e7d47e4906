"""Which examples are not independent: frames of one burst, views of one part, photos of one sitting."""

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks
from fewpix.encoders.layout import Layout
from fewpix.heads.head import Normaliser
from fewpix.heads.kernels import even_mixture, joined, layer_weights
from fewpix.heads.ridge import spread_evenly

MIN_UNLABELLED = 20

_SAMPLE = 2560  # examples that set the scale
_BLOCK = 1024  # examples compared at once. A burst's frames are neighbours in a folder, so few pairs are missed.
_FOLDER_SHARE = 0.85  # of the lower quartile of the distances from unlabelled photos to their nearest example
_RIVAL_SHARE = 0.4  # of the lower quartile of the distances from examples to the nearest of another class
_MOST_WITHOUT_FOLDER = 0.08  # a cosine distance: classes that are far apart do not make copies of their photos
_SITTING_SECONDS = 600


def find_groups(
    layout: Layout, features: Array, labels: Array, classes: int, unlabelled: Array | None, times: Array | None
) -> Array:
    """A number for each example, shared by classmates that must not vouch for each other.

    `times` are capture times in seconds, NaN where unknown.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if len(labels) < 2:
        return np.arange(len(labels))
    pairs = _near_copies(layout, features, labels, classes, unlabelled)
    if times is not None:
        pairs = np.concatenate([pairs, _of_one_sitting(labels, times)])
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(labels), len(labels)))
    return np.asarray(connected_components(links, directed=False)[1])


def _near_copies(layout: Layout, features: Array, labels: Array, classes: int, unlabelled: Array | None) -> Array:
    """`(pairs, 2)`: classmates far nearer to each other than new photos are to any example."""
    sample = spread_evenly(labels, _SAMPLE)
    if unlabelled is not None and len(unlabelled) >= MIN_UNLABELLED:
        embed = joined(even_mixture(layout, np.concatenate([features[sample], unlabelled])))
        nearest = 1 - (in_chunks(embed, unlabelled) @ in_chunks(embed, features[sample]).T).max(1)
        # The photos of a class without examples are far from every example.
        limit = _FOLDER_SHARE * np.quantile(nearest, len(np.unique(labels)) / classes / 4)
    else:
        # A burst shares its background, whatever its subject does. A few examples would standardise badly.
        frames = [weights for section in layout.sections for weights in layer_weights(section, final_share=0.5)]
        embed = joined([(Normaliser.on(columns), weight / len(layout.sections)) for columns, weight in frames])
        rows, classmates = in_chunks(embed, features[sample]), labels[sample, None] == labels[sample]
        distances = 1 - rows @ rows.T
        rivals = (
            distances[np.triu_indices(len(rows), 1)] if classmates.all() else np.where(classmates, 2, distances).min(1)
        )
        limit = min(_RIVAL_SHARE * np.quantile(rivals, 0.5 if classmates.all() else 0.25), _MOST_WITHOUT_FOLDER)
    pairs = []
    by_class = np.argsort(labels, kind="stable")
    for members in np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1):
        for block in np.array_split(members, -(-len(members) // _BLOCK)):
            rows = in_chunks(embed, features[block])
            pairs.append(block[np.argwhere(1 - rows @ rows.T <= limit)])
    return np.concatenate(pairs)


def _of_one_sitting(labels: Array, times: Array) -> Array:
    """`(pairs, 2)`: classmates taken one soon after the other, with no example of another class at or between them.

    Where classes alternate, or a camera's clock stands still, time cannot pass for the mark of a class.
    """
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    _, moments = np.unique(times[order], return_inverse=True)
    changes = labels[order][1:] != labels[order][:-1]
    shared_moment = np.isin(moments, moments[1:][changes & (np.diff(moments) == 0)])
    linked = ~changes & (np.diff(times[order]) <= _SITTING_SECONDS) & ~shared_moment[1:] & ~shared_moment[:-1]
    return np.column_stack([order[:-1], order[1:]])[linked]


def relative_variety(layout: Layout, features: Array, labels: Array, unlabelled: Array) -> float:
    """How far examples lie from their classmates, over how far unlabelled photos lie from their nearest class's.

    It is 1 for examples drawn at random from those photos, and near 0 for the frames of one burst.
    """
    sample = spread_evenly(labels, _SAMPLE)
    features, labels = features[sample], np.unique(labels[sample], return_inverse=True)[1]
    counts = np.bincount(labels)
    embed = joined(even_mixture(layout, np.concatenate([features, unlabelled])))
    means = class_means(in_chunks(embed, features), labels, len(counts))
    within = (1 - (means * means).sum(1)) * counts / np.maximum(counts - 1, 1)
    distances = 1 - in_chunks(embed, unlabelled) @ means.T
    nearest = distances.argmin(1)
    ratios = (within[nearest] / np.maximum(distances.min(1), 1e-6))[counts[nearest] > 1]
    return float(np.median(ratios)) if len(ratios) else 1.0


def tightness(rows: Array, labels: Array) -> float:
    """The log of the mean cosine distance between classes over that within them, or 0 if either has no pair."""
    labels = np.unique(labels, return_inverse=True)[1]
    counts = np.bincount(labels)
    if not 1 < len(counts) < len(labels):
        return 0.0
    sums = class_means(rows, labels, len(counts)).astype(float) * counts[:, None]
    in_classes, in_all = np.square(sums).sum(), np.square(sums.sum(0)).sum()  # sums of cosines over ordered pairs
    within = 1 - (in_classes - len(labels)) / (counts @ counts - len(labels))
    between = 1 - (in_all - in_classes) / (len(labels) ** 2 - counts @ counts)
    return float(np.log(max(between, 1e-6) / max(within, 1e-6)))
