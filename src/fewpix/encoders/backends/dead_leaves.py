"""Made-up pictures to calibrate 8-bit arithmetic on: overlapping shapes of all sizes, with the statistics of photos.

Calibrating on users' photos would tie an encoder's features, and so their cache, to one task.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fewpix.arrays import Array

_CANVAS = 448


def dead_leaves(count: int, width: int, height: int) -> list[Array]:
    """uint8 `(height, width, 3)` each, from plain to busy, grey to colourful, and sharp to blurred."""
    rng = np.random.default_rng(0)
    return [np.asarray(_picture(rng).resize((width, height))) for _ in range(count)]


def _picture(rng: np.random.Generator) -> Image.Image:
    base, contrast, saturation = rng.uniform(30, 220, 3), rng.uniform(5, 90), rng.uniform(0, 0.7)
    leaves = int(10 ** rng.uniform(1, 3.7))
    radii = np.sort(rng.uniform(3, 24) / np.sqrt(rng.uniform(1e-4, 1, leaves)))[::-1]
    colours = base + contrast * (rng.normal(size=(leaves, 1)) + saturation * rng.normal(size=(leaves, 3)))
    picture = Image.new("RGB", (_CANVAS, _CANVAS), tuple(rng.integers(0, 256, 3).tolist()))
    draw = ImageDraw.Draw(picture)
    for radius, colour in zip(radii.tolist(), colours.clip(0, 255).astype(int).tolist(), strict=True):
        x, y = rng.uniform(0, _CANVAS, 2).tolist()
        draw.regular_polygon((x, y, radius), int(rng.integers(3, 9)), int(rng.integers(360)), fill=tuple(colour))
    return picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 3)))
