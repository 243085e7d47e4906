"""Finding a source's files, and writing pictures and sheets."""

import csv
import shutil

from PIL import Image


class SourceError(Exception):
    """A download is missing or incomplete."""


def find(source, pattern):
    """At any depth, as archives unpack into folders of their own. macOS adds hidden twins to some."""
    if found := sorted(path for path in source.rglob(pattern) if not path.name.startswith(".")):
        return found
    raise SourceError(f"Found no {pattern}.")


def short_side_224(size):
    return tuple(round(edge * min(1, 224 / min(size))) for edge in size)


def save(path, target, size=None, mode="RGB", quality=80):
    """`size` gives the new size for the old. Without it, the file is copied."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if size is None:
        shutil.copyfile(path, target)
        return
    with Image.open(path) as picture:
        picture.convert(mode).resize(size(picture.size), Image.Resampling.BICUBIC).save(target, quality=quality)


def write_sheet(path, rows, columns=("path", "label")):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])
