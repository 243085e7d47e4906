"""What the person who checked wrote, matched to the rows and their classes."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from fewpix.auditing.labels import Answer, Labels, identity
from fewpix.auditing.sheets import read_truths
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key, tidy
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import NO_TAGS, split_tags
from fewpix.errors import FewpixError
from fewpix.files import StrPath

Checked = StrPath | Mapping[str, Any] | Mapping[Row, Any]

_NO_ANSWERS = {"", "?", "??", "???", "-", "#n/a", "n/a", "nan", "<na>", "unsure", "not sure"}
_LEAST_LETTERS = 5  # in a name, for a near miss to be a slip rather than another word


@dataclass(frozen=True)
class Truths:
    answers: dict[int, Answer]  # by the row's position
    names: dict[str, str]  # of the rows' classes and then of any others, by key
    skipped: int  # rows with no answer, not counting those after the last answer
    kinds: dict[int, str]  # beside a single class: what the checker called a row that is not of it

    @classmethod
    def of(cls, pairs: list[tuple[Row, str]], labels: Labels) -> "Truths":
        names, answers, kinds, skipped, waiting = dict(labels.names), dict[int, Answer](), {}, 0, 0
        for row, text in pairs:
            if (position := labels.positions.get(identity(row))) is None:
                raise _not_among(row, labels)
            if not is_answer(text, labels):
                waiting += 1
                continue
            written = _tags_in(text, names, row) if labels.are_tags else [text]
            spelt = [_spelling(each, names, row) for each in written]
            if labels.rest and key(spelt[0]) not in labels.names:
                spelt, kinds[position] = [labels.rest], text
            if answers.setdefault(position, frozenset(map(key, spelt))) != frozenset(map(key, spelt)):
                raise FewpixError(f"{row.path} was checked twice, with different answers. Remove one.")
            names |= {key(name): tidy(name) for name in spelt if key(name) not in names}
            skipped, waiting = skipped + waiting, 0
        if not answers:
            raise FewpixError("No row has been checked. Fill in the 'truth' column with each photo's class.")
        return cls(answers, names, skipped, kinds)


def is_answer(text: str, labels: Labels) -> bool:
    return key(text) not in _NO_ANSWERS or key(text) in labels.names


def _not_among(row: Row, labels: Labels) -> FewpixError:
    if row.box is None and any(each.box and identity(each)[0] == identity(row)[0] for each in labels.rows):
        return FewpixError(f"{row.path} has a row for each box. Give the box's left, top, right and bottom too.")
    reason = "is not among the rows, or could not be read" if labels.unlabelled else "is not among the rows"
    return FewpixError(f"{row.path} was checked, but {reason}. Give the rows that were sampled.")


def _tags_in(text: str, names: Mapping[str, str], row: Row) -> list[str]:
    tags = [each for each in split_tags(text) if key(each) != NO_TAGS]
    if any(key(tag) not in names and all(key(part) in names for part in tag.split(",")) for tag in tags):
        raise FewpixError(f"The truth for {row.path} is '{text}'. Put {TAG_SEPARATOR} between tags.")
    return tags


def written_truths(checked: Checked, are_tags: bool) -> list[tuple[Row, str]]:
    if isinstance(checked, str | os.PathLike):
        return list(read_truths(checked))
    return [
        (given if isinstance(given, Row) else Row(os.fspath(given)), _as_text(truth, are_tags))
        for given, truth in checked.items()
    ]


def _as_text(truth: Any, are_tags: bool) -> str:
    """pandas holds a column of numbers with a gap as floats. In Python, only `None` is an unchecked list of tags."""
    if truth is None:
        return ""
    if isinstance(truth, Collection) and not isinstance(truth, str):
        return TAG_SEPARATOR.join(map(str, truth)) or NO_TAGS
    return f"{truth:.15g}" if isinstance(truth, float) else str(truth) or (NO_TAGS if are_tags else "")


def _spelling(written: str, names: Mapping[str, str], row: Row) -> str:
    """The class that is meant."""
    if key(written) in names:
        return written
    if len(alike := [name for name in names if bare(name) == bare(written)]) == 1:
        return alike[0]
    if near := [name for each, name in names.items() if _is_slip(key(written), each)]:
        raise FewpixError(
            f"The truth for {row.path} is '{written}'. If that is '{near[0]}', correct it; "
            f"if it is another class, write it as 'other {written}'."
        )
    return written


def bare(name: str) -> str:
    """Without a full stop at its end, wide letters, or the zero of `01`, which a spreadsheet drops."""
    text = key(unicodedata.normalize("NFKC", name)).rstrip(".")
    return str(int(text)) if text.isdecimal() else text


def _is_slip(written: str, name: str) -> bool:
    """One letter added or left out, or two swapped. One letter for another is how `type a` and `type b` differ."""
    if min(len(written), len(name)) < _LEAST_LETTERS or any(map(str.isdecimal, written + name)):
        return False
    shorter, longer = sorted((written, name), key=len)
    swaps = {name[:i] + name[i + 1] + name[i] + name[i + 2 :] for i in range(len(name) - 1)}
    return written in swaps or shorter in {longer[:i] + longer[i + 1 :] for i in range(len(longer))}
