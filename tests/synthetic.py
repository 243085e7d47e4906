"""Tasks made of random features, for testing methods without an encoder."""

from dataclasses import replace

import numpy as np

from fewpix.arrays import unit
from fewpix.encoders.layout import Layout, Section
from fewpix.methods.task import Rows, Task

LAYOUT = Layout.of(Section("random", (12, 12, 12), 32))


class World:
    """Classes are clouds round random centres. `naming` is how much the text features know of them."""

    def __init__(self, classes=3, spread=0.3, naming=0.05, seed=0):
        self.rng, self.spread = np.random.default_rng(seed), spread
        self.centres = self.rng.normal(size=(classes, LAYOUT.width))
        self.common, own = self.rng.normal(size=32), self.centres[:, LAYOUT.final]
        self.text = unit(self.common + naming * own + 0.02 * self.rng.normal(size=own.shape)).astype(np.float32)

    def rows(self, counts):
        labels = np.arange(len(self.centres)).repeat(counts)
        noise = self.rng.normal(0, self.spread, (len(labels), LAYOUT.width))
        return Rows((self.centres[labels] + noise).astype(np.float16), labels)

    def task(self, counts=4, **extras):
        rows = self.rows(counts)
        return Task(
            LAYOUT, [f"kind {name}" for name in range(len(self.text))], self.text, rows.values, rows.labels, **extras
        )

    def enrich(self, task, views=0, descriptions=False):
        if views:
            noise = self.rng.normal(0, 0.1, (len(task.labels), views, LAYOUT.width))
            task = replace(task, views=(task.features[:, None] + noise).astype(np.float16))
        if descriptions:
            telling = self.centres[task.labels, LAYOUT.final] + self.rng.normal(0, 0.5, (len(task.labels), 32))
            task = replace(task, descriptions=unit(self.common + 0.5 * telling).astype(np.float32))
        return task


def accuracy(head, rows):
    return np.mean(head.scores(rows.values).argmax(1) == rows.labels)
