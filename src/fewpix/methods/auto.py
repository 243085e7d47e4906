"""The default: kernel ridge on several features, over a prior from the names. docs/methods.md states it in full."""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array, class_means, in_chunks, one_hot, softmax, unit
from fewpix.heads.calibration import usual_logit_scale
from fewpix.heads.head import Head, Kernel, Prior
from fewpix.heads.ridge import EXACT_ROWS, KernelRidge
from fewpix.methods.independence import MIN_UNLABELLED
from fewpix.methods.mixing import choose_mixture, usual_shares
from fewpix.methods.names import name_prior, vagueness
from fewpix.methods.task import Fitted, Rows, SelfTraining, SupervisedFit, Task


@dataclass(frozen=True)
class Constants:
    softness: float = 0.3  # on the zero-shot logits, before the prior's softmax
    slope: float = 0.05  # keeps the order of the runners-up, which the softmax flattens
    subject_share: float = 0.8  # of the kernel, where the examples cannot tell
    sharpness: float = 0.5
    noise: float = 0.02
    balance: float = 0.5  # a class's targets grow as (mean count / its count) to this power
    synthetic_noise: float = 0.18
    unlabelled_noise: float = 0.33
    pseudo_label_temperature: float = 0.05
    anchor: float = 0.2  # how much of each pseudo-label stays with the examples' own prediction
    size_penalty_decay: float = 0.5  # the more examples hold a class in place, the less its size is penalised
    rounds: int = 10


CONSTANTS = Constants()
UNCHECKED_AGREEMENT = 0.7  # for names with no examples to check them against
_CLEAR_AGREEMENT = 0.15  # by which the names must fit a close-up better than the whole frame to go by it
_DESCRIPTION_SHARES = (0.25, 0.5)


def fit(task: Task, constants: Constants = CONSTANTS) -> Fitted:
    if not len(task.labels):
        # With no example to hold them, pseudo-labels drift, so there is no self-training.
        return Fitted(Head(task.features.shape[1], name_prior(task)))
    learner, judged = Learner(task, constants), task.judged
    supervised = learner.supervised()
    held_out = Rows(supervised.left_out[judged], task.labels[judged]) if judged.any() else None
    fitted = Fitted(supervised.head, held_out=held_out, logit_scale=learner.logit_scale(), supervised=supervised)
    room = EXACT_ROWS - len(learner.rows)
    if task.folder is None or room < MIN_UNLABELLED or task.classes < 2:
        return fitted
    head, self_training = learner.self_train(task.folder[:room], supervised.head)
    return replace(fitted, head=head, self_training=self_training)


