"""One reading of a folder: its photos' features as they arrive, and the answers that follow from what is taught."""

import logging
import secrets
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import MOST_SAMPLED, sample_size
from fewpix.classifier.rows import Detail, Row
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError, counted
from fewpix.page import groups
from fewpix.page.folder import Folder
from fewpix.page.looking import Looker
from fewpix.page.pictures import picture_of
from fewpix.page.refitting import refit
from fewpix.page.taught import Taught
from fewpix.parallel import batched

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answers:
    """`rows` and `groups` cover the start of the folder's `seen`, where there are any."""

    classifier: Classifier | None = None
    rows: list[Row] = field(default_factory=list)
    groups: list[tuple[int, float] | None] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    examples: dict[str, str] = field(default_factory=dict)  # the pictures that it learned from, by their paths
    read: int = 0  # photos
    version: str = field(default_factory=lambda: secrets.token_hex(8))


def message_of(error: Exception) -> str:
    """For a fault on a thread, which nobody would see unless the page shows it."""
    if isinstance(error, FewpixError):
        return str(error)
    if threading.main_thread().is_alive():  # or else the interpreter is shutting down
        log.error("The page's work failed.", exc_info=error)
    return f"Something went wrong: {error!r}. The terminal that runs fewpix has the details."


class Reading:
    def __init__(self, folder: Folder, looker: Looker, taught: Taught) -> None:
        self.folder, self._looker = folder, looker
        self._needs, self._good = looker.needs(taught), set(looker.good(taught))
        self.looking = looker.choose(taught, [folder.photos[each] for each in sorted(folder.order[:MOST_SAMPLED])])
        self.encoded: list[Encoded] = []  # grows, in the folder's reading order
        self.failure: str | None = None
        self.features: dict[str, Encoded] = dict(self.looking.recalled)  # by picture
        self._groups: groups.Groups | None = None
        self._lesson: object = None
        self._answers = Answers()

    def suits(self, taught: Taught) -> bool:
        """A good example that proves to be bad must leave the bank, or its kind of defect would go on passing."""
        still_good = all(each in taught.labels and taught.labels[each].names == (taught.good,) for each in self._good)
        return still_good and self._needs == self._looker.needs(taught)

    def read(self, go_on: Callable[[], bool]) -> None:
        """`go_on` is asked after each photo."""
        try:
            for place, item in enumerate(self.looking.encode(self.folder.photos[each] for each in self.folder.order)):
                self.folder.note(place, item)
                if item.features is not None:
                    self.features.setdefault(picture_of(self.folder.seen[place].id), item)
                self.encoded.append(item)
                if not go_on():
                    return
        except Exception as error:
            self.failure = message_of(error)

    def answers(self, taught: Taught, ready_made: Classifier | None = None) -> Answers:
        """It fits again only if that would change anything, and not at all with a `ready_made` classifier."""
        encoded, last = self.encoded[:], self._answers
        labels, size = taught.telling_labels, sample_size(len(taught.sentences))
        sampled = min(len(encoded), size)
        enough = sampled if sampled == min(len(self.folder.photos), size) else -sampled.bit_length()
        lesson = ready_made or (taught.job, taught.sentences, labels, enough)
        if lesson == self._lesson and len(encoded) == last.read:
            return last
        if lesson != self._lesson:
            fresh = Answers(ready_made) if ready_made else self._fit(taught, labels, encoded[:size])
            paths = {item.photo.path: each for each in labels if (item := self.features.get(each))}
            last, self._lesson = replace(fresh, groups=last.groups, examples=paths), lesson
        rows, detail = last.rows[:], Detail(top=1 if taught.job == "tags" else 2)
        for batch in batched(encoded[len(rows) :], 2048) if last.classifier else ():
            rows += last.classifier.rows(batch, detail)  # type: ignore[union-attr]
        grouped = last.groups + self._grouped(encoded, len(last.groups))
        self._answers = replace(last, rows=rows, groups=grouped, read=len(encoded), version=secrets.token_hex(8))
        return self._answers

    def _fit(self, taught: Taught, pictures: Collection[str], sample: list[Encoded]) -> Answers:
        self._encode_examples([each for each in pictures if each not in self.features])
        examples = {each: self.features[each] for each in pictures if each in self.features}
        shown = {name for each in examples for name in taught.labels[each].names}
        classes = self._looker.usable_classes(taught, self.looking.extractor, shown)
        if tagger := self.looking.extractor.tagger if taught.job == "tags" else None:
            classes = list(tagger.queries.names)
        notices = []
        if lost := len(pictures) - len(examples):
            notices.append(f"It cannot learn from {counted(lost, 'labelled photo')}, gone or unreadable for now.")
        if waiting := [name for name in taught.classes if name not in classes and name != taught.good]:
            notices.append(f"Waiting for a first example, as the name alone will not do: {', '.join(waiting[:8])}.")
        has_good = self.looking.base is not None and taught.good in shown
        if not (has_good if taught.job == "good" else len(classes) > (taught.job == "classes")):
            return Answers(notices=notices)
        try:
            classifier = refit(self.looking, taught, classes, self._looker.wording(taught), examples, sample)
        except FewpixError as error:
            return Answers(notices=[*notices, str(error)])
        return Answers(classifier, notices=notices)

    def _encode_examples(self, pictures: list[str]) -> None:
        """A reduced copy stands for its original, also in the classifier's memory."""
        store = self._looker.pictures
        found = {each: photo for each in pictures if (photo := store.find(each, self.looking.rendering))}
        for picture, item in zip(found, self.looking.extractor.stream(found.values()), strict=True):
            if item.features is not None:
                self.features[picture] = item

    def _grouped(self, encoded: list[Encoded], start: int) -> list[tuple[int, float] | None]:
        extractor = self.looking.extractor
        sample = [item for item in encoded[: groups.SAMPLE] if item.features is not None]
        if self._groups is None and sample and len(encoded) >= min(len(self.folder.photos), groups.SAMPLE):
            self._groups = groups.Groups.of(extractor.layout, extractor.stack(sample))
        if self._groups is None:
            return []
        new = encoded[start:]
        places = iter(self._groups.places(extractor.stack(item for item in new if item.features is not None)))
        return [None if item.features is None else next(places) for item in new]
