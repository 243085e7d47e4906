"""The threshold on the anomaly score, above which a photo of the plain class is unknown."""

import numpy as np

from fewpix.arrays import Array, one_hot
from fewpix.heads.novelty import AnomalyTest
from fewpix.methods.task import Task

_EXAMPLES_IN_TAIL = 3
_BLEMISH_SCORE, _BLEMISH_DEVIATIONS = -0.25, 2.2  # where one good photo in twenty usually lies
_ANOMALY_SPREADS = (0.1, 0.35)
_LEAD = 40.0
_USUAL_WEIGHT = 10  # in examples


def fit_anomaly_test(task: Task) -> AnomalyTest | None:
    """The plain class's examples must have been scored as new photos are: by a bank without their own patches."""
    if task.plain is None or task.counts[task.plain] < 2:
        return None
    column, own = task.layout.sections[0].scores.start, task.labels == task.plain
    scores = task.features[own, column].astype(np.float64)
    threshold = task.anomaly_threshold
    if threshold is None:
        threshold = _anomaly_bound(scores, task.allowed_false_alarms, int(task.group_counts[task.plain]))
    # A few examples of defects must not cost the plain class the photos in which nothing stands out. Many may.
    lead = _LEAD / max(int((~own).sum()), 2)
    return AnomalyTest(column, one_hot(np.array(task.plain), task.classes), threshold, lead)


def _anomaly_bound(scores: Array, share: float, count: int) -> float:
    """The empirical quantile where `count` independent examples suffice; otherwise that of an exponential tail.

    A few examples seldom show the harmless blemishes that make the tail, so their spread is pulled towards the one
    that would reach a usual blemish's score.
    """
    if count * share >= _EXAMPLES_IN_TAIL:
        return float(np.quantile(scores, 1 - share, method="weibull"))
    usual = np.clip((_BLEMISH_SCORE - scores.mean()) / _BLEMISH_DEVIATIONS, *_ANOMALY_SPREADS)
    variance = ((count - 1) * scores.var(ddof=1) + _USUAL_WEIGHT * usual**2) / (count - 1 + _USUAL_WEIGHT)
    return float(scores.mean() + _BLEMISH_DEVIATIONS / 2 * variance**0.5 * (-np.log(share) - 1))
