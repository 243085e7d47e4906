"""Reading rows back from the files that `rows.py` writes, also after a spreadsheet has saved them."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from fewpix.classifier.rows import Row
from fewpix.datasets.sheet import column, find_header, heading
from fewpix.datasets.table import LABEL_HEADINGS, PATH_HEADINGS, cells_of, read_sheet
from fewpix.datasets.text import read_text
from fewpix.errors import FewpixError, require
from fewpix.files import StrPath
from fewpix.images.photo import EDGES, FRAME, Box
from fewpix.output.rows import PROBABILITY_PREFIX

_FRAME_HEADINGS = [heading(name) for name in FRAME]

Records = Iterator[tuple[str, Mapping[str, Any]]]  # each with its place, for messages


def read_rows(path: StrPath) -> Iterator[Row]:
    readers = {".jsonl": _json_records, ".ndjson": _json_records, ".parquet": _parquet_records}
    reader = readers.get(Path(path).suffix.lower())
    records = reader(path) if reader else csv_records(path, LABEL_HEADINGS)
    return (row_from(record, place) for place, record in records)


def csv_records(path: StrPath, wanted: Sequence[str]) -> Records:
    """Cells by `heading`, with the paths under `path` and the `wanted` column under its first name."""
    found = find_header(read_sheet(path, PATH_HEADINGS, wanted), PATH_HEADINGS, wanted)
    if found is None:
        raise FewpixError(f"{path} has no 'path' and '{wanted[0]}' columns. Start it with the line: path,{wanted[0]}")
    names = [_name(cell) for cell in found[0]]
    path_heading = column(names, PATH_HEADINGS)
    for choices in (PATH_HEADINGS, wanted):
        if names.count(name := column(names, choices)) > 1:
            raise FewpixError(f"{path} has two columns called '{name}'. Rename or remove one.")
        names[names.index(name)] = choices[0]
    for line, row in found[1]:
        record = cells_of(names, row, ("path", wanted[0]), path, line)
        if record["path"] and heading(record["path"]) != path_heading:
            yield f"{path}, line {line}", record


def _name(cell: str) -> str:
    stated = re.fullmatch(r"[pP][_ ](.+)", cell.strip(), re.DOTALL)
    return PROBABILITY_PREFIX + stated[1] if stated else heading(cell)


def _json_records(path: StrPath) -> Records:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                yield f"{path}, line {number}", {_name(name): value for name, value in json.loads(line).items()}
            except (ValueError, AttributeError):
                raise FewpixError(f"{path}, line {number}: not a JSON object. Mend or remove it.") from None


def _parquet_records(path: StrPath) -> Records:
    require("parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(Path(path).absolute())
    except pyarrow.ArrowInvalid:
        raise FewpixError(f"{path} is damaged, or is not Parquet. Write it again.") from None
    batches = table.rename_columns(list(map(_name, table.column_names))).to_batches(16_384)
    for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
        exact = {"path": os.fsdecode(record["pathbytes"])} if record.get("pathbytes") else {}
        yield f"{path}, row {number}", record | exact


def _flag(value: Any) -> bool | None:
    return None if value is None or value == "" else str(value).lower() in ("true", "1")


def row_from(record: Mapping[str, Any], place: str) -> Row:
    def number(name: str, least: float = -math.inf, most: float = math.inf) -> float | None:
        if (value := record.get(name)) is None or value == "":
            return None
        text = str(value).replace(",", ".")
        try:
            found = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            found = math.nan
        if not least <= found <= most:
            expected = "a number" if least < 0 else "a number from 0 to 1"
            raise FewpixError(f"{place}: the {name} '{value}' is not {expected}. Mend it there.")
        return found

    if not isinstance(path := record.get("path"), str):
        raise FewpixError(f"{place}: there is no path. Give the output of fewpix label or predict.")
    label = "" if record.get("label") is None else str(record["label"])
    edges, familiarity = [number(name) for name in EDGES], number("familiarity")
    frame = tuple(map(number, _FRAME_HEADINGS))
    confidence = number("confidence", 0, 1)
    has_no_tags = confidence is not None and familiarity is not None and not record.get("error")
    ranks = takewhile(lambda rank: record.get(f"label{rank}"), count(2))
    nearest = takewhile(bool, (record.get(f"nearest{rank}") for rank in count(1)))
    stated = [name for name in record if name.startswith(PROBABILITY_PREFIX)]
    if all(record[name] in (None, "") for name in stated):  # as in a row that the detector settled
        stated = []
    return Row(
        path=path,
        label=label.strip() if label.strip() or has_no_tags else None,
        confidence=confidence,
        error=record.get("error") or None,
        # A spreadsheet saves true and false in its own language, so the number comes first.
        unknown=familiarity < 0 if familiarity else _flag(record.get("unknown")),
        familiarity=familiarity,
        runners_up=tuple((str(record[f"label{rank}"]), number(f"confidence{rank}", 0, 1) or 0.0) for rank in ranks),
        nearest=tuple(map(str, nearest)),
        probabilities={name.removeprefix(PROBABILITY_PREFIX): number(name, 0, 1) or 0.0 for name in stated} or None,
        detected=record.get("detected") or None,
        box=None if None in edges else Box(*edges, None if None in frame else frame),  # type: ignore[arg-type, call-arg]
    )
