"""Tags on `things`, beside zero-shot and a probe for each tag."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import fewpix
from benchmarks.data import data_root, table
from benchmarks.timing import cold_cache, seconds
from fewpix.classifier.naming import Wording, text_features
from fewpix.datasets.tagged import HAS, read_tagged
from fewpix.encoders.encoder import open_encoder

TIMED = 100


def rate(action, photos):
    with cold_cache():
        action(photos[:2])
        return TIMED / seconds(lambda: action(photos[2 : 2 + TIMED]))


def run(sets, draws):
    folder = Path(data_root(sets), "things")
    examples = read_tagged(folder / "examples.csv")
    test = read_tagged(folder / "test.csv").after(examples.classes)
    train, features = fewpix.embed(examples.photos), fewpix.embed(test.photos)
    probes = [LogisticRegression(C=100, max_iter=1000).fit(train, has) for has in (examples.truth == HAS).T]
    peers = {
        "Zero-shot": features @ text_features(open_encoder(), examples.classes, Wording()).T,
        "A probe for each tag": np.column_stack([probe.decision_function(features) for probe in probes]),
    }
    precisions = {name: average_precision_score(test.truth == HAS, scores) for name, scores in peers.items()}
    rows = [[name, f"{100 * each:.1f}", "", "", ""] for name, each in precisions.items()]
    by_folder = {
        name: [examples.photos[i] for i in np.flatnonzero(has)[:3]]
        for name, has in zip(examples.classes, (examples.truth == HAS).T, strict=True)
    }
    contenders = {
        "Names alone": {"classes": examples.classes},
        "`examples.csv`": {"examples": examples},
        "`examples.csv`, through `label`": {"examples": examples, "unlabelled": test.photos},
        "Three of each tag, as folders": {"examples": by_folder},
    }
    for name, options in contenders.items():
        found = fewpix.fit(tags=True, **options).evaluate(test).to_dict()
        ratio = (1 - max(precisions.values())) / (1 - found["mean_average_precision"])
        f1 = f"{100 * found['f1']:.1f} / {100 * found['f1_at_best_cut']:.1f}"
        rows.append(
            [
                name,
                f"{100 * found['mean_average_precision']:.1f}",
                f"{ratio:.2f}",
                f1,
                f"{found['calibration_error']:.3f}",
            ]
        )
    table("Tags on `things`", ["", "mAP", "Error ratio", "F1 at the default / best cut", "Calibration error"], rows)
    by_names = fewpix.fit(classes=examples.classes, tags=True)
    rates = rate(by_names.probabilities, test.photos), rate(fewpix.embed, test.photos)
    print("\nPhotos a second: {:.1f} with tags, and {:.1f} for the encoder alone.".format(*rates))
