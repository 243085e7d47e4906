"""Finding photos of classes that the classifier lacks."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fewpix
from benchmarks.confidence import KINDS
from benchmarks.data import Encoded, slashed, table
from benchmarks.trust import withhold


def detection(classifier, photos, known):
    """AUROC, and the percentages of strangers and of known photos that are marked."""
    familiarity = np.array([row.familiarity for row in classifier.predict(photos)])
    return roc_auc_score(known, familiarity), *(100 * np.mean(familiarity[each] < 0) for each in (~known, known))


def measure(data, draw, seed):
    data = withhold(data, seed)
    examples, photos, known = data.examples(draw(data, seed)), data.test_photos, data.test_labels >= 0
    labelled = fewpix.fit(examples, unlabelled=photos, templates=data.templates)
    alone = fewpix.fit(examples, templates=data.templates, encoder="siglip2-b16")
    return [detection(labelled, photos, known), detection(alone, photos, known)]


def run(sets, draws):
    encoded = [Encoded.of(data) for data in sets if len(data.train.classes) > 2]
    for kind in ("4 random", "16 random", "4 look-alike"):
        means = np.array([np.mean([measure(data, KINDS[kind], seed) for seed in range(draws)], 0) for data in encoded])
        named = zip([*(f"`{data.name}`" for data in encoded), "Mean"], [*means, means.mean(0)], strict=True)
        rows = [[name, *(f"{auroc:.2f} / {slashed(shares)}" for auroc, *shares in row)] for name, row in named]
        title = f"A third of the classes withheld, with {kind} examples: AUROC / strangers marked, % / known marked, %"
        table(title, ["Set", "`label`", "One encoder and no unlabelled photos"], rows)
