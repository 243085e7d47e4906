"""The rows under audit, from a file that `label` or `predict` wrote or straight from `Classifier.predict`."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key, tidy
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.output.reading import read_rows

MAX_ROWS = 5_000_000

_UNSTATED_CONFIDENCE = 0.9
_UNKNOWN_DOUBT = 0.5

RowSource = StrPath | Iterable[Row]


def identity(row: Row) -> tuple[Any, ...]:
    """Equal for two spellings of one path, and for a box whose edges a spreadsheet has rounded."""
    path = unicodedata.normalize("NFC", row.path.strip().replace("\\", "/")).removeprefix("./")
    return (path, *(f"{edge:.5g}" for edge in (row.box.edges if row.box else ())))


@dataclass(frozen=True)
class Labels:
    """The readable rows, each once."""

    rows: list[Row]
    classes: list[str]
    labels: Array
    unreadable: int

    @classmethod
    def of(cls, source: RowSource) -> "Labels":
        rows: dict[tuple[Any, ...], Row] = {}
        unreadable = 0
        for row in read_rows(source) if isinstance(source, str | os.PathLike) else source:
            if row.label is None:
                unreadable += 1
            elif key(rows.setdefault(identity(row), row).label) != key(row.label):
                raise FewpixError(f"{row.path} has two rows with different labels. Remove one.")
            if len(rows) > MAX_ROWS:
                raise FewpixError(f"An audit takes at most {MAX_ROWS:,} rows. Audit a random part of them.")
        if not rows:
            raise FewpixError("There are no labelled rows to audit. Give the output of fewpix label or predict.")
        kept = list(rows.values())
        spellings = sorted(
            {*(row.label or "" for row in kept), *(kept[0].probabilities or ())}, key=lambda n: (key(n), n)
        )
        names = {key(name): tidy(name) for name in spellings}
        numbers = {name: number for number, name in enumerate(names)}
        by_spelling = {name: numbers[key(name)] for name in spellings}
        return cls(kept, list(names.values()), np.array([by_spelling[row.label or ""] for row in kept]), unreadable)

    @cached_property
    def positions(self) -> Mapping[tuple[Any, ...], int]:
        return {identity(row): position for position, row in enumerate(self.rows)}

    @cached_property
    def doubt(self) -> Array:
        """Each row's stated chance of being wrong."""
        sure = np.array([_UNSTATED_CONFIDENCE if row.confidence is None else row.confidence for row in self.rows])
        return np.asarray(np.maximum(1 - sure, _UNKNOWN_DOUBT * np.array([bool(row.unknown) for row in self.rows])))

    def chances(self, name: str) -> Array:
        """Each row's stated chance of being of a class. Where it states none, the doubt is shared among the others."""
        wanted, others = key(name), max(len(self.classes) - 1, 1)
        spellings = {name}
        spellings |= {each for each in [*self.classes, *(self.rows[0].probabilities or ())] if key(each) == wanted}
        own = np.array([key(each) == wanted for each in self.classes])[self.labels]
        chances = np.where(own, 1 - self.doubt, self.doubt / others)
        for position, row in enumerate(self.rows):
            stated = row.probabilities or dict(row.runners_up)
            for spelling in spellings & stated.keys():
                chances[position] = max(stated[spelling], _UNKNOWN_DOUBT / others if row.unknown else 0)
        return chances