class Learner:
    """One or more labelled rows, with the prior and the kernel that suit them."""

    def __init__(self, task: Task, constants: Constants) -> None:
        self.task, self.constants = task, constants
        self.rows, self.labels = task.features, task.labels
        self.noise = np.full(len(self.rows), constants.noise)
        self.named = self._named_columns()
        self.prior, self.agreement = self._prior(task.text, self.named)
        prior = in_chunks(self.prior, self.rows)
        usual = usual_shares(task.layout, self.agreement, self.named != task.layout.final, constants.subject_share)
        self.mixture = choose_mixture(
            task, self._targets(self.labels) - prior, usual, constants.sharpness, constants.noise
        )
        self.ridge = KernelRidge(self.mixture, self.rows, self.noise, self.labels, constants.sharpness)
        self.kernel, self.left_out = self._solve(self.ridge, self.labels, prior)
        if task.descriptions is not None and task.judged.all():
            self._try_descriptions(task.descriptions)
        if task.synthetic is not None and len(task.synthetic.labels):
            self._try_synthetic(task.synthetic)

    def logit_scale(self) -> float:
        return usual_logit_scale(self.task.classes)

    def supervised(self) -> SupervisedFit:
        head = Head(self.rows.shape[1], self.prior, (self.kernel,))
        keys = self.ridge.keys[self.ridge.keys < len(self.task.labels)]
        return SupervisedFit(head, self.agreement, self.left_out, keys)

    def self_train(self, photos: Array, start: Head) -> tuple[Head, SelfTraining]:
        """Pseudo-label each photo from all the other rows, in rounds. No photo ever vouches for itself."""
        constants, labelled = self.constants, len(self.rows)
        rows = np.concatenate([self.rows, photos])
        noise = np.concatenate([self.noise, np.full(len(photos), constants.unlabelled_noise)])
        ridge = KernelRidge(self.mixture, rows, noise, np.zeros(len(rows), int), constants.sharpness)
        prior = in_chunks(self.prior, rows)
        scores = first = start.scores(photos)
        for _ in range(constants.rounds):
            targets = pseudo_labels(scores, self.task.shots, constants) - 1 / self.task.classes
            kernel, left_out = ridge.solve(np.concatenate([self._targets(self.labels), targets]) - prior)
            scores = constants.anchor * first + (1 - constants.anchor) * (left_out + prior)[labelled:]
        labels = np.concatenate([self.labels, (ridge.gram[labelled:] @ kernel.values + prior[labelled:]).argmax(1)])
        trained = SelfTraining(ridge.gram, prior, labels, labelled, constants.unlabelled_noise)
        return Head(rows.shape[1], self.prior, (kernel,)), trained

    def _named_columns(self) -> slice:
        """The feature that is compared with the class names: the whole frame's, or the close-up's."""
        task, frame = self.task, self.task.layout.final
        for section in task.layout.sections:
            if section.close_up:
                whole, close = (self._prior(task.text, columns)[1] for columns in (frame, section.final))
                # A few examples agree with any names by luck.
                if close - whole > max(_CLEAR_AGREEMENT, 1 / (len(task.labels) * (task.classes - 1) + 1) ** 0.5):
                    return section.final
        return frame

    def _prior(self, text: Array, columns: slice) -> tuple[Prior, float]:
        """The names' prior, trusted as far as it explains the examples, and its correlation with their labels."""
        task = self.task
        weight = self.constants.softness * task.logit_scale * (text - text.mean(0))
        prior = Prior(columns.start, columns.stop, weight, trust=np.ones(task.classes, np.float32))
        trust, agreement = 1.0, UNCHECKED_AGREEMENT
        if task.classes > 1:
            guessed, true = in_chunks(prior, task.features), one_hot(task.labels, task.classes) - 1 / task.classes
            overlap, size = max(float(np.vdot(guessed, true)), 0), float(np.vdot(guessed, guessed)) + 1e-9
            trust, agreement = min(overlap / size, 1), overlap / (size * float(np.vdot(true, true))) ** 0.5
            trust *= _beyond_chance(task, agreement)
        trusts = np.where(task.counts > 0, trust, 1).astype(np.float32)  # an empty class has only its name
        return replace(prior, trust=trusts, slope=self.constants.slope), agreement

    def _targets(self, labels: Array) -> Array:
        counts = np.maximum(self.task.counts, 1)
        heights = (counts[self.task.counts > 0].mean() / counts) ** self.constants.balance
        return one_hot(labels, self.task.classes) * heights.astype(np.float32) - np.float32(1 / self.task.classes)

    def _solve(self, ridge: KernelRidge, labels: Array, prior: Array) -> tuple[Kernel, Array]:
        groups = self.task.groups
        synthetic = groups.max() + 1 + np.arange(len(labels) - len(groups))
        kernel, left_out = ridge.solve(self._targets(labels) - prior, np.concatenate([groups, synthetic]))
        return kernel, (left_out + prior)[: len(self.task.labels)]

    def is_beaten_by(self, left_out: Array) -> bool:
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
        final, scale = unit(task.features[:, self.named]), self.constants.softness * task.logit_scale
        for share in _DESCRIPTION_SHARES:
            text = unit((1 - share) * task.text + share * unit(means)).astype(np.float32)
            prior = self._prior(text, self.named)[0]
            logits = scale * final @ text.T
            own = unit((1 - share) * task.text[task.labels] + share * unit(others))
            logits[everyone, task.labels] = scale * (final * own).sum(1)
            scores = prior.squash(logits - logits.mean(1, keepdims=True))
            kernel, left_out = self._solve(self.ridge, self.labels, scores)
            if self.is_beaten_by(left_out):
                self.prior, self.kernel, self.left_out = prior, kernel, left_out

    def _try_synthetic(self, synthetic: Rows) -> None:
        rows, labels = np.concatenate([self.rows, synthetic.values]), np.concatenate([self.labels, synthetic.labels])
        noise = np.concatenate([self.noise, np.full(len(synthetic.labels), self.constants.synthetic_noise)])
        ridge = KernelRidge(self.mixture, rows, noise, labels, self.constants.sharpness)
        kernel, left_out = self._solve(ridge, labels, in_chunks(self.prior, rows))
        if self.is_beaten_by(left_out):
            self.rows, self.labels, self.noise = rows, labels, noise
            self.ridge, self.kernel, self.left_out = ridge, kernel, left_out


def _beyond_chance(task: Task, agreement: float) -> float:
    """James and Stein's factor: a dozen examples fit even meaningless names a little.

    Names for vague photos, which are faint at best, and those checked on one example a class keep the benefit of doubt.
    """
    if len(task.labels) <= task.classes:
        return 1.0
    signal = agreement**2 * (len(task.labels) - 1) * (task.classes - 1)
    clarity = max(1 - 2 * vagueness(task, task.features), 0)
    return max(1 - clarity * (1 - agreement**2) / (signal + 1e-9), 0)


def pseudo_labels(scores: Array, shots: float, constants: Constants) -> Array:
    """Soft labels with each class's logit lowered by its log size, so that it cannot snowball. Shares stay free.

    `scores` are `(photos, …, classes)`.
    """
    raised = softmax(scores / constants.pseudo_label_temperature)
    size_penalty, soft = max(shots, 1) ** -constants.size_penalty_decay, raised
    for _ in range(10):
        soft = raised * (soft.sum(0) + 3) ** -size_penalty
        soft /= soft.sum(-1, keepdims=True)
    return soft
