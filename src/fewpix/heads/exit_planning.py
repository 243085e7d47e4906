"""Teaching early exits with the full classifier's answers, and keeping them within one budget for lost accuracy."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from fewpix.arrays import Array, margin, one_hot, softmax
from fewpix.encoders.layout import Layout
from fewpix.heads.calibration import fit_logit_scale, usual_logit_scale
from fewpix.heads.exits import Exit
from fewpix.heads.kernels import even_weights, standardising
from fewpix.heads.model import Model
from fewpix.heads.ridge import KernelRidge, spread_evenly

MIN_PHOTOS = 100
BUDGET = 0.004  # the expected loss of accuracy from all exits together
_MAX_EXAMPLES = 1000
_NOISE = 0.01
_SOFTENING = 0.4  # a power on the full classifier's probabilities, so that an exit also learns the runners-up
_UNUSUAL = 0.02  # the share of the checked photos, at the edge of each test, that count as unlike the rest
_STRANGERS_LET_BY = 0.02  # by the test of similarity alone
_STRANGER_LOSS = 0.5  # for each unit of familiarity below zero: most photos just under it are of a known class
_NEARNESS_WEIGHT = 0.6
_LEAST_SHARE = 0.03  # an exit that takes fewer photos does not repay its own arithmetic
_LEAST_SAVING = 1.1


@dataclass(frozen=True)
class _Place:
    """A point at which a photo could leave."""

    weights: list[tuple[slice, float]]  # the features that an exit there reads
    width: int  # of all the features up to it
    cost: float  # the share of the arithmetic that is spent by then


@dataclass(frozen=True)
class _Trial:
    """One exit, and how it does on each photo when that photo is left out."""

    exit: Exit
    cost: float
    typical: Array
    margins: Array
    losses: Array
    curve: tuple[float, float]  # the expected loss is expit(curve[0] − curve[1] · margin)

    def least_margin(self, risk: float) -> float:
        return max((self.curve[0] - float(logit(risk))) / self.curve[1], 0.0)


def plan_exits(model: Model, layout: Layout, examples: Array, labels: Array, photos: Array) -> tuple[Model, float]:
    """The model with the exits that pay, and by what factor they cut the arithmetic on the unlabelled `photos`.

    `examples` and `photos` are features, `(rows, width)`.
    """
    if len(photos) < MIN_PHOTOS:
        return model, 1.0
    rows = np.concatenate([photos, examples[spread_evenly(labels, _MAX_EXAMPLES)]])
    teacher = model.predict(rows)
    trials = [_teach(place, rows, teacher.probabilities, teacher.familiarity) for place in _places(layout)]
    while trials:
        risks = [risk for risk in np.geomspace(1e-4, 0.2, 40) if _cascade(trials, risk, len(photos))[1] <= BUDGET]
        if not risks:
            break
        shares = _cascade(trials, max(risks), len(photos))[0]
        if min(shares) < _LEAST_SHARE:
            del trials[int(np.argmin(shares))]
            continue
        saving = 1 / (1 - sum(share * (1 - trial.cost) for share, trial in zip(shares, trials, strict=True)))
        if saving < _LEAST_SAVING:
            break
        exits = tuple(replace(trial.exit, least_margin=trial.least_margin(max(risks))) for trial in trials)
        return replace(model, exits=exits), saving
    return model, 1.0


def _places(layout: Layout) -> list[_Place]:
    """After each stage of each section, but for the very end."""
    places, spent, total = [], 0.0, sum(section.cost for section in layout.sections)
    for section in layout.sections:
        for number in range(section.stages - 1):
            columns, cost = section.stage(number), spent + section.cost * (number + 1) / section.stages
            places.append(_Place([(columns, 1.0)], columns.stop, cost / total))
        spent += section.cost
        places.append(_Place(even_weights(section), section.start + section.width, spent / total))
    return places[:-1]


def _teach(place: _Place, rows: Array, probabilities: Array, familiarity: Array) -> _Trial:
    classes, best = probabilities.shape[1], probabilities.argmax(1)
    mixture = [(standardising(columns, rows), weight) for columns, weight in place.weights]
    ridge = KernelRidge(mixture, rows, np.full(len(rows), _NOISE), best)
    # Small classes get taller targets, as in `auto`, so that a common class does not swallow a rare one.
    counts = one_hot(best, classes).sum(0) + 1
    heights = (np.average(counts, weights=counts) / counts) ** 0.25
    softened = softmax(_SOFTENING * np.log(probabilities + 1e-30))
    kernel, left_out = ridge.solve(np.column_stack([softened * heights - 1 / classes, familiarity]))
    scores, guessed = left_out[:, :-1], left_out[:, -1]
    similarity = (ridge.gram - np.eye(len(rows), dtype=np.float32)).max(1)
    # To the other classes' photos, each class is a stranger, which shows how near a real one may come.
    foreign = np.where(best[:, None] == best, 0, ridge.gram).max(1)
    each = Exit(
        place.width,
        kernel,
        logit_scale=fit_logit_scale(scores, probabilities, usual_logit_scale(classes), spread=1.0),
        least_margin=0.0,
        least_familiarity=float(1.5 * np.std(guessed - familiarity)),
        least_similarity=float(max(np.quantile(similarity, _UNUSUAL), np.quantile(foreign, 1 - _STRANGERS_LET_BY))),
        most_deviation=np.inf,
        usual_similarity=float(np.median(similarity)),
        nearness_weight=_NEARNESS_WEIGHT,
    )
    deviation = each.deviation(rows.astype(np.float32))
    each = replace(each, most_deviation=float(np.quantile(deviation, 1 - _UNUSUAL)))
    # Where the two disagree, the full classifier's probabilities say how much accuracy is likely lost.
    losses = probabilities.max(1) - probabilities[np.arange(len(rows)), scores.argmax(1)]
    losses = np.maximum(losses, np.minimum(-_STRANGER_LOSS * familiarity, 0.5))
    typical, margins = each.is_typical(each.corrected(guessed, similarity), similarity, deviation), margin(scores)
    curve = _loss_curve(margins[typical], losses[typical])
    return _Trial(each, place.cost, typical=typical, margins=margins, losses=losses, curve=curve)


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


def _cascade(trials: list[_Trial], risk: float, photos: int) -> tuple[list[float], float]:
    """Each exit's share of the unlabelled photos, and the loss on them: the larger of the seen and the expected."""
    staying, shares, seen, expected = np.ones(photos, bool), [], 0.0, 0.0
    for trial in trials:
        margins = trial.margins[:photos]
        leaving = staying & trial.typical[:photos] & (margins >= trial.least_margin(risk))
        staying &= ~leaving
        shares.append(float(leaving.mean()))
        seen += trial.losses[:photos][leaving].sum()
        expected += expit(trial.curve[0] - trial.curve[1] * margins[leaving]).sum()
    return shares, max(seen, expected) / photos
