"""Teaching one early exit with the full classifier's answers, and trying it on photos that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from fewpix.arrays import Array, margin, one_hot, softmax
from fewpix.heads.calibration import fit_logit_scale, usual_logit_scale
from fewpix.heads.exits import Exit
from fewpix.heads.kernels import standardising
from fewpix.heads.model import Prediction
from fewpix.heads.ridge import KernelRidge

_NOISE = 0.01
_SOFTENING = 0.4  # a power on the full classifier's probabilities, so that an exit also learns the runners-up
_UNUSUAL = 0.02  # the share of the checked photos, at the edge of each test, that count as unlike the rest
_UNDER_CEILING = 0.04  # the share whose best score is so low that they may be strangers
_CEILING_STEEPNESS = 1.2


@dataclass(frozen=True)
class Caution:
    budget: float  # the expected loss of accuracy from all exits together
    strangers_let_by: float  # by the test of similarity alone
    familiarity_margin: float  # in deviations of the exit's error
    stranger_loss: float  # for each unit of familiarity below zero: most photos just under it are of a known class
    nearness_weight: float = 0.0
    has_ceiling: bool = False


# An inner layer has less to go by than the classifier, and sees a stranger of a similar texture as known.
INNER_LAYERS = Caution(0.004, strangers_let_by=0.02, familiarity_margin=1.5, stranger_loss=0.5, nearness_weight=0.6)
# Where another encoder disagrees with the classifier, it is often the one that is right, so less is lost than expected.
WHOLE_PASSES = Caution(0.012, strangers_let_by=0.25, familiarity_margin=0.5, stranger_loss=1.0, has_ceiling=True)


@dataclass(frozen=True)
class Lesson:
    """The rows that exits learn from: unlabelled photos, then examples."""

    answers: Prediction  # the full classifier's
    groups: Array  # rows that are left out together
    unlabelled: int


@dataclass(frozen=True)
class Trial:
    """One exit, and how it does on each row when that row is left out."""

    exit: Exit
    typical: Array
    margins: Array
    losses: Array
    curve: tuple[float, float]  # the expected loss is expit(curve[0] − curve[1] · margin)

    @property
    def expected_losses(self) -> Array:
        return np.asarray(expit(self.curve[0] - self.curve[1] * self.margins))

    def at_risk(self, risk: float) -> Exit:
        """The exit that takes the photos whose expected loss is at most `risk`."""
        return replace(self.exit, least_margin=max((self.curve[0] - float(logit(risk))) / self.curve[1], 0.0))


def teach(rows: Array, weights: list[tuple[slice, float]], lesson: Lesson, caution: Caution) -> Trial:
    """An exit that reads the `weights`' columns of `rows`, `(rows, width)`, and stands after their last column."""
    probabilities, familiarity = lesson.answers.probabilities, lesson.answers.familiarity
    classes, best = probabilities.shape[1], probabilities.argmax(1)
    mixture = [(standardising(columns, rows), weight) for columns, weight in weights]
    ridge = KernelRidge(mixture, rows, np.full(len(rows), _NOISE), best)
    # Small classes get taller targets, as in `auto`, so that a common class does not swallow a rare one.
    counts = one_hot(best, classes).sum(0) + 1
    heights = (np.average(counts, weights=counts) / counts) ** 0.25
    softened = softmax(_SOFTENING * np.log(probabilities + 1e-30))
    kernel, left_out = ridge.solve(np.column_stack([softened * heights - 1 / classes, familiarity]), lesson.groups)
    scores, key_scores = left_out[:, :-1], ridge.gram @ kernel.values[:, :-1]
    similarity = np.where(lesson.groups[:, None] == lesson.groups, 0, ridge.gram).max(1)
    # To the other classes' photos, each class is a stranger, which shows how near a real one may come.
    foreign = np.quantile(np.where(best[:, None] == best, 0, ridge.gram).max(1), 1 - caution.strangers_let_by)
    each = Exit(
        rows.shape[1],
        kernel,
        logit_scale=fit_logit_scale(scores, probabilities, usual_logit_scale(classes), spread=1.0),
        least_margin=0.0,
        least_familiarity=float(caution.familiarity_margin * np.std(left_out[:, -1] - familiarity)),
        least_similarity=float(max(np.quantile(similarity, _UNUSUAL), foreign)),
        most_deviation=np.inf,
        usual_similarity=float(np.median(similarity)),
        nearness_weight=caution.nearness_weight,
        ceiling=_ceiling(scores.max(1), familiarity) if caution.has_ceiling else None,
        key_logit_scale=fit_logit_scale(key_scores, probabilities, usual_logit_scale(classes), spread=1.0),
    )
    deviation = each.deviation(rows.astype(np.float32))
    each = replace(each, most_deviation=float(np.quantile(deviation, 1 - _UNUSUAL)))
    # Where the two disagree, the full classifier's probabilities say how much accuracy is likely lost.
    losses = probabilities.max(1) - probabilities[np.arange(len(rows)), scores.argmax(1)]
    losses = np.maximum(losses, np.minimum(-caution.stranger_loss * familiarity, 0.5))
    typical, margins = each.judge(left_out, similarity, deviation)[0], margin(scores)
    return Trial(each, typical, margins, losses, curve=_loss_curve(margins[typical], losses[typical]))


def _ceiling(best_scores: Array, familiarity: Array) -> tuple[float, float]:
    """A kind of stranger that no checked photo showed gets a usual familiarity from the kernel, but a low score."""
    low, middle = np.quantile(best_scores, [_UNDER_CEILING, 0.5])
    slope = _CEILING_STEEPNESS * max(np.median(familiarity), familiarity.std()) / max(middle - low, 1e-3)
    return float(slope), float(-slope * low)


def _loss_curve(margins: Array, losses: Array) -> tuple[float, float]:
    """A logistic fit. Two made-up points keep it cautious when the sample happens to hold no disagreement."""
    margins, losses = (
        np.append(margins, [0, np.quantile(margins, 0.1) if len(margins) else 1]),
        np.append(losses, [1, 0.5]),
    )

    def misfit(curve: Array) -> float:
        odds = curve[0] - curve[1] * margins
        return float((np.logaddexp(0, odds) - losses * odds).sum())

    height, slope = minimize(misfit, [0.0, 5.0], bounds=[(-3, 5), (0.5, 60)]).x
    return float(height), float(slope)
