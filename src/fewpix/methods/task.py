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
from fewpix.heads.ridge import RidgeSolver
from fewpix.methods.independence import MIN_UNLABELLED, find_groups, relative_variety

if TYPE_CHECKING:
    from fewpix.encoders.prompts import LearnedPrompts

Settings = dict[str, float]
PAPER_SCALE = 100.0  # the papers' factor on cosines, which is CLIP's own
_RANDOM_VARIETY = 0.95
USUAL_FALSE_ALARMS = 0.05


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
    blanks: Array | None = None  # (frames, final width), unit length: frames with nothing in them
    times: Array | None = None  # (examples,): when each was taken, in seconds; NaN where unknown
    views: Array | None = None  # (examples, views, width), augmented
    descriptions: Array | None = None  # (examples, final width), unit length
    synthetic: Rows | None = None
    validation: Rows | None = None
    unlabelled: Array | None = None  # (photos, width)
    prompts: "Callable[[], LearnedPrompts] | None" = None
    settings: Mapping[str, float] = field(default_factory=dict)  # fixed by the user, and so not searched
    assess: bool = False  # whether held-out scores are wanted even if no setting needs them
    seed: int = 0
    false_alarms: float | None = None  # the share of known photos that may be marked unknown, if the user set it
    catch_alls: Array | None = None  # if the features hold each name's scores: which classes mean "none of the others"
    anomaly_threshold: float | None = None  # if it is not to be fitted
    plain: int | None = None  # the class whose examples' patches the anomaly score is measured against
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
    def allowed_false_alarms(self) -> float:
        return self.false_alarms or USUAL_FALSE_ALARMS

    @property
    def folder(self) -> Array | None:
        """The unlabelled photos, if they are enough to learn from."""
        return self.unlabelled if self.unlabelled is not None and len(self.unlabelled) >= MIN_UNLABELLED else None

    @cached_property
    def groups(self) -> Array:
        """A number for each example, shared by those that must not vouch for each other."""
        return find_groups(self.layout, self.features, self.labels, self.classes, self.unlabelled, self.times)

    @cached_property
    def independent(self) -> Array:
        """The position of one example from each group."""
        return np.sort(np.unique(self.groups, return_index=True)[1])

    @cached_property
    def group_counts(self) -> Array:
        return np.bincount(self.labels[self.independent], minlength=self.classes)

    def group_ranks(self) -> Array:
        """For each example, its group's place in a random order of its class's groups."""
        rng, ranks = np.random.default_rng(self.seed), np.empty(len(self.labels), int)
        for label, count in enumerate(self.group_counts):
            members = self.labels == label
            ranks[members] = rng.permutation(count)[np.unique(self.groups[members], return_inverse=True)[1]]
        return ranks

    @property
    def judged(self) -> Array:
        """Which examples have a classmate in another group, and so can be held out."""
        return np.asarray(self.group_counts[self.labels] > 1)

    @cached_property
    def variety(self) -> float:
        """Up to 1: how varied the examples are beside the folder, or else how seldom classmates share a group."""
        if self.folder is not None and len(self.labels):
            return min(relative_variety(self.layout, self.features, self.labels, self.folder), 1.0)
        together, classmates = (float(sizes @ (sizes - 1)) for sizes in (np.bincount(self.groups), self.counts))
        return 1 - together / max(classmates, 1)

    @property
    def sameness(self) -> float:
        """The lack of variety, beyond what a random draw may show."""
        return max(_RANDOM_VARIETY - self.variety, 0.0)

    @property
    def effective_counts(self) -> Array:
        """How many independent examples each class's are worth, by Kish's design effect."""
        correlated = self.counts / (1 + np.maximum(self.counts - 1, 0) * (1 - self.variety))
        return np.asarray(np.minimum(correlated, self.group_counts))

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
        parts = {name: getattr(self, name) for name in ("features", "labels", "times", "views", "descriptions")}
        return replace(self, **{name: part[keep] for name, part in parts.items() if part is not None})

    def without_empty_classes(self) -> "Task":
        kept = np.flatnonzero(self.counts)
        synthetic = self.synthetic
        if synthetic is not None:
            known = np.isin(synthetic.labels, kept)
            synthetic = Rows(synthetic.values[known], np.searchsorted(kept, synthetic.labels[known]))
        plain = None if self.plain is None else int(np.searchsorted(kept, self.plain))
        names, labels = [self.names[label] for label in kept.tolist()], np.searchsorted(kept, self.labels)
        return replace(
            self,
            names=names,
            text=self.text[kept],
            labels=labels,
            synthetic=synthetic,
            plain=plain,
            catch_alls=None,
            shots=0.0,
        )

    def prior(self, weight: Array, bias: Array | None = None) -> Prior:
        return Prior(self.layout.final.start, self.layout.final.stop, weight, bias)

    @property
    def zero_shot(self) -> Prior:
        return self.prior(self.logit_scale * self.text)

    def linear_head(self, weight: Array, bias: Array | None = None) -> Head:
        return Head(self.features.shape[1], self.prior(weight, bias))


@dataclass(frozen=True)
class SupervisedFit:
    """What `auto` learns from the examples and names alone. The checks on any method's answers rest on it."""

    head: Head
    agreement: float  # 0 to 1: how well the names fit the examples
    left_out: Array  # (examples, classes): each example's scores from those outside its group
    keys: Array  # which examples are the kernel's keys


@dataclass(frozen=True)
class SelfTraining:
    """What self-training leaves for the checks on its answers. Its rows are the head's keys: examples, then photos."""

    gram: Array  # (rows, rows)
    prior: Array  # (rows, classes)
    labels: Array  # the examples' own, then the photos' pseudo-labels
    first_photo: int
    noise: float  # of a pseudo-label

    @cached_property
    def solver(self) -> RidgeSolver:
        """For smoothing over the rows, with none believed more than another."""
        return RidgeSolver(self.gram, self.noise)


@dataclass(frozen=True)
class Fitted:
    head: Head
    settings: Settings = field(default_factory=dict)
    held_out: Rows | None = None  # scores of labelled photos that the head which scored them had not seen
    logit_scale: float = 1.0  # the factor from scores to logits, before any calibration
    supervised: SupervisedFit | None = None
    self_training: SelfTraining | None = None
