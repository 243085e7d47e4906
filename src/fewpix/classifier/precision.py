"""Deciding whether a task's photos come through 8-bit arithmetic well enough."""

from dataclasses import replace

import numpy as np

from fewpix.arrays import unit
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import Pass
from fewpix.heads.exit_planning import MIN_PHOTOS
from fewpix.images.photo import Photo

_TRIED = 16
_LEAST_COSINE = 0.85


def with_int8_where_faithful(extractor: Extractor, sample: list[Photo]) -> Extractor:
    if len(sample) < MIN_PHOTOS:
        return extractor
    photos = sample[:: len(sample) // _TRIED][:_TRIED]
    return Extractor(tuple(replace(each, encoder=_quickest(each.encoder, photos)) for each in extractor.passes))


def _quickest(encoder: Encoder, photos: list[Photo]) -> Encoder:
    """The 8-bit encoder, if it keeps the ways in which these photos differ from one another."""
    quick = open_encoder(encoder.weights.name, encoder.weights.revision, int8=True, size=encoder.weights.size)
    if not quick.int8:
        return encoder
    full = Encoder(encoder.weights, encoder.device)  # not the shared one, so that its memory is freed
    pairs = zip(*(Extractor((Pass(each),)).stream(photos) for each in (full, quick)), strict=True)
    read = [(one.features, other.features) for one, other in pairs if one.error is None and other.error is None]
    if len(read) < _TRIED // 2:
        return encoder
    finals = np.array(read, np.float32)[..., quick.section.final]
    differences = unit(finals - finals[:, 0].mean(0))
    return quick if (differences[:, 0] * differences[:, 1]).sum(1).mean() >= _LEAST_COSINE else encoder
