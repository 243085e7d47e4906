"""A picture to the fixed-size pixels that an encoder takes."""

import math
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from fewpix.arrays import Array

_FILTERS = {"bilinear": Image.Resampling.BILINEAR}
_LONGEST_RATIO = 200  # beyond it, resizing before the crop would take more memory than the photo


@dataclass(frozen=True)
class Resize:
    """open_clip's modes: `squash` the frame, crop the centre after scaling the `shortest` side, or pad (`longest`)."""

    width: int
    height: int
    mode: str
    interpolation: str = "bicubic"

    @property
    def decode_side(self) -> int:
        """Half as much again as the target, so that a cheap first reduction leaves no trace."""
        return max(self.width, self.height) * 3 // 2

    @property
    def blank(self) -> Array:
        return np.zeros((self.height, self.width, 3), np.uint8)

    def __call__(self, image: Image.Image) -> Array:
        """uint8 `(height, width, 3)`."""
        size, method = (self.width, self.height), _FILTERS.get(self.interpolation, Image.Resampling.BICUBIC)
        if self.mode == "squash":
            return np.asarray(image.resize(size, method))
        if self.mode == "longest":
            return np.asarray(ImageOps.pad(image, size, method))
        if max(image.size) > _LONGEST_RATIO * min(image.size):
            return np.asarray(ImageOps.fit(image, size, method))
        scale = max(self.width / image.width, self.height / image.height)
        width, height = (int(side * scale + 1e-6) for side in image.size)
        left, top = round((width - self.width) / 2), round((height - self.height) / 2)
        return np.asarray(image.resize((width, height), method).crop((left, top, left + self.width, top + self.height)))

    def augmented(self, image: Image.Image, seed: bytes) -> Array:
        """The benchmark protocol's view: a random crop of half to all the area, mirrored half the time."""
        rng = random.Random(seed)
        width = height = float(min(image.size))
        for _ in range(10):
            area = image.width * image.height * rng.uniform(0.5, 1)
            ratio = math.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3)))
            if math.sqrt(area * ratio) <= image.width and math.sqrt(area / ratio) <= image.height:
                width, height = math.sqrt(area * ratio), math.sqrt(area / ratio)
                break
        left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
        box = (left, top, min(left + width, image.width), min(top + height, image.height))
        view = image.resize((self.width, self.height), Image.Resampling.BICUBIC, box)
        return np.asarray(ImageOps.mirror(view) if rng.random() < 0.5 else view)
