"""Class names: when two are the same, what they say to a text encoder, and lists of them."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping

from fewpix.datasets.text import read_text, restore_cell
from fewpix.errors import FewpixError
from fewpix.files import StrPath, printable

Classes = StrPath | Iterable[str] | Mapping[str, str | None]

MAX_CLASSES = 10_000
_PLACEHOLDER = re.compile(r"((class|type|group|category|cat|label|cluster|set|id)(?![a-z]))?[\W\d]*([a-z][\W\d]*)?")
_HEADINGS = ("class", "classes", "class name", "name", "label", "labels")


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", printable(str(name))).split())


def words(name: str) -> str:
    """A name as it stands in a sentence."""
    return " ".join(name.replace("_", " ").split())


def key(name: object) -> str:
    """Equal for names that differ only in letter case, Unicode form, spacing or underscores."""
    return unicodedata.normalize("NFC", words(tidy(name)).casefold())


def is_placeholder(name: str) -> bool:
    """Whether a name, such as `0`, `b` or `type_b`, tells a text encoder nothing."""
    return key(name) != "cat" and _PLACEHOLDER.fullmatch(key(name)) is not None


def read_classes(classes: Classes) -> dict[str, str | None]:
    """Each name with the sentence that describes it, from a mapping, a list, `a,b,c` or a file."""
    if isinstance(classes, Mapping):
        pairs = list(classes.items())
    elif isinstance(classes, os.PathLike) or (isinstance(classes, str) and _names_a_file(classes)):
        pairs = [_split(entry) for entry in _file_entries(classes)]
    elif isinstance(classes, str):
        pairs = [_split(entry) for line in classes.splitlines() for entry in _cells(line, ",")]
    else:
        pairs = [(name, None) for name in classes]
    spelling: dict[str, str] = {}
    found: dict[str, str | None] = {}
    for name, sentence in pairs:
        if key(name):
            first = spelling.setdefault(key(name), tidy(name))
            found[first] = tidy(sentence or "") or found.get(first)
    return found


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text) or ("," not in text and text.lower().endswith((".txt", ".csv")))


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise FewpixError(f"Cannot read the class list: {error}. Give one class on each line.") from None
    return [cell.strip() for cell in cells if cell.strip()]


def _file_entries(path: StrPath) -> list[str]:
    """One class a line. A spreadsheet's second column is the sentence; a single line is a list with commas."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip(" \t,;\xa0")]
    lines = [line for line in lines if not line.startswith(("# ", "sep="))]
    if len(lines) == 1:
        return _cells(lines[0], ",")
    marks = "\t;," if os.fspath(path).lower().endswith(".csv") else "\t"
    delimiter = next((mark for mark in marks if any(mark in line.split(": ")[0] for line in lines)), "\t")
    rows = [cells for line in lines if (cells := _cells(line, delimiter))]
    if rows and key(rows[0][0]) in _HEADINGS:
        del rows[0]
    return [": ".join([restore_cell(row[0]), ", ".join(row[1:])]) if row[1:] else restore_cell(row[0]) for row in rows]


def _split(entry: str) -> tuple[str, str | None]:
    name, _, sentence = re.sub(r"\s", " ", entry).partition(": ")
    return name, sentence.strip(": ") or None
