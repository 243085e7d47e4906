"""Drawing a sample, and what it says of the whole once it is checked."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.auditing import sampling
from fewpix.auditing.estimates import Sample
from fewpix.auditing.labels import Answer, Labels, RowSource
from fewpix.auditing.review import how_many
from fewpix.auditing.truths import Checked, Truths, written_truths
from fewpix.classifier.rows import Row
from fewpix.datasets.classes import key
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import NO_TAGS
from fewpix.errors import FewpixError
from fewpix.intervals import Figure

_CAUGHT_SHARE = 0.95


def audit_sample(rows: RowSource, count: int = 100, *, seed: int = 0) -> list[Row]:
    """The rows to check, in random order. With the same seed, a larger sample holds the smaller one.

    rows: a file from `label` or `predict`, or the rows of `Classifier.predict`.
    """
    return draw_rows(Labels.of(rows), count, seed)


def draw_rows(labels: Labels, count: int, seed: int) -> list[Row]:
    if count < 1 or seed < 0:
        raise FewpixError("A sample needs a count of 1 or more, and a seed of 0 or more.")
    drawn = sampling.draw(sampling.strata(labels.labels, labels.doubt), list(labels.positions), count, seed)
    return [labels.rows[position] for position in drawn]


def audit(rows: RowSource, checked: Checked) -> "Audit":
    """What a checked random sample says of all the rows.

    checked: the filled sheet, or a mapping from each sampled row, or its path, to its true class.
    """
    labels = Labels.of(rows)
    written = written_truths(checked, labels.are_tags)
    labels = labels.in_view_of(text for _, text in written)
    truths = Truths.of(written, labels)
    if len(truths.kinds) == len(truths.answers) and not all(labels.rows[each].unknown for each in truths.kinds):
        known, rest = labels.names.values()
        raise FewpixError(f"No truth is '{known}' or '{rest}'. Write '{known}' for the photos of that class.")
    numbers = {
        answer: number for number, answer in enumerate(dict.fromkeys([*labels.answers, *truths.answers.values()]))
    }
    positions = np.array(list(truths.answers))
    weights = sampling.weights(sampling.strata(labels.labels, labels.doubt), positions)
    caught = [
        bool(labels.rows[position].unknown) and not labels.are_tags and answer.isdisjoint(labels.names)
        for position, answer in truths.answers.items()
    ]
    answers = np.array([numbers[each] for each in truths.answers.values()])
    sample = Sample(labels.labels, weights, positions, answers, np.array(caught))
    return Audit(labels, truths.names, list(numbers), sample, truths.skipped, truths.kinds)


@dataclass(frozen=True, repr=False)
class Audit:
    """Each figure has an `estimate`, and a 95% interval from `low` to `high`. With tags, a row is right if all are."""

    labels: Labels
    names: dict[str, str]  # of the rows' classes, then of any that only the checker named, by key
    answers: list[Answer]  # what the sample's numbers stand for
    sample: Sample
    skipped: int  # sampled rows that were passed over
    kinds: dict[int, str]  # see `Truths`

    def __repr__(self) -> str:
        return f"<Audit: {self.accuracy} from {len(self.sample.checked)} of {len(self.labels.rows)} rows>"

    def _having(self, name: str) -> Array:
        """Which of the `answers` hold a class."""
        wanted = key(name)
        return np.array([wanted in answer for answer in self.answers])

    @cached_property
    def accuracy(self) -> Figure:
        return self.sample.accuracy()

    @cached_property
    def counts(self) -> dict[str, Figure]:
        """How many rows are truly of each class."""
        havings = list(map(self._having, self.names.values()))
        if self.labels.are_tags:
            figures = [self.sample.count(having, classes=2) for having in havings]
        else:
            figures = self.sample.class_counts(havings, len(self.labels.answers))
        return dict(zip(self.names.values(), figures, strict=True))

    @property
    def labelled(self) -> dict[str, int]:
        """How many rows were given each class."""
        sizes = np.bincount(self.labels.labels, minlength=len(self.answers))
        return {name: int(sizes[self._having(name)].sum()) for name in self.names.values()}

    @property
    def new_classes(self) -> list[str]:
        return [name for each, name in self.names.items() if each not in self.labels.names]

    @property
    def truths(self) -> dict[Row, str]:
        texts = [TAG_SEPARATOR.join(sorted(map(self.names.__getitem__, each))) or NO_TAGS for each in self.answers]
        pairs = zip(self.sample.checked.tolist(), self.sample.truths.tolist(), strict=True)
        return {self.labels.rows[position]: self.kinds.get(position, texts[truth]) for position, truth in pairs}

    def to_reach(self, accuracy: float) -> list[Row]:
        """The rows to correct, the likeliest mistakes first, so that very likely this share of all is right."""
        if not 0 < accuracy <= 1:
            raise FewpixError(f"The target is {accuracy:g}. Give a share from 0 to 1, such as 0.98.")
        allowed = (1 - accuracy) * len(self.labels.rows) + 1e-9
        return self._review(self.labels.doubt, self.sample.wrong, lambda _: allowed)

    def to_catch(self, name: str) -> list[Row]:
        """The rows to check, the likeliest first, to very likely find 95% of a class."""
        if key(name) not in self.names:
            listed = ", ".join(list(self.names.values())[:20])
            raise FewpixError(f"No row or truth has the class '{name}'. There are: {listed}.")
        found = self._having(name)[self.sample.truths]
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
            "unlabelled": self.labels.unlabelled,
            "accuracy": asdict(self.accuracy),
            "counts": {name: asdict(figure) for name, figure in self.counts.items()},
            "labelled": self.labelled,
        }
