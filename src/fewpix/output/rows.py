"""Rows as CSV, JSON Lines or Parquet, written as they arrive."""

import codecs
import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from fewpix.classifier.rows import Row
from fewpix.datasets.text import protect_cell
from fewpix.errors import FewpixError, require
from fewpix.files import StrPath, is_stream, printable
from fewpix.images.photo import EDGES, FRAME, box_cells
from fewpix.parallel import batched
from fewpix.saving import Kind, saving

PROBABILITY_PREFIX = "p_"
_BLOCK = 2**20


@dataclass(frozen=True)
class Columns:
    top: int = 1
    nearest: int = 0
    boxes: bool = False
    probabilities: tuple[str, ...] = ()  # the classes that get a column

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Columns":
        """Those that hold everything in these rows."""
        return cls(
            top=1 + max(len(row.runners_up) for row in rows),
            nearest=max(len(row.nearest) for row in rows),
            boxes=any(row.box or row.detected for row in rows),
            probabilities=tuple(next((row.probabilities for row in rows if row.probabilities), ())),
        )

    @property
    def types(self) -> dict[str, str]:
        """Each column with the name of its Arrow type."""
        types = {each.name: each.metadata["column"] for each in fields(Row) if each.metadata.get("column")}
        types |= dict.fromkeys(EDGES if self.boxes else (), "double")
        for rank in range(2, self.top + 1):
            types |= {f"label_{rank}": "string", f"confidence_{rank}": "double"}
        types |= {f"nearest_{rank}": "string" for rank in range(1, self.nearest + 1)}
        types |= {PROBABILITY_PREFIX + name: "double" for name in self.probabilities}
        return types | ({"detected": "string"} | dict.fromkeys(FRAME, "double") if self.boxes else {})

    def records(self, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
        names = list(self.types)
        for row in rows:
            record = vars(row) | box_cells(row.box)
            for rank, (label, confidence) in enumerate(row.runners_up, 2):
                record |= {f"label_{rank}": label, f"confidence_{rank}": confidence}
            record |= {f"nearest_{rank}": path for rank, path in enumerate(row.nearest, 1)}
            record |= {PROBABILITY_PREFIX + name: share for name, share in (row.probabilities or {}).items()}
            yield {name: record.get(name) for name in names}


def write_csv(rows: Iterable[Row], columns: Columns, file: TextIO) -> None:
    _write_records(list(columns.types), columns.records(rows), file)


def sheet(names: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
    """A CSV for a person to fill in. A column that a record lacks is left empty."""
    text = io.StringIO()
    _write_records(names, records, text)
    return text.getvalue()


def _write_records(names: Sequence[str], records: Iterable[Mapping[str, Any]], file: TextIO) -> None:
    # The csv module quotes a carriage return in a name only if its line ending has one.
    writer = csv.writer(file)
    writer.writerow(names)
    writer.writerows([_cell(name, record.get(name)) for name in names] for record in records)


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    if name.startswith(("path", "nearest")):  # `./` keeps a path from being a formula, and it still opens
        return value if protect_cell(value) == value else os.path.join(os.curdir, value)
    return protect_cell(value)


def _csv(rows: Iterable[Row], columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        write_csv(rows, columns, file)
    if not is_stream(path):
        _mark_for_spreadsheets(path)


def for_spreadsheets(text: str) -> bytes:
    """Excel takes a CSV for UTF-8 only if it starts with a byte order mark. Plain ASCII needs none."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="surrogateescape")


def _mark_for_spreadsheets(path: Path) -> None:
    """The same for a file of any size, in place."""
    with path.open("rb+") as file:
        if all(block.isascii() for block in iter(partial(file.read, _BLOCK), b"")):
            return
        file.seek(0)
        carried = codecs.BOM_UTF8
        while block := file.read(_BLOCK):
            file.seek(-len(block), os.SEEK_CUR)
            joined = carried + block
            file.write(joined[: len(block)])
            carried = joined[len(block) :]
        file.write(carried)


def _json_lines(rows: Iterable[Row], columns: Columns, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in columns.records(rows))


def _parquet(rows: Iterable[Row], columns: Columns, path: Path) -> None:
    """Parquet's text must be UTF-8, so a path that is not also stands, exactly, in `path_bytes`."""
    import pyarrow
    import pyarrow.parquet

    def storable(record: dict[str, Any]) -> dict[str, Any]:
        text = {name: printable(value) for name, value in record.items() if isinstance(value, str)}
        return record | text | {"path_bytes": os.fsencode(record["path"]) if text["path"] != record["path"] else None}

    schema = pyarrow.schema([*columns.types.items(), ("path_bytes", "binary")])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for records in batched(map(storable, columns.records(rows)), 16_384):
            writer.write_table(pyarrow.Table.from_pylist(records, schema))


_WRITERS: dict[str, Callable[[Iterable[Row], Columns, Path], None]] = {
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}


def check_format(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise FewpixError(f"Cannot tell the format of {path}. End its name with .csv, .jsonl or .parquet.")
    if Path(path).suffix.lower() == ".parquet":
        require("parquet", "pyarrow")


def write_rows(rows: Iterable[Row], columns: Columns, path: StrPath) -> None:
    check_format(path)
    with saving(path, Kind.ROWS) as scratch:
        _WRITERS[Path(path).suffix.lower()](rows, columns, scratch)
