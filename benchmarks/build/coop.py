"""Subsets of the splits by Zhou, Yang, Loy and Liu, in CoOp's layout."""

import json

from benchmarks.build.files import find, save, short_side_224
from benchmarks.build.split import grouped, some
from fewpix.research.layouts.coop import STANDARD_SETS


def subset(name, source, folder, rng, shots, tests, **saving):
    kind = STANDARD_SETS[name]
    listed, images = json.loads(find(source, kind.index)[0].read_bytes()), find(source, kind.images)[0]
    kept = {}
    for split, count in shots.items():
        classes = grouped(listed[split], lambda row: row[1])
        kept[split] = [row for rows in classes.values() for row in some(rows, count, rng)]
    kept["test"] = sorted(some(listed["test"], tests, rng), key=lambda row: (row[1], row[0]))
    for rows in kept.values():
        for path, _, _ in rows:
            save(images / path, folder / kind.images / path, **saving)
    (folder / kind.index).write_text(json.dumps(kept))


def eurosat(source, folder, rng):
    subset("eurosat", source, folder, rng, {"train": 64, "val": 16}, 8100)


def oxford_flowers(source, folder, rng):
    subset("oxford_flowers", source, folder, rng, {"train": 16, "val": 4}, 1230, size=short_side_224)
