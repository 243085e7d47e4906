"""What the benchmarks share: encoded sets, draws of examples, and tables."""

import platform
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewpix.classifier.examples import sample_size
from fewpix.classifier.learning import fit_model
from fewpix.classifier.naming import TEMPLATES, Wording
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.methods import METHODS
from fewpix.parallel import cores
from fewpix.research.bench import held_out_sample

SHOTS = (1, 4, 16)
FIELD_SETS = ("commutators", "plankton", "tiles", "traps")
UNTUNED_SETS = ("fashion",)  # no constant is fitted to these


def by_kind(sets):
    kinds = {"Field": [data for data in sets if data.name in FIELD_SETS]}
    kinds["Tidy"] = [data for data in sets if data.name not in FIELD_SETS + UNTUNED_SETS]
    kinds["Untuned"] = [data for data in sets if data.name in UNTUNED_SETS]
    return {kind: some for kind, some in kinds.items() if some}


def data_root(sets):
    return next(each.parent for each in Path(sets[0].test.photos[0].path).parents if each.name == sets[0].name)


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
    extractor: Extractor
    classes: list
    templates: tuple
    photos: list  # the training ones
    train: np.ndarray
    train_labels: np.ndarray
    test_photos: list
    test: np.ndarray
    test_labels: np.ndarray

    @classmethod
    def of(cls, data, test_size=600, extractor=None):
        extractor, test = extractor or open_extractor(), held_out_sample(data, test_size)
        return cls(
            name=data.name,
            extractor=extractor,
            classes=data.train.classes,
            templates=data.templates or TEMPLATES,
            photos=data.train.photos,
            train=extractor.images(data.train.photos),
            train_labels=np.array(data.train.labels),
            test_photos=test.photos,
            test=extractor.images(test.photos),
            test_labels=np.array(test.labels),
        )

    def examples(self, rows):
        return Labelled(self.classes, [self.photos[row] for row in rows], self.train_labels[rows].tolist())

    def task(self, rows, unlabelled=None):
        options = FitOptions(wording=Wording(self.templates))
        return build_task(self.extractor, self.examples(rows), self.train[rows], options, unlabelled=unlabelled)

    def draw(self, shots, seed):
        rng = np.random.default_rng(seed)
        members = (np.flatnonzero(self.train_labels == label) for label in range(len(self.classes)))
        return np.concatenate([rng.permutation(rows)[:shots] for rows in members])

    def only(self, labels):
        """The set with just these classes. Test photos of the others get the label −1."""
        renumbered = np.full(len(self.classes), -1)
        renumbered[labels] = np.arange(len(labels))
        numbers = {"train_labels": renumbered[self.train_labels], "test_labels": renumbered[self.test_labels]}
        return replace(self, classes=[self.classes[label] for label in labels], **numbers)


def seen_and_unseen(data):
    """Up to 1,000 test photos in two halves: to give `fit` as unlabelled, and to judge it on."""
    test = held_out_sample(data, 1000)
    order = np.random.default_rng(0).permutation(len(test.photos))
    return [test.take(half.tolist()) for half in np.array_split(order, 2)]


def model(task):
    """What `fit --exact` makes."""
    return fit_model(task, METHODS["auto"]).model


def balanced_accuracy(given, true):
    return 100 * np.mean([np.mean(given[true == label] == label) for label in np.unique(true)])


def accuracy(fitted, features, labels):
    return 100 * np.mean(fitted.predict(features).probabilities.argmax(1) == labels)


def sample(features, classes, seed):
    """The unlabelled photos that `fit` would take."""
    return features[np.random.default_rng(seed).permutation(len(features))[: sample_size(classes)]]
