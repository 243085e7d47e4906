"""Growing a classifier, beside fitting everything afresh."""

from dataclasses import replace

import numpy as np

import fewpix
from benchmarks.data import Encoded, balanced_accuracy, slashed, table


def measure(data, seed):
    """The first classifier has half of the examples of two thirds of the classes; eight shots are reached in all."""
    rows = data.draw(8, seed)
    first = (data.train_labels[rows] < max(round(2 * len(data.classes) / 3), 2)) & (np.arange(len(rows)) % 2 == 0)
    options = {"unlabelled": data.test_photos, "templates": data.templates}

    def by_name(chosen):
        pairs = data.examples(chosen).pairs()
        return {
            name: [photo for photo, its in pairs if its == name] for name in dict.fromkeys(name for _, name in pairs)
        }

    old = fewpix.fit(by_name(rows[first]), **options)
    fits = (
        fewpix.fit(by_name(rows), **options),
        fewpix.fit(by_name(rows[~first]), base=old, **options),
        fewpix.fit(by_name(rows[~first]), base=replace(old, memory=None), **options),
    )
    labels = ([data.classes.index(row.label) for row in each.predict(data.test_photos)] for each in fits)
    return [balanced_accuracy(np.array(each), data.test_labels) for each in labels]


def run(sets, draws):
    means = np.array([np.mean([measure(data, seed) for seed in range(draws)], 0) for data in map(Encoded.of, sets)])
    named = zip([*(f"`{data.name}`" for data in sets), "Mean"], [*means, means.mean(0)], strict=True)
    table(
        "Growing",
        ["Set", "Afresh / grown / grown from the kernel's keys alone"],
        [[n, slashed(row)] for n, row in named],
    )
