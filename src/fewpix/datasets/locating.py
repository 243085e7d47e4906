"""Finding the photos that a sheet names, as people and labelling tools write their paths."""

import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import count, islice
from pathlib import PureWindowsPath
from urllib.parse import unquote

from fewpix.datasets.classes import tidy
from fewpix.datasets.text import not_utf8
from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.images.find import PHOTO_SUFFIXES, is_clutter, suffix

Parts = tuple[str, ...]

_MOST_FOLDERS = 20_000  # searched below the sheet
# Label Studio puts a random mark before an uploaded file's name.
_UPLOADED = re.compile(r"(?:https?://[^/]+)?/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")
_LOCAL_FILE = re.compile(r"(?:https?://[^/]+)?/data/local-files/\?d=(.+)")


def locate_all(names: Sequence[str], sheet: str) -> list[str]:
    """A path for each name. Only a sheet of which no path opens is searched for, so a missing photo stays missing."""
    folder = os.path.dirname(sheet)
    paths = [_as_written(name, sheet) for name in names]
    if not any(paths):
        paths = _search(names, sheet)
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


def _parts(path: str) -> Parts:
    return tuple(tidy(part).casefold() for part in re.split(r"[\\/]", path) if part not in ("", "."))


def _search(names: Sequence[str], sheet: str) -> list[str | None]:
    """A whole path from another computer may start otherwise here, but the file's folder must have the same name.

    Once a row shows where a folder has moved to, the others in it are looked for only there. Or else those of a
    camera that is missing would be found among another camera's photos.
    """
    index, found = _Index(sheet), dict[str, str | None]()
    whole: dict[str, Parts] = {}
    for name in dict.fromkeys(names):
        if exported := _UPLOADED.fullmatch(name) or _LOCAL_FILE.fullmatch(name):
            ends = [_parts(unquote(end)) for end in exported.groups()]
        else:
            ends = [_parts(name)]
        found[name] = next(filter(None, (index.find(end, name) for end in ends)), None)
        if not found[name] and not exported and PureWindowsPath(name).root:
            whole[name] = _parts(name)
    for depth in count(1):
        if not (whole := {name: parts for name, parts in whole.items() if depth < len(parts) - 1}):
            break
        found |= {name: index.find(parts[depth:], name) for name, parts in whole.items()}
        moved = {parts[:depth] for name, parts in whole.items() if found[name]}
        whole = {name: parts for name, parts in whole.items() if parts[:depth] not in moved}
    return [found[name] for name in names]


class _Index:
    """The photos at any depth below a sheet's folder, by their names with and without the suffix."""

    def __init__(self, sheet: str) -> None:
        self._sheet, self._by_name = sheet, dict[str, list[tuple[Parts, str]]]()
        for folder, below, files in islice(os.walk(os.path.dirname(sheet) or os.curdir), _MOST_FOLDERS):
            below[:] = sorted(name for name in below if not is_clutter(name))
            folders = _parts(os.path.abspath(folder))
            for name in files:
                if suffix(name) in PHOTO_SUFFIXES and not is_clutter(name):
                    path = os.path.normpath(os.path.join(folder, name))
                    for spelling in (name, os.path.splitext(name)[0]):
                        self._by_name.setdefault(tidy(spelling).casefold(), []).append((folders, path))

    def find(self, end: Parts, name: str) -> str | None:
        """The one photo whose path has this `end`, which comes from the sheet's `name`."""
        same_name, folders = self._by_name.get(end[-1], []) if end else [], end[:-1]
        found = [path for its, path in same_name if not folders or its[-len(folders) :] == folders]
        if len(found) > 1:
            raise FewpixError(f"'{name}' in {self._sheet} may mean {found[0]} or {found[1]}. Give its folder too.")
        return found[0] if found else None
