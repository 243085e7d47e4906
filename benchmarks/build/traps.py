"""One camera's frames: a split by visit, and a stretch in time order."""

import csv
from itertools import pairwise
from pathlib import Path

from benchmarks.build.files import SourceError, find, save, write_sheet
from benchmarks.build.split import draw, grouped, write_numbered

SPECIES = {1: "cattle", 4: "elk", 13: "bobcat", 14: "skunk", 20: "mountain_lion", 21: "squirrel", 27: "empty"}
TESTS = dict.fromkeys(SPECIES.values(), 51) | {"mountain_lion": 38}
SAVING = {"size": lambda _: (256, 256), "quality": 95}
STREAM_START, STREAM_LENGTH = 7302, 400  # a stretch that has all seven classes


def number(path):
    return int(path.stem.rpartition("_")[2])


def burst(path):
    """The camera takes five frames at a time. They start at a multiple of five, and from frame 7466 one later."""
    return (number(path) - (number(path) >= 7466)) // 5


def visits(labels):
    """Each frame's visit: a burst, and those that follow it at once with the label that it ended on."""
    visit = dict.fromkeys(labels, 0)
    for last, path in pairwise(labels):
        step = burst(path) - burst(last)
        visit[path] = visit[last] + (step > 1 or (step == 1 and labels[path] != labels[last]))
    return visit


def read_labels(source):
    """In time order. The sheet and the files do not agree on .jpg or .JPG."""
    rows = csv.reader(find(source, "image_labels.csv")[0].read_text(encoding="utf-8-sig").splitlines())
    species = {Path(name).stem: SPECIES[int(code)] for name, code in filter(None, rows) if int(code) in SPECIES}
    frames = {path.stem: path for path in find(source, "CA-01_*.[jJ][pP][gG]")}
    return {frames[stem]: name for stem, name in sorted(species.items()) if stem in frames}


def traps(source, folder, rng):
    labels = read_labels(source)
    write_numbered(draw(grouped(labels, labels.get), 16, TESTS, rng, visits(labels).get), folder, rng, **SAVING)
    stream = {}
    for path in [path for path in labels if number(path) >= STREAM_START][:STREAM_LENGTH]:
        save(path, folder / (new := f"stream/{path.stem}.jpg"), **SAVING)
        stream[new] = labels[path]
    if lacking := set(TESTS) - set(stream.values()):
        raise SourceError(f"The frames from {STREAM_START} on have no '{min(lacking)}'.")
    first = {new for frames in grouped(stream, stream.get).values() for new in frames[:4]}
    write_sheet(folder / "first_seen.csv", [row for row in stream.items() if row[0] in first])
    write_sheet(folder / "stream.csv", [row for row in stream.items() if row[0] not in first])
