"""How much each feature counts in `auto`'s kernel: the whole frame's layers, the subject, and a close-up of it."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.layout import Layout
from fewpix.heads.kernels import Mixture, component_grams, layer_weights, scaled, standardising, subject_weights
from fewpix.heads.ridge import RidgeSolver, spread_evenly
from fewpix.methods.names import vagueness
from fewpix.methods.task import Task

_EVIDENCE_ROWS = 640
_LEAST_ROWS = 4
_RANDOM_AGREEMENT = 0.25
_FINAL_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.99)  # at 1, the kernel would drop features that growing needs
_SUBJECT_SHARES = (0.3, 0.5, 0.7, 0.85)
_CLOSE_UP_SHARES = (0.0, 0.3, 0.6, 0.9)
_SAMENESS_STRENGTH = 20.0
_PRIOR_STRENGTH = 0.1  # the penalty on a share's squared distance from its usual value, against the likelihood
_FINAL_STRENGTH = 10.0
_VAGUE_FINAL_SHARE = 0.2


@dataclass(frozen=True)
class Shares:
    final: float  # of each encoder's part, against its inner layers
    without_text: float  # of the whole frame's part, for encoders that read no text
    subject: float = 0.0  # of everything, against the whole frame
    close_up: float = 0.0  # of the subject's part, against its pooled patches

    def weights(self, layout: Layout) -> list[tuple[slice, float]]:
        """Every feature with its weight, in an order that depends on the layout alone."""
        frames = [section for section in layout.sections if not section.close_up]
        weights = []
        for section in layout.sections:
            if section.close_up:
                weights += scaled(layer_weights(section, final_share=0.5), self.subject * self.close_up)
                continue
            alike = sum(other.has_text == section.has_text for other in frames)
            kind_share = 1 - self.without_text if section.has_text else self.without_text
            share = 1 / alike if alike == len(frames) else kind_share / alike
            weights += scaled(layer_weights(section, self.final), (1 - self.subject) * share)
            weights += scaled(subject_weights(section), self.subject * (1 - self.close_up))
        return weights


def usual_shares(layout: Layout, agreement: float, names_prefer_close_up: bool, subject_share: float) -> Shares:
    """What stands where the examples cannot tell. Names that work suggest meaning, and a text encoder's features."""
    shares = Shares(
        final=0.15 + 0.7 * agreement**2 if agreement > _RANDOM_AGREEMENT else 0.6, without_text=(1 - agreement**2) / 2
    )
    if any(section.subject for section in layout.sections):
        shares = replace(shares, subject=subject_share)
    if any(section.close_up for section in layout.sections):
        shares = replace(shares, close_up=_CLOSE_UP_SHARES[-1 if names_prefer_close_up else 1])
    return shares


def choose_mixture(task: Task, residual: Array, usual: Shares, sharpness: float, noise: float) -> Mixture:
    """By marginal likelihood. `residual` is what the kernel must fit, `(examples, classes)`."""
    layout = task.layout
    normalisers = [standardising(columns, task.features) for columns, _ in usual.weights(layout)]
    expected_final = _expected_final_share(task) if layout.main.has_text else usual.final

    def likeliest(choices: list[Shares], rows: Array) -> Shares:
        grams = np.stack(component_grams(normalisers, task.features[rows], sharpness))
        pull = _FINAL_STRENGTH / (len(rows) * max(task.classes - 1, 1))  # the misfit is for each target value

        def negative_log_posterior(shares: Shares) -> float:
            gram = np.tensordot([weight for _, weight in shares.weights(layout)], grams, 1)
            misfit = RidgeSolver(gram, noise).negative_log_likelihood(residual[rows])
            return misfit + _penalty(shares, usual, task.sameness) + pull * (shares.final - expected_final) ** 2

        return min(choices, key=negative_log_posterior)

    chosen, everyone = usual, np.arange(len(task.labels))
    if len(rows := _with_classmates(task.labels, everyone)) >= _LEAST_ROWS:
        chosen = likeliest([replace(usual, final=share) for share in _FINAL_SHARES], rows)
    # Near copies share their background, and would make it look like the mark of their class.
    if usual.subject and len(rows := _with_classmates(task.labels, task.independent)) >= _LEAST_ROWS:
        grid = product(_SUBJECT_SHARES, _CLOSE_UP_SHARES if usual.close_up else [0.0])
        chosen = likeliest([replace(chosen, subject=subject, close_up=close_up) for subject, close_up in grid], rows)
    weights = (weight for _, weight in chosen.weights(layout))
    return [(normaliser, weight) for normaliser, weight in zip(normalisers, weights, strict=True) if weight]


def _expected_final_share(task: Task) -> float:
    """Everyday photos differ by meaning, and textures by look. In a dozen photos, looks often agree by chance."""
    return 1 - (1 - _VAGUE_FINAL_SHARE) * vagueness(task, task.features)


def _penalty(shares: Shares, usual: Shares, sameness: float) -> float:
    """Examples that are more alike than the folder's photos share much besides their class, and get less say."""
    doubt = _SAMENESS_STRENGTH * sameness
    subject = (shares.subject - usual.subject) ** 2 + (shares.close_up - usual.close_up) ** 2
    return (_PRIOR_STRENGTH + doubt) * subject + doubt * (shares.final - usual.final) ** 2


def _with_classmates(labels: Array, rows: Array) -> Array:
    """A bounded number of those `rows` whose class has another among them, taken class by class."""
    rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
    rows = rows[spread_evenly(labels[rows], 16 * len(np.unique(labels[rows])))]
    return rows[np.argsort(labels[rows], kind="stable")][:_EVIDENCE_ROWS]
