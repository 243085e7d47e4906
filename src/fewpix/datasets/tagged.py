"""Photos with any number of tags each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array
from fewpix.datasets.classes import key
from fewpix.datasets.labelled import Labelled, LabelledSource, is_table, read_labelled
from fewpix.datasets.table import TAG_SEPARATOR, read_table
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo, rendered
from fewpix.images.rendering import Rendering

MAX_TAGS = 1000
HAS, LACKS, UNSTATED = 1, 0, -1
NO_TAGS = "none"  # in an audit's `truth`, where an empty cell is one that was not checked


@dataclass(frozen=True)
class Tagged:
    classes: list[str]
    photos: list[Photo]
    truth: Array  # int8, (photos, classes): `HAS`, `LACKS` or `UNSTATED`
    of_others: int = UNSTATED  # what holds for a tag that is not among the classes

    @classmethod
    def of(cls, lists: Iterable[tuple[Photo, Sequence[str]]], classes: Iterable[str], absent: int) -> "Tagged":
        """`absent` stands where a photo's list does not name a tag. A photo may come several times."""
        lists = list(lists)
        pairs = Labelled.of(((photo, tag) for photo, tags in lists for tag in tags), classes)
        if len(pairs.classes) > MAX_TAGS:
            raise FewpixError(f"The limit is {MAX_TAGS:,} tags, and this has {len(pairs.classes):,}.")
        if broken := [name for name in pairs.classes if TAG_SEPARATOR in name]:
            raise FewpixError(f"The tag '{broken[0]}' holds '{TAG_SEPARATOR}', which separates tags. Rename it.")
        rows = {photo: row for row, photo in enumerate(dict.fromkeys(photo for photo, _ in lists))}
        truth = np.full((len(rows), len(pairs.classes)), absent, np.int8)
        truth[[rows[photo] for photo in pairs.photos], pairs.labels] = HAS
        return cls(pairs.classes, list(rows), truth)

    def after(self, classes: Sequence[str]) -> "Tagged":
        """The same photos under `classes`, then any of theirs that those lack."""
        merged = Tagged.of([], [*classes, *self.classes], UNSTATED).classes
        columns = {key(name): column for column, name in enumerate(merged)}
        truth = np.full((len(self.photos), len(merged)), self.of_others, np.int8)
        truth[:, [columns[key(name)] for name in self.classes]] = self.truth
        return replace(self, classes=merged, truth=truth)

    def rendered(self, rendering: Rendering) -> "Tagged":
        return replace(self, photos=list(rendered(self.photos, rendering)))

    def take(self, positions: Sequence[int]) -> "Tagged":
        return replace(self, photos=[self.photos[i] for i in positions], truth=self.truth[list(positions)])

    def draw(self, shots: int, seed: int) -> "Tagged":
        """Random photos, until each tag, and having none, has `shots` of them."""
        if shots < 0:
            raise FewpixError(f"shots is {shots}. Give 0 or more.")
        has = np.column_stack([self.truth == HAS, ~(self.truth == HAS).any(1)])
        counts, kept = np.zeros(has.shape[1], int), []
        for row in np.random.default_rng(seed).permutation(len(self.photos)).tolist():
            if (has[row] & (counts < shots)).any():
                counts += has[row]
                kept.append(row)
        return self.take(sorted(kept))


def split_tags(label: str) -> list[str]:
    return [tag.strip() for tag in label.split(TAG_SEPARATOR) if key(tag)]


def read_tagged(source: LabelledSource | Tagged) -> Tagged:
    """A sheet lists all of a photo's tags. A folder says only that its photos have its own."""
    if isinstance(source, Tagged):
        return source
    if not is_table(source):
        labelled = read_labelled(source)
        return Tagged.of(((photo, [name]) for photo, name in labelled.pairs()), labelled.classes, UNSTATED)
    table = read_table(source)
    lists = [(entry.photo, split_tags(entry.label)) for entry in table.entries]
    if table.label_column == "truth":
        lists = [(photo, [tag for tag in tags if key(tag) != NO_TAGS]) for photo, tags in lists if tags]
    named = sorted({tag for _, tags in lists for tag in tags}, key=lambda tag: (key(tag), tag))
    tagged = Tagged.of(lists, [*table.class_columns, *named], LACKS)
    return replace(tagged, of_others=UNSTATED if table.class_columns else LACKS)
