"""One picture to encode: a file, an upload or pixels in memory, whole or cropped."""

import hashlib
import os
import stat
from dataclasses import dataclass, field

import numpy as np
from PIL import ExifTags, Image

from fewpix.errors import FewpixError

MAX_FILE_BYTES = 2**30
EDGES = ("left", "top", "right", "bottom")
MIRRORED = (2, 4, 5, 7)  # EXIF orientations that MegaDetector does not apply

Content = bytes | Image.Image | np.ndarray


class UnreadableError(FewpixError):
    """One photo cannot be read. Labelling makes a row of it and goes on."""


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


@dataclass(frozen=True)
class Photo:
    path: str
    content: Content | None = field(default=None, compare=False, repr=False)
    box: Box | None = None
    augmentation: int = 0  # above zero, the number of a random crop and flip
    problem: str | None = None  # why it is already known to be unreadable

    def unreadable(self, reason: str | None) -> FewpixError:
        """For work that cannot go on without this photo."""
        return FewpixError(f"Cannot read {self.path}: {reason}. Replace or remove it.")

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
        except FileNotFoundError:
            raise UnreadableError("a link to a missing file" if os.path.islink(self.path) else "no such file") from None
        except (OSError, ValueError) as error:
            raise UnreadableError(getattr(error, "strerror", None) or str(error)) from None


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
        orientation = content.getexif().get(ExifTags.Base.Orientation)
        header = repr((content.size, content.mode, content.getpalette(None), orientation, extras))
    return hashlib.sha256(header.encode() + body).digest()
