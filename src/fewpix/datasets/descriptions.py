"""Descriptions of examples in IMD-11's layout: a `<class>.txt` for each class, with `<path> <description>` lines."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import quote, unquote

from fewpix.datasets.classes import file_name, key, tidy
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.text import read_text
from fewpix.errors import FewpixError, counted
from fewpix.files import StrPath, write_text
from fewpix.images.find import PHOTO_SUFFIXES, is_clutter, suffix

Descriptions = StrPath | Mapping[str, str]

# A path typed with its spaces runs up to its suffix, unless a clause ends first.
_PHOTO_ENDING = re.compile(rf"((?:(?![,.]\s).)+?\.(?:{'|'.join(PHOTO_SUFFIXES)}))\s+(.*)", re.IGNORECASE)


def _parts(path: str) -> tuple[str, ...]:
    """A path's names from the last to the first, with the last split from its suffix."""
    *folders, name = [tidy(part).casefold() for part in re.split(r"[\\/]", path) if part not in ("", ".", "..")] or [""]
    known = suffix(name) in PHOTO_SUFFIXES
    return (os.path.splitext(name)[0] if known else name, suffix(name) * known, *reversed(folders))


class Described:
    """Finds an example's description by the end of its path, since IMD-11's releases start paths differently."""

    def __init__(self, lines: Iterable[tuple[str, str, str]], origin: str = "the descriptions") -> None:
        self._origin = origin
        self._by_stem: dict[str, list[tuple[tuple[str, ...], str, str]]] = {}
        for path, owner, text in lines:
            if text.strip():
                parts = _parts(path)
                self._by_stem.setdefault(parts[0], []).append((parts, key(owner), tidy(text)))

    def find(self, path: str, name: str) -> str | None:
        stem, ending, *folders = _parts(os.path.abspath(path))
        ranked: dict[tuple[int, bool, bool], set[str]] = {}
        for (_, its_ending, *its_folders), owner, text in self._by_stem.get(stem, ()):
            shared = sum(takewhile(bool, map(eq, folders, its_folders)))
            if shared == len(its_folders) or owner == key(name):
                ranked.setdefault((shared, owner == key(name), its_ending == ending), set()).add(text)
        if ranked and len(ranked[max(ranked)]) > 1:
            raise FewpixError(f"{path} matches several lines in {self._origin}. Keep one, or give longer paths.")
        return ranked[max(ranked)].pop() if ranked else None

    def of(self, examples: Labelled) -> list[str]:
        texts = [self.find(photo.path, name) for photo, name in examples.pairs()]
        if missing := [photo.path for photo, text in zip(examples.photos, texts, strict=True) if text is None]:
            raise FewpixError(
                f"There is no line in {self._origin} for {counted(len(missing), 'example')}, such as {missing[0]}. "
                "Run fewpix describe on the same examples, with the same --shots and --seed."
            )
        return [text or "" for text in texts]


def read_descriptions(source: Descriptions) -> Described:
    if isinstance(source, Mapping):
        return Described((os.fspath(path), "", text) for path, text in source.items())
    root = Path(source)
    files = [root] if root.is_file() else sorted(file for file in root.rglob("*.txt") if not is_clutter(file.name))
    if not files:
        raise FewpixError(f"{root} holds no descriptions. Make them with: fewpix describe EXAMPLES -o {root}")
    lines = ((path, unquote(file.stem), text) for file in files for path, text in read_class_file(file).items())
    return Described(lines, str(root))


def class_file(folder: Path, name: str) -> Path:
    return folder / file_name(f"{name}.txt")


def read_class_file(file: Path) -> dict[str, str]:
    found = {}
    for line in map(str.strip, read_text(file).split("\n")):
        typed_with_spaces = _PHOTO_ENDING.fullmatch(line)
        path, *text = typed_with_spaces.groups() if typed_with_spaces else line.split(maxsplit=1) or [""]
        if text:
            found[unquote(path, errors="surrogateescape")] = text[0]
    return found


def write_class_file(file: Path, descriptions: Mapping[str, str]) -> None:
    """IMD-11 splits a line at its first space, so spaces in a path become percent escapes."""

    def escaped(path: str) -> str:
        return re.sub(r"[%\s\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), path)

    write_text(file, "".join(f"{escaped(path)} {text}\n" for path, text in sorted(descriptions.items())))
