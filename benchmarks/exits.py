"""What early exits cost in accuracy and in finding strangers, on photos that `fit` did not see."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.data import Encoded, accuracy, model, slashed, table
from benchmarks.trust import withhold
from fewpix.classifier.examples import sample_size
from fewpix.classifier.planning import plan_exits


def both_models(data, shots, seed, strangers_seen=True):
    """The full model, the one with exits, its saving, and the unseen test photos."""
    order = np.random.default_rng(seed).permutation(len(data.test))
    seen, unseen = np.split(order, [min(sample_size(len(data.classes)), len(order) // 2)])
    task = data.task(data.draw(shots, seed), data.test[seen if strangers_seen else seen[data.test_labels[seen] >= 0]])
    exact = model(task)
    return exact, *plan_exits(exact, task.layout, task.features, task.labels, task.unlabelled), unseen


def measure(data, shots, seed):
    exact, quick, saving, unseen = both_models(data, shots, seed)
    scores = [accuracy(each, data.test[unseen], data.test_labels[unseen]) for each in (exact, quick)]
    data, found = withhold(data, seed), []
    exact, quick, _, unseen = both_models(data, shots, seed, strangers_seen=False)
    known = data.test_labels[unseen] >= 0
    for each in (exact, quick):
        familiarity = each.judge(data.test[unseen]).familiarity
        found.append((roc_auc_score(known, familiarity), 100 * np.mean(familiarity[~known] < 0)))
    return saving, scores[1] - scores[0], *np.transpose(found).ravel()


def run(sets, draws):
    encoded = [Encoded.of(data, 1230) for data in sets]
    for shots in (4, 16):
        means = np.array([np.mean([measure(data, shots, seed) for seed in range(draws)], 0) for data in encoded])
        overall = [np.exp(np.log(means[:, 0]).mean()), *means[:, 1:].mean(0)]
        named = zip([*(data.name for data in encoded), "Mean"], [*means, overall], strict=True)
        rows = [
            [name, f"{row[0]:.2f}", f"{row[1]:+.2f}", slashed(row[2:4], 3), slashed(row[4:])] for name, row in named
        ]
        headings = ["Set", "Less arithmetic", "Accuracy, points", "AUROC, exact / exits", "Strangers found, %"]
        table(f"Early exits at {shots} shots", headings, rows)
