"""Finding the subject: what `label` chooses, examples that are near copies, small objects, and the heat maps."""

import csv
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

import fewpix
from benchmarks.accuracy import default_label, probe_on
from benchmarks.data import FIELD_SETS, SHOTS, Encoded, balanced_accuracy, slashed, table
from fewpix.arrays import unit
from fewpix.classifier.choosing import Chooser
from fewpix.classifier.tasks import FitOptions
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.table import DEFAULT_ENCODER, SUBJECT_ENCODER

FRAME = (2048, 1536)
SLACK = 1 / 16  # of the frame, round a defect's box


def choice(classifier):
    first = classifier.passes[0]
    if first.background is None:
        return "frame" if len(classifier.passes) == 1 else "two encoders"
    return f"subject at {first.preprocessing['width']}{' with close-up' if classifier.passes[-1].close_up else ''}"


def choices(data, draws):
    chooser = Chooser(data.extractor.passes[0], data.examples([]), data.test_photos, FitOptions())
    found = chooser.survey(open_encoder(SUBJECT_ENCODER))[2]
    made = [Counter(choice(default_label(data, data.draw(k, seed), seed)[0]) for seed in range(draws)) for k in SHOTS]
    return [
        f"`{data.name}`",
        f"{found.rarity:.2f}",
        f"{found.contrast:.2f}",
        *(each.most_common(1)[0][0] for each in made),
    ]


def look_alikes(data, seed):
    """For each class, a photo and its three nearest classmates, as frames of one burst are."""
    rng, final, rows = np.random.default_rng(seed), unit(data.train[:, data.extractor.layout.final]), []
    for label in range(len(data.classes)):
        members = np.flatnonzero(data.train_labels == label)
        rows += members[np.argsort(-final[members] @ final[rng.choice(members)])[:4]].tolist()
    return np.array(rows)


def with_look_alikes(data, seed):
    rows, (train, test) = (
        look_alikes(data, seed),
        (unit(x[:, data.extractor.layout.final]) for x in (data.train, data.test)),
    )
    return probe_on(train, test, data, rows), balanced_accuracy(default_label(data, rows, seed)[1], data.test_labels)


def peaks_in_boxes(data, boxes_file, draws):
    """The share of rightly labelled defects whose heat map peaks in their box, at each shot count."""
    with open(boxes_file, newline="") as file:
        boxes = {
            str(boxes_file.parent / row.pop("path")): list(map(float, row.values())) for row in csv.DictReader(file)
        }
    hits = {}  # a heat map from the subject's patches does not depend on the examples

    def hit(classifier, photo):
        key = photo.path, classifier.extractor.passes[0].identity
        if key not in hits:
            heat, edges = classifier.heatmap(photo), np.reshape(boxes[photo.path], (2, 2)) / Image.open(photo.path).size
            peak = ((np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape)[::-1]
            hits[key] = ((edges[0] - SLACK <= peak) & (peak <= edges[1] + SLACK)).all()
        return hits[key]

    def share(shots, seed):
        classifier, given = default_label(data, data.draw(shots, seed), seed)
        right = (
            photo for photo, one, true in zip(data.test_photos, given, data.test_labels, strict=True) if one == true
        )
        return 100 * np.mean([hit(classifier, photo) for photo in right if photo.path in boxes])

    return [np.mean([share(shots, seed) for seed in range(draws)]) for shots in SHOTS]


def pasted(labelled, grounds, side, folder):
    """Each photo at `side` pixels, somewhere on one of four large backgrounds; with no `side`, as it is."""
    rng, placed = np.random.default_rng(0), {name: [] for name in labelled.classes}
    own = Path(tempfile.mkdtemp(dir=folder))
    for number, (photo, name) in enumerate(labelled.pairs()):
        frame = Image.open(photo.path).convert("RGB")
        if side:
            subject, frame = frame.resize((side, side)), Image.open(rng.choice(grounds)).convert("RGB").resize(FRAME)
            frame.paste(subject, tuple(rng.integers(0, np.subtract(FRAME, side)).tolist()))
        frame.save(path := str(own / f"{number}.jpg"), quality=88)
        placed[name].append(path)
    return placed


def small_objects(objects, textures, side, draws):
    """Four shots of `objects`, and ten test photos a class."""
    grounds, scores = [photo.path for photo in textures.test.draw(1, 0).photos[:4]], []
    with tempfile.TemporaryDirectory() as folder:
        test = pasted(objects.test.draw(10, 0), grounds, side, folder)
        photos = [path for paths in test.values() for path in paths]
        for seed in range(draws):
            examples = pasted(objects.train.draw(4, seed), grounds, side, folder)
            fits = [fewpix.fit(examples, unlabelled=photos, encoder=encoder) for encoder in (DEFAULT_ENCODER, "auto")]
            scores.append([100 * each.evaluate(test).balanced_accuracy for each in fits])
    return [
        f"{side} pixels" if side else "The whole frame",
        *(f"{each:.1f}" for each in np.mean(scores, 0)),
        choice(fits[1]),
    ]


def run(sets, draws):
    encoded, named = [Encoded.of(data) for data in sets], {data.name: data for data in sets}
    headings = ["Set", "Rarity", "Contrast", *(f"{shots}-shot" for shots in SHOTS)]
    table("What `label` chooses most often", headings, [choices(data, min(draws, 3)) for data in encoded])

    field = [data for data in encoded if data.name in FIELD_SETS]
    scores = np.array([np.mean([with_look_alikes(data, seed) for seed in range(draws)], 0) for data in field]).T
    rows = [
        [name, *(f"{each:.1f}" for each in row)] for name, row in zip(("The probe", "`label`"), scores, strict=False)
    ]
    table("Four look-alike examples a class", ["", *(f"`{data.name}`" for data in field)], rows)

    boxed = [(data, Path(named[data.name].images).with_name("defects.csv")) for data in encoded]
    rows = [[f"`{data.name}`", slashed(peaks_in_boxes(data, file, draws))] for data, file in boxed if file.exists()]
    table("Heat maps that peak in the defect's box, %", ["Set", "1 / 4 / 16 shots"], rows)

    if {"trash", "steel"} <= set(named):
        rows = [small_objects(named["trash"], named["steel"], side, min(draws, 3)) for side in (None, 384, 128)]
        table("Small objects in a large frame", ["The object", "One encoder", "`label`", "It chooses"], rows)
