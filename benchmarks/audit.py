"""Simulated audits of `label`'s rows, with the true labels standing in for the person who checks."""

from dataclasses import replace

import numpy as np

import fewpix
from benchmarks.accuracy import default_label
from benchmarks.data import Encoded, table

AUDITS, REVIEWS, CHECKED, TARGET = 200, 40, 100, 0.98
LARGE_FOLDER = 3000


def wilson_width(hits):
    """Of the 95% interval that a plain random sample gives for a share."""
    return 2 * 1.96 * np.sqrt(hits * (CHECKED - hits) / CHECKED + 1.96**2 / 4) / (CHECKED + 1.96**2)


def skewed(rows, truths, rng):
    """A large folder of repeats, in which the commonest class is a hundred times the rarest."""
    names = sorted(set(truths.values()))
    weights = dict(zip(names, rng.permutation(np.geomspace(1, 0.01, len(names))), strict=True))
    chances = np.array([weights[truths[row.path]] for row in rows])
    picked = [rows[i] for i in rng.choice(len(rows), LARGE_FOLDER, p=chances / chances.sum())]
    named = [replace(row, path=str(number)) for number, row in enumerate(picked)]
    return named, {new.path: truths[old.path] for new, old in zip(named, picked, strict=True)}


def simulate(rows, truths, rng):
    names, true = np.unique([truths[row.path] for row in rows], return_inverse=True)
    wrong = {row.path for row in rows if row.label != truths[row.path]}
    accuracy, counts = 1 - len(wrong) / len(rows), np.bincount(true)
    holds, covered, widths, plain, reviews = [], [], [], [], []
    for seed in range(AUDITS):
        checked = {row.path: truths[row.path] for row in fewpix.audit_sample(rows, CHECKED, seed=seed)}
        found = fewpix.audit(rows, checked)
        holds.append(found.accuracy.low - 1e-9 <= accuracy <= found.accuracy.high + 1e-9)
        figures = [found.counts[name] for name in names]
        covered.append([figure.low <= count <= figure.high for figure, count in zip(figures, counts, strict=True)])
        widths.append(np.mean([figure.high - figure.low for figure in figures]) / len(rows))
        plain.append(wilson_width(np.bincount(rng.permutation(true)[:CHECKED], minlength=len(names))).mean())
        if seed < REVIEWS:
            listed, name = {row.path for row in found.to_reach(TARGET)}, rng.choice(names)
            caught = [truths[row.path] == name for row in found.to_catch(name)]
            reached = len(wrong - listed) <= (1 - TARGET) * len(rows)
            reviews.append(
                [
                    reached,
                    len(listed) / len(rows),
                    sum(caught) >= 0.95 * counts[names == name][0],
                    len(caught) / len(rows),
                ]
            )
    shares = [accuracy, np.mean(holds), np.mean(covered), np.mean(covered, 0).min()]
    reached, listed, caught, looked = (f"{100 * share:.0f}" for share in np.mean(reviews, 0))
    ratio = f"{np.mean(widths) / np.mean(plain):.2f}"
    return [*(f"{100 * share:.1f}" for share in shares), ratio, f"{reached} / {listed}", f"{caught} / {looked}"]


def run(sets, draws):
    rng, plain, large = np.random.default_rng(0), [], []
    for data in map(Encoded.of, sets):
        rows = list(default_label(data, data.draw(4, 0), 0)[0].predict(data.test_photos, probabilities=True))
        truths = {row.path: data.classes[label] for row, label in zip(rows, data.test_labels, strict=True)}
        plain.append([f"`{data.name}`", *simulate(rows, truths, rng)])
        large.append([f"`{data.name}`", *simulate(*skewed(rows, truths, rng), rng)])
    headings = ["Set", "Accuracy", "Its interval holds", "A count's holds", "The worst class's", "Width"]
    headings += [f"`--target {TARGET}`: reached / listed", "`--catch`: reached / listed"]
    table("Audits of the test photos", headings, plain)
    table("Audits of a large, skewed folder", headings, large)
