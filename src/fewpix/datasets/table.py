"""A sheet of photos and their classes: a CSV or a DataFrame, with a column of labels or a column for each class."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewpix.datasets import workbooks
from fewpix.datasets.locating import locate_all
from fewpix.datasets.sheet import Rows, column, find_header, heading, readings
from fewpix.datasets.text import not_utf8, read_text, restore_cell
from fewpix.errors import FewpixError, counted
from fewpix.files import StrPath, printable
from fewpix.images.find import PHOTO_SUFFIXES, is_data_frame, suffix
from fewpix.images.photo import BOX_COLUMNS, EDGES, Box, Photo, box_cells

log = logging.getLogger(__name__)

PATH_HEADINGS = (
    "path",
    "file",
    "filename",
    "filepath",
    "image",
    "imagepath",
    "photo",
    "imagename",
    "imageid",
    "imagefile",
)
LABEL_HEADINGS = ("label", "class", "classname", "category", "labels", "tags", "tag", "choice", "species")
TRUTH_HEADINGS = ("truth", "truelabel", "trueclass", "groundtruth")
REVIEW_COLUMN = "review_reason"  # marks an audit's list of rows to review
TAG_SEPARATOR = ";"

_FOLDER_HEADING = "relativepath"  # Timelapse keeps a photo's folder apart from its name
_OWN_HEADINGS = {"label", "confidence", "error", "unknown"}  # by which fewpix's own rows are known
_FALSE_WORDS = ("false", "falsch", "faux", "falso", "onwaar", "0", "no")  # a spreadsheet saves it in its own language
_TICKS = dict.fromkeys(("x", "true", "yes", "y"), True) | dict.fromkeys(("", "false", "no", "n"), False)


@dataclass(frozen=True)
class Sheet:
    """A CSV or a workbook of labelled photos, with the headings of any columns that fewpix would not guess."""

    path: StrPath
    path_column: str | None = None
    label_column: str | None = None

    @property
    def headings(self) -> tuple[Sequence[str], Sequence[str]]:
        """Those that the paths' column may have, and those of the labels'."""
        paths = [heading(self.path_column)] if self.path_column else PATH_HEADINGS
        return paths, [heading(self.label_column)] if self.label_column else LABEL_HEADINGS + TRUTH_HEADINGS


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
    frame, sheet = is_data_frame(source), source if isinstance(source, Sheet) else Sheet(source)
    name = "The DataFrame" if frame else os.fspath(sheet.path)
    header, rows = _find_columns(_as_csv(source) if frame else read_sheet(sheet.path, *sheet.headings), sheet, name)
    headings = [heading(cell) for cell in header]
    path_column = heading(sheet.path_column or "") or column(headings, PATH_HEADINGS)
    label_column = heading(sheet.label_column or "") or _label_column(headings, rows, name)
    for each in filter(None, (path_column, label_column)):
        if headings.count(each) > 1:
            raise FewpixError(f"{name} has two columns called '{each}'. Rename or remove one.")
    rows = [(line, row) for line, row in rows if heading(_cell(row, headings.index(path_column))) != path_column]
    ticked = {} if label_column else _class_columns(header, rows, name)
    entries = []
    for line, row in rows:
        cells = cells_of(headings, row, (path_column, label_column or path_column), name, line)
        tags = [tag for position, tag in ticked.items() if _tick(_cell(row, position))]
        if cells[path_column]:
            label = cells[label_column] if label_column else TAG_SEPARATOR.join(tags)
            entries.append(Entry(Photo(_path(cells, path_column), box=_box(cells, name, line)), label, cells))
    if label_column == "label" and set(headings) >= _OWN_HEADINGS:
        entries = _without_non_answers(entries, name)
    if not frame:
        paths = locate_all([entry.photo.path for entry in entries], name)
        entries = [replace(each, photo=replace(each.photo, path=at)) for each, at in zip(entries, paths, strict=True)]
    return Table(name, entries, label_column, list(ticked.values()))


def _path(cells: dict[str, str], path_column: str) -> str:
    name, folder = cells[path_column], cells.get(_FOLDER_HEADING, "")
    if not folder or path_column == _FOLDER_HEADING:
        return name
    return folder if suffix(folder) in PHOTO_SUFFIXES else f"{folder}/{name}"


def _without_non_answers(entries: list[Entry], name: str) -> list[Entry]:
    """Among fewpix's own rows, an unknown photo's label is only the nearest class, and a detector's is no class."""

    def is_unknown(cells: dict[str, str]) -> bool:
        return cells["unknown"].lower() not in ("", *_FALSE_WORDS) and cells.get("familiarity", "-")[:1] in "-−"

    def is_the_detectors(cells: dict[str, str]) -> bool:
        return cells["label"] == cells.get("detected") and not cells.get("familiarity")

    if unknown := sum(is_unknown(entry.cells) for entry in entries):
        log.warning(
            "Left out of %s: %s marked unknown. To use one, give it its label and clear its 'unknown' cell.",
            *(name, counted(unknown, "row")),
        )
    answered = (entry for entry in entries if entry.label or not entry.cells["error"])
    return [entry for entry in answered if not is_unknown(entry.cells) and not is_the_detectors(entry.cells)]


