"""The default: kernel ridge on three layers, over a prior from the names. docs/methods.md states it in full."""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, one_hot, softmax, unit
from fewpix.head import Head, Kernel, Lens, Prior
from fewpix.methods.ridge import EXACT_ROWS, Ridge, likeliest, spread_evenly, standardising
from fewpix.methods.task import Basis, Fitted, Rows, Task

MIN_UNLABELLED = 20


@dataclass(frozen=True)
class Constants:
    softness: float = 0.3  # on the zero-shot logits, before the prior's softmax
    slope: float = 0.05  # keeps the order of the runners-up, which the softmax flattens
    most_final: float = 0.9  # the largest share of the kernel that the final feature may get
    noise: float = 0.03
    balance: float = 0.5  # a class's targets grow as (mean count / its count) to this power
    synthetic_noise: float = 0.3
    unlabelled_noise: float = 0.6
    guess_temperature: float = 0.05
    anchor: float = 0.2  # how much of each guess stays with the examples' own verdict
    toll_decay: float = 0.5  # the more examples hold a class in place, the less it needs to pay for its size
    rounds: int = 6


CONSTANTS = Constants()
_UNCHECKED_AGREEMENT = 0.7  # for names with no examples to check them against
_CHANCE_AGREEMENT = 0.08
_EVIDENCE_ROWS = 640
_DESCRIPTION_SHARES = (0.25, 0.5)


def fit(task: Task, constants: Constants = CONSTANTS) -> Fitted:
    learner = Learner(task, constants)
    basis, temperature = learner.basis(), learner.temperature()
    held_out = Rows(basis.left_out[learner.paired], task.labels[learner.paired]) if learner.paired.any() else None
    photos = task.unlabelled
    room = EXACT_ROWS - len(learner.rows)
    # With no example to hold them, guesses drift: names alone lost accuracy by it.
    if photos is None or not len(task.labels) or min(len(photos), room) < MIN_UNLABELLED:
        return Fitted(basis.head, {}, held_out, temperature, basis)
    head = learner.self_train(photos[:room], basis.head)
    # Self-training widens the gaps between scores by more than it adds to accuracy, most of all with few examples.
    widening = 1.1 + 0.35 / max(task.shots, 1)
    held_out = held_out and Rows(widening * held_out.values, held_out.labels)
    return Fitted(head, {}, held_out, temperature / widening, basis)


def usual_temperature(classes: int) -> float:
    """Scores estimate class shares by least squares. This factor makes logits of them."""
    return float(4 + 4.5 * np.log(classes))


