"""What early exits and 8-bit arithmetic cost in accuracy and in finding strangers, on photos that `fit` did not see."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.data import Encoded, model, slashed, table
from benchmarks.trust import withhold
from fewpix.classifier.examples import sample_size
from fewpix.classifier.learning import fit_model
from fewpix.encoders.extractor import open_extractor
from fewpix.methods import METHODS


def both_models(plain, quick, shots, seed, strangers_seen):
    """On the same unseen photos: their labels, what `--exact` and the default predict, and the exits' saving."""
    order = np.random.default_rng(seed).permutation(len(plain.test))
    seen, unseen = np.split(order, [min(sample_size(len(plain.classes)), len(order) // 2)])
    seen = seen if strangers_seen else seen[plain.test_labels[seen] >= 0]
    exact, task = (data.task(data.draw(shots, seed), data.test[seen]) for data in (plain, quick))
    default = fit_model(task, METHODS["auto"], exits=True)
    return (
        plain.test_labels[unseen],
        [model(exact).predict(plain.test[unseen]), default.model.predict(quick.test[unseen])],
        default.saving,
    )


def measure(pair, shots, seed):
    labels, predictions, saving = both_models(*pair, shots, seed, strangers_seen=True)
    exact, default = (100 * np.mean(each.probabilities.argmax(1) == labels) for each in predictions)
    labels, predictions, _ = both_models(*(withhold(data, seed) for data in pair), shots, seed, strangers_seen=False)
    areas = [roc_auc_score(labels >= 0, each.familiarity) for each in predictions]
    return saving, default - exact, *areas, *(100 * np.mean(each.familiarity[labels < 0] < 0) for each in predictions)


def run(sets, draws):
    encoded = [(Encoded.of(data, 1230), Encoded.of(data, 1230, open_extractor(int8=True))) for data in sets]
    for shots in (4, 16):
        means = np.array([np.mean([measure(data, shots, seed) for seed in range(draws)], 0) for data in encoded])
        overall = [np.exp(np.log(means[:, 0]).mean()), *means[:, 1:].mean(0)]
        named = zip([*(data.name for data in sets), "Mean"], [*means, overall], strict=True)
        rows = [
            [name, f"{row[0]:.2f}", f"{row[1]:+.2f}", slashed(row[2:4], 3), slashed(row[4:])] for name, row in named
        ]
        headings = ["Set", "Less arithmetic", "Accuracy, points", "AUROC, exact / default", "Strangers found, %"]
        table(f"Shortcuts at {shots} shots", headings, rows)