def _as_csv(frame: Any) -> str:
    def cell(value: Any) -> Any:
        if hasattr(value, "getpixel") or getattr(value, "ndim", 0) > 1:
            raise FewpixError(
                "A DataFrame of examples holds paths. Give pictures as a mapping from class name to photos."
            )
        is_list = not isinstance(value, str | bytes) and hasattr(value, "__len__")
        return TAG_SEPARATOR.join(map(str, value)) if is_list else value

    if "box" in frame.columns:  # as in a DataFrame of rows
        boxes = [box_cells(Box(**each) if isinstance(each, dict) else None) for each in frame["box"]]
        frame = frame.drop(columns="box").assign(**{name: [each.get(name) for each in boxes] for name in BOX_COLUMNS})
    return str(frame.map(cell).to_csv(index=False, float_format="%.12g", lineterminator="\r\n"))


def read_sheet(path: StrPath, paths: Sequence[str], labels: Sequence[str]) -> str:
    """Of a workbook, the sheet that has one each of these headings, or else one of the `paths`."""
    if suffix(os.fspath(path)) in workbooks.SUFFIXES and os.path.isfile(path):
        return workbooks.as_csv(
            path, lambda text: bool(find_header(text, paths)) + bool(find_header(text, paths, labels))
        )
    if suffix(os.fspath(path)) in ("jsonl", "ndjson", "parquet"):
        raise FewpixError(f"{path} is no sheet. Write those rows as a CSV file.")
    text = read_text(path, errors="surrogateescape", newline="")  # file names may hold any bytes
    if "\0" in text:
        raise not_utf8(path)
    return text


def _cell(row: list[str], position: int) -> str:
    return row[position].strip() if position < len(row) else ""


def cells_of(headings: list[str], row: list[str], columns: tuple[str, str], name: StrPath, line: int) -> dict[str, str]:
    """One row of a sheet that gives photos their classes, in the `columns` of the path and the label."""
    path_column, label_column = columns
    cells = dict(zip(headings, [restore_cell(cell.strip()) for cell in row] + [""] * len(headings), strict=False))
    label = cells[label_column]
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


def _find_columns(text: str, sheet: Sheet, name: str) -> tuple[list[str], Rows]:
    """Two columns that start with a photo's name need no header."""
    paths, labels = sheet.headings
    if found := find_header(text, paths, labels):
        return found
    for rows in () if sheet.path_column or sheet.label_column else readings(text):
        if rows and len(rows[0][1]) == 2 and suffix(rows[0][1][0].strip()) in PHOTO_SUFFIXES:
            return ["path", "label"], rows
    if not sheet.label_column and (found := find_header(text, paths)):
        return found
    widest = max((rows[0][1] for rows in readings(text) if rows), key=len, default=[])
    raise _no_columns(name, widest, f"'{sheet.path_column or 'path'}' and '{sheet.label_column or 'label'}'")


def _no_columns(name: str, header: list[str], wanted: str = "'path' and 'label'") -> FewpixError:
    titles = ", ".join(printable(cell.strip()[:40]) for cell in header[:20] if cell.strip())
    return FewpixError(
        f"{name} has no {wanted} columns. It has: {titles or 'nothing'}. "
        "Choose with --path-column and --label-column, or start it with the line: path,label"
    )


def _label_column(headings: list[str], rows: Rows, name: str) -> str:
    """Beside a person's `truth`, a `label` is likely fewpix's own guess."""
    truth, label = column(headings, TRUTH_HEADINGS), column(headings, LABEL_HEADINGS)
    if truth and (heading(REVIEW_COLUMN) in headings or any(_cell(row, headings.index(truth)) for _, row in rows)):
        return truth
    if label and label != "label":
        _check_no_rival(headings, rows, label, name)
    return label or truth


def _check_no_rival(headings: list[str], rows: Rows, label: str, name: str) -> None:
    """`class` may be the labels, or a rank above the `species`."""
    for rival in (each for each in LABEL_HEADINGS if each in headings):
        cells = ((_cell(row, headings.index(label)), _cell(row, headings.index(rival))) for _, row in rows)
        if any(other not in ("", own) and heading(other) != rival for own, other in cells):
            raise FewpixError(f"In {name}, '{label}' or '{rival}' may be the labels. Choose with --label-column.")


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
        raise _no_columns(name, header)
    return found


def _box(cells: dict[str, str], name: str, line: int) -> Box | None:
    """As `--boxes` writes them: in pixels, or from 0 to 1."""
    if not all(cells.get(edge) for edge in EDGES):
        return None
    try:
        left, top, right, bottom, width, height = (
            float(cells.get(heading(each), "").replace(",", ".") or 0) for each in BOX_COLUMNS
        )
    except ValueError:
        raise FewpixError(f"{name}, line {line}: an edge of the box is not a number. Mend it there.") from None
    if width and height:
        return Box(left, top, right, bottom, (width, height))
    return Box.relative(left, top, right, bottom) if max(right, bottom) < 2 else Box(left, top, right, bottom)
