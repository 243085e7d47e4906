"""Drawing a sample, and what it says of the whole once it is checked."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.auditing import sampling
from fewpix.auditing.estimates import Sample
from fewpix.auditing.labels import Labels, RowSource, identity
from fewpix.auditing.review import how_many
from fewpix.auditing.sheets import read_truths
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key, tidy
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.intervals import Figure

_CAUGHT_SHARE = 0.95

Checked = StrPath | Mapping[str, str] | Mapping[Row, str]


def audit_sample(rows: RowSource, count: int = 100, *, seed: int = 0) -> list[Row]:
    """The rows to check, in random order. With the same seed, a larger sample holds the smaller one.

    rows: a file from `label` or `predict`, or the rows of `Classifier.predict`.
    """
    if count < 1 or seed < 0:
        raise FewpixError("A sample needs a count of 1 or more, and a seed of 0 or more.")
    labels = Labels.of(rows)
    return [labels.rows[i] for i in sampling.draw(sampling.strata(labels.labels, labels.doubt), count, seed)]


def audit(rows: RowSource, checked: Checked) -> "Audit":
    """What a checked random sample says of all the rows.

    checked: the filled sheet, or a mapping from each sampled row, or its path, to its true class.
    """
    labels = Labels.of(rows)
    answers: Iterable[tuple[Row | str, str]]
    answers = read_truths(checked) if isinstance(checked, str | os.PathLike) else checked.items()
    classes = {key(name): name for name in labels.classes}
    truths: dict[int, str] = {}
    skipped = 0
    for given, truth in answers:
        row = given if isinstance(given, Row) else Row(os.fspath(given))
        if (position := labels.positions.get(identity(row))) is None:
            raise FewpixError(f"{row.path} was checked, but is not among the rows. Give the rows that were sampled.")
        if not key(truth or ""):
            skipped += 1
        elif truths.setdefault(position, key(truth)) != key(truth):
            raise FewpixError(f"{row.path} was checked twice, with different answers. Remove one.")
        else:
            classes.setdefault(key(truth), tidy(truth))
    if not truths:
        raise FewpixError("No row has been checked. Fill in the 'truth' column with each photo's class.")
    numbers, positions = {name: number for number, name in enumerate(classes)}, np.array(list(truths))
    weights = sampling.weights(sampling.strata(labels.labels, labels.doubt), positions)
    sample = Sample(labels.labels, weights, positions, np.array([numbers[name] for name in truths.values()]))
    return Audit(labels, list(classes.values()), sample, skipped)


@dataclass(frozen=True, repr=False)
class Audit:
    """Each figure has an `estimate`, and a 95% interval from `low` to `high`."""

    labels: Labels
    classes: list[str]  # those of the rows, then any that only the checker named
    sample: Sample
    skipped: int  # sampled rows that were left empty

    def __repr__(self) -> str:
        return f"<Audit: {self.accuracy} from {len(self.sample.checked)} of {len(self.labels.rows)} rows>"

    @cached_property
    def accuracy(self) -> Figure:
        return self.sample.accuracy()

    @cached_property
    def counts(self) -> dict[str, Figure]:
        """How many rows are truly of each class."""
        return {name: self.sample.count(number) for number, name in enumerate(self.classes)}

    @property
    def labelled(self) -> dict[str, int]:
        """How many rows have each label."""
        counts = np.bincount(self.labels.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @property
    def truths(self) -> dict[Row, str]:
        pairs = zip(self.sample.checked.tolist(), self.sample.truths.tolist(), strict=True)
        return {self.labels.rows[position]: self.classes[truth] for position, truth in pairs}

    def to_reach(self, accuracy: float) -> list[Row]:
        """The rows to correct, the likeliest mistakes first, so that very likely this share of all is right."""
        if not 0 < accuracy <= 1:
            raise FewpixError(f"The target is {accuracy:g}. Give a share from 0 to 1, such as 0.98.")
        allowed = (1 - accuracy) * len(self.labels.rows) + 1e-9
        return self._review(self.labels.doubt, self.sample.wrong, lambda _: allowed)

    def to_catch(self, name: str) -> list[Row]:
        """The rows to check, the likeliest first, to very likely find 95% of a class."""
        keys = list(map(key, self.classes))
        if key(name) not in keys:
            raise FewpixError(f"No row or truth has the class '{name}'. There are: {', '.join(self.classes[:20])}.")
        found = self.sample.truths == keys.index(key(name))
        return self._review(self.labels.chances(name), found, lambda total: (1 - _CAUGHT_SHARE) * total)

    def _review(self, chances: Array, events: Array, may_remain: Callable[[Array], Array | float]) -> list[Row]:
        """The checked rows that are `events`, then enough of the unchecked ones."""
        rows, checked = self.labels.rows, self.sample.checked
        order = np.lexsort((np.array([row.familiarity or 0 for row in rows]), -chances))
        start = order[: how_many(chances[order], np.argsort(order)[checked], events, may_remain)]
        return [rows[position] for position in (*checked[events], *start[~np.isin(start, checked)])]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": len(self.labels.rows),
            "checked": len(self.sample.checked),
            "skipped": self.skipped,
            "unreadable": self.labels.unreadable,
            "accuracy": asdict(self.accuracy),
            "counts": {name: asdict(figure) for name, figure in self.counts.items()},
            "labelled": self.labelled,
        }
