"""A photo's content to an upright RGB picture, no larger than its use needs."""

import io
import math
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from fewpix.errors import install_hint
from fewpix.images import colour
from fewpix.images.photo import Box, Content, Photo, UnreadableError, digest

MAX_PIXELS = 300_000_000
_LARGE_PIXELS = 40_000_000
_one_large_picture = threading.Lock()  # each takes hundreds of megabytes
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_SIDEWAYS = (5, 6, 7, 8)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@cache
def _formats() -> list[str]:
    """A fixed list: Pillow's others include some that start outside programs."""
    if Image.MAX_IMAGE_PIXELS is not None:  # its default refuses a 200 MP phone photo
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    formats = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM"]
    if find_spec("pillow_heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats.append("HEIF")
    return formats


def _open(file: BinaryIO) -> ImageFile.ImageFile:
    too_large = UnreadableError(f"declares more than the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        image = Image.open(file, formats=_formats())
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(12)[4:] in _HEIC_BRANDS and "HEIF" not in _formats():
            raise UnreadableError(f"HEIC needs the 'heic' extra. {install_hint('heic')}") from None
        raise
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def is_picture(path: str) -> bool:
    """Whether a file starts like a picture, whatever its name."""
    try:
        with open(path, "rb") as file:
            _open(file)
    except UnreadableError:
        return True
    except Exception:
        return False
    return True


def capture_time(photo: Photo) -> float:
    """When the camera says that it took the photo, in seconds by its own clock; NaN if it does not say."""
    try:
        content = photo.read()
        image = _open(io.BytesIO(content)) if isinstance(content, bytes) else content
        # Pillow would decode a whole PNG to look for EXIF behind its pixels.
        if isinstance(image, np.ndarray) or (image.format == "PNG" and "exif" not in image.info):
            return math.nan
        text = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except Exception:  # a tag that is missing or damaged in any way
        return math.nan


class Picture:
    """A photo's content. It is decoded once at each scale, however many sizes and crops are taken from it."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self._decoded: dict[tuple[int, int] | None, _Decoded] = {}

    @cached_property
    def digest(self) -> bytes:
        return digest(self.content)

    def image(self, side: int, box: Box | None = None) -> Image.Image:
        """Upright and in RGB, or its crop. A large one may come back reduced, but with `side` pixels each way."""
        try:
            return self._decode(side, box).view(side, box)
        except UnreadableError:
            raise
        except UnidentifiedImageError:
            raise UnreadableError("not a picture in a supported format" if self.content else "empty file") from None
        except Exception as error:  # Pillow's decoders raise many types on damaged files
            raise UnreadableError(f"damaged picture: {error}") from None

    def _decode(self, side: int, box: Box | None) -> "_Decoded":
        content = self.content
        if not isinstance(content, bytes):
            if None not in self._decoded:
                self._decoded[None] = _Decoded.of(
                    colour.from_array(content) if isinstance(content, np.ndarray) else content
                )
            return self._decoded[None]
        image = _open(io.BytesIO(content))
        size = image.size
        wanted = side if box is None else math.ceil(side / _narrowest_share(box, size))
        image.draft(None, (wanted, wanted))
        if image.size not in self._decoded:
            with _one_large_picture if image.width * image.height > _LARGE_PIXELS else nullcontext():
                self._decoded[image.size] = _Decoded.of(colour.with_low_bytes(image, content), size)
        return self._decoded[image.size]


def decode(content: Content, side: int, box: Box | None = None) -> Image.Image:
    return Picture(content).image(side, box)


def _narrowest_share(box: Box, size: tuple[int, int]) -> float:
    width, height = box.frame or (max(size), max(size))
    return min(max(min((box.right - box.left) / width, (box.bottom - box.top) / height), 1e-3), 1.0)


@dataclass(frozen=True)
class _Decoded:
    stored: Image.Image  # in RGB, perhaps reduced, and not yet turned
    orientation: int
    full_size: tuple[int, int]  # as stored

    @classmethod
    def of(cls, image: Image.Image, full_size: tuple[int, int] | None = None) -> "_Decoded":
        image.load()
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return cls(colour.to_rgb(image), orientation, full_size or image.size)

    def view(self, side: int, box: Box | None) -> Image.Image:
        if box and not _measured_as_stored(box, self.orientation, self.full_size):
            width, height = self.full_size
            return _crop(self._upright, box, (height, width) if self.orientation in _SIDEWAYS else (width, height))
        image = _crop(self.stored, box, self.full_size) if box else self.stored
        if (factor := min(image.size) // (2 * side)) > 1:
            image = image.reduce(factor)
        return self._turned(image)

    @cached_property
    def _upright(self) -> Image.Image:
        return self._turned(self.stored)

    def _turned(self, image: Image.Image) -> Image.Image:
        return image.transpose(_TURNS[self.orientation]) if self.orientation in _TURNS else image


def _measured_as_stored(box: Box, orientation: int, stored: tuple[int, int]) -> bool:
    sideways = orientation in _SIDEWAYS and stored[0] != stored[1]
    return orientation in box.stored_for or (sideways and box.frame == stored)


def _crop(image: Image.Image, box: Box, full_size: tuple[int, int]) -> Image.Image:
    across, down = (now / then for now, then in zip(image.size, box.frame or full_size, strict=True))
    left, right = (min(max(round(edge * across), 0), image.width) for edge in (box.left, box.right))
    top, bottom = (min(max(round(edge * down), 0), image.height) for edge in (box.top, box.bottom))
    if left >= right or top >= bottom:
        raise UnreadableError("the box is empty or lies outside the picture")
    return image.crop((left, top, right, bottom))


def thumbnail(photo: Photo, side: int) -> bytes:
    """An upright JPEG without metadata, at most `side` pixels each way."""
    image = decode(photo.read(), side, photo.box).copy()
    image.thumbnail((side, side))
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
