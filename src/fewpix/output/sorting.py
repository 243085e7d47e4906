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
from pathlib import Path

from fewpix.classifier.rows import Row
from fewpix.datasets.classes import UNKNOWN_FOLDER, UNTAGGED_FOLDER, file_name
from fewpix.errors import FewpixError
from fewpix.files import StrPath, check_writable, replacing, write_text

_RECORD = ".fewpix-sorted.jsonl"  # a line for each file that sorting made: its photo, its folder and its name


def check_apart(target: StrPath, sources: Iterable[StrPath]) -> None:
    for source in sources:
        if Path(target).resolve().is_relative_to(Path(source).resolve()):
            raise FewpixError(
                f"{target} is inside {source}, so what is written there would be read again. Choose a folder outside."
            )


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

    def check_holds_no_examples(self, paths: Iterable[str]) -> None:
        """Guesses filed among examples would be learned as the truth by the next fit."""
        target = self._target.resolve()
        for folder in {os.path.dirname(path) for path in paths if os.path.lexists(path)}:
            place = Path(folder).resolve()
            if target in (place, place.parent) or (place.is_relative_to(target) and (target / _RECORD).exists()):
                raise FewpixError(f"{self._target} holds the classifier's examples. Sort into another folder.")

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
        for ending in ["", f"-{mark}", *(f"-{mark}-{number}" for number in range(2, 100))]:
            place = folder / (f"{source.stem[:60]}{ending}{source.suffix}" if ending else source.name)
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
        kept = []
        for source, folder, name in self._recorded():
            place = self._target / folder / name
            if source in wanted and folder not in wanted[source]:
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

    def _recorded(self) -> Iterator[tuple[str, str, str]]:
        for line in (self._target / _RECORD).read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
                source, folder, name = map(str, json.loads(line))
                if all(Path(part).name == part != os.pardir for part in (folder, name)):
                    yield source, folder, name


def _copy(source: Path, place: Path) -> None:
    """With its times, but not its flags: a copy of a locked photo would be locked too."""
    with replacing(place) as scratch:
        shutil.copyfile(source, scratch)
        details = source.stat()
        os.utime(scratch, ns=(details.st_atime_ns, details.st_mtime_ns))


def _same_content(place: Path, source: Path) -> bool:
    return place.is_file() and (place.samefile(source) or filecmp.cmp(place, source, shallow=False))


def _real_place(place: Path) -> Path:
    """Of a link itself, not of what it points at."""
    return place.parent.resolve() / place.name
