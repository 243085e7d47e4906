"""A labels CSV."""

import os
import unicodedata
from dataclasses import dataclass

from fewpix.datasets.sheet import Rows, column, heading, readings, under_header
from fewpix.datasets.text import not_utf8, read_text, restore_cell
from fewpix.errors import FewpixError
from fewpix.files import StrPath, printable
from fewpix.images.find import PHOTO_SUFFIXES, suffix

PATH_HEADINGS = ("path", "file", "filename", "filepath", "image", "imagepath", "photo")
LABEL_HEADINGS = ("label", "class", "classname", "category")
TRUTH_HEADINGS = ("truth", "truelabel", "trueclass", "groundtruth")
REVIEW_COLUMN = "review_reason"  # marks an audit's list of rows to review


@dataclass(frozen=True)
class Entry:
    path: str
    label: str
    cells: dict[str, str]  # the whole row, by `heading`


def read_table(path: StrPath) -> list[Entry]:
    """The rows that have a label. Paths may be relative to the file or to the working directory."""
    headings, rows = _find_columns(read_sheet(path), path)
    path_column, label_column = column(headings, PATH_HEADINGS), column(headings, LABEL_HEADINGS + TRUTH_HEADINGS)
    if heading(REVIEW_COLUMN) in headings and column(headings, TRUTH_HEADINGS):  # its labels are fewpix's own guesses
        label_column = column(headings, TRUTH_HEADINGS)
    for name in (path_column, label_column):
        if headings.count(name) > 1:
            raise FewpixError(f"{path} has two columns called '{name}'. Rename or remove one.")
    entries = []
    for line, row in rows:
        cells = cells_of(headings, row, label_column, path, line)
        if cells[label_column] and heading(cells[path_column]) != path_column:
            entries.append(Entry(cells[path_column], cells[label_column], cells))
    return [Entry(_locate(entry.path, path), entry.label, entry.cells) for entry in entries]


def read_sheet(path: StrPath) -> str:
    text = read_text(path, errors="surrogateescape", newline="")  # file names may hold any bytes
    if "\0" in text:
        raise not_utf8(path)
    return text


def cells_of(headings: list[str], row: list[str], label_column: str, path: StrPath, line: int) -> dict[str, str]:
    """One row of a sheet that gives photos their classes."""
    cells = dict(zip(headings, [restore_cell(cell.strip()) for cell in row] + [""] * len(headings), strict=False))
    label = cells[label_column]
    if any(cell.strip() for cell in row[len(headings) :]):
        raise FewpixError(f"{path}, line {line}: more cells than columns. Put quotes round text with separators.")
    if "\n" in label and any(mark in label for mark in ",;\t"):
        raise FewpixError(f"{path}, line {line}: a quote in a label is not closed. Close or remove it.")
    if printable(label) != label:
        raise not_utf8(path)
    if label and not cells[column(headings, PATH_HEADINGS)]:
        raise FewpixError(f"{path}, line {line}: the label '{label}' has no path. Add one.")
    return cells


def _find_columns(text: str, path: StrPath) -> tuple[list[str], Rows]:
    """Two columns that start with a photo's name need no header."""
    if found := under_header(text, PATH_HEADINGS, LABEL_HEADINGS + TRUTH_HEADINGS):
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
