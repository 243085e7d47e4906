"""Choosing the photos most worth labelling next."""

import numpy as np

from fewpix.arrays import Array, margin
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import distinct
from fewpix.classifier.scales import learn_rendering
from fewpix.encoders.extractor import open_extractor
from fewpix.encoders.layout import Layout
from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.errors import FewpixError
from fewpix.heads.head import SAME_PICTURE
from fewpix.heads.kernels import even_mixture, kernel_on
from fewpix.heads.model import Model, Prediction
from fewpix.images.find import Finder, Sources
from fewpix.images.photo import rendered
from fewpix.images.rendering import Rendering
from fewpix.progress import track

MAX_COUNT = 1000
_SAMPLE = 2000
_NOISE = 0.1
_LOGITS_PER_FAMILIARITY = 10


def suggest(
    photos: Sources,
    count: int = 20,
    *,
    classifier: Classifier | None = None,
    encoder: str = DEFAULT_ENCODER,
    seed: int = 0,
) -> list[str]:
    """The paths of up to `count` photos, the most useful first, from a sample of at most 2,000."""
    if not 1 <= count <= MAX_COUNT:
        raise FewpixError(f"Ask for 1 to {MAX_COUNT:,} suggestions, not {count:,}.")
    extractor = classifier.extractor if classifier else open_extractor(encoder)
    sample, _ = Finder(photos).sample(lambda _: _SAMPLE, _SAMPLE, seed)
    rendering = classifier.rendering if classifier else learn_rendering([], sample, Rendering())
    pool = distinct(track(extractor.stream(rendered(sample, rendering)), "Encoding", len(sample)))
    if not pool:
        raise FewpixError("There are no readable photos to choose from. Check the folder.")
    chosen = choose(extractor.layout, extractor.stack(pool), count, classifier.model if classifier else None)
    return [pool[position].photo.path for position in chosen]


def _gaps(model: Model, prediction: Prediction) -> Array:
    """How far from a close call each answer is, in logits."""
    logs = np.log(prediction.probabilities + 1e-30)
    if model.tags:
        return np.asarray(np.abs(logs - np.log(1 - prediction.probabilities + 1e-30)).min(1))
    return margin(logs) if model.classes > 1 else _LOGITS_PER_FAMILIARITY * np.abs(prediction.familiarity)


def choose(layout: Layout, features: Array, count: int, model: Model | None = None) -> list[int]:
    """Greedily, the photo whose label would most reduce a Gaussian process's doubt about all the others.

    Returns positions in `features`, `(photos, width)`. With a classifier, doubt counts for more where its answers are
    close calls or the photo is unknown.
    """
    rows = features.astype(np.float32)
    covariance = kernel_on(even_mixture(layout, features), rows).similarities(rows)
    weights, taken = np.ones(len(features), np.float32), np.zeros(len(features), bool)

    def observe(position: int) -> None:
        row = covariance[position] / (covariance[position, position] + _NOISE) ** 0.5
        np.subtract(covariance, np.outer(row, row), out=covariance)
        taken[position] = True

    if model is not None:
        prediction = model.predict(features)
        gaps = _gaps(model, prediction)
        weights = np.where(prediction.familiarity < 0, 1, np.exp(-gaps / 2) + 1e-3).astype(np.float32)
        for position in np.flatnonzero(model.likeness(features).max(1, initial=0) > SAME_PICTURE):
            observe(int(position))
    chosen: list[int] = []
    while len(chosen) < count and not taken.all():
        gains = weights @ (covariance * covariance) / (covariance.diagonal() + _NOISE)
        chosen.append(int(np.where(taken, -1, gains).argmax()))
        observe(chosen[-1])
    return chosen
