"""Building the kernels that `auto`, the early exits and `suggest` share: mixtures over standardised features."""

from collections.abc import Callable

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.layout import Layout, Section
from fewpix.heads.head import Component, Kernel, Normaliser

Mixture = list[tuple[Normaliser, float]]  # each feature with its weight; the weights sum to one

SPREAD_FLOOR = 0.1  # of the mean deviation, so that a few examples cannot blow up a dimension that they agree on


def standardising(columns: slice, features: Array) -> Normaliser:
    """Fitted to `features`, `(rows, width)`."""
    rows = features[:, columns]
    spread = rows.std(0, dtype=np.float64) if len(rows) > 1 else np.zeros(1)
    if spread.mean() < 1e-6:
        return Normaliser.on(columns)
    centre, scale = rows.mean(0, dtype=np.float64), 1 / (spread + SPREAD_FLOOR * spread.mean())
    return Normaliser(columns.start, columns.stop, centre.astype(np.float32), scale.astype(np.float32))


def layer_weights(section: Section, final_share: float) -> list[tuple[slice, float]]:
    """The final feature holds what a photo means, and two inner layers how it looks."""
    inner = section.at_depths(1 / 3, 2 / 3)
    if not inner:
        return [(section.final, 1.0)]
    return [(section.final, final_share), *((columns, (1 - final_share) / len(inner)) for columns in inner)]


def subject_weights(section: Section) -> list[tuple[slice, float]]:
    return [(columns, 1 / len(section.subject)) for columns in section.subject]


def scaled(weights: list[tuple[slice, float]], factor: float) -> list[tuple[slice, float]]:
    return [(columns, factor * weight) for columns, weight in weights]


def even_weights(section: Section, subject_share: float = 0.5) -> list[tuple[slice, float]]:
    """For use without labels to weigh them by."""
    frame, subject = layer_weights(section, final_share=0.5), subject_weights(section)
    return scaled(frame, 1 - subject_share) + scaled(subject, subject_share) if subject else frame


def even_mixture(layout: Layout, features: Array) -> Mixture:
    """Every section counts the same."""
    return [
        (standardising(columns, features), weight / len(layout.sections))
        for section in layout.sections
        for columns, weight in even_weights(section)
    ]


def joined(mixture: Mixture) -> Callable[[Array], Array]:
    """Features to rows of unit length, whose dot products are the mixture's weighted cosines."""
    return lambda features: np.hstack([weight**0.5 * normaliser(features) for normaliser, weight in mixture])


def kernel_on(mixture: Mixture, rows: Array, sharpness: float = 1.0) -> Kernel:
    """A kernel with `rows`, `(keys, width)`, as its keys, and no values yet."""
    components = tuple(Component(normaliser, normaliser(rows), weight) for normaliser, weight in mixture)
    return Kernel(components, sharpness, np.empty(0))


def component_grams(normalisers: list[Normaliser], features: Array, sharpness: float) -> list[Array]:
    """Each feature's own `(rows, rows)` Gram matrix."""
    rows = features.astype(np.float32)
    kernels = (kernel_on([(normaliser, 1.0)], rows, sharpness) for normaliser in normalisers)
    return [kernel.similarities(rows).astype(np.float64) for kernel in kernels]
