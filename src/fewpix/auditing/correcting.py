"""The final labels: the rows, overruled by what a person wrote in the audit's sheets."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fewpix.auditing.labels import Labels, RowSource, identity
from fewpix.auditing.sheets import read_answers
from fewpix.auditing.truths import Checked, Truths, bare, is_answer, written_truths
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key, tidy
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.errors import FewpixError
from fewpix.output.reading import read_rows

_OF_NO_CLASS = "unknown"
_VERDICTS = {"ok", "okay", "x", "y", "n", "yes", "no", "true", "false", "right", "correct", "wrong", "same", "✓", "✔"}


class Corrected(NamedTuple):
    rows: list[Row]
    checked: int
    changed: int
    new_classes: list[str]


def correct(rows: RowSource, *checked: Checked) -> list[Row]:
    """All the rows in their order, with each truth as its row's label, at a confidence of 1.

    checked: filled sheets from `audit`, or mappings from a row, or its path, to its true class.
    """
    return apply_corrections(rows, *checked).rows


def apply_corrections(source: RowSource, *checked: Checked) -> Corrected:
    rows = list(read_rows(source) if isinstance(source, str | os.PathLike) else source)
    labels = Labels.of(rows)
    written = [(row, text) for each in checked for row, text in _written(each, labels) if is_answer(text, labels)]
    for row, text in written:
        if bare(text) in _VERDICTS and key(text) not in labels.names:
            raise FewpixError(f"The truth for {row.path} is '{text}', which is no class. Write the class's name.")
    labels = labels.in_view_of(text for _, text in written)
    truths = Truths.of(written, labels)
    answers = {position: _answered(position, labels, truths) for position in truths.answers}
    final = [answers.get(labels.positions.get(identity(row), -1), row) for row in rows]
    changed = sum(answer != labels.answers[labels.labels[position]] for position, answer in truths.answers.items())
    named = dict.fromkeys([*truths.names.values(), *map(tidy, truths.kinds.values())])
    return Corrected(final, len(answers), changed, [name for name in named if key(name) not in labels.names])


def _written(checked: Checked, labels: Labels) -> Iterator[tuple[Row, str]]:
    """A label in a sheet that is not the row's own may be an answer, or come from another run."""
    if not isinstance(checked, str | os.PathLike):
        yield from written_truths(checked, labels.are_tags)
        return
    for where, row, truth in read_answers(checked):
        position = labels.positions.get(identity(row))
        if row.label is not None and position is not None:
            given = labels.rows[position].label or ""
            if len({bare(row.label), bare(given), bare(truth)}) == 3:
                raise FewpixError(
                    f"{where}: the label is '{row.label}', but the rows have '{given}'. "
                    "Write the right class under 'truth'."
                )
        yield row, truth


def _answered(position: int, labels: Labels, truths: Truths) -> Row:
    """A photo that was only said to be of no class keeps its label, and is unknown."""
    row, names = labels.rows[position], sorted(truths.names[each] for each in truths.answers[position])
    label = tidy(truths.kinds.get(position, TAG_SEPARATOR.join(names)))
    unknown = label == labels.rest or (key(label) == _OF_NO_CLASS and _OF_NO_CLASS not in labels.names)
    return replace(
        row,
        label=row.label if unknown else label,
        confidence=row.confidence if unknown else 1.0,
        unknown=unknown,
        familiarity=-1.0 if unknown else 1.0,
        runners_up=(),
        nearest=(),
        tags=row.tags if unknown or row.tags is None else dict.fromkeys(names, 1.0),
    )
