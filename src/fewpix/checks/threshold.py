"""The familiarity below which a photo is unknown, judged from held-out examples and from the folder."""

import numpy as np

from fewpix.arrays import Array, class_means
from fewpix.methods.independence import tightness
from fewpix.methods.task import USUAL_FALSE_ALARMS, Rows, Task

_MARGIN = 0.86  # of the false alarms that are allowed, since a few examples estimate a tail roughly
# A held-out example lacks a share of its class's examples that a new photo has, so this many more may fall below.
_MORE_FOR_ONE_SHOT, _MORE_WITH_SUPPORT = 2.4, 0.44
_SAMENESS_SLACK = 1.5  # off the threshold, for each unit of variety that the examples lack
_USUAL_TIGHTNESS, _MOST_TIGHTNESS_SLACK = 0.5, 0.25  # without a folder, tighter classes may be look-alikes
_BURST_SLACK = 0.5  # new photos may lie five times as far from the mean as the frames of one burst
_BELOW_TYPICAL = 0.35  # from a hard class's typical photo down to where one known photo in twenty lies
_WEIGHT_DOWN, _WEIGHT_UP = 0.4, 0.3  # of the folder, which may hold the examples' own bursts and so score too well
_FEW_EXAMPLES = 4  # the folder's weight and the slack for tightness fall with more independent examples a class


def fit_threshold(task: Task, known: Array, room: float, folder: Rows | None = None) -> float:
    """`known` is the held-out examples' familiarity, and `folder` that of the self-training photos.

    At the usual false alarms, the threshold stays at least `room` under the median example.
    """
    if task.folder is None:
        known = known - _slack_for_tightness(task) * task.judged

    def from_examples(false_alarms: float) -> float:
        share = _MARGIN + _MORE_FOR_ONE_SHOT * float(np.mean(task.judged / task.group_counts[task.labels]))
        share += _MORE_WITH_SUPPORT * float(task.judged.mean()) if folder else 0
        bound = _lower_bound(known, task.judged, min(share * false_alarms, 0.5), len(task.independent))
        # To ask for more false alarms is to give up that room.
        return min(bound, float(np.median(known)) - room) if false_alarms <= USUAL_FALSE_ALARMS else bound

    threshold = from_examples(task.allowed_false_alarms)
    if len(task.independent) == 1:
        return threshold - _BURST_SLACK
    slack = 0 if task.folder is None else _SAMENESS_SLACK * task.sameness * float(task.judged.mean())
    correction = _towards_folder(task, folder, from_examples(USUAL_FALSE_ALARMS) - slack) if folder else 0
    return threshold - slack + correction


def _slack_for_tightness(task: Task) -> float:
    """An example that is judged by look-alikes scores better than a new photo of its class would."""
    rows = task.independent
    excess = tightness(task.final(task.features)[rows], task.labels[rows]) - _USUAL_TIGHTNESS
    return float(np.clip(excess, 0, _MOST_TIGHTNESS_SLACK) * min(_FEW_EXAMPLES / task.group_counts.mean(), 1))


def _lower_bound(known: Array, judged: Array, share: float, count: int) -> float:
    """The empirical quantile where `count` independent examples suffice; otherwise a bound from Student's t."""
    from scipy.special import stdtrit

    quantile = float(np.quantile(known, share, method="weibull"))
    if count * share >= 2:
        return quantile
    # An example that was left out with its whole class scores far lower, and that gap is no part of the spread.
    deviations = known - class_means(known[:, None], judged.astype(int), 2)[judged.astype(int), 0]
    spread = max(deviations.std(ddof=1), 0.05) * (1 + 1 / count) ** 0.5
    return min(quantile, float(known.mean() + stdtrit(max(count - 1, 2), share) * spread))


def _towards_folder(task: Task, folder: Rows, threshold: float) -> float:
    """By how much to move `threshold`. A few bursts say little of how a new photo scores, and the folder shows it.

    Each class counts once, so that easy empty frames cannot set the bar for animals, and by its median, which some
    strangers hardly move. The lower quartile passes over classes whose photos are all from their examples' bursts.
    """
    moves = np.zeros(task.classes)
    for label in np.unique(folder.labels):
        moves[label] = np.median(folder.values[folder.labels == label]) - _BELOW_TYPICAL - threshold
    move = float(np.quantile(moves[task.counts > 0], 0.25))
    need = min(_FEW_EXAMPLES / float(task.effective_counts.mean()), 1)
    return need * (_WEIGHT_UP if move > 0 else _WEIGHT_DOWN) * move
