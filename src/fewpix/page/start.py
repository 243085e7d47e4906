"""What the command line gives the page to start from: a classifier, examples, and a project that fits them."""

import hashlib
import logging
import os
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.recall import recall_examples
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.tagged import HAS, LACKS
from fewpix.images.decode import key_of
from fewpix.images.photo import check_mostly_readable
from fewpix.page.pictures import Named, picture_id
from fewpix.page.project import Project
from fewpix.page.taught import Label, Taught
from fewpix.parallel import parallel_map

log = logging.getLogger(__name__)


@dataclass
class Start:
    given: Classifier | None = None
    taught: Taught = field(default_factory=Taught)
    named: dict[str, Named] = field(default_factory=dict)  # by picture
    of_given: Taught | None = None  # what the given classifier was taught

    def add_classifier(self, given: Classifier, folder: Path | None) -> None:
        """Its examples' files are looked for from here and from its `folder`; without one, not at all."""
        good = given.plain or (given.classes[0] if len(given.classes) == 1 else None)
        self.given, taught = given, self.taught
        taught.job = "tags" if given.model.tags else "good" if good else "classes"
        taught.chosen_good = good
        for name in given.classes:
            taught.sentences[taught.add(name)] = given.wording.sentences.get(name) or ""
        for each in recall_examples(given):
            if given.model.tags:
                has, lacks = (
                    [n for n, its in zip(given.classes, each.label, strict=True) if its == s] for s in (HAS, LACKS)
                )
                label = Label(tuple(has), frozenset(lacks))
            else:
                label = Label((given.classes[each.label],))
            taught.labels[picture_id(each.key)] = label
            places = [replace(each.photo, path=os.path.join(root, each.photo.path)) for root in ("", folder or "")]
            self.named[picture_id(each.key)] = Named(places if folder else [], hashed=given.memory is not None)
        self.of_given = taught.copy()

    def add_examples(self, examples: Labelled) -> None:
        keys = parallel_map(key_of, examples.photos)
        missing = [photo.path for photo, key in zip(examples.photos, keys, strict=True) if key is None]
        check_mostly_readable([(path, "it cannot be opened") for path in missing], len(keys), "examples")
        for path in missing:
            log.warning("Left out, as it cannot be opened: %s", ascii(path))
        for name in examples.classes:
            self.taught.add(name)
        if len(self.taught.classes) == 1 and not self.given:
            self.taught.job = "good"
        for (photo, name), key in zip(examples.pairs(), keys, strict=True):
            if key is not None:
                self.taught.label(picture_id(key), [name])
                self.named[picture_id(key)] = Named([photo])


def open_project(chosen: str | None, classifier: str | None, start: Taught) -> Project:
    """By default a classifier has a project beside it, which another classifier of the same name does not inherit."""
    if chosen or not classifier:
        return Project(Path(chosen or "fewpix-project"), start)
    content = hashlib.sha256(Path(classifier).read_bytes()).hexdigest()
    names = (f"{classifier}-project{f'-{number}' if number > 1 else ''}" for number in count(1))
    project = next(each for name in names if (each := Project(Path(name), start)).claim(content))
    if not project.folder.name.endswith("-project"):
        log.info("%s-project is of another classifier, so this one uses %s.", classifier, project.folder.name)
    return project
