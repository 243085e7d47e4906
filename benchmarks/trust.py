"""What unlabelled photos add in awkward folders, and what `suggest` adds."""

import numpy as np

from benchmarks.data import SHOTS, Encoded, accuracy, model, sample, slashed, table
from fewpix.classifier.suggest import choose


def withhold(data, seed):
    """A third of the classes become strangers."""
    order = np.random.default_rng(seed).permutation(len(data.classes))
    return data.only(np.sort(order[round(len(order) / 3) :]))


def folder(data, kind, seed):
    """The set as the classifier knows it, and which test photos make up the folder."""
    rng, everything = np.random.default_rng(seed), np.arange(len(data.test))
    order = rng.permutation(len(data.classes))
    if kind == "skewed":  # a fifth of the classes are four fifths of the photos
        common = np.isin(data.test_labels, order[: max(round(len(order) / 5), 1)])
        return data, np.concatenate([everything[common], rng.permutation(everything[~common])[: common.sum() // 4]])
    if kind == "half absent":
        return data, everything[np.isin(data.test_labels, order[: len(order) // 2])]
    return withhold(data, seed), everything


def gain(data, kind, shots, seed):
    data, photos = folder(data, kind, seed)
    known, rows = photos[data.test_labels[photos] >= 0], data.draw(shots, seed)
    tasks = data.task(rows), data.task(rows, sample(data.test[photos], len(data.classes), seed))
    without, with_them = (accuracy(model(task), data.test[known], data.test_labels[known]) for task in tasks)
    return with_them - without


def picking(data, seed):
    """Errors after four labels for each class: at random, suggested at once, and suggested in four rounds."""
    rng, classes, layout = np.random.default_rng(seed), len(data.classes), data.extractor.layout
    pool = rng.permutation(len(data.train))[: min(int(0.85 * len(data.train)), 1000)]

    def error(rows):
        return 100 - accuracy(model(data.task(rows)), data.test, data.test_labels)

    picked = []
    for _ in range(4):
        picked += choose(layout, data.train[pool], classes, model(data.task(pool[picked])) if picked else None)
    at_random = np.mean([error(rng.permutation(pool)[: 4 * classes]) for _ in range(3)])
    return at_random, error(pool[choose(layout, data.train[pool], 4 * classes)]), error(pool[picked])


def run(sets, draws):
    encoded = [Encoded.of(data, 1230) for data in sets]

    def report(title, headings, measure, digits=1):
        """`measure(data, seed)` gives a list of figures for each column."""
        means = np.array([np.mean([measure(data, seed) for seed in range(draws)], 0) for data in encoded])
        named = zip([*(data.name for data in encoded), "Mean"], [*means, means.mean(0)], strict=True)
        table(title, ["Set", *headings], [[name, *(slashed(cell, digits) for cell in row)] for name, row in named])

    kinds = ("skewed", "half absent", "a third strangers")
    report(
        "Points gained from unlabelled photos, at 1 / 4 / 16 shots",
        kinds,
        lambda data, seed: [[gain(data, kind, shots, seed) for shots in SHOTS] for kind in kinds],
    )
    report(
        "Errors after 4 labels for each class, %",
        ["At random", "Suggested at once", "Suggested in four rounds"],
        lambda data, seed: np.array(picking(data, seed))[:, None],
    )
