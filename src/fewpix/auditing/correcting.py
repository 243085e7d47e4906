"""The final labels: the rows, overruled by what a person wrote in the audit's sheets."""

import os
from dataclasses import replace
from typing import NamedTuple

from fewpix.auditing.labels import Labels, RowSource, identity
from fewpix.auditing.sheets import read_corrections
from fewpix.auditing.truths import Checked, Truths, written_truths
from fewpix.classifier.rows import Row
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.errors import FewpixError
from fewpix.output.reading import read_rows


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
    labels, written = Labels.of(rows), list[tuple[Row, str]]()
    for each in checked:
        if isinstance(each, str | os.PathLike):
            written += read_corrections(each, labels)
        else:
            written += written_truths(each, labels.are_tags)
    labels = labels.in_view_of(text for _, text in written)
    truths = Truths.of(written, labels)
    if not truths.answers:
        raise FewpixError("No row has been checked. Fill in the 'truth' column with each photo's class.")

    def final(row: Row) -> Row:
        position = labels.positions.get(identity(row), -1)
        if position not in truths.answers:
            return row
        names = sorted(truths.names[each] for each in truths.answers[position])
        is_bad = names == [labels.rest]
        return replace(
            row,
            label=truths.kinds.get(position, labels.rest) if is_bad else TAG_SEPARATOR.join(names),
            confidence=1.0,
            error=None,
            unknown=is_bad,
            familiarity=-1.0 if is_bad else 1.0,
            runners_up=(),
            nearest=(),
            tags=None if row.tags is None else dict.fromkeys(names, 1.0),
        )

    changed = sum(answer != labels.answers[labels.labels[position]] for position, answer in truths.answers.items())
    new_classes = [name for each, name in truths.names.items() if each not in labels.names]
    return Corrected(list(map(final, rows)), len(truths.answers), changed, new_classes)
