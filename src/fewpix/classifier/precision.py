"""Deciding whether a task's photos come through 8-bit arithmetic well enough."""

import numpy as np

from fewpix.arrays import unit
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import Pass
from fewpix.heads.exit_planning import MIN_PHOTOS
from fewpix.images.photo import Photo

_TRIED = 16
_LEAST_COSINE = 0.97


def quickest_encoder(name: str, sample: list[Photo]) -> Encoder:
    """The 8-bit encoder, if it keeps the ways in which these photos differ from one another; otherwise the full one."""
    quick = open_encoder(name, int8=len(sample) >= MIN_PHOTOS)
    if not quick.int8:
        return quick
    photos = sample[:: len(sample) // _TRIED][:_TRIED]
    full = Encoder(quick.weights, quick.device)  # not the shared one, so that its memory is freed
    pairs = zip(*(Extractor((Pass(encoder),)).stream(photos) for encoder in (full, quick)), strict=True)
    read = [(one.features, other.features) for one, other in pairs if one.error is None and other.error is None]
    if len(read) >= _TRIED // 2:
        finals = np.array(read, np.float32)[..., quick.section.final]
        differences = unit(finals - finals[:, 0].mean(0))
        if (differences[:, 0] * differences[:, 1]).sum(1).mean() >= _LEAST_COSINE:
            return quick
    return open_encoder(name)
