"""Tags: a logistic model for each, on its name's score and on a kernel ridge over the examples."""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, in_chunks, sigmoid
from fewpix.datasets.tagged import HAS, UNSTATED
from fewpix.encoders.layout import Layout
from fewpix.heads.head import Head, Prior
from fewpix.heads.kernels import even_mixture
from fewpix.heads.ridge import KernelRidge

_FRAME_WEIGHT = 0.4  # beside the best patches'
_SHARED_FRAME = 0.5  # of the other tags' mean logit for the whole frame, which is taken off
_SLOPE, _MIDDLE = 0.6, 9.7  # from a name's score to log odds
_NOISE = 0.03
_USUAL_SHARE = 0.1  # of photos that have a tag of which nothing else is known
_UNSTATED_WEIGHT, _UNSTATED_DOUBT = 0.3, 1.0  # a guess counts for less, and is lower by these log odds
# The factors on the name's log odds and on the kernel, and the bias: their spread for all tags together, and for each.
_SPREADS = np.array([[0.3, 3.0, 1.0], [0.1, 0.5, 0.7]])
_KERNEL_FACTORS = (10.0, 6.0)  # without a name, and with one


def fit(layout: Layout, named: Array, features: Array, truth: Array, groups: Array) -> Head:
    """Its scores are log odds. `named` says which tags have scores for their names among the features."""
    prior = presence_prior(layout, named)
    if not len(features):
        return Head(layout.width, prior)
    assert prior.bias is not None
    odds, unstated = in_chunks(prior, features), truth == UNSTATED
    targets = np.where(unstated, sigmoid(odds - _UNSTATED_DOUBT), truth)
    ridge = KernelRidge(even_mixture(layout, features), features, np.full(len(features), _NOISE), truth.argmax(1))
    kernel, left_out = ridge.solve(targets - targets.mean(0), groups)
    # With no photo that has a tag, or none that may lack it, the examples cannot weigh its name.
    weights = np.where(unstated, _UNSTATED_WEIGHT, 1.0) * (truth == HAS).any(0) * (truth != HAS).any(0)
    # A tag's only burst, when held out, would speak against the kernel.
    in_one_group = np.array([len(np.unique(groups[has])) == 1 for has in (truth == HAS).T])
    weights *= ~in_one_group * ~(truth[:, in_one_group] == HAS).any(1, keepdims=True)
    usual = np.stack([np.ones(len(named)), np.take(_KERNEL_FACTORS, named.astype(int)), np.zeros(len(named))])
    on_name, on_kernel, bias = _calibrate(np.stack([odds, left_out, np.ones_like(odds)]), targets, weights, usual)
    prior = replace(prior, weight=on_name[:, None] * prior.weight, bias=on_name * prior.bias + bias)
    return Head(layout.width, prior, (replace(kernel, values=on_kernel * kernel.values),))


def presence_prior(layout: Layout, named: Array) -> Prior:
    """The log odds that a photo shows each class that is `named`, from the scores among its features."""
    columns, tags = layout.main.scores, len(named)
    weight = np.zeros((tags, columns.stop - columns.start))
    if weight.size:
        others = named * (1 - np.eye(tags)) / max(named.sum() - 1, 1)
        weight = (
            _SLOPE * named[:, None] * np.hstack([np.eye(tags), _FRAME_WEIGHT * (np.eye(tags) - _SHARED_FRAME * others)])
        )
    else:
        columns, weight = layout.final, np.zeros((tags, layout.final_width))
    bias = np.where(named, -_SLOPE * _MIDDLE, np.log(_USUAL_SHARE / (1 - _USUAL_SHARE)))
    return Prior(columns.start, columns.stop, weight.astype(np.float32), bias.astype(np.float32), normalise=False)


def _calibrate(terms: Array, targets: Array, weights: Array, usual: Array) -> Array:
    """Hierarchical Platt scaling: the likeliest factors, `(terms, tags)`, on `(terms, examples, tags)`."""
    from scipy.optimize import minimize

    def factors(deviations: Array) -> Array:
        shared, own = np.split(deviations.reshape(len(terms), -1), [1], axis=1)
        return np.asarray(usual + _SPREADS[0, :, None] * shared + _SPREADS[1, :, None] * own)

    def loss(deviations: Array) -> tuple[float, Array]:
        odds = np.einsum("ket,kt->et", terms, factors(deviations))
        slopes = np.einsum("ket,et->kt", terms, weights * (sigmoid(odds) - targets))
        gradient = np.column_stack([_SPREADS[0] * slopes.sum(1), _SPREADS[1, :, None] * slopes])
        misfit = (weights * (np.logaddexp(0, odds) - targets * odds)).sum()
        return float(misfit + deviations @ deviations / 2), gradient.ravel() + deviations

    found = minimize(loss, np.zeros(usual.size + len(terms)), jac=True, method="L-BFGS-B").x
    return np.maximum(factors(found), np.array([[0], [0], [-np.inf]])).astype(np.float32)
