"""Where in a photo its answer comes from."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.anomaly import PatchBank, measure
from fewpix.encoders.backends import Output
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import SubjectPass, TagPass
from fewpix.encoders.patch_names import match
from fewpix.encoders.subject import DEPTHS, locate, pooling_weights, prominence
from fewpix.errors import UnreadableError
from fewpix.heads.model import Model
from fewpix.images.decode import decode
from fewpix.images.photo import Photo

_CELLS, _WINDOW = 5, 2  # windows of 2 × 2 cells slide over a grid of 5 × 5
_STEPS = 4  # of the map, in each cell
_CLEAR = 1.3  # times the threshold: the distance that shows at full strength
_SOFTENING = 0.5  # a power on the pooling weights, so that more than their peak shows


def attribution(extractor: Extractor, model: Model, photo: Photo, label: int) -> Array:
    """`(rows, columns)` over the upright photo or its box, from 0 to 1."""
    first, test = extractor.passes[0], model.novelty.anomaly
    tagger = extractor.tagger
    if tagger and model.tags and model.head.prior and model.head.prior.weight[label].any():
        return _matching(tagger, photo, label)
    if isinstance(first, SubjectPass) and first.bank is not None and test is not None:
        return _anomalous(first.encoder, first.bank, test.threshold, photo)
    return _pooled(first, photo) if isinstance(first, SubjectPass) else _by_windows(extractor, model, photo, label)


def _with_patches(encoder: Encoder, photo: Photo, depths: Sequence[float]) -> Output:
    (output,) = encoder.with_patches([photo], depths)
    if isinstance(output, UnreadableError):
        raise output
    return output


def _matching(tagger: TagPass, photo: Photo, tag: int) -> Array:
    """The patches whose logit for the tag's name is in the upper half from the median to the best."""
    output = _with_patches(tagger.encoder, photo, [1])
    final = output.features[tagger.section.final]
    logits = match(output.patches[0], final, tagger.encoder.weights, tagger.queries).patches[tag]
    return _upper_half(logits, float(logits.max())).reshape(output.patches[0].shape[:2])


def _anomalous(encoder: Encoder, bank: PatchBank, threshold: float, photo: Photo) -> Array:
    """Each patch's distance from the plain class's. It stays faint in a photo that is not marked."""
    output = _with_patches(encoder, photo, DEPTHS)
    distances = measure(output.patches, bank).distances
    return _upper_half(distances, max(distances.max(), _CLEAR * np.exp(threshold))).reshape(output.patches[0].shape[:2])


def _upper_half(values: Array, peak: float) -> Array:
    middle = (np.median(values) + peak) / 2
    return np.asarray(((values - middle) / max(peak - middle, 1e-9)).clip(0, 1))


def _pooled(locator: SubjectPass, photo: Photo) -> Array:
    """The weights with which the subject's features are pooled. They fade where nothing stands out."""
    output = _with_patches(locator.encoder, photo, DEPTHS)
    novelty = locate(output.patches, locator.background).novelty
    weights = pooling_weights(novelty, locator.background) ** _SOFTENING
    strength = min(float(prominence(novelty)) / locator.background.full_prominence, 1) ** 2
    return np.reshape(strength * weights / weights.max(), output.patches[0].shape[:2])


def _by_windows(extractor: Extractor, model: Model, photo: Photo, label: int) -> Array:
    """The windows that, each seen alone, speak for the label more than the median one does."""
    image = decode(photo, extractor.main.weights.resize.decode_side * _CELLS // _WINDOW)
    if min(image.size) < _CELLS:
        return np.zeros((_CELLS, _CELLS))
    corners = list(product(range(_CELLS - _WINDOW + 1), repeat=2))
    cell = np.tile(image.size, 2) / _CELLS
    edges = [cell * (left, top, left + _WINDOW, top + _WINDOW) for top, left in corners]
    windows = [image.crop(tuple(each.tolist())) for each in edges]
    features = extractor.stack(extractor.stream(Photo(photo.path, window) for window in windows))
    scores, familiarity = model.formula(features.astype(np.float32))
    if model.tags:
        support = scores[:, label]
    else:
        support = scores[:, label] - scores.mean(1) if model.classes > 1 else -familiarity
    taper = np.sin(np.pi * (np.arange(_WINDOW * _STEPS) + 0.5) / (_WINDOW * _STEPS)) ** 2
    heat = np.zeros((_CELLS * _STEPS, _CELLS * _STEPS))
    for (top, left), excess in zip(corners, (support - np.median(support)).clip(min=0), strict=True):
        rows, columns = (slice(edge * _STEPS, (edge + _WINDOW) * _STEPS) for edge in (top, left))
        heat[rows, columns] += excess * np.outer(taper, taper)
    return heat / max(heat.max(), 1e-12)
