"""Photos with labels: from a folder per class, a CSV or a mapping."""

import logging
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fewpix.datasets.classes import file_name, key, tidy
from fewpix.datasets.table import read_table
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import PHOTO_SUFFIXES, Finder, Sources, is_clutter, suffix
from fewpix.images.photo import Photo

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
        escaped = {file_name(name): name for name in classes}  # as fewpix names the folders that it writes
        merged = Labelled.of(((photo, escaped.get(name, name)) for photo, name in self.pairs()), classes)
        return replace(merged, cells=self.cells)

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


LabelledSource = StrPath | Mapping[str, Sources] | Labelled


def read_labelled(source: LabelledSource) -> Labelled:
    if isinstance(source, Labelled):
        return source
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if not isinstance(source, str | os.PathLike):
        raise FewpixError("Give labelled photos as a folder, a CSV file or a mapping from class name to photos.")
    if os.path.isdir(source):
        names = [name for name in sorted(os.listdir(source)) if not is_clutter(name)]
        folders = {name: path for name in names if _is_class_folder(path := os.path.join(source, name), source)}
        if not folders:
            raise FewpixError(f"{source} has no class folders. Put each class's photos in a folder named after it.")
        if loose := [name for name in names if name not in folders and suffix(name) in PHOTO_SUFFIXES]:
            log.warning("Left out %d photos in %s that are in no class's folder.", len(loose), source)
        return _from_mapping(folders)
    if not os.path.exists(source):
        raise FewpixError(f"{source} does not exist. Give a folder with a folder per class, or a CSV of path,label.")
    entries = read_table(source)
    if not entries:
        raise FewpixError(f"{source} has no rows with a label. Fill in its 'label' column.")
    labelled = Labelled.of(((Photo(e.path), e.label) for e in entries), sorted((e.label for e in entries), key=key))
    return replace(labelled, cells=[entry.cells for entry in entries])


def _is_class_folder(path: str, root: StrPath) -> bool:
    leads_up = (os.path.realpath(root) + os.sep).startswith(os.path.join(os.path.realpath(path), ""))
    return os.path.isdir(path) and not leads_up


def _from_mapping(groups: Mapping[str, Sources]) -> Labelled:
    def named(photo: Photo, name: str) -> Photo:
        unnamed = photo.content is not None and photo.path.startswith("<image")
        return replace(photo, path=f"{name}/{photo.path}") if unnamed else photo

    return Labelled.of(((named(photo, name), name) for name in groups for photo in Finder(groups[name])), groups)
