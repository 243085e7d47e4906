"""Whether `label` knows how good it is: its confidence and its estimate, with examples, with names, and with both."""

import csv

import numpy as np

import fewpix
from benchmarks.accuracy import default_label
from benchmarks.data import Encoded, data_root, slashed, table
from benchmarks.subject import look_alikes
from fewpix.heads.calibration import calibration_error

KINDS = {
    "1 random": lambda data, seed: data.draw(1, seed),
    "4 random": lambda data, seed: data.draw(4, seed),
    "16 random": lambda data, seed: data.draw(16, seed),
    "4 look-alike": look_alikes,
}


def judged(classifier, photos, labels):
    """Accuracy, mean confidence less accuracy, calibration error, whether the interval holds, and its width."""
    probabilities = classifier.probabilities(photos)
    right, sure = probabilities.argmax(1) == labels, probabilities.max(1)
    low, high = classifier.report.accuracy_interval or (np.nan, np.nan)
    holds = np.nan if np.isnan(low) else low <= right.mean() <= high
    return right.mean(), sure.mean() - right.mean(), calibration_error(sure, right), holds, high - low


def with_examples(encoded, draws):
    def measure(data, draw, seed):
        rows = draw(data, seed)
        alone = fewpix.fit(data.examples(rows), templates=data.templates, encoder="siglip2-b16")
        return [
            judged(each, data.test_photos, data.test_labels) for each in (default_label(data, rows, seed)[0], alone)
        ]

    found = np.array([[[measure(data, draw, s) for s in range(draws)] for draw in KINDS.values()] for data in encoded])
    names = [f"`{data.name}`" for data in encoded]
    for column, title in ((1, "Mean confidence less accuracy"), (2, "Expected calibration error")):
        means = found[..., column].mean(2)
        rows = [[name, *(slashed(cell, 3) for cell in row)] for name, row in zip(names, means, strict=True)]
        table(f"{title}: `label` / one encoder and no unlabelled photos", ["Set", *KINDS], rows)
    rows = []
    for kind, each in zip(KINDS, found.swapaxes(0, 1), strict=True):
        given, holding = np.isfinite(each[..., 3]).sum((0, 1)), np.nansum(each[..., 3], (0, 1))
        widths = np.nansum(each[..., 4], (0, 1)) / np.maximum(given, 1)
        rows.append([kind, slashed(given, 0), slashed(holding, 0), slashed(100 * widths, 0)])
    table(f"Intervals in {len(encoded) * draws} fits", ["Examples", "Given", "Hold the accuracy", "Mean width"], rows)


def with_names(encoded):
    def measure(data, **options):
        classifier = fewpix.fit(classes=data.classes, templates=data.templates, **options)
        return slashed(judged(classifier, data.test_photos, data.test_labels)[:2], 2)

    rows = [
        [f"`{data.name}`", measure(data, method="zero-shot"), measure(data), measure(data, unlabelled=data.test_photos)]
        for data in encoded
    ]
    table("Names alone: accuracy / mean confidence less accuracy", ["Set", "`zero-shot`", "`fit`", "`label`"], rows)


def first_seen(folder):
    for unlabelled in (folder / "stream", None):
        classifier = fewpix.fit(folder / "first_seen.csv", unlabelled=unlabelled)
        found = classifier.evaluate(folder / "stream.csv").to_dict()
        figures = {name: round(found[name], 3) for name in ("accuracy", "mean_confidence", "unknown")}
        print(f"\nfirst_seen.csv, with the stream: {bool(unlabelled)}.", figures, classifier.report.verdict)


def named_negative(folder):
    def tags(sheet):
        with open(folder / sheet, newline="") as file:
            return {str(folder / row["path"]): row["label"].split(";") for row in csv.DictReader(file)}

    examples, test, rows = tags("examples.csv"), tags("test.csv"), []
    for tag in sorted({tag for each in test.values() for tag in each if tag}):
        positives = [path for path, each in examples.items() if tag in each][:3]
        classifier = fewpix.fit({tag: positives}, classes=["something else"], unlabelled=folder / "photos")
        given = np.array([row.label == tag for row in classifier.predict(list(test))])
        true = np.array([tag in each for each in test.values()])
        rows.append([tag, f"{given[true].sum()} of {true.sum()}", f"{100 * given[~true].mean():.1f}"])
    table("Three positives against 'something else'", ["Tag", "Found", "False positives, %"], rows)


def good_against_defective(data, draws):
    good, rows = data.classes.index("good"), []
    for shots in (4, 16):
        shares = []
        for seed in range(draws):
            photos = [data.photos[row] for row in data.draw(shots, seed) if data.train_labels[row] == good]
            classifier = fewpix.fit({"good": photos}, classes=["defective"], unlabelled=data.test_photos)
            given = np.array([row.label == "defective" for row in classifier.predict(data.test_photos)])
            shares.append([given[data.test_labels != good].mean(), given[data.test_labels == good].mean()])
        rows.append([shots, *(f"{100 * share:.0f}" for share in np.mean(shares, 0))])
    table(f"`{data.name}`: good examples against the name 'defective'", ["Shots", "Caught, %", "False alarms, %"], rows)


def run(sets, draws):
    encoded = [Encoded.of(data) for data in sets]
    root = data_root(sets)
    with_names(encoded)
    if (root / "traps/first_seen.csv").exists():
        first_seen(root / "traps")
    if (root / "things").exists():
        named_negative(root / "things")
    for data in encoded:
        if "good" in data.classes:
            good_against_defective(data, draws)
    with_examples(encoded, draws)
