"""Estimating accuracy with no new labels, and making confidence agree with it. docs/methods.md states the rules."""

import math
from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array, in_chunks, softmax
from fewpix.checks.rehearsal import rehearse
from fewpix.heads.calibration import fit_logit_scale, logit_scale_for
from fewpix.intervals import Figure
from fewpix.methods.task import Fitted, Rows, SupervisedFit, Task

_EVIDENCE_WEIGHT = 0.55  # on each of two log odds
_LEAST_DOUBT = 0.002
_SAMENESS_PENALTY = 2.0  # in log odds
_LEAST_JUDGED = 0.8  # of the classes, for held-out examples to speak for them all
_WIDEST = 0.7  # an interval wider than this tells nothing


@dataclass(frozen=True)
class Calibration:
    logit_scale: float
    accuracy: Figure | None = None  # `None` where the examples cannot tell


def calibrate(task: Task, fitted: Fitted, supervised: SupervisedFit, spread: float) -> Calibration:
    """`spread` is how far, as a log factor, held-out examples may plausibly move the method's logit scale."""
    held_out, scale = fitted.held_out, fitted.logit_scale
    if task.classes == 1:
        return Calibration(scale)
    if held_out is not None:
        scale = fit_logit_scale(held_out.values, held_out.labels, scale, spread)
    if fitted.self_training is not None and task.folder is not None:
        if task.variety >= 1:  # the examples may be the folder's hardest photos, as a person's corrections are
            scale = max(scale, fitted.logit_scale)
        sure = softmax(scale * in_chunks(supervised.head.formula, task.folder)).max(1).mean()
        evidence = _log_odds(rehearse(task, fitted.self_training)) + _log_odds(sure)
        # Self-training adds most where the names explain least.
        accuracy = _from_log_odds(_EVIDENCE_WEIGHT * evidence - supervised.agreement**2)
        scale = logit_scale_for(in_chunks(fitted.head.formula, task.folder), accuracy, scale)
        figure = _with_folder(task, accuracy) if task.judged.any() else None
    else:
        enough = np.mean(task.group_counts > 1) >= _LEAST_JUDGED
        figure = _from_held_out(task, held_out, scale) if held_out is not None and enough else None
    return Calibration(scale, figure if figure and figure.high - figure.low <= _WIDEST else None)


def _with_folder(task: Task, accuracy: float) -> Figure:
    assert task.folder is not None
    variance = 0.6**2 / task.effective_counts.sum() + 0.5 / len(task.folder)
    return _widened(accuracy, below=1.2 * math.sqrt(variance + 0.04**2), above=math.sqrt(variance + 0.08**2))


def _from_held_out(task: Task, held_out: Rows, scale: float) -> Figure:
    """The mean of the share right and the mean confidence, which is steadier than either."""
    right, sure = held_out.values.argmax(1) == held_out.labels, softmax(scale * held_out.values).max(1)
    accuracy = _mean_over_classes((right + sure) / 2, held_out.labels)
    accuracy = _from_log_odds(_log_odds(accuracy) - _SAMENESS_PENALTY * task.sameness)
    shots = float(task.effective_counts.mean())
    variance = 0.8**2 / min(shots * task.classes, len(right)) + 0.1**2
    # Without a folder, nothing shows whether the examples were picked to look alike.
    unseen_sameness = 1.0 if task.folder is None else min(4 * task.sameness, 1.0)
    below, above = variance + unseen_sameness**2 / shots, variance + (0.5 / shots) ** 2
    return _widened(accuracy, math.sqrt(below), math.sqrt(above))


def _mean_over_classes(values: Array, labels: Array) -> float:
    counts = np.bincount(labels)
    return float((np.bincount(labels, values)[counts > 0] / counts[counts > 0]).mean())


def _widened(accuracy: float, below: float, above: float) -> Figure:
    """By angles on the arcsine scale, where a share's error is about the same at any level; outwards to a percent."""
    angle = math.asin(math.sqrt(accuracy))
    low, high = (math.sin(min(max(each, 0), math.pi / 2)) ** 2 for each in (angle - below, angle + above))
    return Figure(accuracy, math.floor(100 * low) / 100, math.ceil(100 * high) / 100)


def _log_odds(share: float) -> float:
    return math.log((share + _LEAST_DOUBT) / (1 - share + _LEAST_DOUBT))


def _from_log_odds(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))
