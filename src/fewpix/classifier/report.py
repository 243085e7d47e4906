"""What `fit` found out: how good the classifier is, and which examples need a second look."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from fewpix.arrays import Array, in_chunks, softmax
from fewpix.classifier.examples import Examples
from fewpix.heads.calibration import usual_logit_scale
from fewpix.heads.head import Normaliser
from fewpix.intervals import Figure
from fewpix.methods.independence import MIN_UNLABELLED
from fewpix.methods.task import Rows, SupervisedFit, Task

_MOST_LISTED = 50
_MOST_NAMED = 5
_SURE = 0.8
_ALL_PAIRS_UP_TO = 8192
_NEAR_DUPLICATE = 0.15  # of the usual distance from an example to its nearest
_NOTABLE_SAMENESS = 0.1


@dataclass(frozen=True)
class Report:
    counts: list[int] = field(default_factory=list)  # examples of each class
    accuracy: float | None = None  # expected on the unlabelled photos, or else on photos like the examples
    accuracy_interval: tuple[float, float] | None = None
    advice: str | None = None  # what would give an estimate, or a better one
    held_out: int = 0
    confusions: list[tuple[str, str, int]] = field(default_factory=list)  # true class, taken for, how often
    mislabelled: list[tuple[str, str, str]] = field(default_factory=list)  # path, filed under, looks like
    duplicates: list[tuple[str, str]] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # path, reason
    unlabelled: int = 0  # photos sampled
    saving: float = 1.0  # by what factor the early exits cut the arithmetic

    @property
    def verdict(self) -> str:
        """The estimate and the advice, in words."""
        if len(self.counts) == 1 and self.advice:
            return self.advice
        estimate = "No estimate of accuracy."
        if self.accuracy is not None and self.accuracy_interval is not None:
            low, high = self.accuracy_interval
            estimate = (
                f"Estimated accuracy: {min(self.accuracy, 0.99):.0%}, likely between {low:.0%} and {high:.0%}, "
                "on photos of these classes."
            )
        return f"{estimate} {self.advice}" if self.advice else estimate


@dataclass(frozen=True)
class Findings:
    """What the examples say of a fit. `task` may lack the classes that have no examples."""

    task: Task
    supervised: SupervisedFit
    held_out: Rows | None
    accuracy: Figure | None


def compile_report(examples: Examples, task: Task, findings: Findings | None) -> Report:
    classes, paths = examples.labelled.classes, [photo.path for photo in examples.labelled.photos]
    accuracy = findings.accuracy if findings and task.counts.all() else None
    close = [(paths[one], paths[other]) for one, other in _near_duplicates(task)]
    report = Report(
        counts=task.counts.tolist(),
        accuracy=accuracy.estimate if accuracy else None,
        accuracy_interval=accuracy.interval if accuracy else None,
        advice=_advice(findings.task if findings and task.counts.all() else task, classes, accuracy is not None),
        duplicates=list(dict.fromkeys(examples.duplicates + close)),
        unreadable=examples.unreadable,
        unlabelled=0 if task.unlabelled is None else len(task.unlabelled),
    )
    if findings is None:
        return report
    if task.classes > 1 and (task.plain is not None or task.false_alarms):
        report = replace(report, advice=" ".join(filter(None, (report.advice, _on_false_alarms(task)))))
    if findings.task.classes < task.classes:
        classes = [name for name, count in zip(classes, task.counts, strict=True) if count]
    labels, held_out = findings.task.labels, findings.held_out
    return replace(
        report,
        held_out=len(held_out.labels) if held_out else 0,
        confusions=_confusions(held_out, classes) if held_out else [],
        mislabelled=[(paths[i], classes[labels[i]], classes[seen]) for i, seen in _mislabelled(findings)],
    )


def _advice(task: Task, classes: list[str], has_estimate: bool) -> str | None:
    def listed(chosen: Array) -> str:
        names = [classes[label] for label in np.flatnonzero(chosen)]
        return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")

    if task.classes == 1:
        return _on_false_alarms(task)
    if not task.counts.all():
        return f"Add examples of {listed(task.counts == 0) if task.counts.any() else 'each class'}."
    if (alike := (task.group_counts == 1) & (task.counts > 1)).any():
        return f"The examples of {listed(alike)} are near copies, or of one sitting. Add some from other occasions."
    if (task.counts == 1).any():
        return f"Add a second example of {listed(task.counts == 1) if task.counts.max() > 1 else 'each class'}."
    if task.sameness > _NOTABLE_SAMENESS:
        return "Some examples are much alike. Add some from other bursts, parts or days."
    if task.folder is None:
        return f"{MIN_UNLABELLED} or more unlabelled photos would show how typical the examples are."
    return None if has_estimate else "Add a few more examples of each class."


def _on_false_alarms(task: Task) -> str:
    """A share of one in n is sure to hold only from n − 1 independent examples."""
    counted = slice(None) if task.plain is None else [task.plain]
    allowed, count, given = (
        task.allowed_false_alarms,
        task.group_counts[counted].sum(),
        task.counts[counted].sum(),
    )
    needed = math.ceil(1 / allowed - 1 - 1e-9)
    aim = f"Up to about {100 * allowed:.2g}% of photos like the examples should be marked unknown."
    if count >= needed:
        return aim
    alike = f", as some of the {given} are near copies or of one sitting" if count < given else ""
    return f"{aim} There are too few examples to promise that: it takes {needed} independent ones, not {count}{alike}."


def _confusions(held_out: Rows, classes: list[str]) -> list[tuple[str, str, int]]:
    pairs = zip(held_out.labels, held_out.values.argmax(1), strict=True)
    wrong = Counter((classes[true], classes[guessed]) for true, guessed in pairs if true != guessed)
    return [(*pair, count) for pair, count in wrong.most_common(_MOST_LISTED)]


def _mislabelled(findings: Findings) -> list[tuple[int, int]]:
    """Examples, with the class in which the others firmly put them; the surest first."""
    task = findings.task
    probabilities = softmax(usual_logit_scale(task.classes) * findings.supervised.left_out)
    best, sure = probabilities.argmax(1), probabilities.max(1)
    doubted = np.flatnonzero((best != task.labels) & (sure > _SURE) & task.judged & (task.counts[task.labels] > 2))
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
