"""A sheet of photos and their classes: a CSV or a DataFrame, with a column of labels or a column for each class."""

import os
import unicodedata
from dataclasses import dataclass
from typing import Any

from fewpix.datasets.sheet import Rows, column, find_header, heading, readings
from fewpix.datasets.text import not_utf8, read_text, restore_cell
from fewpix.errors import FewpixError
from fewpix.files import StrPath, printable
from fewpix.images.find import PHOTO_SUFFIXES, is_data_frame, suffix
from fewpix.images.photo import EDGES, Box, Photo

PATH_HEADINGS = ("path", "file", "filename", "filepath", "image", "imagepath", "photo")
LABEL_HEADINGS = ("label", "class", "classname", "category", "labels", "tags", "tag")
TRUTH_HEADINGS = ("truth", "truelabel", "trueclass", "groundtruth")
REVIEW_COLUMN = "review_reason"  # marks an audit's list of rows to review
TAG_SEPARATOR = ";"

_TICKS = dict.fromkeys(("x", "true", "yes", "y"), True) | dict.fromkeys(("", "false", "no", "n"), False)


@dataclass(frozen=True)
class Entry:
    photo: Photo
    label: str  # it may be empty, or list several tags
    cells: dict[str, str]  # the whole row, by `heading`


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    entries: list[Entry]
    label_column: str
    class_columns: list[str]  # where each class has a column of its own


def read_table(source: Any) -> Table:
    """A file's paths may be relative to it or to the working directory."""
    name = "The DataFrame" if is_data_frame(source) else os.fspath(source)
    header, rows = _find_columns(_as_csv(source) if is_data_frame(source) else read_sheet(source), name)
    headings = [heading(cell) for cell in header]
    path_column, label_column = column(headings, PATH_HEADINGS), _label_column(headings, rows)
    for each in filter(None, (path_column, label_column)):
        if headings.count(each) > 1:
            raise FewpixError(f"{name} has two columns called '{each}'. Rename or remove one.")
    rows = [(line, row) for line, row in rows if heading(_cell(row, headings.index(path_column))) != path_column]
    ticked = {} if label_column else _class_columns(header, rows, name)
    entries = []
    for line, row in rows:
        cells = cells_of(headings, row, label_column or path_column, name, line)
        tags = [tag for position, tag in ticked.items() if _tick(_cell(row, position))]
        if cells[path_column]:
            path = cells[path_column] if is_data_frame(source) else _locate(cells[path_column], name)
            label = cells[label_column] if label_column else TAG_SEPARATOR.join(tags)
            entries.append(Entry(Photo(path, box=_box(cells, name, line)), label, cells))
    return Table(name, entries, label_column, list(ticked.values()))


def _as_csv(frame: Any) -> str:
    def cell(value: Any) -> Any:
        if hasattr(value, "getpixel") or getattr(value, "ndim", 0) > 1:
            raise FewpixError(
                "A DataFrame of examples holds paths. Give pictures as a mapping from class name to photos."
            )
        is_list = not isinstance(value, str | bytes) and hasattr(value, "__len__")
        return TAG_SEPARATOR.join(map(str, value)) if is_list else value

    return str(frame.map(cell).to_csv(index=False, float_format="%.12g", lineterminator="\r\n"))


def read_sheet(path: StrPath) -> str:
    text = read_text(path, errors="surrogateescape", newline="")  # file names may hold any bytes
    if "\0" in text:
        raise not_utf8(path)
    return text


def _cell(row: list[str], position: int) -> str:
    return row[position].strip() if position < len(row) else ""


def cells_of(headings: list[str], row: list[str], label_column: str, name: StrPath, line: int) -> dict[str, str]:
    """One row of a sheet that gives photos their classes."""
    cells = dict(zip(headings, [restore_cell(cell.strip()) for cell in row] + [""] * len(headings), strict=False))
    label, path_column = cells[label_column], column(headings, PATH_HEADINGS)
    if any(cell.strip() for cell in row[len(headings) :]):
        raise FewpixError(
            f"{name}, line {line}: more cells than columns. "
            "Give every column a heading, and put quotes round text with separators."
        )
    if label_column == path_column:
        return cells
    if "\n" in label and any(mark in label for mark in ",;\t"):
        raise FewpixError(f"{name}, line {line}: a quote in a label is not closed. Close or remove it.")
    if printable(label) != label:
        raise not_utf8(name)
    if label and not cells[path_column]:
        raise FewpixError(f"{name}, line {line}: the label '{label}' has no path. Add one.")
    return cells


def _find_columns(text: str, name: str) -> tuple[list[str], Rows]:
    """Two columns that start with a photo's name need no header."""
    if found := find_header(text, PATH_HEADINGS, LABEL_HEADINGS + TRUTH_HEADINGS):
        return found
    for rows in readings(text):
        if rows and len(rows[0][1]) == 2 and suffix(rows[0][1][0].strip()) in PHOTO_SUFFIXES:
            return ["path", "label"], rows
    if found := find_header(text, PATH_HEADINGS):
        return found
    raise _no_columns(name)


def _no_columns(name: str) -> FewpixError:
    return FewpixError(f"{name} has no 'path' and 'label' columns. Start it with the line: path,label")


def _label_column(headings: list[str], rows: Rows) -> str:
    """Beside a person's `truth`, a `label` is likely fewpix's own guess."""
    truth, label = column(headings, TRUTH_HEADINGS), column(headings, LABEL_HEADINGS)
    if truth and (heading(REVIEW_COLUMN) in headings or any(_cell(row, headings.index(truth)) for _, row in rows)):
        return truth
    return label or truth


def _tick(cell: str) -> bool | None:
    """`None` for what is neither yes nor no."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _TICKS.get(cell.lower())


def _class_columns(header: list[str], rows: Rows, name: str) -> dict[int, str]:
    """The columns that hold nothing but yes and no, by position."""
    found = {}
    for position, title in enumerate(header):
        filled = [(line, _cell(row, position)) for line, row in rows if _cell(row, position)]
        strays = [(line, cell) for line, cell in filled if _tick(cell) is None]
        if (
            not title.strip()
            or not filled
            or 2 * len(strays) > len(filled)
            or len({cell for _, cell in strays}) > max(len(filled) / 4, 1)
        ):
            continue
        if strays:
            line, cell = strays[0]
            raise FewpixError(
                f"{name}, line {line}: '{cell}' under '{title.strip()}' is neither 1 nor 0. Mend or remove it."
            )
        found[position] = restore_cell(title.strip())
    if not found:
        raise _no_columns(name)
    return found


def _box(cells: dict[str, str], name: str, line: int) -> Box | None:
    """As `--boxes` writes them: in pixels, or from 0 to 1."""
    if not all(cells.get(edge) for edge in EDGES):
        return None
    try:
        left, top, right, bottom = (float(cells[edge].replace(",", ".")) for edge in EDGES)
    except ValueError:
        raise FewpixError(f"{name}, line {line}: an edge of the box is not a number. Mend it there.") from None
    return Box.relative(left, top, right, bottom) if max(right, bottom) < 2 else Box(left, top, right, bottom)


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
