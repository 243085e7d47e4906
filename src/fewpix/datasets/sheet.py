"""Finding the separator and the header of a CSV, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

Rows = list[tuple[int, list[str]]]  # each with its line number

_HEADER_WITHIN = 20


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def column(headings: Sequence[str], choices: Sequence[str]) -> str:
    return next((choice for choice in choices if choice in headings), "")


def readings(text: str) -> Iterator[Rows]:
    """The rows that are not empty, once for each separator that can read the text."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
        except csv.Error:
            continue
        yield [(line, row) for line, row in rows if not row[0].startswith(("```", "sep="))]


def find_header(text: str, *wanted: Sequence[str]) -> tuple[list[str], Rows] | None:
    """The header's cells and the rows below them. It has one of each `wanted` list, and may stand below a title."""
    for rows in readings(text):
        for position, (_, row) in enumerate(rows[:_HEADER_WITHIN]):
            headings = [heading(cell) for cell in row]
            if all(column(headings, choices) for choices in wanted):
                return row, rows[position + 1 :]
    return None


def under_header(text: str, *wanted: Sequence[str]) -> tuple[list[str], Rows] | None:
    """The same, with each cell of the header as its `heading`."""
    found = find_header(text, *wanted)
    return found and ([heading(cell) for cell in found[0]], found[1])
