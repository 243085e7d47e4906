"""Scoring a classifier on labelled photos."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.rows import Row
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.sheet import heading
from fewpix.errors import FewpixError
from fewpix.heads.calibration import calibration_error
from fewpix.images.photo import Photo
from fewpix.progress import track


@dataclass(frozen=True)
class Answer:
    photo: Photo
    true: str
    row: Row
    group: str | None


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Figures are over the readable photos; `unreadable` lists the others."""

    classes: list[str]
    answers: list[Answer]
    confusion: Array  # rows are true classes, columns labels
    unreadable: list[Row]

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {self.accuracy:.3f} on {self.count} photos>"

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.count)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean([each["recall"] for each in self.per_class.values() if each["count"]]))

    @property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """A figure with nothing to count is `None`."""
        counts = zip(
            self.confusion.diagonal().tolist(),
            self.confusion.sum(1).tolist(),
            self.confusion.sum(0).tolist(),
            strict=True,
        )
        return {
            name: {
                "count": true,
                "recall": right / true if true else None,
                "precision": right / given if given else None,
                "f1": 2 * right / (true + given) if true + given else None,
            }
            for name, (right, true, given) in zip(self.classes, counts, strict=True)
        }

    @property
    def groups(self) -> dict[str, dict[str, Any]]:
        found: dict[str, list[bool]] = {}
        for answer in self.answers:
            if answer.group is not None:
                found.setdefault(answer.group, []).append(answer.true == answer.row.label)
        return {
            name: {"count": len(right), "accuracy": sum(right) / len(right)} for name, right in sorted(found.items())
        }

    @property
    def mistakes(self) -> list[Answer]:
        """The most confident first."""
        wrong = [answer for answer in self.answers if answer.true != answer.row.label]
        return sorted(wrong, key=lambda answer: -(answer.row.confidence or 0))

    def to_dict(self) -> dict[str, Any]:
        confidence = np.array([answer.row.confidence for answer in self.answers])
        right = np.array([answer.true == answer.row.label for answer in self.answers])
        return {
            "accuracy": self.accuracy,
            "count": self.count,
            "balanced_accuracy": self.balanced_accuracy,
            "calibration_error": calibration_error(confidence, right),
            "unknown": sum(bool(answer.row.unknown) for answer in self.answers),
            "unreadable": len(self.unreadable),
            "classes": self.classes,
            "per_class": self.per_class,
            "confusion": self.confusion.tolist(),
            "groups": self.groups,
        }


def evaluate(predict: Callable[[list[Photo]], Iterable[Row]], test: Labelled, group_by: str | None) -> Evaluation:
    groups = _groups(test, group_by)
    positions = {name: position for position, name in enumerate(test.classes)}
    confusion = np.zeros((len(positions), len(positions)), int)
    answers, unreadable = [], []
    rows = track(predict(test.photos), "Labelling", len(test.photos))
    for row, photo, label, group in zip(rows, test.photos, test.labels, groups, strict=True):
        if row.label is None:
            unreadable.append(row)
        else:
            confusion[label, positions[row.label]] += 1
            answers.append(Answer(photo, test.classes[label], row, group))
    if not answers:
        reason = f" {unreadable[0].path}: {unreadable[0].error}." if unreadable else ""
        raise FewpixError(
            f"There are no readable test photos.{reason} Give a folder per class, or a CSV of path,label."
        )
    return Evaluation(test.classes, answers, confusion, unreadable)


def _groups(test: Labelled, group_by: str | None) -> list[str | None]:
    if group_by is None:
        return [None] * len(test.photos)
    if test.cells and heading(group_by) in test.cells[0]:
        return [cells[heading(group_by)] for cells in test.cells]
    if group_by == "folder":
        return [os.path.basename(os.path.dirname(photo.path)) for photo in test.photos]
    choices = ", ".join(["folder", *(test.cells[0] if test.cells else ())])
    raise FewpixError(f"Cannot group by '{group_by}'. Use a column of the test CSV, or 'folder'. Here: {choices}.")
