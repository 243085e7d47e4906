"""Choosing a method's settings: on the validation photos if there are any, otherwise on folds of the examples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from fewpix.arrays import Array
from fewpix.heads.head import Head
from fewpix.methods.task import Fitted, Rows, Settings, Task

Grid = Mapping[str, Sequence[float]]

_ENOUGH_HELD_OUT = 400  # further folds would cost more than they tell


class Family:
    """A method that is fitted to one task but for its settings."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def head(self, settings: Settings) -> Head:
        raise NotImplementedError

    def sweep(self, features: Array, grid: Grid) -> Iterator[Array]:
        """Scores at each of `points(grid)`. A family overrides this where neighbouring points share work."""
        return (self.head(settings).scores(features) for settings in points(grid))


def points(grid: Grid) -> Iterator[Settings]:
    return (dict(zip(grid, map(float, values), strict=True)) for values in product(*grid.values()))


def trials(task: Task, folds: int) -> Iterator[tuple[Task, Rows]]:
    """Tasks to fit, each with photos to score. A group is held out whole, and a class always keeps one."""
    if task.validation is not None and len(task.validation.labels):
        yield task, task.validation
        return
    ranks, total = task.group_ranks(), 0
    for fold in range(folds):
        held = (ranks % 4 == fold) & task.judged
        if held.any() and total < _ENOUGH_HELD_OUT:
            total += held.sum()
            yield task.subset(~held), Rows(task.features[held], task.labels[held])


def search(
    task: Task,
    family: Callable[[Task], Family],
    grid: Grid,
    default: Settings,
    folds: int = 4,
    prefer: Settings | None = None,
) -> Fitted:
    """The most accurate point of the grid; of equals, the nearest to `prefer`, or else to `default`.

    `default` stands where nothing can be held out, as at one shot. Settings that the user fixed are kept.
    """
    fixed = {name: task.settings[name] for name in grid if name in task.settings}
    grid = {name: [fixed[name]] if name in fixed else values for name, values in grid.items()}
    choices = list(points(grid))
    tried = [(family(part), held) for part, held in trials(task, folds)] if len(choices) > 1 or task.assess else []
    chosen, held_out = choices[0] if len(choices) == 1 else default | fixed, None
    if tried:
        right = sum(
            np.array([np.count_nonzero(scores.argmax(1) == held.labels) for scores in member.sweep(held.values, grid)])
            for member, held in tried
        )
        best = [choices[i] for i in np.flatnonzero(right == np.max(right))]
        chosen = min(best, key=lambda settings: _steps_between(settings, prefer or default, grid))
        single = {name: [value] for name, value in chosen.items()}
        scores = [next(member.sweep(held.values, single)) for member, held in tried]
        held_out = Rows(np.concatenate(scores), np.concatenate([held.labels for _, held in tried]))
    whole = tried[0][0] if tried and tried[0][0].task is task else family(task)
    return Fitted(whole.head(chosen), chosen, held_out)


def _steps_between(one: Settings, other: Settings, grid: Grid) -> int:
    def place(settings: Settings, name: str) -> int:
        return int(np.abs(np.asarray(grid[name]) - settings[name]).argmin())

    return sum((place(one, name) - place(other, name)) ** 2 for name in grid)
