"""Scoring a classifier on labelled photos."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier import metrics
from fewpix.classifier.rows import Row
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.sheet import heading
from fewpix.errors import FewpixError
from fewpix.heads.calibration import calibration_error
from fewpix.images.photo import Photo, check_mostly_readable
from fewpix.intervals import share
from fewpix.progress import track


@dataclass(frozen=True)
class Answer:
    photo: Photo
    true: str
    row: Row
    group: str | None

    @property
    def right(self) -> bool:
        return self.true == self.row.label


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Figures are over the readable photos of the classifier's classes. Photos of other classes are `strangers`."""

    classes: list[str]
    answers: list[Answer]
    confusion: Array  # rows are true classes, columns labels
    unreadable: list[Row]
    probabilities: Array  # (answers, classes)
    strangers: list[Answer]

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {self.accuracy:.3f} on {self.count} photos>"

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.count)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return share(int(self.confusion.trace()), self.count).interval

    @property
    def balanced_accuracy(self) -> float:
        return metrics.balanced_accuracy(self.confusion).estimate

    @property
    def balanced_accuracy_interval(self) -> tuple[float, float]:
        return metrics.balanced_accuracy(self.confusion).interval

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        truths, labels = np.array([(answer.true, answer.row.label) for answer in self.answers]).T
        columns = zip(self.classes, self.probabilities.T, strict=True)
        return {name: metrics.of_class(truths == name, labels == name, shares) for name, shares in columns}

    @property
    def calibration(self) -> dict[str, Any]:
        confidence = np.array([answer.row.confidence for answer in self.answers])
        right = np.array([answer.right for answer in self.answers])
        return {
            "mean_confidence": float(confidence.mean()),
            "calibration_error": calibration_error(confidence, right),
            "calibration": metrics.reliability(confidence, right),
        }

    @property
    def detection(self) -> dict[str, Any] | None:
        """How well `unknown` tells the strangers from the other photos, if there are any."""
        if not self.strangers:
            return None
        per_class = {}
        for name in sorted({answer.true for answer in self.strangers}):
            own = [answer.row for answer in self.strangers if answer.true == name]
            labels = dict(Counter(row.label for row in own if not row.unknown).most_common())
            per_class[name] = {"count": len(own), "caught": 1 - sum(labels.values()) / len(own), "passed_as": labels}
        rows = ([answer.row for answer in answers] for answers in (self.answers, self.strangers))
        return metrics.detection(*rows) | {"per_class": per_class}

    @property
    def groups(self) -> dict[str, dict[str, Any]]:
        found: dict[str, list[bool]] = {}
        for answer in self.answers:
            if answer.group is not None:
                found.setdefault(answer.group, []).append(answer.right)
        figures = {name: (len(right), share(sum(right), len(right))) for name, right in sorted(found.items())}
        return {
            name: {"count": count, "accuracy": figure.estimate, "accuracy_interval": figure.interval}
            for name, (count, figure) in figures.items()
        }

    @property
    def mistakes(self) -> list[Answer]:
        """The most confident first. A stranger is one if it was not marked unknown."""
        wrong = [answer for answer in self.answers if not answer.right]
        wrong += [answer for answer in self.strangers if not answer.row.unknown]
        return sorted(wrong, key=lambda answer: -(answer.row.confidence or 0))

    def to_dict(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "accuracy_interval": self.accuracy_interval,
            "count": self.count,
            "balanced_accuracy": self.balanced_accuracy,
            "balanced_accuracy_interval": self.balanced_accuracy_interval,
            **self.calibration,
            "unknown": sum(bool(answer.row.unknown) for answer in self.answers),
            "unreadable": len(self.unreadable),
            "strangers": self.detection,
            "classes": self.classes,
            "per_class": self.per_class,
            "confusion": self.confusion.tolist(),
            "groups": self.groups,
        }


def evaluate(rows: Iterable[Row], classes: list[str], test: Labelled, group_by: str | None) -> Evaluation:
    """`rows` are the test photos', with their probabilities. `test.classes` starts with the classifier's `classes`."""
    if not any(label < len(classes) for label in test.labels) and test.photos:
        raise FewpixError(
            f"No test photo is of the classifier's classes. It knows {', '.join(classes[:10])}; "
            f"the test has {', '.join(test.classes[len(classes) :][:10])}."
        )
    groups = _groups(test, group_by)
    positions = {name: position for position, name in enumerate(classes)}
    confusion = np.zeros((len(classes), len(classes)), int)
    answers, strangers, unreadable, probabilities = [], [], [], []
    rows = track(rows, "Labelling", len(test.photos))
    for row, photo, label, group in zip(rows, test.photos, test.labels, groups, strict=True):
        answer = Answer(photo, test.classes[label], replace(row, probabilities=None), group)
        if row.label is None or row.probabilities is None:
            unreadable.append(row)
        elif label >= len(classes):
            strangers.append(answer)
        else:
            confusion[label, positions[row.label]] += 1
            answers.append(answer)
            probabilities.append(np.array(list(row.probabilities.values()), np.float32))
    if not answers:
        raise no_readable_photos(unreadable)
    check_mostly_readable([(row.path, row.error) for row in unreadable], len(test.photos), "test photos")
    return Evaluation(classes, answers, confusion, unreadable, np.stack(probabilities), strangers)


def no_readable_photos(unreadable: list[Row]) -> FewpixError:
    reason = f" {unreadable[0].path}: {unreadable[0].error}." if unreadable else ""
    return FewpixError(f"There are no readable test photos.{reason} Give a folder per class, or a CSV of path,label.")


def _groups(test: Labelled, group_by: str | None) -> list[str | None]:
    if group_by is None:
        return [None] * len(test.photos)
    if test.cells and heading(group_by) in test.cells[0]:
        return [cells[heading(group_by)] for cells in test.cells]
    if group_by == "folder":
        return [os.path.basename(os.path.dirname(photo.path)) for photo in test.photos]
    choices = ", ".join(["folder", *(test.cells[0] if test.cells else ())])
    raise FewpixError(f"Cannot group by '{group_by}'. Use a column of the test CSV, or 'folder'. Here: {choices}.")
