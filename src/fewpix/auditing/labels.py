"""The rows under audit, from a file that `label` or `predict` wrote or straight from `Classifier.predict`."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from fewpix.arrays import Array, sigmoid
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key, tidy
from fewpix.datasets.tagged import split_tags
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.output.reading import read_rows

MAX_ROWS = 5_000_000

_UNSTATED_CONFIDENCE = 0.9
_UNKNOWN_DOUBT = 0.5
_LOGITS_PER_FAMILIARITY = 6

RowSource = StrPath | Iterable[Row]
Answer = frozenset[str]  # the keys of a photo's classes: one, unless they are tags


def identity(row: Row) -> tuple[Any, ...]:
    """Equal for two spellings of one path, and for a box whose edges a spreadsheet has rounded."""
    path = unicodedata.normalize("NFC", row.path.strip().replace("\\", "/")).removeprefix("./")
    return (path, *(f"{edge:.5g}" for edge in (row.box.edges if row.box else ())))


@dataclass(frozen=True)
class Labels:
    """The labelled rows, each once."""

    rows: list[Row]
    positions: Mapping[tuple[Any, ...], int]  # by `identity`
    names: dict[str, str]  # of the classes, by key
    answers: list[Answer]  # the different ones that rows have
    labels: Array  # each row's position in `answers`
    are_tags: bool
    unlabelled: int  # rows that were left out
    rest: str | None = None  # for a single class, the name of everything else, which `unknown` stands for

    @classmethod
    def of(cls, source: RowSource) -> "Labels":
        rows: dict[tuple[Any, ...], Row] = {}
        unlabelled = 0
        for row in read_rows(source) if isinstance(source, str | os.PathLike) else source:
            if row.label is None:
                unlabelled += 1
            elif (first := rows.setdefault(identity(row), row)) is not row and key(first.label) != key(row.label):
                raise FewpixError(f"{row.path} has two rows with different labels. Remove one.")
            if len(rows) > MAX_ROWS:
                raise FewpixError(f"An audit takes at most {MAX_ROWS:,} rows. Audit a random part of them.")
        texts = sorted({row.label or "" for row in rows.values()})
        if not rows:
            raise FewpixError("There are no labelled rows to audit. Give the output of fewpix label or predict.")
        kept = list(rows.values())
        stated = _stated_names(kept)
        if len({*texts, *stated}) == 1 and all(row.confidence == 1 and row.familiarity is not None for row in kept):
            return cls._of_one_class(rows, texts[0], unlabelled)
        known = {*texts, *stated}
        are_tags = kept[0].tags is not None or "" in known or any(_lists_tags(text, known) for text in texts)
        parts = {text: split_tags(text) if are_tags else [text] for text in texts}
        names = {
            key(name): tidy(name) for name in sorted({*stated, *chain(*parts.values())}, key=lambda n: (key(n), n))
        }
        answers = {answer: number for number, answer in enumerate(dict.fromkeys(map(_answer, parts.values())))}
        numbers = {text: answers[_answer(listed)] for text, listed in parts.items()}
        labels = np.array([numbers[row.label or ""] for row in kept])
        positions = {each: position for position, each in enumerate(rows)}
        return cls(kept, positions, names, list(answers), labels, are_tags, unlabelled)

    @classmethod
    def _of_one_class(cls, rows: dict[tuple[Any, ...], Row], name: str, unlabelled: int) -> "Labels":
        names = {key(each): each for each in (name, f"not {name}")}
        labels = np.array([int(bool(row.unknown)) for row in rows.values()])
        positions, answers = {each: position for position, each in enumerate(rows)}, [_answer([each]) for each in names]
        return cls(list(rows.values()), positions, names, answers, labels, False, unlabelled, rest=f"not {name}")

    def in_view_of(self, truths: Iterable[str]) -> "Labels":
        """Rows with one tag each look like classes, until a truth lists several."""
        known = set(self.names.values())
        has_lists = any(truth not in known and _lists_tags(truth, known) for truth in truths)
        return replace(self, are_tags=True) if has_lists and not self.rest else self

    @cached_property
    def doubt(self) -> Array:
        """Each row's stated chance of being wrong."""
        if self.rest:
            return one_class_doubt(np.array([row.familiarity or 0.0 for row in self.rows]))
        sure = np.array([_UNSTATED_CONFIDENCE if row.confidence is None else row.confidence for row in self.rows])
        return np.asarray(np.maximum(1 - sure, _UNKNOWN_DOUBT * np.array([bool(row.unknown) for row in self.rows])))

    def chances(self, name: str) -> Array:
        """Each row's stated chance of being of a class. Where it states none, the doubt is shared among the others."""
        wanted, others = key(name), max(len(self.names) - 1, 1)
        spellings = {each for each in [name, *self.names.values(), *_stated_names(self.rows)] if key(each) == wanted}
        own = np.array([wanted in answer for answer in self.answers])[self.labels]
        chances = np.where(own, np.maximum(1 - self.doubt, _UNKNOWN_DOUBT), self.doubt / others)
        for position, row in enumerate(() if self.rest else self.rows):
            stated = row.probabilities or dict(row.runners_up)
            for spelling in spellings & stated.keys():
                chances[position] = max(stated[spelling], _UNKNOWN_DOUBT / others if row.unknown else 0)
        return chances


def one_class_doubt(familiarity: Array) -> Array:
    """The chance that `unknown` is wrong."""
    return sigmoid(-_LOGITS_PER_FAMILIARITY * np.abs(familiarity))


def _stated_names(rows: Iterable[Row]) -> list[str]:
    """The classes that have probabilities. A row that the detector settled has none."""
    return list(next((row.probabilities for row in rows if row.probabilities), ()))


def _answer(names: Iterable[str]) -> Answer:
    return frozenset(map(key, names))


def _lists_tags(label: str, known: set[str]) -> bool:
    """A name such as `aves;corvidae` lists none, unless a part of it is also a class."""
    parts = split_tags(label)
    return len(parts) > 1 and any(part in known for part in parts)
