"""Any pixel format to the 8-bit grey or RGB that a viewer would show."""

import contextlib
import io

import numpy as np
from PIL import Image

from fewpix.arrays import Array
from fewpix.images.rendering import Raster, Rendering

BACKGROUND = (128, 128, 128)  # black and white icons both show on it
_LEAST_SOLID = 0.1  # of what a mask does not hide


def from_raster(raster: Raster, alpha: Array | None, rendering: Rendering) -> Image.Image:
    """Two bands are shown as red and green."""
    values = rendering.eight_bits(raster)
    if values.shape[2] == 2:
        values = np.pad(values, ((0, 0), (0, 0), (0, 1)))
    image = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if alpha is None or not _is_mask(alpha):
        return image
    mask = np.multiply(alpha, 255.5 / float(alpha.max() or 1), out=np.empty(alpha.shape, np.uint8), casting="unsafe")
    return _on_background(image, Image.fromarray(mask))


def _is_mask(alpha: Array) -> bool:
    """Writers tag any fourth band as alpha by default. A real one is mostly opaque or clear; infrared is not."""
    some, opaque = Raster(alpha[..., None]).thinned().values, alpha.max()
    solid, clear = np.mean(some == opaque), np.mean(some == 0)
    is_margin = solid < _LEAST_SOLID * (1 - clear)  # zeros for no data, beside a band of measurements
    return bool(solid + clear >= 0.5 and not is_margin and not alpha.min() == opaque > 0)


def flattened(image: Image.Image) -> Image.Image:
    """For a picture of 8 bits or fewer."""
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        profile = io.BytesIO(image.info["icc_profile"])
        with contextlib.suppress(ImageCms.PyCMSError):  # viewers, too, go on without a bad profile
            image = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        return _on_background(layer, layer)
    return image if image.mode in ("RGB", "L") else image.convert("RGB")


def _on_background(image: Image.Image, mask: Image.Image) -> Image.Image:
    background = Image.new("RGB", image.size, BACKGROUND)
    background.paste(image, mask=mask)
    return background
