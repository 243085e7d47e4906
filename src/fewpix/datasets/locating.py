"""Finding the photos that a sheet names, as people and labelling tools write their paths."""

import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import PureWindowsPath
from urllib.parse import unquote

from fewpix.datasets.classes import tidy
from fewpix.datasets.text import not_utf8
from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.images.find import PHOTO_SUFFIXES, is_clutter, suffix

_MOST_FOLDERS = 20_000  # searched below the sheet
# Label Studio puts a random mark before an uploaded file's name.
_UPLOADED = re.compile(r"(?:https?://[^/]+)?/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")
_LOCAL_FILE = re.compile(r"(?:https?://[^/]+)?/data/local-files/\?d=(.+)")


def locate_all(names: Sequence[str], sheet: str) -> list[str]:
    """A path for each name. Only a sheet of which no path opens is searched for, so a missing photo stays missing."""
    folder = os.path.dirname(sheet)
    paths = [_as_written(name, sheet) for name in names]
    if not any(paths):
        index = _Index(folder)
        paths = [index.find(name, sheet) for name in names]
    for name, path in zip(names, paths, strict=True):
        if path is None and printable(name) != name:
            raise not_utf8(sheet)
    return [path or os.path.join(folder, name.replace("\\", "/")) for name, path in zip(names, paths, strict=True)]


def _as_written(name: str, sheet: str) -> str | None:
    forward = name.replace("\\", "/")
    for spelling in dict.fromkeys([name, forward, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD"))]):
        beside = os.path.join(os.path.dirname(sheet), spelling)
        found = [place for place in (beside, spelling) if os.path.exists(place) and not os.path.isdir(place)]
        if len(found) == 2 and not os.path.samefile(*found):
            raise FewpixError(f"'{name}' in {sheet} may mean {beside} or ./{spelling}. Run from the CSV's folder.")
        if found:
            return found[0]
    return None


def _parts(path: str) -> tuple[str, ...]:
    return tuple(tidy(part).casefold() for part in re.split(r"[\\/]", path) if part not in ("", "."))


def _ends(name: str) -> list[tuple[str, ...]]:
    """A whole path from another computer may start otherwise here, but the file's folder must have the same name."""
    parts = _parts(name)
    is_whole = PureWindowsPath(name).root
    return [parts[start:] for start in range(max(len(parts) - 1, 1) if is_whole else 1)]


class _Index:
    """The photos at any depth below a folder, by their names with and without the suffix."""

    def __init__(self, root: str) -> None:
        self._by_name: dict[str, list[str]] = {}
        for folder, below, files in islice(os.walk(root or os.curdir), _MOST_FOLDERS):
            below[:] = sorted(name for name in below if not is_clutter(name))
            for name in files:
                if suffix(name) in PHOTO_SUFFIXES and not is_clutter(name):
                    for spelling in (name, os.path.splitext(name)[0]):
                        path = os.path.normpath(os.path.join(folder, name))
                        self._by_name.setdefault(tidy(spelling).casefold(), []).append(path)

    def find(self, name: str, sheet: str) -> str | None:
        """The one photo whose path ends in `name`."""
        exported = _UPLOADED.fullmatch(name) or _LOCAL_FILE.fullmatch(name)
        for parts in map(_parts, map(unquote, exported.groups())) if exported else _ends(name):
            same_name = self._by_name.get(parts[-1], []) if parts else []
            found = [path for path in same_name if _parts(os.path.abspath(path))[-len(parts) : -1] == parts[:-1]]
            if len(found) > 1:
                raise FewpixError(f"'{name}' in {sheet} may mean {found[0]} or {found[1]}. Give its folder too.")
            if found:
                return found[0]
        return None
