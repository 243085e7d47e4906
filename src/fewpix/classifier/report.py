"""What `fit` found out: how good the classifier is, and which examples need a second look."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fewpix.arrays import Array, in_chunks, softmax
from fewpix.classifier.examples import Examples
from fewpix.heads.calibration import usual_logit_scale
from fewpix.heads.head import Normaliser
from fewpix.heads.novelty import SupervisedFit
from fewpix.methods.task import Rows, Task

_MOST_LISTED = 50
_SURE = 0.8
_ALL_PAIRS_UP_TO = 8192
_NEAR_DUPLICATE = 0.15  # of the usual distance from an example to its nearest


@dataclass(frozen=True)
class Report:
    counts: list[int] = field(default_factory=list)  # examples of each class
    accuracy: float | None = None  # the mean over classes, on held-out examples
    held_out: int = 0
    confusions: list[tuple[str, str, int]] = field(default_factory=list)  # true class, taken for, how often
    mislabelled: list[tuple[str, str, str]] = field(default_factory=list)  # path, filed under, looks like
    duplicates: list[tuple[str, str]] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # path, reason
    unlabelled: int = 0  # photos sampled
    saving: float = 1.0  # by what factor the early exits cut the arithmetic


def compile_report(
    examples: Examples, task: Task, held_out: Rows | None, supervised: SupervisedFit, saving: float
) -> Report:
    classes, paths = examples.labelled.classes, [photo.path for photo in examples.labelled.photos]
    accuracy, confusions = _assess(held_out, classes)
    close = [(paths[one], paths[other]) for one, other in _near_duplicates(task)]
    return Report(
        counts=task.counts.tolist(),
        accuracy=accuracy,
        held_out=len(held_out.labels) if held_out else 0,
        confusions=confusions,
        mislabelled=[(paths[i], classes[task.labels[i]], classes[seen]) for i, seen in _mislabelled(task, supervised)],
        duplicates=list(dict.fromkeys(examples.duplicates + close)),
        unreadable=examples.unreadable,
        unlabelled=0 if task.unlabelled is None else len(task.unlabelled),
        saving=saving,
    )


def _assess(held_out: Rows | None, classes: list[str]) -> tuple[float | None, list[tuple[str, str, int]]]:
    if held_out is None:
        return None, []
    true, guessed = held_out.labels, held_out.values.argmax(1)
    counts = np.bincount(true)
    accuracy = (np.bincount(true, guessed == true)[counts > 0] / counts[counts > 0]).mean()
    wrong = Counter((classes[one], classes[other]) for one, other in zip(true, guessed, strict=True) if one != other)
    return float(accuracy), [(*pair, count) for pair, count in wrong.most_common(_MOST_LISTED)]


def _mislabelled(task: Task, supervised: SupervisedFit) -> list[tuple[int, int]]:
    """Examples, with the class in which the others firmly put them; the surest first."""
    probabilities = softmax(usual_logit_scale(task.classes) * supervised.left_out)
    best, sure = probabilities.argmax(1), probabilities.max(1)
    doubted = np.flatnonzero((best != task.labels) & (sure > _SURE) & (task.counts[task.labels] > 2))
    return [(int(row), int(best[row])) for row in doubted[np.argsort(-sure[doubted])][:_MOST_LISTED]]


def _near_duplicates(task: Task) -> list[tuple[int, int]]:
    """Pairs that are far closer than examples usually are, such as a photo and its smaller copy."""
    if not 4 <= len(task.labels) <= _ALL_PAIRS_UP_TO:
        return []
    rows: Array = in_chunks(Normaliser.on(task.layout.final), task.features)
    distances = 1 - rows @ rows.T
    np.fill_diagonal(distances, np.inf)
    nearest, gaps = distances.argmin(1), distances.min(1)
    close = np.flatnonzero(gaps <= min(_NEAR_DUPLICATE * float(np.median(gaps)), 0.02) + 1e-5)
    return sorted({(int(min(row, nearest[row])), int(max(row, nearest[row]))) for row in close})[:_MOST_LISTED]
