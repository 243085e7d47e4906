"""Figures with 95% intervals."""

from dataclasses import dataclass

TAIL = 0.025  # the chance on each side


@dataclass(frozen=True)
class Figure:
    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.4g} ({self.low:.4g} to {self.high:.4g})"

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def times(self, factor: float) -> "Figure":
        return Figure(factor * self.estimate, factor * self.low, factor * self.high)


def share(hits: float, trials: float) -> Figure:
    """Clopper and Pearson's interval, which holds even for rare events. An effective count need not be whole."""
    from scipy.special import betaincinv

    low = float(betaincinv(hits, trials - hits + 1, TAIL)) if hits > 0 else 0.0
    high = float(betaincinv(hits + 1, trials - hits, 1 - TAIL)) if hits < trials else 1.0
    return Figure(hits / trials, low, high)
