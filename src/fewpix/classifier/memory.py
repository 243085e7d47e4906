"""What a classifier keeps of its examples, so that it can grow when their files are gone."""

from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.examples import Examples
from fewpix.heads.ridge import EXACT_ROWS, spread_evenly


@dataclass(frozen=True)
class Memory:
    paths: list[str]
    pictures: list[str]  # each one's key, in hexadecimal
    features: Array  # float16, (examples, width)
    times: Array
    labels: Array  # a class for each example; with tags, a row of `Tagged.truth`

    @classmethod
    def of(cls, examples: Examples, labels: Array) -> "Memory":
        """Of very many examples, as many as are solved exactly, drawn evenly from the classes."""
        kept = spread_evenly(labels if labels.ndim == 1 else labels.argmax(1), EXACT_ROWS)
        return cls(
            paths=[examples.labelled.photos[row].path for row in kept.tolist()],
            pictures=[examples.pictures[row].hex() for row in kept.tolist()],
            features=examples.features[kept].astype(np.float16),
            times=examples.times[kept].astype(np.float64),
            labels=labels[kept],
        )
