"""`images.resize.Resize` as part of an ONNX graph."""

from typing import Any

import numpy as np

from fewpix.graph import integers
from fewpix.images.resize import Resize


def resized(image: Any, resize: Resize) -> Any:
    """uint8 `(height, width, 3)` of any size to uint8 `(1, resize.height, resize.width, 3)`, as Pillow does it."""
    graph, target = image.graph, np.array([resize.height, resize.width])
    size = graph.apply("Shape", image, end=2, dtype=np.int64)
    scaled = _scaled_size(size.astype(np.float64), target, resize.mode)
    height, width = scaled.astype(np.int64)[:1], scaled.astype(np.int64)[1:]

    planes = image[None].transpose(0, 3, 1, 2).astype(np.float32)
    for sides in ((size[:1], width), (height, width)):  # across, rounded to bytes, then down
        planes = np.rint(_resample(planes, np.concatenate([integers(1, 3), *sides]), resize)).clip(0, 255)

    spare = target - scaled  # negative for a centre crop
    before = np.rint(spare / 2)
    pads = np.concatenate([(0, 0), before, (0, 0), spare - before]).astype(np.int64)
    return graph.apply("Pad", planes, pads).astype(np.uint8).transpose(0, 2, 3, 1)


def _scaled_size(size: Any, target: Any, mode: str) -> Any:
    ratios = target / size
    if mode == "longest":
        return np.rint(size * ratios.min(0))
    return np.floor(size * (ratios.max(0) if mode == "shortest" else ratios) + 1e-6)


def _resample(planes: Any, shape: Any, resize: Resize) -> Any:
    mode = "linear" if resize.interpolation == "bilinear" else "cubic"
    return planes.graph.apply(
        "Resize", planes, None, None, shape, mode=mode, antialias=1, cubic_coeff_a=-0.5, exclude_outside=1
    )
