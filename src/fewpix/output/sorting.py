"""Copying or linking photos into a folder for each class. Nothing is ever moved or overwritten."""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewpix.classifier.rows import Row
from fewpix.datasets.classes import file_name
from fewpix.errors import FewpixError
from fewpix.files import StrPath, replacing

UNKNOWN_FOLDER, UNTAGGED_FOLDER = "_unknown", "_untagged"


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


def sort_into(rows: Iterable[Row], target: StrPath, link: bool = False) -> Iterator[Row]:
    """Pass rows on, filing each photo on the way. A photo that an earlier run filed is left as it is."""
    for row in rows:
        for name in folders(row):
            folder = Path(target, name)
            folder.mkdir(parents=True, exist_ok=True)
            _file(Path(row.path), folder, link)
        yield row


def _file(source: Path, folder: Path, link: bool) -> None:
    mark = hashlib.sha256(os.fsencode(source.absolute())).hexdigest()[:8]
    endings = ["", f"-{mark}", *(f"-{mark}-{number}" for number in range(2, 100))]
    for ending in endings:
        place = folder / (f"{source.stem[:60]}{ending}{source.suffix}" if ending else source.name)
        if not os.path.lexists(place):
            if link:
                place.symlink_to(source.absolute())
            else:
                with replacing(place) as scratch:
                    shutil.copy2(source, scratch)
                    scratch.chmod(scratch.stat().st_mode | 0o200)
            return
        if place.is_file() and (place.samefile(source) or filecmp.cmp(place, source, shallow=False)):
            return
    raise FewpixError(f"{folder} already holds many other files called {source.name}. Sort into an empty folder.")
