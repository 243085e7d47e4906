"""An evaluation in sentences and tables, for the terminal and the HTML report alike."""

from dataclasses import dataclass
from typing import Any

from fewpix.classifier.evaluation import Evaluation
from fewpix.classifier.tag_evaluation import TagEvaluation
from fewpix.errors import counted
from fewpix.heads.model import TAG_CUT
from fewpix.intervals import share

_HIGH_RECALL = 0.9


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[object]]


def percent(value: float | None, interval: tuple[float, float] | None = None) -> str:
    span = f" ({100 * interval[0]:.0f}–{100 * interval[1]:.0f})" if interval else ""
    return "–" if value is None else f"{value:.1%}{span}"


def sentences(evaluation: Evaluation | TagEvaluation) -> list[str]:
    """The first is the headline."""
    if isinstance(evaluation, TagEvaluation):
        return _on_tags(evaluation)
    calibration = evaluation.calibration
    lines = [
        f"Accuracy {percent(evaluation.accuracy, evaluation.accuracy_interval)} "
        f"on {counted(evaluation.count, 'photo')}. "
        f"Balanced accuracy {percent(evaluation.balanced_accuracy, evaluation.balanced_accuracy_interval)}. "
        "Brackets hold 95% intervals.",
        f"Mean confidence {percent(calibration['mean_confidence'])}, "
        f"with a calibration error of {calibration['calibration_error']:.3f}.",
    ]
    if len(evaluation.classes) == 1:  # every label is right, and only `unknown` says anything
        marked = share(sum(bool(answer.row.unknown) for answer in evaluation.answers), evaluation.count)
        lines = [f"False alarms on {counted(evaluation.count, 'photo')}: {percent(marked.estimate, marked.interval)}."]
    if found := evaluation.detection:
        lines.append(
            f"Marked unknown: {percent(found['caught'], found['caught_interval'])} "
            f"of the {counted(found['count'], 'photo')} of classes that it lacks, "
            f"and {percent(found['false_alarms'], found['false_alarms_interval'])} of the others. "
            f"AUROC {found['auroc']:.3f}."
        )
    return lines


def _on_tags(evaluation: TagEvaluation) -> list[str]:
    found = evaluation.to_dict()
    return [
        f"Mean average precision {percent(found['mean_average_precision'])} on {counted(evaluation.count, 'photo')}.",
        f"Mean F1 {percent(found['f1'])} at the cut of {TAG_CUT:g}; {percent(found['f1_at_best_cut'])} at the best, "
        f"{found['best_cut']:g}. Every tag is right on {percent(found['accuracy'], found['accuracy_interval'])}.",
        *(
            [f"Left out, since the classifier lacks them: {', '.join(evaluation.ignored)}."]
            if evaluation.ignored
            else []
        ),
    ]


def tables(evaluation: Evaluation | TagEvaluation) -> list[Table]:
    """Those that have rows."""
    classes = Table(
        "Classes",
        ["Class", "Photos", "Recall", "Precision", "F1", "Avg. precision", f"Precision at {_HIGH_RECALL:.0%} recall"],
        [[name, each["count"], *_class_figures(each)] for name, each in evaluation.per_class.items()],
    )
    if isinstance(evaluation, TagEvaluation):
        return [classes]
    strangers = Table(
        "Classes that the classifier lacks",
        ["Stranger", "Photos", "Marked unknown", "The others passed as"],
        [
            [name, each["count"], percent(each["caught"]), _commonest(each["passed_as"])]
            for name, each in (evaluation.detection or {}).get("per_class", {}).items()
        ],
    )
    calibration = Table(
        "Calibration",
        ["Confidence", "Photos", "Mean confidence", "Accuracy"],
        [
            [f"{each['from']:g}–{each['to']:g}", each["count"], percent(each["confidence"]), percent(each["accuracy"])]
            for each in evaluation.calibration["calibration"]
        ],
    )
    groups = Table(
        "Groups",
        ["Group", "Photos", "Accuracy"],
        [
            [name, each["count"], percent(each["accuracy"], each["accuracy_interval"])]
            for name, each in evaluation.groups.items()
        ],
    )
    every = [classes, strangers, calibration, groups] if len(evaluation.classes) > 1 else [strangers]
    return [table for table in every if table.rows]


def _commonest(labels: dict[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in list(labels.items())[:3])


def _class_figures(figures: dict[str, Any]) -> list[str]:
    curve = {point["recall"]: point["precision"] for point in figures["precision_recall"]}
    return [
        percent(figures["recall"], figures["recall_interval"]),
        percent(figures["precision"], figures["precision_interval"]),
        percent(figures["f1"]),
        percent(figures["average_precision"]),
        percent(curve.get(_HIGH_RECALL)),
    ]


def most_confused(evaluation: Evaluation, count: int) -> list[int]:
    """The classes to show in a matrix that has room for `count`, in their usual order."""
    matrix = evaluation.confusion
    errors = matrix.sum(0) + matrix.sum(1) - 2 * matrix.diagonal()
    return sorted((-errors).argsort(kind="stable")[:count].tolist())
