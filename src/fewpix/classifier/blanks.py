"""Frames with nothing in them, as a covered lens or a failed flash gives. They are strangers to every classifier."""

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import Pass
from fewpix.images.photo import Photo

_COLOURS_AND_NOISE = ((0, 0), (128, 0), (255, 0), (12, 4), (240, 4), ((240, 235, 220), 0), ((40, 35, 25), 0))
_SHAPE = (224, 224, 3)


def blank_features(encoder: Encoder) -> Array:
    """Their final features, `(frames, width)`, of unit length."""
    rng = np.random.default_rng(0)
    frames = [rng.normal(colour, noise, _SHAPE).clip(0, 255).astype(np.uint8) for colour, noise in _COLOURS_AND_NOISE]
    extractor = Extractor((Pass(encoder),))
    return unit(extractor.stack(extractor.stream(Photo("blank", frame) for frame in frames))[:, encoder.section.final])
