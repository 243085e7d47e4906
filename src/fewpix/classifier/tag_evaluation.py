"""Scoring a tag classifier on tagged photos."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier import metrics
from fewpix.classifier.evaluation import Answer, no_readable_photos
from fewpix.classifier.rows import Row
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import HAS, Tagged
from fewpix.errors import FewpixError
from fewpix.heads.calibration import calibration_error
from fewpix.heads.model import TAG_CUT
from fewpix.images.photo import check_mostly_readable
from fewpix.intervals import share
from fewpix.progress import track

_CUTS = np.arange(1, 100) / 100


@dataclass(frozen=True, repr=False)
class TagEvaluation:
    """Means are over the tags that some test photo has. A photo is taken to lack every tag that it is not given."""

    classes: list[str]
    answers: list[Answer]
    truth: Array  # boolean, (answers, classes)
    probabilities: Array  # (answers, classes)
    unreadable: list[Row]
    ignored: list[str]  # the test's tags that the classifier lacks

    def __repr__(self) -> str:
        return f"<TagEvaluation: mean average precision {self.mean_average_precision:.3f} on {self.count} photos>"

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def accuracy(self) -> float:
        """The share of photos whose tags are all right."""
        return sum(answer.right for answer in self.answers) / self.count

    @property
    def mean_average_precision(self) -> float:
        return float(np.mean([each["average_precision"] for each in self.per_class.values() if each["count"]]))

    def f1(self, cut: float = TAG_CUT) -> float:
        present = self.truth.any(0)
        true, given = self.truth[:, present], self.probabilities[:, present] >= cut
        return float(np.mean(2 * (true & given).sum(0) / (true.sum(0) + given.sum(0))))

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        columns = zip(self.classes, self.truth.T, self.probabilities.T, strict=True)
        return {name: metrics.of_class(true, shares >= TAG_CUT, shares) for name, true, shares in columns}

    @property
    def mistakes(self) -> list[Answer]:
        """The most confident first."""
        return sorted((each for each in self.answers if not each.right), key=lambda each: -(each.row.confidence or 0))

    def to_dict(self) -> dict[str, Any]:
        best = float(max(_CUTS, key=self.f1))
        return {
            "mean_average_precision": self.mean_average_precision,
            "f1": self.f1(),
            "best_cut": best,
            "f1_at_best_cut": self.f1(best),
            "accuracy": self.accuracy,
            "accuracy_interval": share(round(self.accuracy * self.count), self.count).interval,
            "count": self.count,
            "calibration_error": calibration_error(self.probabilities.ravel(), self.truth.ravel()),
            "unreadable": len(self.unreadable),
            "ignored": self.ignored,
            "classes": self.classes,
            "per_class": self.per_class,
        }


def evaluate_tags(rows: Iterable[Row], classes: list[str], test: Tagged) -> TagEvaluation:
    """`rows` are the test photos', with their probabilities. `test.classes` starts with the classifier's `classes`."""
    truth, ignored = test.truth[:, : len(classes)] == HAS, test.classes[len(classes) :]
    answers, read, unreadable, probabilities = [], [], [], []
    for position, (row, photo) in enumerate(zip(track(rows, "Labelling", len(test.photos)), test.photos, strict=True)):
        if row.probabilities is None:
            unreadable.append(row)
            continue
        true = TAG_SEPARATOR.join(name for name, has in zip(classes, truth[position], strict=True) if has)
        answers.append(Answer(photo, true, replace(row, probabilities=None), None))
        read.append(position)
        probabilities.append(np.array(list(row.probabilities.values()), np.float32))
    if not answers:
        raise no_readable_photos(unreadable)
    check_mostly_readable([(row.path, row.error) for row in unreadable], len(test.photos), "test photos")
    if not truth[read].any():
        raise FewpixError(f"No test photo has any of the classifier's tags: {', '.join(classes[:10])}.")
    return TagEvaluation(classes, answers, truth[read], np.stack(probabilities), unreadable, ignored)
