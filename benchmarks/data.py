"""What the benchmarks share: encoded sets, draws of examples, and tables."""

import platform
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewpix.classifier.examples import sample_size
from fewpix.classifier.learning import fit_model
from fewpix.classifier.naming import TEMPLATES, Wording, text_features
from fewpix.encoders.encoder import open_encoder
from fewpix.jobs.bench import held_out_sample
from fewpix.methods import auto
from fewpix.methods.task import Task
from fewpix.parallel import cores

SHOTS = (1, 4, 16)


def hardware():
    details = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", details)
    features = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in details]
    chip = name[1] if name else platform.processor()
    return f"{chip}, {cores()} cores, {' '.join(features)}; {open_encoder().backend.name}"


def table(title, headings, rows):
    print(f"\n{title}\n")
    for line in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, line))} |", flush=True)


def slashed(values, digits=1):
    return " / ".join(f"{value:.{digits}f}" for value in values)


@dataclass
class Encoded:
    """A set's training photos and a fixed sample of its test photos, as features."""

    name: str
    classes: list
    text: np.ndarray
    script_text: np.ndarray  # from one prompt, as the script has it
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray

    @classmethod
    def of(cls, data, test_size=600, int8=False):
        encoder, test, classes = open_encoder(int8=int8), held_out_sample(data, test_size), data.train.classes
        texts = (
            text_features(encoder, classes, Wording(data.templates or usual)) for usual in (TEMPLATES, TEMPLATES[:1])
        )
        train = encoder.images(data.train.photos), np.array(data.train.labels)
        return cls(data.name, classes, *texts, *train, encoder.images(test.photos), np.array(test.labels))

    def task(self, rows, unlabelled=None):
        encoder = open_encoder()
        task = Task(encoder.layout, self.classes, self.text, self.train[rows], self.train_labels[rows])
        return replace(task, logit_scale=encoder.backend.logit_scale, unlabelled=unlabelled)

    def draw(self, shots, seed):
        chance = np.random.default_rng(seed)
        members = (np.flatnonzero(self.train_labels == label) for label in range(len(self.classes)))
        return np.concatenate([chance.permutation(rows)[:shots] for rows in members])

    def only(self, labels):
        """The set with just these classes. Test photos of the others get the label −1."""
        renumbered = np.full(len(self.classes), -1)
        renumbered[labels] = np.arange(len(labels))
        texts = {"text": self.text[labels], "script_text": self.script_text[labels]}
        numbers = {"train_labels": renumbered[self.train_labels], "test_labels": renumbered[self.test_labels]}
        return replace(self, classes=[self.classes[label] for label in labels], **texts, **numbers)


def model(task, constants=auto.CONSTANTS):
    """What `fit --exact` makes."""
    return fit_model(open_encoder(), task, auto.fit(task, constants))[0]


def accuracy(fitted, features, labels):
    return 100 * np.mean(fitted.judge(features).probabilities.argmax(1) == labels)


def sample(features, classes, seed):
    """The unlabelled photos that `fit` would take."""
    return features[np.random.default_rng(seed).permutation(len(features))[: sample_size(classes)]]
