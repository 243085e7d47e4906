"""Accuracy beside the script: the better, for each set and shot count, of zero-shot and logistic regression."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import SHOTS, Encoded, accuracy, model, sample, slashed, table
from fewpix.classifier.naming import TEMPLATES


def script_accuracy(data, shots, draws):
    """It takes the encoder's final features from fewpix's cache; the speed part runs it from the files."""
    one_prompt = replace(data, templates=data.templates[:1]) if data.templates is TEMPLATES else data
    task, probes = one_prompt.task(data.draw(1, 0)), []
    test = task.final(data.test)
    for seed in range(draws):
        rows = data.draw(shots, seed)
        with warnings.catch_warnings(action="ignore"):
            probe = LogisticRegression(C=100, max_iter=1000).fit(task.final(data.train[rows]), data.train_labels[rows])
        probes.append(probe.score(test, data.test_labels))
    return 100 * max(np.mean(probes), np.mean((test @ task.text.T).argmax(1) == data.test_labels))


def own_accuracy(data, shots, draws, unlabelled):
    photos = (sample(data.test, len(data.classes), seed) if unlabelled else None for seed in range(draws))
    models = (model(data.task(data.draw(shots, seed), some)) for seed, some in enumerate(photos))
    return np.mean([accuracy(each, data.test, data.test_labels) for each in models])


def run(sets, draws):
    encoded = [Encoded.of(data) for data in sets]
    script = np.array([[script_accuracy(data, shots, draws) for shots in SHOTS] for data in encoded])
    own = [np.array([[own_accuracy(d, shots, draws, photos) for shots in SHOTS] for d in encoded]) for photos in (0, 1)]
    columns = [script, *own]
    rows = [[data.name, *(slashed(column[i]) for column in columns)] for i, data in enumerate(encoded)]
    rows.append(["Mean error", *(slashed(100 - column.mean(0)) for column in columns)])
    rows.append(["Error ratio", "", *(slashed((100 - script.mean(0)) / (100 - each.mean(0)), 2) for each in own)])
    table("Accuracy at 1 / 4 / 16 shots", ["Set", "The script", "auto", "auto with unlabelled photos"], rows)
