"""What the speed shortcuts cost in accuracy and in finding strangers, on photos that `fit` did not see."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fewpix
from benchmarks.data import balanced_accuracy, seen_and_unseen, slashed, table
from fewpix.datasets.labelled import Labelled


def both(data, examples, seen, unseen):
    """For `--exact` and for the default: the classifier, and its rows for the unseen photos."""
    for exact in (True, False):
        classifier = fewpix.fit(examples, unlabelled=seen.photos, templates=data.templates, exact=exact)
        yield classifier, list(classifier.predict(unseen.photos))


def only(labelled, classes):
    return Labelled.of((photo, name) for photo, name in labelled.pairs() if name in classes)


def accuracy_figures(data, examples, seen, unseen):
    truth = np.array([name for _, name in unseen.pairs()])
    (_, exact), (default, quick) = both(data, examples, seen, unseen)
    scores = [balanced_accuracy(np.array([row.label for row in rows]), truth) for rows in (exact, quick)]
    return np.log(default.report.saving), scores[0], scores[1] - scores[0]


def stranger_figures(data, examples, seen, unseen, kept):
    """AUROC, strangers marked and known photos marked, each for `--exact` and then the default."""
    known, figures = np.array([name in kept for _, name in unseen.pairs()]), []
    for _, rows in both(data, only(examples, kept), seen, unseen):
        familiarity = np.array([row.familiarity for row in rows])
        marked = [100 * np.mean(familiarity[some] < 0) for some in (~known, known)]
        figures.append([roc_auc_score(known, familiarity), *marked])
    return np.transpose(figures).ravel()


def measure(data, shots, seed):
    examples, (seen, unseen), classes = data.train.draw(shots, seed), seen_and_unseen(data), data.train.classes
    figures = accuracy_figures(data, examples, seen, unseen)
    if len(classes) < 3:
        return [*figures, *[np.nan] * 12]
    kept = set(np.random.default_rng(0).permutation(classes)[len(classes) // 3 :])
    samples = (seen, only(seen, kept))
    return np.concatenate([figures, *(stranger_figures(data, examples, each, unseen, kept) for each in samples)])


def cells(row):
    strangers = [slashed(pair, 1 if number % 3 else 3) for number, pair in enumerate(np.reshape(row[3:], (-1, 2)))]
    return [f"{np.exp(row[0]):.2f}", f"{row[1]:.1f}", f"{row[2]:+.2f}", *("" if "nan" in s else s for s in strangers)]


def run(sets, draws):
    figures = [np.mean([measure(data, k, seed) for k in (4, 16) for seed in range(draws)], 0) for data in sets]
    rows = [[f"`{data.name}`", *cells(row)] for data, row in zip(sets, figures, strict=True)]
    strangers = [f"{case}: {what}" for case in ("Seen", "Unseen") for what in ("AUROC", "marked", "false alarms")]
    headings = ["Set", "Less work", "`--exact`", "Points", *strangers]
    table("Shortcuts at 4 and 16 shots", headings, [*rows, ["Mean", *cells(np.nanmean(figures, 0))]])
