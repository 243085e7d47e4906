"""Lists of classes, each with an optional sentence: a mapping, a list, `a,b,c`, a text file or a CSV."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from fewpix.datasets.classes import key, tidy
from fewpix.datasets.sheet import column, heading, readings, under_header
from fewpix.datasets.text import not_utf8, read_text, restore_cell
from fewpix.errors import FewpixError
from fewpix.files import StrPath

Classes = StrPath | Iterable[str] | Mapping[str, str | None]
Pairs = list[tuple[str, str | None]]

_NAME_HEADINGS = ("class", "classes", "classname", "label", "labels", "name", "species", "category")
_SENTENCE_HEADINGS = ("description", "sentence", "prompt")


def read_classes(classes: Classes) -> dict[str, str | None]:
    if isinstance(classes, Mapping):
        pairs = list(classes.items())
    elif isinstance(classes, os.PathLike) or (isinstance(classes, str) and _names_a_file(classes)):
        pairs = _from_file(classes)
    elif isinstance(classes, str):
        pairs = _from_line(classes)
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


def _split(entry: str) -> tuple[str, str | None]:
    name, _, sentence = re.sub(r"\s", " ", entry).partition(": ")
    return restore_cell(name.strip()), sentence.strip() or None


def _from_line(text: str) -> Pairs:
    pairs = [_split(cell) for _, row in next(readings(text), []) for cell in row if cell.strip()]
    for (name, sentence), (following, its_sentence) in pairwise(pairs):
        if sentence and not its_sentence and f'"{name}' not in text:
            raise FewpixError(
                f"Is '{following}' a class, or part of the sentence for '{name}'? Put that in \"quotes\"."
            )
    return pairs


def _from_file(path: StrPath) -> Pairs:
    if "\0" in (text := read_text(path)):
        raise not_utf8(path)
    if pairs := _from_sheet(text, path) if os.fspath(path).lower().endswith(".csv") else _from_lines(text):
        return pairs
    raise FewpixError(f"{path} names no class. Put one on each line.")


def _from_lines(text: str) -> Pairs:
    """A single line may be a list with commas."""
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.lstrip().startswith(("# ", "```"))]
    if len(lines) == 1 and (lines[0].startswith('"') or not _split(lines[0])[1]):
        return _from_line(lines[0])
    return [_split(line if _split(line)[1] else line.replace("\t", ": ", 1)) for line in lines]


def _from_sheet(text: str, path: StrPath) -> Pairs:
    if found := under_header(text, _NAME_HEADINGS, _SENTENCE_HEADINGS) or under_header(text, _NAME_HEADINGS):
        headings, rows = found
        is_below_a_title = len(rows) + 1 < len(next(readings(text)))
        if is_below_a_title and len(headings) == 1 and not headings[0].startswith("class"):
            raise FewpixError(f"Is '{headings[0]}' in {path} a heading or a class? Start the file with the line: class")
        name, sentence = column(headings, _NAME_HEADINGS), column(headings, _SENTENCE_HEADINGS)
        records = [dict(zip(headings, map(str.strip, row), strict=False)) for _, row in rows]
        named = [record for record in records if heading(record.get(name, "")) != name]
        return [(restore_cell(each.get(name, "")), each.get(sentence) if sentence else None) for each in named]
    # With no header, the separator is the one that cuts the most lines.
    rows = max(readings(text), key=lambda reading: sum(len(row) > 1 for _, row in reading), default=[])
    if len(rows) == 1:
        return [_split(cell) for cell in rows[0][1]]
    if any(cell.strip() for _, row in rows for cell in row[2:]):
        raise FewpixError(f"{path} has several columns and no header. Start it with the line: class,description")
    return [(restore_cell(row[0].strip()), row[1]) if row[1:] else _split(row[0]) for _, row in rows]
