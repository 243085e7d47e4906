"""Photos a second, from files to labels, with models loaded and a cold feature cache."""

import tempfile
from statistics import geometric_mean

import numpy as np

import fewpix
from benchmarks.data import by_kind, seen_and_unseen, table
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, enlarged, interleaved, seconds
from fewpix.arrays import unit
from fewpix.images.decode import open_picture
from fewpix.images.photo import Box, Photo

TIMED = 240
TRIED = 48
LARGE = 96
BOXES = 300


def paths_of(labelled):
    return [photo.path for photo in labelled.photos]


def fastest_peer(script, paths, only=""):
    """Of the runtimes whose names start with `only`."""
    runtimes = {name: runtime for name, runtime in script.runtimes.items() if name.startswith(only)}
    features, scripts = (
        {name: unit(run(paths[:4])) for name, run in runtimes.items()},
        unit(script.torch_f32(paths[:4])),
    )
    rates = interleaved(runtimes, paths)
    rows = [[name, f"{rate:.1f}", f"{(features[name] * scripts).sum(1).mean():.4f}"] for name, rate in rates.items()]
    table("The peers", ["Peer", "Photos a second", "Cosine to the script's features"], rows)
    return script.runtimes[max(rates, key=rates.get)]


def race(peer, classifier, paths, warm_with):
    """The rates of the peer, which is spared its probe, and of fewpix."""
    with cold_cache(warm_up=classifier):
        list(classifier.predict(warm_with))
        return list(interleaved({"peer": peer, "own": lambda some: list(classifier.predict(some))}, paths).values())


def row(name, rates):
    return [name, *(f"{rate:.1f}" for rate in rates), f"{rates[1] / rates[0]:.2f}"]


def box_decoding(path):
    """The seconds to get one box of a photo ready for the encoder, and many."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.85, (BOXES, 2))
    boxes = [Box.relative(*corner, *(corner + rng.uniform(0.03, 0.15, 2))) for corner in corners]

    def decode(some):
        with open_picture(Photo(path)) as picture:
            return picture.digest, [picture.image(336, box) for box in some]

    return [np.median([seconds(lambda: decode(some)) for _ in range(3)]) for some in (boxes[:1], boxes)]  # noqa: B023


def run(sets, draws):
    tried = [path for data in sets for path in paths_of(seen_and_unseen(data)[1])[: TRIED // len(sets)]]
    peer, rows, ratios = fastest_peer(Script(), tried), [], []
    fitted = {}
    for kind, some in by_kind(sets).items():
        for data in some:
            seen, unseen = seen_and_unseen(data)
            classifier = fewpix.fit(data.train.draw(16, 0), unlabelled=seen.photos, templates=data.templates)
            fitted[data.name] = classifier, paths_of(unseen)
            rates = race(peer, classifier, paths_of(unseen)[:TIMED], seen.photos[:8])
            rows.append(row(f"`{data.name}`", rates))
            ratios.append(rates[1] / rates[0])
        rows.append([f"{kind} sets, geometric mean", "", "", f"{geometric_mean(ratios[-len(some) :]):.2f}"])
    rows.append(["All, geometric mean", "", "", f"{geometric_mean(ratios):.2f}"])
    with tempfile.TemporaryDirectory() as folder:
        name = "trash" if "trash" in fitted else sets[0].name
        classifier, paths = fitted[name]
        large = enlarged(paths[:LARGE], folder)
        rows.append(row(f"`{name}` as 12 MP JPEGs", race(peer, classifier, large, paths[-8:])))
    table("Photos a second", ["Photos", "The fastest peer", "fewpix", "Ratio"], rows)
    with tempfile.TemporaryDirectory() as folder:
        one, many = box_decoding(enlarged(paths[:1], folder, (6000, 4000))[0])
    print(f"\nA 24 MP photo: {one:.2f} s to decode one box, and {many:.2f} s for {BOXES}: {many / one:.1f} times.")
