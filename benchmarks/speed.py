"""Photos a second, from files to labels, with models loaded and a cold feature cache."""

import random
import tempfile
from statistics import geometric_mean

import numpy as np
from sklearn.linear_model import LogisticRegression

import fewpix
from benchmarks.data import table
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, enlarged, seconds
from fewpix.arrays import unit
from fewpix.classifier.examples import sample_size
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.extractor import open_extractor
from fewpix.parallel import thread_map
from fewpix.research.bench import held_out_sample

TIMED = 200


def prepare(data):
    """A 16-shot classifier, the script's probe on the same examples, and photos that neither has seen."""
    encoder, examples = open_extractor(), data.train.draw(16, 0)
    paths = [photo.path for photo in held_out_sample(data, 1230).photos]
    random.Random(0).shuffle(paths)
    seen = min(sample_size(len(examples.classes)), len(paths) // 2)
    classifier = fewpix.fit(examples, unlabelled=paths[:seen], templates=data.templates)
    features = unit(encoder.images(examples.photos)[:, encoder.layout.final])
    return classifier, LogisticRegression(C=100, max_iter=1000).fit(features, examples.labels), paths[seen:][:TIMED]


def own_rate(classifier, paths):
    with cold_cache(warm_up=classifier):
        return len(paths) / seconds(lambda: list(classifier.predict(paths)))


def peer_rates(script, probe, paths):
    """Each peer's rate, and the least cosine between its features and the script's."""
    rates, features = [], []
    for runtime, most in script.runtimes.values():
        runtime(paths[:2])
        rates.append(len(paths[:most]) / seconds(lambda: probe.predict(_kept(features, runtime(paths[:most])))))  # noqa: B023
    return rates, min((each[: len(features[0])] * features[0]).sum(1).mean() for each in features)


def _kept(store, features):
    store.append(unit(features))
    return store[-1]


def bare_rate(count=150):
    encoder = open_encoder()
    encoder.warm_up()
    backend, size = encoder.backend, encoder.weights.resize
    batch = [np.zeros((size.height, size.width, 3), np.uint8)] * backend.batch_size
    loop = thread_map(lambda _: backend.images(batch), range(count), backend.workers + 1, count)
    return count * len(batch) / seconds(lambda: list(loop))


def run(sets, draws):
    script, rows, ratios, cosines = Script(), [], [], []

    def measure(name, classifier, probe, paths):
        peers, cosine = peer_rates(script, probe, paths)
        own = [own_rate(classifier.exact(), paths[:150]), own_rate(classifier, paths)]
        rows.append(
            [name, *(f"{rate:.1f}" for rate in peers + own), f"{own[1] / peers[0]:.1f}", f"{own[1] / max(peers):.2f}"]
        )
        cosines.append(cosine)
        return own[1] / max(peers)

    for data in sets:
        classifier, probe, paths = prepare(data)
        ratios.append(measure(data.name, classifier, probe, paths))
    rows.append(["Geometric mean", *[""] * 7, f"{geometric_mean(ratios):.2f}"])
    with tempfile.TemporaryDirectory() as folder:
        measure("12 MP JPEGs, full model", classifier.exact(), probe, enlarged(paths[:32], folder))
    headings = ["Photos", *script.runtimes, "fewpix --exact", "fewpix", "× the script", "× the fastest"]
    table("Photos a second", headings, rows)
    print(f"\nBare encoder loop: {bare_rate():.1f} a second. Least mean cosine of a peer to f32: {min(cosines):.4f}.")
