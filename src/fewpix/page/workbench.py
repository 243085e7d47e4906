"""The page's working state: a folder being encoded, and a classifier that is refitted after every change."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import islice

from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples, distinct, sample_size
from fewpix.classifier.learning import fit_classifier
from fewpix.classifier.recall import recall_folder, recalled_by_path
from fewpix.classifier.rows import Row
from fewpix.classifier.tasks import FitOptions
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from fewpix.page.project import Change, Project
from fewpix.parallel import batched

log = logging.getLogger(__name__)

MAX_PHOTOS = 200_000  # their features are held in memory
_REFRESH_SECONDS = 1.0


@dataclass
class Folder:
    """`extractor` is settled before anything is added to `encoded`."""

    extractor: Extractor
    path: str | None = None
    photos: list[Photo] = field(default_factory=list)
    encoded: list[Encoded] = field(default_factory=list)  # grows, in the order of `photos`


@dataclass(frozen=True)
class Snapshot:
    """The classifier and its rows at one moment. `rows` covers the start of `folder.photos`."""

    folder: Folder
    classifier: Classifier | None = None
    rows: list[Row] = field(default_factory=list)
    notice: str | None = None
    taught: int = -1  # which change it reflects
    sampled_all: bool = False
    extractor: Extractor | None = None


class Workbench:
    """`given` answers until something is taught; one that gives tags, always. Its examples need not be on disk.

    With `choose`, each folder gets the extractor that suits its photos. That is settled once, without the labels, so
    that a correction never has to encode a photo again.
    """

    def __init__(self, project: Project, extractor: Extractor, *, choose: bool, given: Classifier | None) -> None:
        self.project, self.extractor, self._given = project, extractor, given
        self._frozen = bool(given and given.model.tags)
        self._recalled = recalled_by_path(given) if given else {}
        self._choose, self._choosing = choose, threading.Lock()
        self._folder, self._taught = Folder(self._suited_to([]) if project.labels else extractor), 0
        self._examples: tuple[Extractor, dict[str, Encoded]] = (extractor, {})
        self._lock, self._stale = threading.Lock(), threading.Event()
        self.snapshot = Snapshot(self._folder, given)
        self._stale.set()
        threading.Thread(target=self._keep_fresh, daemon=True).start()

    @property
    def refitting(self) -> bool:
        return self.snapshot.taught != self._taught or self.snapshot.folder is not self._folder

    def classifier(self) -> Classifier:
        """The one that reflects every change so far."""
        while self.refitting:
            time.sleep(0.01)
        if (current := self.snapshot.classifier) is None:
            raise FewpixError(self.snapshot.notice or "There is no classifier yet.")
        return current

    def record(self, change: Change) -> None:
        self._change(lambda: self.project.record(change))

    def undo(self) -> None:
        self._change(self.project.undo)

    def _change(self, act: Callable[[], None]) -> None:
        with self._lock:
            act()
            self._taught += 1
        self._stale.set()

    def open(self, path: str, allowed: Callable[[str], bool]) -> None:
        photos = list(islice((photo for photo in Finder(path) if allowed(photo.path)), MAX_PHOTOS + 1))
        if len(photos) > MAX_PHOTOS:
            raise FewpixError(f"The page takes at most {MAX_PHOTOS:,} photos. Open a part, or use fewpix predict.")
        self._folder = folder = Folder(self._folder.extractor, path, photos)
        self._stale.set()
        threading.Thread(target=self._encode, args=(folder,), daemon=True).start()

    def _suited_to(self, photos: list[Photo]) -> Extractor:
        if not self._choose:
            return self.extractor
        examples = Labelled.of((Photo(path), name) for path, name in self.project.labels.items())
        return Chooser(self.extractor.passes[0], examples, photos, FitOptions()).choose()

    def _encode(self, folder: Folder) -> None:
        shown = 0.0
        try:
            with self._choosing:  # a folder that was only passed through is not surveyed
                if folder is self._folder:
                    folder.extractor = self._suited_to(folder.photos)
            for item in folder.extractor.stream(folder.photos):
                if folder is not self._folder:
                    return
                folder.encoded.append(item)
                if time.monotonic() - shown > _REFRESH_SECONDS:
                    shown = time.monotonic()
                    self._stale.set()
        except Exception as error:  # shown on the page, as each unread photo's error
            if not threading.main_thread().is_alive():  # the interpreter is shutting down
                return
            if not isinstance(error, FewpixError):
                log.exception("Could not read the folder.")
            folder.encoded += [Encoded(photo, error=str(error)) for photo in folder.photos[len(folder.encoded) :]]
        self._stale.set()

    def _keep_fresh(self) -> None:
        while self._stale.wait():
            self._stale.clear()
            with self._lock:
                folder, taught, classes, labels = self._folder, self._taught, self.project.classes, self.project.labels
            try:
                self.snapshot = self._refresh(self.snapshot, folder, taught, classes, labels)
            except Exception as error:  # shown on the page, which must go on working
                if not isinstance(error, FewpixError):
                    log.exception("Could not refit.")
                self.snapshot = Snapshot(folder, notice=str(error), taught=taught)

    def _refresh(
        self, last: Snapshot, folder: Folder, taught: int, classes: list[str], labels: dict[str, str]
    ) -> Snapshot:
        encoded = folder.encoded[:]
        whole, extractor = len(encoded) == len(folder.photos), folder.extractor
        same_features = last.folder is folder and last.extractor is extractor
        if last.classifier and same_features and (last.taught, last.sampled_all) == (taught, whole):
            classifier, rows = last.classifier, last.rows[:]
        else:
            classifier, rows = self._fit(extractor, classes, labels, encoded), []
        for batch in batched(encoded[len(rows) :], 2048):
            rows += classifier.rows(batch)
        notice = "The page cannot teach tags. To add examples, use fewpix fit with --from."
        return Snapshot(
            folder,
            classifier,
            rows,
            notice=notice if self._frozen else None,
            taught=taught,
            sampled_all=whole,
            extractor=extractor,
        )

    def _fit(
        self, extractor: Extractor, classes: list[str], labels: dict[str, str], encoded: list[Encoded]
    ) -> Classifier:
        if self._given and (self._frozen or not self.project.undoable):
            return self._given
        if not extractor.main.weights.has_text:  # a class then waits for its first example
            classes = [name for name in classes if name in set(labels.values())]
        if len(classes) < min(2, len(self._given.classes) if self._given else 2):
            raise FewpixError("Add two or more classes to begin.")
        labelled = Labelled.of(((Photo(path), name) for path, name in labels.items()), classes)
        examples = Examples.of(extractor, labelled, self._encoded_examples(extractor, labels, encoded))
        step = max(len(encoded) / sample_size(len(classes)), 1)
        sample = distinct(
            (encoded[int(i * step)] for i in range(int(len(encoded) / step))), frozenset(examples.pictures)
        )
        options, unlabelled = FitOptions(), extractor.stack(sample)
        if given := self._given:
            options = replace(options, wording=given.wording, plain=given.plain, false_alarms=given.false_alarms)
            if test := given.model.novelty.anomaly:
                options = replace(options, anomaly_threshold=test.threshold)
            if not sample and classes == given.classes and (earlier := recall_folder(given)) is not None:
                unlabelled = earlier
        return fit_classifier(extractor, examples, options, unlabelled=unlabelled)

    def _encoded_examples(self, extractor: Extractor, paths: Collection[str], encoded: list[Encoded]) -> list[Encoded]:
        """An example of the given classifier, or from the open folder, has its features already."""
        known = self._examples[1] if self._examples[0] is extractor else {}
        known |= {item.photo.path: item for item in encoded if item.photo.path in paths}
        known |= self._recalled
        known |= {
            item.photo.path: item for item in extractor.stream([Photo(path) for path in paths if path not in known])
        }
        self._examples = extractor, {path: known[path] for path in paths}
        return list(self._examples[1].values())
