"""What a method is given and what it returns. Neither holds files or test labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.encoders.layout import Layout
from fewpix.errors import FewpixError
from fewpix.heads.head import Head, Prior
from fewpix.heads.novelty import SupervisedFit

if TYPE_CHECKING:
    from fewpix.encoders.prompts import LearnedPrompts

Settings = dict[str, float]
PAPER_SCALE = 100.0  # the papers' factor on cosines, which is CLIP's own


@dataclass(frozen=True)
class Rows:
    values: Array  # features or scores, one row each
    labels: Array


@dataclass(frozen=True)
class Task:
    layout: Layout
    names: Sequence[str]
    text: Array  # (classes, final width), unit length; zeros where names say nothing
    features: Array  # (examples, width)
    labels: Array  # (examples,)
    logit_scale: float = PAPER_SCALE  # the encoder's factor on cosines
    neutral_text: Array | None = None  # (1, final width): a prompt with no class in it
    views: Array | None = None  # (examples, views, width), augmented
    descriptions: Array | None = None  # (examples, final width), unit length
    synthetic: Rows | None = None
    validation: Rows | None = None
    unlabelled: Array | None = None  # (photos, width)
    prompts: "Callable[[], LearnedPrompts] | None" = None
    settings: Mapping[str, float] = field(default_factory=dict)  # fixed by the user, and so not searched
    assess: bool = False  # whether held-out scores are wanted even if no setting needs them
    seed: int = 0
    shots: float = 0.0  # the mean count for a class, which a subset keeps

    def __post_init__(self) -> None:
        if self.features.shape[1] < self.layout.width or not np.isfinite(self.features).all():
            raise FewpixError(f"Expected features of width {self.layout.width} that are all numbers.")
        object.__setattr__(self, "shots", self.shots or len(self.labels) / len(self.names))

    @property
    def classes(self) -> int:
        return len(self.names)

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.labels, minlength=self.classes)

    @property
    def all_views(self) -> Array:
        """The augmented views, or else each example as its only view."""
        return self.features[:, None] if self.views is None else self.views

    def final(self, features: Array) -> Array:
        """`(…, width)` to the unit-length final feature, `(…, final width)`."""
        return unit(features[..., self.layout.final])

    def setting(self, name: str, default: float) -> float:
        return self.settings.get(name, default)

    def subset(self, keep: Array) -> "Task":
        views, descriptions = (None if part is None else part[keep] for part in (self.views, self.descriptions))
        return replace(
            self, features=self.features[keep], labels=self.labels[keep], views=views, descriptions=descriptions
        )

    def prior(self, weight: Array, bias: Array | None = None) -> Prior:
        return Prior(self.layout.final.start, self.layout.final.stop, weight, bias)

    @property
    def zero_shot(self) -> Prior:
        return self.prior(self.logit_scale * self.text)

    def linear_head(self, weight: Array, bias: Array | None = None) -> Head:
        return Head(self.features.shape[1], self.prior(weight, bias))


@dataclass(frozen=True)
class Fitted:
    head: Head
    settings: Settings = field(default_factory=dict)
    held_out: Rows | None = None  # scores of labelled photos that the head which scored them had not seen
    logit_scale: float = 1.0  # the factor from scores to logits, before any calibration
    supervised: SupervisedFit | None = None
