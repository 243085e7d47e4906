"""Any pixel format to the 8-bit RGB that a viewer would show."""

import io
import sys

import numpy as np
from PIL import Image, ImageFile

from fewpix.arrays import Array
from fewpix.images.photo import UnreadableError

BACKGROUND = (128, 128, 128)  # black and white icons both show on it
_BIT_DEPTHS = (8, 10, 12, 14, 16)


def to_eight_bits(values: Array) -> Array:
    """Scale by the smallest usual range that holds the values (0-1, or 8 to 16 bits); otherwise stretch them."""
    if values.dtype == np.uint8:
        return values
    ranges = [2**bits - 1 for bits in _BIT_DEPTHS]
    if values.dtype.kind != "u":
        ranges.insert(0, 1)
    values = values.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.any():
        raise UnreadableError("the picture holds no finite values")
    low, high = values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf)
    # A little over 1 is a 0-1 picture with highlights, and far below it a picture in other units: stretch both.
    top = next((top for top in ranges if top / 16 < high <= top or (high <= top == 255 and high % 1 == 0)), None)
    if top is not None and low >= 0:
        low, high = 0, top
    values = np.nan_to_num(values, copy=False, nan=low, neginf=low, posinf=high)
    return np.rint((values - low) * (255 / ((high - low) or 1))).astype(np.uint8)


def from_array(values: Array) -> Image.Image:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (3, 4))
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise UnreadableError(f"expected numbers shaped (height, width[, 3 or 4]), not {values.dtype} {values.shape}")
    return Image.fromarray(to_eight_bits(values))


def with_low_bytes(image: ImageFile.ImageFile, content: bytes) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which blackens 12-bit data: decode the other byte too."""
    arguments = image.tile[0].args if image.tile else None
    raw = str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
    if raw not in ("RGB;16B", "RGB;16L", "RGB;16N"):
        return image
    other = "RGB;16L" if raw == "RGB;16B" or (raw == "RGB;16N" and sys.byteorder == "big") else "RGB;16B"
    low = Image.open(io.BytesIO(content))
    low.tile = [
        tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other) for tile in low.tile
    ]
    whole = from_array(np.asarray(image).astype(np.uint16) << 8 | np.asarray(low))
    whole.info["exif"] = image.getexif().tobytes()
    return whole


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = from_array(np.asarray(image))
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        profile = io.BytesIO(image.info["icc_profile"])
        image = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, BACKGROUND)
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")
