"""A photo to an upright RGB picture, no larger than its use needs, in bounded memory."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from PIL import Image, UnidentifiedImageError

from fewpix.errors import UnreadableError
from fewpix.images.opening import open_content
from fewpix.images.photo import Box, Content, Photo, digest, picture_key
from fewpix.images.rendering import Raster, Rendering
from fewpix.parallel import Budget, Share

# For all threads together. Files are always reserved before pixels, so that two threads cannot wait for each other.
_FILE_BYTES, _PIXEL_BYTES = Budget(300_000_000), Budget(800_000_000)
_JPEG_START = b"\xff\xd8"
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


class Picture:
    """A photo's content. It is decoded once at each scale, however many sizes and crops are taken from it."""

    def __init__(self, content: Content, rendering: Rendering, memory: Share) -> None:
        self._content, self._rendering, self._memory = content, rendering, memory
        self._decoded: dict[tuple[int, int], _Decoded] = {}

    @cached_property
    def digest(self) -> bytes:
        return digest(self._content)

    @property
    def _is_jpeg(self) -> bool:
        return isinstance(self._content, bytes) and self._content.startswith(_JPEG_START)

    @property
    def rendered_as(self) -> bytes:
        """What its pixels depend on besides its content. No scale applies to a JPEG."""
        return b"" if self._is_jpeg and not self._rendering.bands else ascii(self._rendering).encode()

    def image(self, side: int, box: Box | None = None) -> Image.Image:
        """Upright and in RGB, or its crop. A large one may come back reduced, but with `side` pixels each way."""
        with self._with_reasons():
            opened = open_content(self._content, partial(_least_side, side, box))
            if opened.decoded_size not in self._decoded:
                self._memory.grow(opened.peak_bytes)
                pixels = opened.decode(self._rendering)
                self._decoded[opened.decoded_size] = _Decoded(pixels, opened.orientation(), opened.size)
            view = self._decoded[opened.decoded_size].view(side, box)
            return view if view.mode == "RGB" else view.convert("RGB")

    def has_decoded(self, side: int) -> bool:
        """Whether the whole picture at `side` would cost no further decoding."""
        if not self._is_jpeg:  # only those decode at several scales
            return bool(self._decoded)
        with self._with_reasons():
            return open_content(self._content, lambda _: side).decoded_size in self._decoded

    def raster(self) -> Raster | None:
        """Its numbers, unless it is an ordinary picture of 8 bits."""
        with self._with_reasons():
            opened = open_content(self._content, max)
            if opened.bands is None:
                return None
            self._memory.grow(opened.peak_bytes)
            return opened.bands(self._rendering)[0]

    def close(self) -> None:
        self._content, self._decoded = b"", {}

    @contextmanager
    def _with_reasons(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError:
            raise
        except UnidentifiedImageError:
            raise UnreadableError("not a picture in a supported format" if self._content else "empty file") from None
        except Exception as error:  # the decoders raise many types on damaged files
            raise UnreadableError(f"damaged picture: {error}") from None


@contextmanager
def open_picture(photo: Photo) -> Iterator[Picture]:
    """It may wait for other threads to free memory, so a thread must not open two at once."""
    with ExitStack() as stack:
        stack.enter_context(_FILE_BYTES.share()).grow(photo.file_size())
        picture = Picture(photo.read(), photo.rendering, stack.enter_context(_PIXEL_BYTES.share()))
        stack.callback(picture.close)
        yield picture


def decode(photo: Photo, side: int) -> Image.Image:
    with open_picture(photo) as picture:
        return picture.image(side, photo.box)


def key_of(photo: Photo) -> bytes | None:
    """`None` if it cannot be read."""
    try:
        with open_picture(replace(photo, was_there=False)) as picture:
            return picture_key(photo, picture.digest)
    except UnreadableError:
        return None


def _least_side(side: int, box: Box | None, size: tuple[int, int]) -> int:
    """What the whole picture needs each way, for its box to have `side`."""
    if box is None:
        return side
    width, height = box.frame or (max(size), max(size))
    narrowest = min((box.right - box.left) / width, (box.bottom - box.top) / height)
    return math.ceil(side / min(max(narrowest, 1e-3), 1.0))


@dataclass(frozen=True)
class _Decoded:
    stored: Image.Image  # perhaps reduced, and not yet turned
    orientation: int
    full_size: tuple[int, int]  # as stored

    def view(self, side: int, box: Box | None) -> Image.Image:
        if box and not _measured_as_stored(box, self.orientation, self.full_size):
            width, height = self.full_size
            upright_size = (height, width) if self.orientation in _SIDEWAYS else (width, height)
            return _reduced(_crop(self._upright, box, upright_size), side)
        return self._turned(_reduced(_crop(self.stored, box, self.full_size) if box else self.stored, side))

    @cached_property
    def _upright(self) -> Image.Image:
        return self._turned(self.stored)

    def _turned(self, image: Image.Image) -> Image.Image:
        return image.transpose(_TURNS[self.orientation]) if self.orientation in _TURNS else image


def _reduced(image: Image.Image, side: int) -> Image.Image:
    factor = min(image.size) // (2 * side)
    return image.reduce(factor) if factor > 1 else image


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


def thumbnail(photo: Photo, side: int, faithful: bool = False) -> bytes:
    """An upright JPEG without metadata, at most `side` pixels each way. A `faithful` one bears zooming in."""
    image = decode(photo, side).copy()
    image.thumbnail((side, side))
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=97 if faithful else 88, subsampling="4:4:4" if faithful else "4:2:0")
    return buffer.getvalue()
