"""The default: kernel ridge on three layers, over a prior from the names. docs/methods.md states it in full."""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, one_hot, softmax, unit
from fewpix.heads.calibration import usual_logit_scale
from fewpix.heads.head import Head, Kernel, Prior
from fewpix.heads.kernels import Mixture, component_grams, layer_mixture
from fewpix.heads.novelty import SupervisedFit
from fewpix.heads.ridge import EXACT_ROWS, KernelRidge, RidgeSolver, spread_evenly
from fewpix.methods.task import Fitted, Rows, Task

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
    pseudo_label_temperature: float = 0.05
    anchor: float = 0.2  # how much of each pseudo-label stays with the examples' own prediction
    size_penalty_decay: float = 0.5  # the more examples hold a class in place, the less its size is penalised
    rounds: int = 6


CONSTANTS = Constants()
_UNCHECKED_AGREEMENT = 0.7  # for names with no examples to check them against
_RANDOM_AGREEMENT = 0.08
_EVIDENCE_ROWS = 640
_DESCRIPTION_SHARES = (0.25, 0.5)


def fit(task: Task, constants: Constants = CONSTANTS) -> Fitted:
    learner = Learner(task, constants)
    supervised, scale = learner.supervised(), learner.logit_scale()
    held_out = Rows(supervised.left_out[learner.paired], task.labels[learner.paired]) if learner.paired.any() else None
    photos = task.unlabelled
    room = EXACT_ROWS - len(learner.rows)
    # With no example to hold them, pseudo-labels drift: names alone lost accuracy by it.
    if photos is None or not len(task.labels) or min(len(photos), room) < MIN_UNLABELLED:
        return Fitted(supervised.head, held_out=held_out, logit_scale=scale, supervised=supervised)
    head = learner.self_train(photos[:room], supervised.head)
    # Self-training widens the gaps between scores by more than it adds to accuracy, most of all with few examples.
    widening = 1.1 + 0.35 / max(task.shots, 1)
    held_out = held_out and Rows(widening * held_out.values, held_out.labels)
    return Fitted(head, held_out=held_out, logit_scale=scale / widening, supervised=supervised)


class Learner:
    """The labelled rows, with the prior and the kernel that suit them."""

    def __init__(self, task: Task, constants: Constants) -> None:
        self.task, self.constants = task, constants
        self.paired = task.counts[task.labels] > 1
        self.rows, self.labels = task.features, task.labels
        self.noise = np.full(len(self.rows), constants.noise)
        self.prior, self.agreement = self._prior(task.text)
        if not len(self.rows):
            return
        prior = in_chunks(self.prior, self.rows)
        self.mixture = self._choose_mixture(self._targets(self.labels) - prior)
        self.ridge = KernelRidge(self.mixture, self.rows, self.noise, self.labels)
        self.kernel, self.left_out = self._solve(self.ridge, self.labels, prior)
        if task.descriptions is not None and self.paired.all():
            self._try_descriptions(task.descriptions)
        if task.synthetic is not None and len(task.synthetic.labels):
            self._try_synthetic(task.synthetic)

    def logit_scale(self) -> float:
        return usual_logit_scale(self.task.classes) if len(self.rows) else 1.0

    def supervised(self) -> SupervisedFit:
        task = self.task
        if not len(self.rows):
            head = task.linear_head(task.logit_scale * task.text)
            return SupervisedFit(head, self.agreement, np.zeros((0, task.classes)), np.zeros(0, int))
        head = Head(self.rows.shape[1], self.prior, (self.kernel,))
        return SupervisedFit(head, self.agreement, self.left_out, self.ridge.keys[self.ridge.keys < len(task.labels)])

    def self_train(self, photos: Array, start: Head) -> Head:
        """Pseudo-label each photo from all the other rows, in rounds. No photo ever vouches for itself."""
        constants, labelled = self.constants, len(self.rows)
        rows = np.concatenate([self.rows, photos])
        noise = np.concatenate([self.noise, np.full(len(photos), constants.unlabelled_noise)])
        ridge = KernelRidge(self.mixture, rows, noise, np.zeros(len(rows), int))
        prior = in_chunks(self.prior, rows)
        scores = first = start.scores(photos)
        size_penalty = max(self.task.shots, 1) ** -constants.size_penalty_decay
        for _ in range(constants.rounds):
            targets = _pseudo_labels(scores / constants.pseudo_label_temperature, size_penalty) - 1 / self.task.classes
            kernel, left_out = ridge.solve(np.concatenate([self._targets(self.labels), targets]) - prior)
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

    def _choose_mixture(self, residual: Array) -> Mixture:
        """The final feature's share with the best marginal likelihood."""
        layout, rows = self.task.layout, _some_groups(self.labels, self.paired)
        if len(rows) < 4:
            # One example of each class cannot tell. Names that work suggest meaning; useless ones suggest nothing.
            share = 0.15 + 0.7 * self.agreement**2 if self.agreement > _RANDOM_AGREEMENT else 0.6
            return layer_mixture(layout, self.rows, share)
        shares = np.linspace(0.1, self.constants.most_final, 5).tolist()
        mixtures = [layer_mixture(layout, self.rows, share) for share in shares]
        grams = component_grams(mixtures[0], self.rows[rows])

        def negative_log_likelihood(mixture: Mixture) -> float:
            gram = np.tensordot([weight for _, weight in mixture], grams, 1)
            return RidgeSolver(gram, self.constants.noise).negative_log_likelihood(residual[rows])

        return min(mixtures, key=negative_log_likelihood)

    def _targets(self, labels: Array) -> Array:
        counts = np.maximum(self.task.counts, 1)
        heights = (counts[self.task.counts > 0].mean() / counts) ** self.constants.balance
        return one_hot(labels, self.task.classes) * heights.astype(np.float32) - np.float32(1 / self.task.classes)

    def _solve(self, ridge: KernelRidge, labels: Array, prior: Array) -> tuple[Kernel, Array]:
        kernel, left_out = ridge.solve(self._targets(labels) - prior)
        return kernel, (left_out + prior)[: len(self.task.labels)]

    def _is_better(self, left_out: Array) -> bool:
        """Whether leave-one-out on the real examples is no less accurate, and its loss lower beyond chance."""
        labels = self.task.labels
        before, after = (
            -np.log(softmax(self.logit_scale() * scores)[np.arange(len(labels)), labels] + 1e-9)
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
        ridge = KernelRidge(self.mixture, rows, noise, labels)
        kernel, left_out = self._solve(ridge, labels, in_chunks(self.prior, rows))
        if self._is_better(left_out):
            self.rows, self.labels, self.noise = rows, labels, noise
            self.ridge, self.kernel, self.left_out = ridge, kernel, left_out


def _some_groups(labels: Array, paired: Array) -> Array:
    """A bounded number of rows, taken class by class so that each keeps company with its own kind."""
    rows = np.flatnonzero(paired)
    rows = rows[spread_evenly(labels[rows], 16 * len(np.unique(labels[rows])))]
    return rows[np.argsort(labels[rows], kind="stable")][:_EVIDENCE_ROWS]


def _pseudo_labels(logits: Array, size_penalty: float) -> Array:
    """Soft labels with each class's logit lowered by its log size, so that it cannot snowball. Shares stay free."""
    soft = softmax(logits)
    for _ in range(10):
        soft = softmax(logits - size_penalty * np.log(soft.sum(0) + 3))
    return soft