class Learner:
    """The labelled rows, with the prior and the views that suit them."""

    def __init__(self, task: Task, constants: Constants) -> None:
        self.task, self.constants = task, constants
        self.paired = task.counts[task.labels] > 1
        self.rows, self.labels = task.features, task.labels
        self.noise = np.full(len(self.rows), constants.noise)
        self.prior, self.agreement = self._prior(task.text)
        if not len(self.rows):
            return
        prior = in_chunks(self.prior, self.rows)
        self.lenses = self._lenses(self._targets(self.labels) - prior)
        self.ridge = Ridge(self.lenses, self.rows, self.noise, self.labels)
        self.kernel, self.left_out = self._solve(self.ridge, self.labels, prior)
        if task.descriptions is not None and self.paired.all():
            self._try_descriptions(task.descriptions)
        if task.synthetic is not None and len(task.synthetic.labels):
            self._try_synthetic(task.synthetic)

    def temperature(self) -> float:
        return usual_temperature(self.task.classes) if len(self.rows) else 1.0

    def basis(self) -> Basis:
        task = self.task
        if not len(self.rows):
            head = task.linear_head(task.logit_scale * task.text)
            return Basis(head, self.agreement, np.zeros((0, task.classes)), np.zeros(0, int))
        head = Head(self.rows.shape[1], self.prior, (self.kernel,))
        return Basis(head, self.agreement, self.left_out, self.ridge.keys[self.ridge.keys < len(task.labels)])

    def self_train(self, photos: Array, start: Head) -> Head:
        """Guess each photo's class from all the other rows, in rounds. No photo ever vouches for itself."""
        constants, labelled = self.constants, len(self.rows)
        rows = np.concatenate([self.rows, photos])
        noise = np.concatenate([self.noise, np.full(len(photos), constants.unlabelled_noise)])
        ridge = Ridge(self.lenses, rows, noise, np.zeros(len(rows), int))
        prior = in_chunks(self.prior, rows)
        scores = first = start.scores(photos)
        toll = max(self.task.shots, 1) ** -constants.toll_decay
        for _ in range(constants.rounds):
            guesses = _guess(scores / constants.guess_temperature, toll) - 1 / self.task.classes
            kernel, left_out = ridge.solve(np.concatenate([self._targets(self.labels), guesses]) - prior)
            scores = constants.anchor * first + (1 - constants.anchor) * (left_out + prior)[labelled:]
        return Head(rows.shape[1], self.prior, (kernel,))

    def _prior(self, text: Array) -> tuple[Prior, float]:
        """The names' prior, trusted as far as it explains the examples, and its correlation with their labels."""
        task = self.task
        weight = self.constants.softness * task.logit_scale * (text - text.mean(0))
        prior = replace(task.prior(weight), trust=np.ones(task.classes, np.float32))
        trust, agreement = 1.0, _UNCHECKED_AGREEMENT
        if len(task.labels):
            guessed, true = in_chunks(prior, task.features), one_hot(task.labels, task.classes) - 1 / task.classes
            overlap, size = max(float(np.vdot(guessed, true)), 0), float(np.vdot(guessed, guessed)) + 1e-9
            trust, agreement = min(overlap / size, 1), overlap / (size * float(np.vdot(true, true))) ** 0.5
        trusts = np.where(task.counts > 0, trust, 1).astype(np.float32)  # an empty class has only its name
        return replace(prior, trust=trusts, slope=self.constants.slope), agreement

    def _lenses(self, residual: Array) -> list[tuple[Lens, float]]:
        """The final feature holds what a photo means and the inner layers how it looks. The task sets their shares."""
        layout = self.task.layout
        final, *inner = (standardising(each, self.rows) for each in (layout.final, *layout.at_depths(1 / 3, 2 / 3)))

        def mixture(share: float) -> list[tuple[Lens, float]]:
            return [(final, share if inner else 1.0), *((lens, (1 - share) / len(inner)) for lens in inner)]

        rows = _some_groups(self.labels, self.paired)
        if len(rows) >= 4:
            mixtures = [mixture(share) for share in np.linspace(0.1, self.constants.most_final, 5).tolist()]
            return likeliest(mixtures, self.rows[rows], residual[rows], self.constants.noise)
        # One example of each class cannot tell. Names that work suggest meaning; names at chance suggest nothing.
        return mixture(0.15 + 0.7 * self.agreement**2 if self.agreement > _CHANCE_AGREEMENT else 0.6)

    def _targets(self, labels: Array) -> Array:
        counts = np.maximum(self.task.counts, 1)
        heights = (counts[self.task.counts > 0].mean() / counts) ** self.constants.balance
        return one_hot(labels, self.task.classes) * heights.astype(np.float32) - np.float32(1 / self.task.classes)

    def _solve(self, ridge: Ridge, labels: Array, prior: Array) -> tuple[Kernel, Array]:
        kernel, left_out = ridge.solve(self._targets(labels) - prior)
        return kernel, (left_out + prior)[: len(self.task.labels)]

    def _is_better(self, left_out: Array) -> bool:
        """Whether leave-one-out on the real examples is no less accurate, and its loss lower beyond chance."""
        labels = self.task.labels
        before, after = (
            -np.log(softmax(self.temperature() * scores)[np.arange(len(labels)), labels] + 1e-9)
            for scores in (self.left_out, left_out)
        )
        as_accurate = (left_out.argmax(1) == labels).sum() >= (self.left_out.argmax(1) == labels).sum()
        return bool(as_accurate and (before - after).mean() > 2 * (before - after).std() / len(labels) ** 0.5)

    def _try_descriptions(self, descriptions: Array) -> None:
        """Move each name's feature towards its class's descriptions, judging no example by its own description."""
        task, everyone = self.task, np.arange(len(self.rows))
        means, counts = class_means(descriptions, task.labels, task.classes), task.counts[task.labels, None]
        others = (means[task.labels] * counts - descriptions) / (counts - 1)
        final, scale = task.final(task.features), self.constants.softness * task.logit_scale
        for share in _DESCRIPTION_SHARES:
            text = unit((1 - share) * task.text + share * unit(means)).astype(np.float32)
            prior = self._prior(text)[0]
            logits = scale * final @ text.T
            own = unit((1 - share) * task.text[task.labels] + share * unit(others))
            logits[everyone, task.labels] = scale * (final * own).sum(1)
            scores = prior.squash(logits - logits.mean(1, keepdims=True))
            kernel, left_out = self._solve(self.ridge, self.labels, scores)
            if self._is_better(left_out):
                self.prior, self.kernel, self.left_out = prior, kernel, left_out

    def _try_synthetic(self, synthetic: Rows) -> None:
        rows, labels = np.concatenate([self.rows, synthetic.values]), np.concatenate([self.labels, synthetic.labels])
        noise = np.concatenate([self.noise, np.full(len(synthetic.labels), self.constants.synthetic_noise)])
        ridge = Ridge(self.lenses, rows, noise, labels)
        kernel, left_out = self._solve(ridge, labels, in_chunks(self.prior, rows))
        if self._is_better(left_out):
            self.rows, self.labels, self.noise = rows, labels, noise
            self.ridge, self.kernel, self.left_out = ridge, kernel, left_out


def _some_groups(labels: Array, paired: Array) -> Array:
    """A bounded number of rows, taken class by class so that each keeps company with its own kind."""
    rows = np.flatnonzero(paired)
    rows = rows[spread_evenly(labels[rows], 16 * len(np.unique(labels[rows])))]
    return rows[np.argsort(labels[rows], kind="stable")][:_EVIDENCE_ROWS]


def _guess(logits: Array, toll: float) -> Array:
    """Soft labels in which a class pays a toll on its size, so that it cannot snowball. Shares stay free."""
    guesses = softmax(logits)
    for _ in range(10):
        guesses = softmax(logits - toll * np.log(guesses.sum(0) + 3))
    return guesses
