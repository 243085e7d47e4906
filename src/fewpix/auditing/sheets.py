"""The sheets that a person fills in: the sample to check, and the rows to review."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key
from fewpix.datasets.sheet import heading
from fewpix.datasets.table import REVIEW_COLUMN, TRUTH_HEADINGS
from fewpix.errors import FewpixError
from fewpix.files import StrPath, check_writable
from fewpix.images.photo import BOX_COLUMNS, EDGES, box_cells
from fewpix.output.reading import csv_records, row_from
from fewpix.output.rows import sheet

_ALREADY_CHECKED = "checked in the audit"


def sample_sheet(rows: Sequence[Row], truths: Mapping[Row, str]) -> str:
    """It shows no label, so that the checker is not led. The rows that already have `truths` come first."""
    ordered = [*truths, *(row for row in rows if row not in truths)]
    return sheet([*_place_columns(ordered), "truth"], (place(row) | {"truth": truths.get(row)} for row in ordered))


def review_sheet(rows: Sequence[Row], truths: Mapping[Row, str], like: Row) -> str:
    """`like` is any of the audited rows, for its columns."""

    def record(row: Row) -> dict[str, Any]:
        reason = _ALREADY_CHECKED if row in truths else "unknown" if row.unknown else "ranked"
        answer = {"label": row.label, "confidence": row.confidence, REVIEW_COLUMN: reason, "truth": truths.get(row)}
        return place(row) | answer

    return sheet([*_place_columns([like, *rows]), "label", "confidence", REVIEW_COLUMN, "truth"], map(record, rows))


def place(row: Row) -> dict[str, Any]:
    return {"path": row.path} | box_cells(row.box)


def _place_columns(rows: Sequence[Row]) -> list[str]:
    """A frame without a box may come first."""
    fullest = max(map(place, rows), key=len)
    return list(fullest)


def read_truths(path: StrPath) -> Iterator[tuple[Row, str]]:
    for where, record in csv_records(path, TRUTH_HEADINGS):
        if heading(REVIEW_COLUMN) in record:
            raise FewpixError(f"{path} lists rows to review, which are no random sample. Give the audit's own sheet.")
        yield _checked_row(record, where), record["truth"]


def read_answers(path: StrPath) -> Iterator[tuple[str, Row, str]]:
    """From either sheet: each line's place, its row with any label that it shows, and its truth."""
    for where, record in csv_records(path, TRUTH_HEADINGS):
        yield where, replace(_checked_row(record, where), label=record.get("label") or None), record["truth"]


def _checked_row(record: Mapping[str, Any], where: str) -> Row:
    return row_from({name: record.get(name) for name in ("path", *EDGES)}, where)


def check_replaceable(path: StrPath, labels: Mapping[str, str], truths: Mapping[str, str]) -> None:
    """Only a sheet that holds nothing of a person's own may be written over. `labels` and `truths` are by path."""
    check_writable(path)
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    ours = set(map(heading, ("path", *BOX_COLUMNS, "label", "confidence", REVIEW_COLUMN, "truth")))
    try:
        untouched = all(
            record.keys() <= ours
            and key(record["truth"]) in ("", key(truths.get(record["path"], "")))
            and ("label" not in record or key(record["label"]) == key(labels.get(record["path"], "")))
            for _, record in csv_records(path, TRUTH_HEADINGS)
        )
    except FewpixError:
        untouched = False
    if not untouched:
        raise FewpixError(f"{path} exists, and may hold your work. Write to another file.")
