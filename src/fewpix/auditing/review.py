"""How far down a ranking a person must check.

A hundred checked rows cannot show by themselves that under 2% of the rest are wrong. So they correct the stated
probabilities, through a Bayesian logistic curve with a floor for the cases that the classifier cannot see coming.
"""

from collections.abc import Callable

import numpy as np

from fewpix.arrays import Array

_ASSURANCE = 0.95
_CURVES, _DRAWS = 8000, 1000
_BINS = 300
_LEAST_CHANCE = 1e-5
_SHIFT_SPREAD = 1.5  # in log odds
_SLOPE, _PIVOT = (0.75, 0.35), -1.0  # its mean and spread, and the log odds that it leaves as they are
_FLOOR = (0.015, 0.6)  # of the stated rate of mistakes
_LEAST_MISTAKES = 0.02
_STRETCHES, _BUMP_SPREAD = 6, 0.8  # mistakes come in clusters, so each stretch of the ranking may leave the curve
# A ranking that needs more of its length checked is weak, and the few rows left may be one burst of bold mistakes.
_MOST_TRUSTED = 0.8


def how_many(chances: Array, checked: Array, events: Array, may_remain: Callable[[Array], Array | float]) -> int:
    """The length of the start of the rows that very likely leaves few enough events unchecked.

    The rows are in falling order of their stated `chances` of an event. `events` says which of the `checked` positions
    had one, and `may_remain` how many may be left, given how many there are in all.
    """
    from scipy.special import expit, logit

    rng, odds = np.random.default_rng(0), logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    bins = np.arange(len(chances)) * min(_BINS, len(chances)) // len(chances)
    sizes = np.bincount(bins)
    tried, hits = (np.bincount(bins[checked], each, len(sizes)) for each in (None, events))
    shift, slope = rng.normal(0, _SHIFT_SPREAD, (_CURVES, 1)), rng.normal(*_SLOPE, (_CURVES, 1)).clip(min=0)
    stated_mistakes = max(float(np.minimum(chances, 1 - chances).mean()), _LEAST_MISTAKES * chances.mean())
    floor = np.exp(rng.uniform(np.log(_FLOOR[0]), np.log(_FLOOR[1]), (_CURVES, 1))) * expit(
        logit(stated_mistakes) + shift
    )
    bumps = rng.normal(0, _BUMP_SPREAD, (_CURVES, _STRETCHES))[:, np.arange(len(sizes)) * _STRETCHES // len(sizes)]
    curve = floor + (1 - floor) * expit(_PIVOT + shift + slope * (np.bincount(bins, odds) / sizes - _PIVOT))
    rates = expit(logit(curve) + bumps)
    rates = rates.clip(1e-9, 1 - 1e-9)
    log_likelihood = np.log(rates) @ hits + np.log1p(-rates) @ (tried - hits)
    posterior = np.exp(log_likelihood - log_likelihood.max())
    hidden = rng.binomial(sizes - tried, rates[rng.choice(_CURVES, _DRAWS, p=posterior / posterior.sum())])
    remaining = hidden[:, ::-1].cumsum(1)[:, ::-1]  # if checking stops before each bin
    enough = (remaining <= may_remain(remaining[:, :1] + events.sum())).mean(0) >= _ASSURANCE
    length = int(sizes[~enough].sum())
    return length if length <= _MOST_TRUSTED * len(chances) else len(chances)
