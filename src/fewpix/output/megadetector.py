"""Joining a detector's answers to the classifier's, and writing them back into a MegaDetector batch file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from fewpix.classifier.rows import Row
from fewpix.datasets.boxes import Detections
from fewpix.files import StrPath
from fewpix.saving import Kind, saving

UNKNOWN = "unknown"


def with_detector_rows(rows: Iterable[Row], detections: Detections) -> Iterator[Row]:
    """A row for every detection, given the classifier's `rows` for its crops."""
    classified = iter(rows)
    for each in detections.found:
        if each.settled:
            row = Row(each.photo.path, each.category, each.confidence, unknown=False, box=each.photo.box)
        else:
            row = next(classified)
        yield replace(row, detected=each.category)
    yield from classified  # nothing, but it lets their source finish


def write_megadetector(rows: Iterable[Row], detections: Detections, classes: Sequence[str], path: StrPath) -> None:
    """The input with each box's label added to its `classifications`. It changes `detections.document`."""
    document = detections.document
    assert document is not None
    ids = _category_ids(document, [*classes, UNKNOWN])
    for row, each in zip(rows, detections.found, strict=True):
        if each.place and not each.settled and row.label is not None:
            box = document["images"][each.place[0]]["detections"][each.place[1]]
            pairs = [*map(tuple, box.get("classifications") or ()), *((ids[name], p) for name, p in _ranked(row))]
            box["classifications"] = sorted(dict.fromkeys(pairs), key=lambda pair: -pair[1])
            box["unknown"] = row.unknown
    with saving(path, Kind.DETECTIONS) as scratch, scratch.open("w", encoding="ascii", newline="") as file:
        json.dump(document, file, indent=1)


def _ranked(row: Row) -> list[tuple[str, Any]]:
    """Readers know only categories, so a box that is like no class gets one of its own."""
    if row.unknown:
        return [(UNKNOWN, 1.0)]
    return list(row.tags.items()) if row.tags is not None else [(row.label or "", row.confidence), *row.runners_up]


def _category_ids(document: dict[str, Any], names: list[str]) -> dict[str, str]:
    """It adds those that the document lacks, with descriptions if the others have them."""
    categories = document["classification_categories"] = document.get("classification_categories") or {}
    descriptions = document.get("classification_category_descriptions")
    ids = {name: number for number, name in categories.items()}
    start = 1 + max((int(number) for number in categories if number.isdecimal()), default=-1)
    for number, name in enumerate([name for name in dict.fromkeys(names) if name not in ids], start):
        categories[str(number)], ids[name] = name, str(number)
        if isinstance(descriptions, dict):
            descriptions[str(number)] = name
    return ids
