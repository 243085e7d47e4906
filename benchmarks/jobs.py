"""Each job in the guide, through each interface, on a small and a large folder made from the last set's photos."""

import csv
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import fewpix
from benchmarks import scenes
from benchmarks.data import slashed, table
from benchmarks.interfaces import over_http
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, command, copied, seconds
from fewpix.output.reading import read_rows
from fewpix.output.rows import Columns, write_rows

SMALL, LARGE, LATER = 30, 1000, 300  # photos to label, and to predict afterwards
AUDITED = (1000, 1_000_000)  # rows
SHOTS, KINDS, CLIENTS = 4, 4, 8
EMPTY_SHARE, BAD_SHARE = 0.6, 0.2


@dataclass
class Maker:
    """Each method gives a frame and its right label, from the photos of `part`."""

    part: object
    items: list
    rng: np.random.Generator

    def _photo(self, name):
        return self.part.photos[
            self.rng.choice(np.flatnonzero(np.equal(self.part.labels, self.part.classes.index(name))))
        ]

    def sort(self, name=None):
        name = name or str(self.rng.choice(self.part.classes))
        return Image.open(self._photo(name).path).convert("RGB").resize((640, 640)), name

    def trap(self, name=None):
        name = name or ("empty" if self.rng.random() < EMPTY_SHARE else str(self.rng.choice(self.part.classes[:KINDS])))
        photos = [] if name == "empty" else [self._photo(name)]
        return scenes.among_others(scenes.texture("grass", (1600, 1200)), photos, 220, self.rng), name

    def parts(self, name=None):
        name = name or ("bad" if self.rng.random() < BAD_SHARE else "good")
        return scenes.tray(self.items, 120, name == "bad", self.rng), name

    def tags(self):
        names = sorted(self.rng.permutation(self.part.classes[:KINDS])[: self.rng.integers(3)].tolist())
        frame = scenes.among_others(scenes.texture("gravel", (800, 600)), map(self._photo, names), 240, self.rng)
        return frame, ";".join(names)


def teaching(job, maker, home):
    """The options of `label` that teach the job."""
    classes = maker.part.classes
    if job == "tags":
        return "--tags", "--classes", ",".join(classes[:KINDS])
    shots = 16 if job == "parts" else SHOTS
    for name in {"sort": classes, "trap": [*classes[:KINDS], "empty"], "parts": ["good"]}[job]:
        scenes.saved((getattr(maker, job)(name)[0] for _ in range(shots)), home / "examples" / name)
    return "--examples", home / "examples"


def percent_right(job, output, truths):
    given = [("bad" if row.unknown else "good") if job == "parts" else row.label for row in read_rows(output)]
    pairs = zip(given, truths, strict=False)
    return 100 * np.mean([sorted(one.split(";")) == true.split(";") for one, true in pairs])


def in_python(saved, paths):
    classifier = fewpix.load(saved)
    with cold_cache(warm_up=classifier):
        return seconds(lambda: list(classifier.predict(paths)))


def time_job(job, data, peer, home):
    items, rng, truths = data.train.draw(1, 0).photos[:6], np.random.default_rng(0), []
    options, make = teaching(job, Maker(data.train, items, rng), home), getattr(Maker(data.test, items, rng), job)

    def frames():
        for frame, truth in (make() for _ in range(LARGE + LATER)):
            truths.append(truth)
            yield frame

    paths = scenes.saved(frames(), home / "all")

    def time_folder(count, later):
        saved, output = home / f"{count}.fewpix", home / f"{count}.csv"
        folder, next_folder = copied(paths[:count], home / f"first {count}"), copied(later, home / f"later {count}")
        with cold_cache():
            whole, peak = command("label", folder, *options, "-o", output, "--save", saved)
        with cold_cache():
            predicting = [command("predict", saved, next_folder, "-o", home / f"later {count}.csv")[0]]
        predicting += [in_python(saved, later), over_http(saved, later, CLIENTS)[0]]
        peers = seconds(lambda: peer(later))
        labelling = [f"{whole:.0f}", f"{peers * count / len(later) / whole:.2f}", f"{peak:.1f}"]
        ratios = slashed([peers / each for each in predicting], 2)
        return [job, f"{count:,}", f"{percent_right(job, output, truths):.0f}", *labelling, slashed(predicting), ratios]

    return [time_folder(SMALL, paths[-SMALL:]), time_folder(LARGE, paths[-LATER:])]


def time_audit(count, home):
    rng = np.random.default_rng(0)
    rows = [
        fewpix.Row(f"camera {number % 50}/{number}.jpg", f"class {label}", round(sure, 4), None, False, 0.5)
        for number, (label, sure) in enumerate(
            zip(rng.integers(10, size=count), rng.beta(9, 1, count).tolist(), strict=True)
        )
    ]
    truths = {row.path: row.label if rng.random() < row.confidence else "class 0" for row in rows}
    labels, sheet, review = (home / f"{name} {count}.csv" for name in ("labels", "audit", "review"))
    write_rows(rows, Columns(), labels)
    steps = [command("audit", labels, "-o", sheet)]
    checked = {row.path: truths[row.path] for row in fewpix.audit_sample(rows)}
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "truth"), *checked.items()])
    steps.append(command("audit", labels, "--checked", sheet, "--target", 0.95, "-o", review))
    steps.append(command("correct", labels, sheet, review, "-o", home / f"final {count}.csv"))
    calls = (
        lambda: fewpix.audit_sample(rows),
        lambda: fewpix.audit(rows, checked).to_reach(0.95),
        lambda: fewpix.correct(rows, checked),
    )
    taken, peaks = zip(*steps, strict=True)
    return [f"{count:,}", slashed(taken), f"{max(peaks):.2f}", slashed(list(map(seconds, calls)), 2)]


def run(sets, draws):
    peer, rows = Script().runtimes["OpenVINO, 8-bit"], []
    peer([photo.path for photo in sets[-1].test.photos[:4]])
    for job in ("sort", "trap", "parts", "tags"):
        with tempfile.TemporaryDirectory() as folder:
            rows += time_job(job, sets[-1], peer, Path(folder))
    headings = ["Job", "Photos", "Right, %", "`label`, s", "× the peer", "Peak GB", "Later photos, s", "× the peer"]
    table(f"Jobs on {sets[-1].name}. Later photos are by command / in Python / over HTTP.", headings, rows)
    with tempfile.TemporaryDirectory() as folder:
        rows = [time_audit(count, Path(folder)) for count in AUDITED]
    table("Seconds to draw / judge / correct", ["Rows", "Commands", "Peak GB", "Python"], rows)
