"""One picture to encode: a file, an upload or pixels in memory, whole or cropped."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from PIL import ExifTags, Image

from fewpix.errors import FewpixError, UnreadableError
from fewpix.images.rendering import Rendering

MAX_FILE_BYTES = 2**30
EDGES = ("left", "top", "right", "bottom")
FRAME = ("frame_width", "frame_height")  # of the picture that edges in pixels were measured on
BOX_COLUMNS = (*EDGES, *FRAME)
MIRRORED = (2, 4, 5, 7)  # EXIF orientations that MegaDetector does not apply
_FEW_UNREADABLE, _UNREADABLE_SHARE = 3, 0.1

Content = bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Box:
    """A crop. `frame` is the size of the picture that the edges were measured on; `None` means the file's pixels.

    `stored_for` lists the EXIF orientations for which the edges refer to the pixels as stored, not as shown.
    """

    left: float
    top: float
    right: float
    bottom: float
    frame: tuple[float, float] | None = None
    stored_for: tuple[int, ...] = ()

    @classmethod
    def relative(cls, left: float, top: float, right: float, bottom: float) -> "Box":
        """With edges from 0 to 1, as MegaDetector gives them."""
        return cls(left, top, right, bottom, (1, 1), MIRRORED)

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom


def box_cells(box: Box | None) -> dict[str, float]:
    """For a table. A frame is stated only for edges in pixels."""
    if box is None:
        return {}
    return dict(zip(BOX_COLUMNS, (*box.edges, *(box.frame if box.frame and box.frame != (1, 1) else ())), strict=False))


@dataclass(frozen=True)
class Photo:
    path: str
    content: Content | None = field(default=None, compare=False, repr=False)
    box: Box | None = None
    augmentation: int = 0  # above zero, the number of a random crop and flip
    problem: str | None = None  # why it is already known to be unreadable
    rendering: Rendering = field(default=Rendering(), compare=False, repr=False)
    was_there: bool = field(default=False, compare=False, repr=False)  # when its folder was searched
    is_local: ClassVar[bool] = True  # whether reading it again is cheap

    def unreadable(self, reason: str | None) -> FewpixError:
        """For work that cannot go on without this photo."""
        return FewpixError(f"Cannot read {self.path}: {reason}. Replace or remove it.")

    def file_size(self) -> int:
        """Zero for a photo that is no file here."""
        with contextlib.suppress(OSError, ValueError):
            return os.path.getsize(self.path) if self.content is None else 0
        return 0

    def read(self) -> Content:
        if self.problem:
            raise UnreadableError(self.problem)
        if self.content is not None:
            return self.content
        try:
            details = os.stat(self.path)
            if not stat.S_ISREG(details.st_mode):
                raise UnreadableError("not a regular file")
            if details.st_size > MAX_FILE_BYTES:
                raise UnreadableError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a file")
            with open(self.path, "rb") as file:
                return file.read()
        except (OSError, ValueError) as error:
            if os.path.islink(self.path) and isinstance(error, FileNotFoundError):
                raise UnreadableError("a link to a missing file") from None
            if self.was_there and _is_gone(folder := os.path.dirname(self.path) or os.curdir):
                raise vanished(folder) from None
            reason = "no such file" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None)
            raise UnreadableError(reason or str(error)) from None


def rendered(photos: Iterable[Photo], rendering: Rendering) -> Iterator[Photo]:
    return (photo if photo.rendering == rendering else replace(photo, rendering=rendering) for photo in photos)


def _is_gone(folder: str) -> bool:
    """A drive that drops out leaves nothing, or an empty folder where it was mounted."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError as error:
        return not isinstance(error, PermissionError)


def vanished(folder: str) -> FewpixError:
    return FewpixError(
        f"{folder} went away while it was being read, so nothing was written. "
        "Connect its drive or restore its name, and run this again: the work so far is kept."
    )


def picture_key(photo: Photo, content_digest: bytes) -> bytes:
    """Equal for photos that give an encoder the same pixels."""
    return content_digest + repr((photo.box, photo.augmentation)).encode()


def digest(content: Content) -> bytes:
    """A hash of all that a picture's pixels depend on."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).digest()
    if isinstance(content, np.ndarray):
        header, body = repr((content.shape, content.dtype)), content.tobytes()
    else:
        try:
            body = content.tobytes()
        except (OSError, ValueError) as error:
            raise UnreadableError(str(error)) from None
        extras = [content.info.get(name) for name in ("transparency", "icc_profile")]
        orientation = None
        with contextlib.suppress(Exception):  # damaged EXIF counts as none
            orientation = content.getexif().get(ExifTags.Base.Orientation)
        header = repr((content.size, content.mode, content.getpalette(None), orientation, extras))
    return hashlib.sha256(header.encode() + body).digest()


def check_mostly_readable(failures: Sequence[tuple[str, str | None]], total: int, what: str) -> None:
    """A few bad files are named and passed over. With more, a result would be of some other set of photos."""
    if len(failures) > max(_FEW_UNREADABLE, _UNREADABLE_SHARE * total):
        path, reason = failures[0]
        raise FewpixError(
            f"{len(failures):,} of the {total:,} {what} cannot be read, such as {path}: {reason}. "
            "Mend their paths, or remove them."
        )
