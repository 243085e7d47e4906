"""Photos with labels: from a folder per class, a sheet or a mapping."""

import logging
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fewpix.datasets.classes import key, tidy
from fewpix.datasets.folders import class_folders
from fewpix.datasets.table import TAG_SEPARATOR, Entry, Sheet, Table, read_table
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import Finder, Sources, is_data_frame
from fewpix.images.photo import Photo, rendered
from fewpix.images.rendering import Rendering

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelled:
    """`labels[i]` is the position in `classes` of `photos[i]`. A class may have no photos."""

    classes: list[str] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    cells: list[dict[str, str]] = field(default_factory=list)  # each photo's CSV row, if it came from one

    @classmethod
    def of(cls, pairs: Iterable[tuple[Photo, str]], classes: Iterable[str] = ()) -> "Labelled":
        names: dict[str, tuple[int, str]] = {}

        def position(name: str) -> int:
            if not key(name):
                raise FewpixError(f"{name!r} cannot be a class name. Give it a letter or a digit.")
            return names.setdefault(key(name), (len(names), tidy(name)))[0]

        for name in classes:
            position(name)
        placed = [(photo, position(name)) for photo, name in pairs]
        return cls([name for _, name in names.values()], [p for p, _ in placed], [label for _, label in placed])

    def pairs(self) -> list[tuple[Photo, str]]:
        return [(photo, self.classes[label]) for photo, label in zip(self.photos, self.labels, strict=True)]

    def take(self, positions: Sequence[int]) -> "Labelled":
        cells = [self.cells[i] for i in positions] if self.cells else []
        return Labelled(self.classes, [self.photos[i] for i in positions], [self.labels[i] for i in positions], cells)

    def draw(self, shots: int, seed: int) -> "Labelled":
        """At most `shots` photos of each class, drawn as the CoOp protocol draws them."""
        if shots < 0:
            raise FewpixError(f"shots is {shots}. Give 0 or more.")
        groups: dict[int, list[int]] = {}
        for position, label in enumerate(self.labels):
            groups.setdefault(label, []).append(position)
        rng = random.Random(seed)
        return self.take([i for group in groups.values() for i in rng.sample(group, min(shots, len(group)))])

    def after(self, classes: Sequence[str]) -> "Labelled":
        """The same photos, numbered by another list of classes and then by any of theirs that it lacks."""
        return replace(Labelled.of(self.pairs(), classes), cells=self.cells)

    def rendered(self, rendering: Rendering) -> "Labelled":
        return replace(self, photos=list(rendered(self.photos, rendering)))

    def under(self, classes: Sequence[str], what: str) -> "Labelled":
        """The same photos, numbered by another list of classes that must hold all of theirs."""
        merged = self.after(classes)
        if strangers := merged.classes[len(classes) :]:
            more = ", …" if len(classes) > 10 else ""
            raise FewpixError(
                f"{what} have classes that the classifier lacks: {', '.join(strangers[:10])}. "
                f"Rename or remove them; it knows {', '.join(classes[:10])}{more}."
            )
        return merged


LabelledSource = StrPath | Sheet | Mapping[str, Sources] | Labelled | Any  # the last for a DataFrame

_BESIDE_PHOTOS = {"sidecar", "other file", "workbook", "classifier"}  # kinds that nobody means as examples
_REPEATED_SHARE = 0.1  # of a sheet's photos: more under several labels is no slip


def is_table(source: LabelledSource) -> bool:
    is_file = isinstance(source, str | os.PathLike) and os.path.exists(source) and not os.path.isdir(source)
    return is_file or isinstance(source, Sheet) or is_data_frame(source)


def read_labelled(source: LabelledSource) -> Labelled:
    if isinstance(source, Labelled):
        return source
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if is_table(source):
        return _from_table(read_table(source))
    if not isinstance(source, str | os.PathLike):
        raise FewpixError(
            "Give labelled photos as a folder, a CSV, a DataFrame or a mapping from class name to photos."
        )
    folders = class_folders(root := os.fspath(source))
    labelled = _from_mapping(folders)
    if list(folders.values()) == [[root]] and not labelled.photos:
        raise FewpixError(f"{root} has no photos. Put each class's photos in a folder named after it.")
    return labelled


def _from_table(table: Table) -> Labelled:
    if len(table.class_columns) == 1:
        raise FewpixError(
            f"{table.name} has no 'label' column, and only yes or no under '{table.class_columns[0]}'. "
            "Choose the labels with --label-column, or fit with --tags."
        )
    entries = [entry for entry in table.entries if entry.label]
    if not entries:
        raise FewpixError(
            f"{table.name} has no rows with a label. Fill in its '{table.label_column or 'label'}' column."
        )
    if several := _with_several_classes(entries, bool(table.class_columns)):
        raise FewpixError(
            f"{table.name} gives {several.path} several classes. Fit with --tags, or give each photo one."
        )
    labelled = Labelled.of(((e.photo, e.label) for e in entries), sorted((e.label for e in entries), key=key))
    return replace(labelled, cells=[entry.cells for entry in entries])


def _with_several_classes(entries: list[Entry], has_class_columns: bool) -> Photo | None:
    """A photo that shows the sheet to be of tags. A name such as `aves;corvidae` alone does not."""
    whole = {key(entry.label) for entry in entries}
    parts = {entry.label: list(map(key, entry.label.split(TAG_SEPARATOR))) for entry in entries}
    places: dict[str, set[int]] = {}
    for listed in parts.values():
        for place, part in enumerate(listed):
            places.setdefault(part, set()).add(place)
    classes: dict[Photo, set[str]] = {}
    for entry in entries:
        listed = [part for part in parts[entry.label] if part]
        if len(listed) > 1 and (has_class_columns or any(part in whole or len(places[part]) > 1 for part in listed)):
            return entry.photo
        classes.setdefault(entry.photo, set()).add(key(entry.label))
    repeated = [photo for photo, its in classes.items() if len(its) > 1]
    return repeated[0] if len(repeated) > max(1, _REPEATED_SHARE * len(classes)) else None


def _from_mapping(groups: Mapping[str, Sources]) -> Labelled:
    return Labelled.of(((photo, name) for name in groups for photo in _photos_of(name, groups[name])), groups)


def _photos_of(name: str, sources: Sources) -> list[Photo]:
    """A class that was given only videos, say, must not quietly go by its name."""

    def named(photo: Photo) -> Photo:
        unnamed = photo.content is not None and photo.path.startswith("<image")
        return replace(photo, path=f"{name}/{photo.path}") if unnamed else photo

    finder = Finder(sources)
    photos = list(map(named, finder))
    meant = finder.left_out.keys() - _BESIDE_PHOTOS
    if meant and not photos:
        raise FewpixError(
            f"The class '{name}' has no photos, only {finder.left_out_in_words}. "
            "Save frames or copies of them as JPEG, PNG or TIFF."
        )
    if meant or (finder.left_out and not photos):
        log.warning("Left out of the class '%s': %s.", name, finder.left_out_in_words)
    return photos
