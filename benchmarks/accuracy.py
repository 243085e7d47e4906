"""Balanced accuracy of the default `label`, beside the script and stronger peers."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

import fewpix
from benchmarks.data import SHOTS, Encoded, balanced_accuracy, by_kind, model, sample, slashed, table
from fewpix.arrays import unit
from fewpix.classifier.naming import TEMPLATES
from fewpix.encoders.extractor import open_extractor
from fewpix.encoders.table import DEFAULT_ENCODER, SUBJECT_ENCODER
from fewpix.methods import METHODS


def probe_on(train, test, data, rows):
    with warnings.catch_warnings(action="ignore"):
        fitted = LogisticRegression(C=100, max_iter=1000).fit(train[rows], data.train_labels[rows])
    return balanced_accuracy(fitted.predict(test), data.test_labels)


def script(data, shots, draws):
    """The better of zero-shot and a probe. It reads fewpix's cached features; the speed part runs it from the files."""
    one_prompt = replace(data, templates=TEMPLATES[:1]) if data.templates == TEMPLATES else data
    task = one_prompt.task(data.draw(1, 0))
    train, test = task.final(data.train), task.final(data.test)
    probed = np.mean([probe_on(train, test, data, data.draw(shots, seed)) for seed in range(draws)])
    return max(probed, balanced_accuracy((test @ task.text.T).argmax(1), data.test_labels))


def joined_probe(data, shots, seed):
    second = open_extractor(SUBJECT_ENCODER)
    train, test = (
        np.hstack([unit(own[:, data.extractor.layout.final]), unit(second.images(photos)[:, second.layout.final])])
        for own, photos in ((data.train, data.photos), (data.test, data.test_photos))
    )
    return probe_on(train, test, data, data.draw(shots, seed))


def paper_method(name, data, shots, seed):
    """Settings come from folds of the examples, which are not augmented."""
    head = METHODS[name].fit(data.task(data.draw(shots, seed))).head
    return balanced_accuracy(head.scores(data.test).argmax(1), data.test_labels)


def one_encoder(data, shots, seed, unlabelled):
    photos = sample(data.test, len(data.classes), seed) if unlabelled else None
    probabilities = model(data.task(data.draw(shots, seed), photos)).predict(data.test).probabilities
    return balanced_accuracy(probabilities.argmax(1), data.test_labels)


def default_label(data, rows, seed):
    """All that `fewpix label` does, from the files and with its shortcuts."""
    classifier = fewpix.fit(data.examples(rows), unlabelled=data.test_photos, templates=data.templates, seed=seed)
    return classifier, classifier.probabilities(data.test_photos).argmax(1)


def label(data, shots, seed):
    return balanced_accuracy(default_label(data, data.draw(shots, seed), seed)[1], data.test_labels)


CONTENDERS = {
    "A probe on both encoders": joined_probe,
    "`gda`": partial(paper_method, "gda"),
    "`proker`": partial(paper_method, "proker"),
    f"`fit --encoder {DEFAULT_ENCODER}`": partial(one_encoder, unlabelled=False),
    f"`label --encoder {DEFAULT_ENCODER} --exact`": partial(one_encoder, unlabelled=True),
    "`label`": label,
}


def run(sets, draws):
    for kind, some in by_kind(sets).items():
        encoded = [Encoded.of(data) for data in some]
        scores = {"The script": np.array([[script(data, shots, draws) for shots in SHOTS] for data in encoded])}
        for name, contender in CONTENDERS.items():
            each_draw = [[[contender(data, k, seed) for seed in range(draws)] for k in SHOTS] for data in encoded]
            scores[name] = np.mean(each_draw, axis=2)
        errors = {name: 100 - each.mean(0) for name, each in scores.items()}
        rows = [
            [name, *map(slashed, each), slashed(errors["The script"] / errors[name], 2)]
            for name, each in scores.items()
        ]
        table(f"{kind} sets at 1 / 4 / 16 shots", ["", *(f"`{data.name}`" for data in some), "Error ratio"], rows)
