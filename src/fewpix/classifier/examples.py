"""Encoding the photos that a classifier learns from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo, check_mostly_readable
from fewpix.progress import track

MOST_SAMPLED = 2000


@dataclass(frozen=True)
class Examples:
    """The readable examples. A picture filed twice in one class counts once; in two classes, it stays in both."""

    labelled: Labelled
    features: Array  # (examples, width)
    times: Array  # when each was taken, in seconds; NaN where unknown
    pictures: list[bytes]  # each one's key
    duplicates: list[tuple[str, str]]
    unreadable: list[tuple[str, str]]

    @classmethod
    def of(cls, extractor: Extractor, labelled: Labelled, encoded: Iterable[Encoded]) -> "Examples":
        kept: dict[tuple[bytes, int], tuple[int, Encoded]] = {}
        first_paths: dict[bytes, str] = {}
        duplicates, unreadable = [], []
        for position, (item, label) in enumerate(zip(encoded, labelled.labels, strict=True)):
            if item.features is None:
                unreadable.append((item.photo.path, item.error or ""))
                continue
            if item.key in first_paths:
                duplicates.append((first_paths[item.key], item.photo.path))
            first_paths.setdefault(item.key, item.photo.path)
            kept.setdefault((item.key, label), (position, item))
        if lost := set(labelled.labels) - {label for _, label in kept}:
            path = labelled.photos[labelled.labels.index(min(lost))].path
            raise FewpixError(
                f"No readable example of '{labelled.classes[min(lost)]}' ({path}: {dict(unreadable)[path]}). "
                "Add a photo or remove the class."
            )
        features = extractor.stack(item for _, item in kept.values())
        readable = labelled.take([position for position, _ in kept.values()])
        times = np.array([item.capture_time for _, item in kept.values()])
        pictures = [picture for picture, _ in kept]
        return cls(readable, features, times, pictures, duplicates=duplicates, unreadable=unreadable)

    def encoded(self, row: int) -> Encoded:
        return Encoded(self.labelled.photos[row], self.features[row], key=self.pictures[row])


def stream_examples(extractor: Extractor, photos: list[Photo]) -> list[Encoded]:
    encoded = list(track(extractor.stream(photos), "Examples", len(photos)))
    check_mostly_readable([(item.photo.path, item.error) for item in encoded if item.error], len(photos), "examples")
    return encoded


def encode_examples(extractor: Extractor, labelled: Labelled) -> Examples:
    return Examples.of(extractor, labelled, stream_examples(extractor, labelled.photos))


def sample_size(classes: int, photos: int = 0) -> int:
    """A large folder repays a larger sample, from which the drafts learn to settle more of it."""
    return int(np.clip(max(8 * classes, photos // 20), 500, MOST_SAMPLED))


def distinct(encoded: Iterable[Encoded], known: frozenset[bytes] = frozenset()) -> list[Encoded]:
    """The readable photos, without copies of one another or of the `known` ones."""
    return list({item.key: item for item in encoded if item.features is not None and item.key not in known}.values())


def encode_unlabelled(extractor: Extractor, photos: list[Photo], examples: Examples) -> list[Encoded]:
    encoded = track(extractor.stream(photos), "Sampling photos", len(photos))
    return distinct(encoded, frozenset(examples.pictures))
