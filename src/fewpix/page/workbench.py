"""Keeping the open folder's answers up to date with what is taught, in the background."""

import threading
import time
from dataclasses import dataclass, field

from fewpix.classifier.classifier import Classifier
from fewpix.errors import FewpixError
from fewpix.images.rendering import Rendering
from fewpix.page.folder import Folder
from fewpix.page.looking import Looker
from fewpix.page.pictures import Pictures
from fewpix.page.project import Project
from fewpix.page.reading import Answers, Reading, message_of
from fewpix.page.start import Start
from fewpix.page.taught import Taught

_REFRESH_SECONDS = 1.0


@dataclass(frozen=True)
class Snapshot:
    """The answers for one folder and one state of teaching."""

    folder: Folder
    taught: Taught | None = None
    reading: Reading | None = None
    answers: Answers = field(default_factory=Answers)


class Workbench:
    """A given classifier answers as it is until something more is taught."""

    def __init__(self, project: Project, start: Start, encoder: str) -> None:
        self.project, self.start = project, start
        self.pictures = Pictures(project, start.named)
        self._looker = Looker(encoder, start.given, self.pictures)
        self.folder = Folder()
        self.snapshot = Snapshot(self.folder)
        self._reading: Reading | None = None
        self._stale, self._uncopied = threading.Event(), threading.Event()
        self._copy_failure: str | None = None
        self.pictures.identify_old_labels()

    def begin(self) -> None:
        self.wake()
        for work in (self._keep_fresh, self._keep_copies):
            threading.Thread(target=work, daemon=True).start()

    def wake(self) -> None:
        """After any change to the project."""
        self._stale.set()
        self._uncopied.set()

    def sync(self) -> None:
        """Another server may have changed the project."""
        self.project.sync()
        if self.snapshot.taught is not self.project.taught:
            self._stale.set()

    def open(self, folder: Folder) -> None:
        self.pictures.identify_old_labels()
        self.folder = folder
        self.wake()

    @property
    def refitting(self) -> bool:
        snapshot = self.snapshot
        return snapshot.taught is not self.project.taught or snapshot.folder is not self.folder

    @property
    def busy(self) -> bool:
        snapshot = self.snapshot
        reading = snapshot.reading is not None and not snapshot.reading.failure
        return self.refitting or (reading and snapshot.answers.read < len(snapshot.folder.photos))

    @property
    def rendering(self) -> Rendering:
        if self._reading:
            return self._reading.looking.rendering
        return self.start.given.rendering if self.start.given else Rendering()

    @property
    def notices(self) -> list[str]:
        snapshot = self.snapshot
        changed = (
            "Some photos have changed or gone. Read the folder again, with ↻." if self.folder.has_changed else None
        )
        failures = (snapshot.reading.failure if snapshot.reading else None, self._copy_failure, changed)
        return [*filter(None, failures), *snapshot.answers.notices]

    def settled(self) -> Snapshot:
        """The one that reflects every change so far."""
        self.sync()
        while self.refitting:
            time.sleep(0.01)
        return self.snapshot

    def classifier(self) -> Classifier:
        return _classifier_of(self.settled())

    def finished(self, folder: Folder) -> Snapshot:
        """With every photo labelled. Any but the open folder is read for this."""
        snapshot = self.settled()
        if folder is not snapshot.folder:
            (reading := Reading(folder, self._looker, taught := self.project.taught)).read(lambda: True)
            snapshot = Snapshot(folder, taught, reading, reading.answers(taught, self._ready_made(taught)))
        if snapshot.reading and snapshot.reading.failure:
            raise FewpixError(snapshot.reading.failure)
        _classifier_of(snapshot)
        if snapshot.answers.read < len(folder.photos):
            raise FewpixError("Some photos are still being read. Try again when the bar is full.")
        return snapshot

    def _ready_made(self, taught: Taught) -> Classifier | None:
        before = self.start.of_given
        return (
            self.start.given
            if before and (before.sentences, before.labels) == (taught.sentences, taught.labels)
            else None
        )

    def _keep_fresh(self) -> None:
        while self._stale.wait():
            self._stale.clear()
            folder, taught = self.folder, self.project.taught
            try:
                reading = self._reading_for(folder, taught)
                self.snapshot = Snapshot(folder, taught, reading, reading.answers(taught, self._ready_made(taught)))
            except Exception as error:  # the page must go on working
                self.snapshot = Snapshot(folder, taught, answers=Answers(notices=[message_of(error)]))

    def _reading_for(self, folder: Folder, taught: Taught) -> Reading:
        last = self._reading
        if last and last.folder is folder and last.suits(taught):
            return last
        self._reading = None  # which stops the last one
        self._reading = reading = Reading(folder, self._looker, taught)
        threading.Thread(target=self._read, args=(reading,), daemon=True).start()
        return reading

    def _read(self, reading: Reading) -> None:
        shown = time.monotonic() - _REFRESH_SECONDS / 2

        def go_on() -> bool:
            nonlocal shown
            if time.monotonic() - shown > _REFRESH_SECONDS:
                shown = time.monotonic()
                self._stale.set()
            return self._reading is reading and self.folder is reading.folder

        reading.read(go_on)
        self.wake()

    def _keep_copies(self) -> None:
        while self._uncopied.wait():
            self._uncopied.clear()
            try:
                in_reach = {each.key: each.photo.path for each in self.settled().folder.seen[:]}
                for _ in self.pictures.keep_copies(self.rendering, in_reach):
                    self.settled()  # a refit comes first
                self._copy_failure = None
            except Exception as error:
                self._copy_failure = message_of(error)


def _classifier_of(snapshot: Snapshot) -> Classifier:
    if snapshot.answers.classifier is None:
        raise FewpixError(" ".join(["There is no classifier yet.", *snapshot.answers.notices]))
    return snapshot.answers.classifier
