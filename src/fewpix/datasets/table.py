"""A labels CSV."""

import os
import unicodedata
from dataclasses import dataclass

from fewpix.datasets.sheet import Rows, column, heading, readings, under_header
from fewpix.datasets.text import not_utf8, read_text, restore_cell
from fewpix.errors import FewpixError
from fewpix.files import StrPath, printable
from fewpix.images.find import PHOTO_SUFFIXES, suffix

_PATH_HEADINGS = ("path", "file", "filename", "filepath", "image", "imagepath", "photo")
_LABEL_HEADINGS = ("label", "class", "classname", "category")


@dataclass(frozen=True)
class Entry:
    path: str
    label: str
    cells: dict[str, str]  # the whole row, by `heading`


def read_table(path: StrPath) -> list[Entry]:
    """The rows that have a label. Paths may be relative to the file or to the working directory."""
    text = read_text(path, errors="surrogateescape", newline="")  # file names may hold any bytes
    if "\0" in text:
        raise not_utf8(path)
    headings, rows = _find_columns(text, path)
    path_column, label_column = column(headings, _PATH_HEADINGS), column(headings, _LABEL_HEADINGS)
    for name in (path_column, label_column):
        if headings.count(name) > 1:
            raise FewpixError(f"{path} has two columns called '{name}'. Rename or remove one.")
    entries = []
    for line, row in rows:
        cells = dict(zip(headings, [restore_cell(cell.strip()) for cell in row] + [""] * len(headings), strict=False))
        if any(cell.strip() for cell in row[len(headings) :]):
            raise FewpixError(f"{path}, line {line}: more cells than columns. Put quotes round text with separators.")
        if "\n" in cells[label_column] and any(mark in cells[label_column] for mark in ",;\t"):
            raise FewpixError(f"{path}, line {line}: a quote in a label is not closed. Close or remove it.")
        if printable(cells[label_column]) != cells[label_column]:
            raise not_utf8(path)
        if cells[label_column] and not cells[path_column]:
            raise FewpixError(f"{path}, line {line}: the label '{cells[label_column]}' has no path. Add one.")
        if cells[label_column] and heading(cells[path_column]) != path_column:
            entries.append(Entry(cells[path_column], cells[label_column], cells))
    return [Entry(_locate(entry.path, path), entry.label, entry.cells) for entry in entries]


def _find_columns(text: str, path: StrPath) -> tuple[list[str], Rows]:
    """Two columns that start with a photo's name need no header."""
    if found := under_header(text, _PATH_HEADINGS, _LABEL_HEADINGS):
        return found
    for rows in readings(text):
        if rows and len(rows[0][1]) == 2 and suffix(rows[0][1][0].strip()) in PHOTO_SUFFIXES:
            return ["path", "label"], rows
    raise FewpixError(f"{path} has no 'path' and 'label' columns. Start it with the line: path,label")


def _locate(name: str, table: StrPath) -> str:
    forward = name.replace("\\", "/")
    for spelling in dict.fromkeys([name, forward, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD"))]):
        beside = os.path.join(os.path.dirname(table), spelling)
        found = [place for place in (beside, spelling) if os.path.exists(place)]
        if len(found) == 2 and not os.path.samefile(*found):
            raise FewpixError(f"'{name}' in {table} may mean {beside} or ./{spelling}. Run from the CSV's folder.")
        if found:
            return found[0]
    if printable(name) != name:
        raise not_utf8(table)
    return os.path.join(os.path.dirname(table), forward)
