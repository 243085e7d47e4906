"""Copying or linking photos into a folder for each class. No photo is ever moved or overwritten."""

import contextlib
import errno
import filecmp
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import UNKNOWN_FOLDER, UNTAGGED_FOLDER, file_name, from_file_name, key
from fewpix.errors import FewpixError
from fewpix.files import StrPath, check_writable, scratch_for, write_text

_RECORD = ".fewpix-sorted.jsonl"  # a line for each file that sorting made: its photo, its folder and its name


def check_apart(target: StrPath, sources: Iterable[StrPath]) -> None:
    for source in sources:
        if Path(target).resolve().is_relative_to(Path(source).resolve()):
            raise FewpixError(
                f"{target} is inside {source}, so what is written there would be read again. Choose a folder outside."
            )


def check_holds_no_examples(target: StrPath, classifier: Classifier) -> None:
    """Guesses filed among examples would be learned as the truth by the next fit."""
    place, paths = Path(target).resolve(), classifier.memory.paths if classifier.memory else dict(classifier.examples)
    classes = {key(name) for name in classifier.classes}
    for path in {os.path.dirname(path): Path(path) for path in paths}.values():
        beside = os.path.lexists(path) and place in path.resolve().parents[:2]
        if beside or _is_in_tree_of(place, path, classes):
            raise FewpixError(f"{target} is among the classifier's examples. Choose another folder.")


def _is_in_tree_of(place: Path, example: Path, classes: set[str]) -> bool:
    """By the end of the example's path, which may start from another working directory."""
    depth = max(
        (n for n, part in enumerate(example.parent.parts) if key(from_file_name(part)) in classes), default=None
    )
    if depth is None:
        return False
    root = depth - (len(classes) > 1)  # a single class's folder is all that was given
    below = example.parts[root + 1 :]
    name = example.parts[root] if root >= 0 and example.parts[root] != os.pardir else None
    return any(name in (None, each.name) and each.joinpath(*below).exists() for each in (place, *place.parents))


def folders(row: Row) -> dict[str, str | None]:
    """The names of the folders that a photo belongs in, each with its class. An unreadable one belongs in none."""
    if row.label is None:
        return {}
    classes = [row.label] if row.tags is None else list(row.tags)
    if row.unknown or not classes:
        return {UNKNOWN_FOLDER if row.unknown else UNTAGGED_FOLDER: classes[0] if classes else None}
    return {file_name(name): name for name in classes}


class Sorter:
    """`failures` lists the photos that could not be filed, with the reasons."""

    def __init__(self, target: StrPath, link: bool = False) -> None:
        self._target, self._link = Path(target), link
        self.failures: list[tuple[str, str]] = []
        check_writable(self._target / _RECORD)
        if link:
            self._check_links()

    def _check_links(self) -> None:
        existing = next(folder for folder in (self._target, *self._target.absolute().parents) if folder.exists())
        with tempfile.TemporaryDirectory(prefix=".fewpix-", dir=existing) as folder:
            try:
                Path(folder, "link").symlink_to(folder)
            except OSError as error:
                raise FewpixError(
                    f"Cannot make links in {self._target}: {error.strerror}. "
                    "On Windows they need Developer Mode. Leave out --link to copy instead."
                ) from None

    def sort(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Pass rows on, filing each photo on the way, and at the end clear the places that it no longer belongs in."""
        self._target.mkdir(parents=True, exist_ok=True)
        wanted: dict[str, set[str]] = {}
        with (self._target / _RECORD).open("a", encoding="ascii", buffering=1) as record:
            for row in rows:
                source = os.path.abspath(row.path)
                for name in folders(row):
                    wanted.setdefault(source, set()).add(name)
                    try:
                        if made := self._file(Path(source), self._target / name):
                            print("\n" + json.dumps([source, name, made.name]), end="", file=record)
                    except OSError as error:
                        if error.errno in (errno.ENOSPC, errno.EDQUOT):
                            raise
                        self.failures.append((row.path, error.strerror or str(error)))
                yield row
        self._clear_outdated(wanted)

    def _file(self, source: Path, folder: Path) -> Path | None:
        """The new file, or `None` if the photo was there already."""
        folder.mkdir(exist_ok=True)
        mark = hashlib.sha256(os.fsencode(source)).hexdigest()[:8]
        stem = f"{source.stem[:60]}-{mark}"
        marked, numbered = f"{stem}{source.suffix}", (f"{stem}-{number}{source.suffix}" for number in range(2, 100))
        if _same_content(folder / marked, source):  # though the plain name may have come free since
            return None
        for place in map(folder.joinpath, chain([source.name, marked], numbered)):
            if not os.path.lexists(place):
                if self._link:
                    place.symlink_to(source)
                else:
                    _copy(source, place)
                return place
            if _same_content(place, source):
                return None
        raise FewpixError(f"{folder} already holds many other files called {source.name}. Sort into an empty folder.")

    def _clear_outdated(self, wanted: dict[str, set[str]]) -> None:
        """Only files that sorting made, and that are still the same as their photo."""
        kept, by_name = [], dict[str, list[str]]()
        for source in wanted:
            by_name.setdefault(os.path.basename(source), []).append(source)
        for source, folder, name in self._recorded():
            place = self._target / folder / name
            if source not in wanted and not os.path.exists(source):  # its folder may have a new name or drive letter
                moved = (each for each in by_name.get(os.path.basename(source), ()) if _same_content(place, Path(each)))
                source = next(moved, source)
            if source in wanted and not self._is_among(folder, wanted[source]):
                try:
                    if _same_content(place, Path(source)) and _real_place(place) != Path(source).resolve():
                        place.unlink()
                except OSError as error:
                    self.failures.append((str(place), f"it belongs elsewhere now, but stays: {error.strerror}"))
                with contextlib.suppress(OSError):
                    place.parent.rmdir()
            if os.path.lexists(place):
                kept.append(json.dumps([source, folder, name]))
        write_text(self._target / _RECORD, "\n".join(dict.fromkeys(kept)))

    def _is_among(self, folder: str, names: set[str]) -> bool:
        """On Windows and macOS, `Deer` and `deer` are one folder."""
        place, others = self._target / folder, (self._target / name for name in names)
        return folder in names or (place.is_dir() and any(other.is_dir() and other.samefile(place) for other in others))

    def _recorded(self) -> Iterator[tuple[str, str, str]]:
        for line in (self._target / _RECORD).read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
                source, folder, name = map(str, json.loads(line))
                if all(Path(part).name == part != os.pardir for part in (folder, name)):
                    yield source, folder, name


def _copy(source: Path, place: Path) -> None:
    """With its times, but not its flags: a copy of a locked photo would be locked too."""
    with scratch_for(place) as scratch:
        shutil.copyfile(source, scratch)
        details = source.stat()
        os.utime(scratch, ns=(details.st_atime_ns, details.st_mtime_ns))
        scratch.replace(place)


def _same_content(place: Path, source: Path) -> bool:
    return place.is_file() and (place.samefile(source) or filecmp.cmp(place, source, shallow=False))


def _real_place(place: Path) -> Path:
    """Of a link itself, not of what it points at."""
    return place.parent.resolve() / place.name
