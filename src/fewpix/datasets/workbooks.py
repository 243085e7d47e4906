"""A spreadsheet program's own files, as the CSV that it would save."""

import csv
import io
import os
from collections.abc import Callable, Sequence
from typing import Any

from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import suffix

SUFFIXES = ("xlsx", "xlsm", "xlsb", "xls", "ods")


def as_csv(path: StrPath, fitness: Callable[[str], int]) -> str:
    """The one sheet whose text has the highest `fitness` above zero, or else the first that has anything in it."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            cells = {name: _cells(book, name, merges=suffix(os.fspath(path)) != "ods") for name in book.sheet_names}
    except (python_calamine.CalamineError, OSError) as error:
        raise FewpixError(f"Cannot read the workbook {path}: {error}. Save it again, without a password.") from None
    texts = {name: _text(rows) for name, rows in cells.items() if rows}
    scores = {name: fitness(text) for name, text in texts.items()}
    wanted = [name for name, score in scores.items() if score == max(1, *scores.values())]
    if len(wanted) > 1:
        raise FewpixError(f"{path} lists photos on several sheets: {', '.join(wanted)}. Save one of them as a CSV.")
    return texts[wanted[0]] if wanted else next(iter(texts.values()), "")


def _cells(book: Any, name: str, merges: bool) -> list[list[object]]:
    """A label in cells that are merged downwards holds for each of their rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(rows: Sequence[Sequence[object]]) -> str:
    """A spreadsheet holds the label `7` as 7.0."""
    text = io.StringIO()
    shown = ([f"{cell:.15g}" if isinstance(cell, float) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(shown)
    return text.getvalue()
