"""Opening a photo's content with the library that reads it rightly, and learning its size before it is decoded."""

import contextlib
import io
import math
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from fewpix.arrays import Array
from fewpix.errors import UnreadableError, install_hint
from fewpix.images import colour, tiff
from fewpix.images.photo import Content, Photo
from fewpix.images.rendering import Raster, Rendering

MAX_PIXELS = 300_000_000
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_DEPTH = 24  # the place of the bit depth in the header
_DEEPEST_PPM = 2**16 - 1  # as its greatest value, which cameras declare for 10 or 12 bits too
_PIXEL_BYTES = 4  # in Pillow's memory

Bands = Callable[[Rendering], tuple[Raster, Array | None]]  # gives the chosen bands, and any alpha


@dataclass(frozen=True)
class Opened:
    """Either `image`, of 8 bits or fewer, or `bands`."""

    size: tuple[int, int]  # as stored
    orientation: Callable[[], int] = lambda: 1  # to ask after decoding: a PNG may state it behind its pixels
    image: Image.Image | None = None
    bands: Bands | None = None
    raster_bytes: int = 0

    @property
    def decoded_size(self) -> tuple[int, int]:
        return self.image.size if self.image else self.size

    @property
    def peak_bytes(self) -> int:
        return self.raster_bytes + 2 * _PIXEL_BYTES * math.prod(self.decoded_size)

    def decode(self, rendering: Rendering) -> Image.Image:
        """In grey or RGB, and not yet turned."""
        if self.bands is not None:
            return colour.from_raster(*self.bands(rendering), rendering)
        assert self.image is not None
        self.image.load()
        if not rendering.bands:
            return colour.flattened(self.image)
        own_bands = self.image if self.image.mode in ("RGBA", "RGBX") else colour.flattened(self.image)
        return colour.from_raster(*_bands_of_array(np.asarray(own_bands), rendering), rendering)


def open_content(content: Content, least_side: Callable[[tuple[int, int]], int]) -> Opened:
    """A JPEG will be decoded at the smallest scale that keeps `least_side`, which goes by its size, each way."""
    if isinstance(content, np.ndarray):
        return _from_array(content)
    if isinstance(content, Image.Image):
        content.load()
        return _from_pillow(content, content.size)
    if content.startswith(tiff.SIGNATURES) and (found := tiff.InstrumentTiff.open(content)):
        return Opened(
            _checked(found.size), lambda: found.orientation, bands=found.read, raster_bytes=found.decoded_bytes
        )
    try:
        image = _open_file(io.BytesIO(content))
    except (UnidentifiedImageError, ValueError):
        if not content.startswith(_PNG_START):
            raise
        size = _checked(struct.unpack_from(">II", content, len(_PNG_START)))  # libpng passes over a bad profile
        return Opened(size, bands=partial(_png_bands, content), raster_bytes=8 * math.prod(size))
    size = image.size
    if image.format == "PNG" and content[_PNG_DEPTH] == 16:  # Pillow would keep only the high byte of colours
        return Opened(
            size, partial(_orientation, image), bands=partial(_png_bands, content), raster_bytes=8 * math.prod(size)
        )
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):  # likewise
        return Opened(size, bands=partial(_jpeg2000_bands, content), raster_bytes=24 * math.prod(size))
    if content.startswith(b"P6") and image.tile[0].args == ("RGB", _DEEPEST_PPM):  # likewise
        samples = partial(_ppm_bands, content, image.tile[0].offset, size)
        return Opened(size, bands=samples, raster_bytes=6 * math.prod(size))
    image.draft(None, (least_side(size),) * 2)
    return _from_pillow(image, size)


def _from_pillow(image: Image.Image, size: tuple[int, int]) -> Opened:
    if not image.mode.startswith(("I", "F")):
        return Opened(size, partial(_orientation, image), image=image)

    def bands(rendering: Rendering) -> tuple[Raster, Array | None]:
        return _bands_of_array(np.asarray(image), rendering)

    return Opened(size, partial(_orientation, image), bands=bands, raster_bytes=2 * _PIXEL_BYTES * math.prod(size))


