"""Fashion-MNIST, from its IDX files."""

import gzip

import numpy as np
from PIL import Image

from benchmarks.build.files import find

CLASSES = ("t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
EXAMPLES, SIDE = 32, 28


def read(source, part):
    def values(kind, header):
        return np.frombuffer(gzip.decompress(find(source, f"{part}-{kind}-*.gz")[0].read_bytes()), np.uint8, -1, header)

    return values("images", header=16).reshape(-1, SIDE, SIDE), values("labels", header=8)


def fashion(source, target, rng):
    for part, split, most in (("train", "examples", EXAMPLES), ("t10k", "test", None)):
        pictures, labels = read(source, part)
        for label, name in enumerate(CLASSES):
            (folder := target / split / name).mkdir(parents=True)
            rows = np.flatnonzero(labels == label).tolist()
            for row in rng.sample(rows, len(rows))[:most]:
                Image.fromarray(pictures[row]).save(folder / f"{row}.png")
