"""Turning what a user points at (folders, files, pictures in memory) into a stream of photos."""

import heapq
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewpix.errors import FewpixError, counted
from fewpix.files import StrPath
from fewpix.images.opening import is_picture
from fewpix.images.photo import Content, Photo, vanished

Source = StrPath | Content | Photo
Sources = Source | Iterable[Source]

PHOTO_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "png", "webp", "avif", "tif", "tiff", "bmp", "gif", "heic", "heif", "hif", "jp2"}
)
# These go by name alone, since a RAW file or a video's thumbnail would pass for a picture.
_LEFT_OUT = {
    "video": "mp4 mov avi mkv m4v mts m2ts mpg mpeg wmv webm 3gp lrv flv ts mxf asf ogv h264",
    "RAW file": "cr2 cr3 crw nef nrw arw sr2 srf dng raf orf rw2 pef srw x3f raw 3fr iiq rwl erf",
    "sidecar": "xmp aae thm pp3 dop",
    "DICOM file": "dcm dicom",
    "microscope file": "nd2 czi lif oib oir vsi",
    "archive": "zip tar gz tgz 7z rar",
    "workbook": "xlsx xlsm xlsb xls ods",
    "classifier": "fewpix",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, suffixes in _LEFT_OUT.items() for suffix in suffixes.split()}
_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "@eadir", "__macosx", "$recycle.bin", "system volume information"})


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems and network drives leave in folders."""
    return name.startswith(".") or name.lower() in _CLUTTER


def suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def kind_of_file(path: str) -> str | None:
    """By its name, for messages."""
    return "picture" if suffix(path) in PHOTO_SUFFIXES else _KIND_OF_SUFFIX.get(suffix(path))


def is_data_frame(source: object) -> bool:
    return hasattr(source, "columns") and hasattr(source, "to_csv")


def _one_column(sources: Any) -> Any:
    """A table's only column, or its `path` column. Anything else is left as it is."""
    if is_data_frame(sources):
        if len(sources.columns) != 1 and "path" not in sources.columns:
            raise FewpixError("Give a DataFrame with one column of photos, or with a column called 'path'.")
        return sources["path"] if "path" in sources.columns else sources.iloc[:, 0]
    is_column = isinstance(sources, np.ndarray) and sources.dtype.kind in "OU" and sources.shape[1:] == (1,)
    return sources[:, 0] if is_column else sources


class Finder:
    """Photos in a fixed order, each once. `left_out` counts the other files of the latest pass, by kind.

    With `repeats`, every input counts: a path that is given twice comes twice, and no named file is left out.
    The sources among `folders` are known to be folders, so it is an error if they go away. The folders to
    `avoid`, by their real paths, are not searched.
    """

    def __init__(
        self, sources: Sources, repeats: bool = False, folders: Iterable[StrPath] = (), avoid: Iterable[str] = ()
    ) -> None:
        sources, self._repeats, self._avoid = _one_column(sources), repeats, frozenset(avoid)
        single = isinstance(sources, str | os.PathLike | bytes | Image.Image | Photo) or (
            isinstance(sources, np.ndarray) and sources.dtype.kind not in "OU" and sources.ndim < 4
        )
        self._sources: Iterable[Source] = [sources] if single else sources
        self.left_out: Counter[str] = Counter()
        self._folders = {os.fspath(each) for each in folders}
        if single and isinstance(sources, str | os.PathLike) and not os.path.lexists(sources):
            raise FewpixError(f"{os.fspath(sources)} does not exist. Give a photo or a folder of photos.")

    def __iter__(self) -> Iterator[Photo]:
        self.left_out.clear()
        walked = set(self._avoid)
        named: set[tuple[str, str]] = set()
        for position, source in enumerate(self._sources):
            if isinstance(source, Photo | bytes | Image.Image | np.ndarray):
                photo = source if isinstance(source, Photo) else Photo(f"<image {position}>", source)
                yield photo if isinstance(self._sources, list | tuple | np.ndarray) else _with_own_pixels(photo)
            elif not isinstance(source, str | os.PathLike):
                raise FewpixError(f"Expected a path, PIL image, array or bytes, not {type(source).__name__}.")
            elif os.path.isdir(path := os.fspath(source)) or path in self._folders:
                yield from self._walk(path, Path(path).resolve(), set() if self._repeats else walked, named)
            elif self._repeats:
                yield Photo(path)
            else:
                place = (os.path.realpath(os.path.dirname(path)), os.path.basename(path))
                if place not in named and place[0] not in walked:
                    named.add(place)
                    if self._is_photo(path):
                        yield Photo(path, was_there=os.path.exists(path))

    def count(self) -> int:
        """The number of photos, by a pass of its own; 0 for a stream that can be read only once."""
        return 0 if isinstance(self._sources, Iterator) else sum(1 for _ in Finder(self._sources))

    def sample(self, size: Callable[[int], int], most: int, seed: int) -> tuple[list[Photo], int]:
        """Photos drawn evenly from all of them, in their order, and the total. `size` goes by that, up to `most`."""
        kept: list[tuple[float, int, Photo]] = []
        rng, total = random.Random(seed), 0
        for total, photo in enumerate(self, 1):
            heapq.heappush(kept, (rng.random(), total, photo))
            if len(kept) > (most if photo.content is None else size(0)):  # pixels take more memory than paths
                heapq.heappop(kept)
        return [photo for _, _, photo in sorted(heapq.nlargest(size(total), kept), key=lambda each: each[1])], total

    @property
    def left_out_in_words(self) -> str:
        return ", ".join(counted(count, kind) for kind, count in self.left_out.most_common())

    def _is_photo(self, path: str) -> bool:
        if suffix(path) in PHOTO_SUFFIXES or not os.path.exists(path):
            return True
        kind = _KIND_OF_SUFFIX.get(suffix(path))
        if kind is None and os.path.isfile(path) and is_picture(path):
            return True
        self.left_out[kind or "other file"] += 1
        return False

    def _walk(self, folder: str, root: Path, walked: set[str], named: set[tuple[str, str]]) -> Iterator[Photo]:
        real = os.path.realpath(folder)
        if real in walked:
            return
        walked.add(real)
        try:
            with os.scandir(folder) as entries:
                names = sorted((entry.name, _is_folder(entry)) for entry in entries if not is_clutter(entry.name))
        except OSError as error:
            if not isinstance(error, PermissionError) and not os.path.isdir(folder):
                raise vanished(folder) from None
            yield Photo(folder, problem=f"cannot list this folder: {error.strerror}")
            return
        for name, is_folder in names:
            path = os.path.join(folder, name)
            if not is_folder:
                if (real, name) not in named and self._is_photo(path):
                    yield Photo(path, was_there=True)
            elif not (os.path.islink(path) and _overlaps(Path(path).resolve(), root)):
                yield from self._walk(path, root, walked, named)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """The listing tells that without asking the disk again, except of a link."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _with_own_pixels(photo: Photo) -> Photo:
    """A camera loop fills one array or image again for each frame, long before the last one has been encoded."""
    if photo.content is None or isinstance(photo.content, bytes):
        return photo
    try:
        return replace(photo, content=photo.content.copy())
    except (OSError, ValueError) as error:
        return replace(photo, content=None, problem=str(error))


def _overlaps(target: Path, root: Path) -> bool:
    """A link into the tree repeats its photos, and one to a folder above it brings in the neighbours."""
    return target.is_relative_to(root) or root.is_relative_to(target)