def _from_array(values: Array) -> Opened:
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        raise _misshapen(values)
    return Opened((values.shape[1], values.shape[0]), bands=partial(_bands_of_array, values))


def _misshapen(values: Array) -> UnreadableError:
    return UnreadableError(
        f"expected numbers shaped (height, width[, 3 or 4]), or a choice of bands, not {values.dtype} {values.shape}"
    )


def _bands_of_array(values: Array, rendering: Rendering) -> tuple[Raster, Array | None]:
    samples = np.atleast_3d(values)
    if not rendering.bands and samples.shape[2] not in (1, 3, 4):
        raise _misshapen(values)
    alpha = samples[..., 3] if samples.shape[2] == 4 and not rendering.bands else None
    return Raster(tiff.bands_of(samples, rendering)), alpha


def _png_bands(content: bytes, rendering: Rendering) -> tuple[Raster, Array | None]:
    import imagecodecs

    samples = np.atleast_3d(imagecodecs.png_decode(content))
    if samples.shape[2] % 2 or rendering.bands:
        return Raster(tiff.bands_of(samples, rendering)), None
    return Raster(samples[..., :-1]), samples[..., -1]


def _jpeg2000_bands(content: bytes, rendering: Rendering) -> tuple[Raster, Array | None]:
    import imagecodecs

    return _bands_of_array(imagecodecs.jpeg2k_decode(content, numthreads=1), rendering)


def _ppm_bands(content: bytes, offset: int, size: tuple[int, int], rendering: Rendering) -> tuple[Raster, Array | None]:
    samples = np.frombuffer(content, ">u2", 3 * math.prod(size), offset).astype(np.uint16)
    return _bands_of_array(samples.reshape(size[1], size[0], 3), rendering)


@cache
def _formats() -> list[str]:
    """A fixed list: Pillow's others include some that start outside programs."""
    if Image.MAX_IMAGE_PIXELS is not None:  # its default refuses a 200 MP phone photo
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # of damaged metadata, in words that name no file
    formats = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM"]
    if find_spec("pillow_heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats.append("HEIF")
    return formats


def _open_file(file: BinaryIO) -> ImageFile.ImageFile:
    try:
        image = Image.open(file, formats=_formats())
    except Image.DecompressionBombError:
        raise _too_large() from None
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(12)[4:] in _HEIC_BRANDS and "HEIF" not in _formats():
            raise UnreadableError(f"HEIC needs the 'heic' extra. {install_hint('heic')}") from None
        raise
    _checked(image.size)
    return image


def _checked(size: tuple[int, int]) -> tuple[int, int]:
    if math.prod(size) > MAX_PIXELS:
        raise _too_large()
    return size


def _too_large() -> UnreadableError:
    return UnreadableError(f"declares more than the limit of {MAX_PIXELS // 10**6} megapixels")


def _exif(image: Image.Image) -> Image.Exif:
    """Empty if it is damaged. PNG's own method would decode the whole picture to look behind its pixels."""
    with contextlib.suppress(Exception):
        return Image.Image.getexif(image)
    return Image.Exif()


def _orientation(image: Image.Image) -> int:
    with contextlib.suppress(Exception):
        return int(_exif(image).get(ExifTags.Base.Orientation, 1))
    return 1


def is_picture(path: str) -> bool:
    """Whether a file starts like a picture, whatever its name."""
    try:
        with open(path, "rb") as file:
            if not file.read(4).startswith(tiff.SIGNATURES):
                _open_file(file)
    except UnreadableError:
        return True
    except Exception:
        return False
    return True


def capture_time(photo: Photo) -> float:
    """When the camera says that it took the photo, in seconds by its own clock; NaN if it does not say."""
    try:
        content = photo.read()
        image = _open_file(io.BytesIO(content)) if isinstance(content, bytes) else content
        if isinstance(image, np.ndarray):
            return math.nan
        text = _exif(image).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except Exception:  # a tag that is missing or damaged in any way
        return math.nan
