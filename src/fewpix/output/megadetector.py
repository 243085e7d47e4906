"""Writing labels back into a MegaDetector batch file."""

import copy
import json
from collections.abc import Iterable, Sequence
from typing import Any

from fewpix.classifier.rows import Row
from fewpix.datasets.boxes import Detections
from fewpix.files import StrPath, write_text


def write_megadetector(rows: Iterable[Row], detections: Detections, classes: Sequence[str], path: StrPath) -> None:
    """The input with new `classifications` on each labelled box. All else stays, other classifiers' categories too."""
    assert detections.document is not None
    document = copy.deepcopy(detections.document)
    categories = document["classification_categories"] = document.get("classification_categories") or {}
    ids = {name: number for number, name in categories.items()}
    start = 1 + max((int(number) for number in categories if number.isdecimal()), default=-1)
    for number, name in enumerate((name for name in classes if name not in ids), start):
        categories[str(number)], ids[name] = name, str(number)
    for row, place in zip(rows, detections.places, strict=True):
        if place and row.label is not None:
            ranked: list[tuple[str, Any]] = [(row.label, row.confidence), *row.runners_up]
            if row.tags is not None:
                ranked = sorted(row.tags.items(), key=lambda tag: -tag[1])
            detection = document["images"][place[0]]["detections"][place[1]]
            detection |= {"classifications": [[ids[name], share] for name, share in ranked], "unknown": row.unknown}
    write_text(path, json.dumps(document, indent=1))
