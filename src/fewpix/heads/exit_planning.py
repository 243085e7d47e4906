"""Choosing the early exits that save the most work within one budget for lost accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.layout import Layout, Section
from fewpix.heads.exit_teaching import INNER_LAYERS, WHOLE_PASSES, Caution, Lesson, Trial, teach
from fewpix.heads.exits import Exit
from fewpix.heads.kernels import even_weights

MIN_PHOTOS = 100
_RISKS = np.geomspace(0.3, 1e-4, 40)
_SUBJECT_SHARE = 0.7
_BALANCED_SLACK = 1.25  # on the budget where every class counts the same, since that loss rests on fewer photos
_HARMLESS_LOSS = 0.02  # if a draft took every photo
_LEAST_SHARE = 0.03  # an exit that takes fewer photos does not repay its own arithmetic
_LEAST_SAVING = 1.1


@dataclass(frozen=True)
class Plan:
    exits: tuple[Exit, ...] = ()  # on the classifier's own features
    draft_exits: dict[int, Exit] = field(default_factory=dict)  # by the draft's position
    saving: float = 1.0  # by what factor it cuts the work on the unlabelled photos


@dataclass(frozen=True)
class _Place:
    """A point at which a photo could leave."""

    trial: Trial
    cost: float  # the share of the classifier's work that is done by then; for a draft, its own work as such a share
    draft: int | None = None


def plan_exits(layout: Layout, rows: Array, lesson: Lesson, drafts: Sequence[tuple[Section, Array]] = ()) -> Plan:
    """`rows` are the lesson's features. Each of the `drafts`, cheapest first, comes with its own."""
    if lesson.unlabelled < MIN_PHOTOS:
        return Plan()
    if drafts and (plan := _plan_on_drafts(layout, rows, lesson, drafts)).draft_exits:
        return plan
    return _plan(_own_places(layout, rows, lesson, INNER_LAYERS, stages=True), lesson, INNER_LAYERS.budget)


def _plan_on_drafts(layout: Layout, rows: Array, lesson: Lesson, drafts: Sequence[tuple[Section, Array]]) -> Plan:
    total = sum(section.cost for section in layout.sections)
    places = [
        _Place(teach(own, even_weights(section, _SUBJECT_SHARE), lesson, WHOLE_PASSES), section.cost / total, number)
        for number, (section, own) in enumerate(drafts)
    ]
    later = _own_places(layout, rows, lesson, WHOLE_PASSES, stages=False)
    choices = (some for count in range(1, len(places) + 1) for some in combinations(places, count))
    budget = _draft_budget(places[-1].trial, lesson)
    return max((_plan([*some, *later], lesson, budget) for some in choices), key=lambda plan: plan.saving)


def _draft_budget(best_draft: Trial, lesson: Lesson) -> float:
    """Only a draft that is nearly as good as the classifier is often right where the two disagree."""
    doubt = 1 - lesson.answers.probabilities.max(1).mean()
    nearness = min((doubt + _HARMLESS_LOSS) / (best_draft.losses.mean() + 1e-9), 1)
    return float(max(nearness * WHOLE_PASSES.budget, INNER_LAYERS.budget))


def _own_places(layout: Layout, rows: Array, lesson: Lesson, caution: Caution, stages: bool) -> list[_Place]:
    """After each section but the last, and with `stages` also inside each."""
    points, spent = [], 0.0
    for section in layout.sections:
        for number in range(section.stages - 1) if stages else ():
            columns = section.stage(number)
            points.append((columns.stop, [(columns, 1.0)], spent + section.cost * (number + 1) / section.stages))
        spent += section.cost
        points.append((section.start + section.width, even_weights(section, _SUBJECT_SHARE), spent))
    return [
        _Place(teach(rows[:, :width], weights, lesson, caution), cost / spent) for width, weights, cost in points[:-1]
    ]


def _plan(places: list[_Place], lesson: Lesson, budget: float) -> Plan:
    """With the highest risk for one photo that keeps to the budget, and without the exits that few photos take."""
    while places:
        trials = [place.trial for place in places]
        risk = next((risk for risk in _RISKS if _loss(trials, risk, lesson) <= budget), None)
        if risk is None:
            break
        shares = [float(leaving[: lesson.unlabelled].mean()) for leaving in _leaving(trials, risk)]
        if min(shares) < _LEAST_SHARE:
            places = [place for number, place in enumerate(places) if number != np.argmin(shares)]
        elif (saving := 1 / _work(places, shares)) >= _LEAST_SAVING:
            own = tuple(place.trial.at_risk(risk) for place in places if place.draft is None)
            return Plan(
                own, {each.draft: each.trial.at_risk(risk) for each in places if each.draft is not None}, saving
            )
        else:
            break
    return Plan()


def _leaving(trials: list[Trial], risk: float) -> list[Array]:
    """For each exit, which rows it takes."""
    staying, taken = np.ones(len(trials[0].margins), bool), []
    for trial in trials:
        taken.append(staying & trial.typical & (trial.expected_losses <= risk))
        staying &= ~taken[-1]
    return taken


def _loss(trials: list[Trial], risk: float, lesson: Lesson) -> float:
    """The largest of the seen and the expected loss on the unlabelled photos, and the seen with classes balanced.

    Without the last, exits that are blind to a rare class would cost next to nothing.
    """
    pairs = list(zip(trials, _leaving(trials, risk), strict=True))
    seen = np.sum([trial.losses * leaving for trial, leaving in pairs], axis=0)
    expected = np.sum([trial.expected_losses * leaving for trial, leaving in pairs], axis=0)
    probabilities = lesson.answers.probabilities
    balanced = np.average(seen, weights=1 / np.bincount(probabilities.argmax(1))[probabilities.argmax(1)])
    photos = slice(lesson.unlabelled)
    return float(max(seen[photos].mean(), expected[photos].mean(), balanced / _BALANCED_SLACK))


def _work(places: list[_Place], shares: list[float]) -> float:
    """For the average photo, as a share of the full classifier's."""
    work, staying = 0.0, 1.0
    for place, share in zip(places, shares, strict=True):
        work += place.cost * (share if place.draft is None else staying)
        staying -= share
    return work + staying
