"""A fitted classifier, as users hold it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier import storage
from fewpix.classifier.attribution import attribution
from fewpix.classifier.drafts import Cascade, Draft
from fewpix.classifier.evaluation import Evaluation, evaluate
from fewpix.classifier.memory import Memory
from fewpix.classifier.naming import Wording
from fewpix.classifier.report import Report
from fewpix.classifier.rows import LABEL_ONLY, Detail, Row
from fewpix.classifier.tag_evaluation import TagEvaluation, evaluate_tags
from fewpix.datasets.labelled import LabelledSource, read_labelled
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import read_tagged
from fewpix.encoders.devices import choose_device
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import PassSpec, open_passes
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.heads.model import TAG_CUT, Model
from fewpix.images.find import Finder, Source, Sources
from fewpix.images.photo import Photo, rendered
from fewpix.images.rendering import Rendering
from fewpix.parallel import batched
from fewpix.saving import Kind, save_bytes

_BATCH = 128
_DIGITS = 4
_PROBABILITY_DIGITS = 6  # the small ones rank the photos in which a rare class may hide


@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    model: Model
    classes: list[str]
    passes: tuple[PassSpec, ...]
    method: str
    settings: dict[str, float] = field(default_factory=dict)
    wording: Wording = field(default_factory=Wording)
    examples: list[tuple[str, int]] = field(default_factory=list)  # the path and class of the model's keys
    report: Report = field(default_factory=Report)
    memory: Memory | None = None
    plain: str | None = None  # the class whose photos are unknown if they have anomalous patches
    false_alarms: float | None = None  # as the user set it
    drafts: tuple[Draft, ...] = ()
    rendering: Rendering = field(default_factory=Rendering)

    def __repr__(self) -> str:
        encoders = "+".join(dict.fromkeys(each.encoder for each in self.passes))
        return f"<Classifier of {len(self.classes)} classes: {self.method} on {encoders}>"

    @property
    def extractor(self) -> Extractor:
        return Extractor(open_passes(self.passes))

    @property
    def int8(self) -> bool:
        """Whether any encoder may use 8-bit arithmetic."""
        return any(each.int8 for each in self.passes)

    @property
    def looks_at(self) -> str:
        """What it computes for a photo, in words."""
        frames = [each.encoder for each in self.passes if not each.close_up]
        parts = [f"whole photos ({' and '.join(frames)})"]
        for each in self.passes:
            if each.background is not None:
                size = each.preprocessing["width"]
                parts.append(f"what stands out from their shared background ({each.encoder} at {size} pixels)")
            if each.bank is not None:
                parts.append(f"patches unlike any of '{self.plain}'")
            if each.bank is not None and each.bank.landmarks is not None:
                parts.append("whether anything that those all show is missing")
            if each.queries is not None:
                parts.append("each patch against the names")
            if each.close_up:
                parts.append(f"a close-up of that from the full-size photo ({each.encoder})")
        return "; ".join(parts)

    def exact(self) -> "Classifier":
        """The same classifier without its speed shortcuts."""
        passes = tuple(replace(each, int8=False) for each in self.passes)
        return replace(self, model=replace(self.model, exits=()), passes=passes, drafts=())

    @cached_property
    def _cascade(self) -> Cascade:
        """A GPU waits for decoding, so that exits would cost accuracy there and save nothing."""
        if choose_device() != "cpu":
            return Cascade((), replace(self.model, exits=()))
        return Cascade(tuple(draft.exit for draft in self.drafts), self.model)

    @property
    def _extractor_with_drafts(self) -> Extractor:
        drafts = open_passes([draft.spec for draft in self.drafts]) if self._cascade.drafts else ()
        return Extractor((*drafts, *open_passes(self.passes)))

    def warm_up(self) -> None:
        """Convert and compile its encoders now, so that the first photo does not wait."""
        self._extractor_with_drafts.warm_up(self._cascade.plan)

    def predict(self, photos: Sources, *, top: int = 1, nearest: int = 0, probabilities: bool = False) -> Iterator[Row]:
        """One row for each photo, as it is ready. `top` counts the label and its runners-up."""
        detail = Detail(top, nearest, probabilities)
        if self.model.tags and (top > 1 or nearest):
            raise FewpixError("Tags have no runners-up or nearest examples. Ask for the probabilities instead.")
        encoded = self.encode(Finder(photos), whole=nearest > 0)
        return (row for batch in batched(encoded, _BATCH) for row in self.rows(batch, detail))

    def probabilities(self, photos: Sources) -> Array:
        """`(photos, classes)`, with a row for each input, repeats included. An unreadable photo is an error here."""
        parts = [np.zeros((0, len(self.classes)))]
        for batch in batched(self.encode(Finder(photos, repeats=True)), _BATCH):
            parts.append(self._cascade.predict(batch).probabilities)
        return np.concatenate(parts)

    def heatmap(self, photo: Source, label: str | None = None) -> Array:
        """Where one photo's answer comes from: `(rows, columns)` over the upright photo, from 0 to 1.

        A classifier that finds the subject judges every `label` by that same place.
        """
        found = list(rendered(islice(Finder(photo), 2), self.rendering))
        if len(found) != 1:
            raise FewpixError("A heat map is of one photo. Give a file, an image, an array or bytes.")
        if label is not None and label not in self.classes:
            raise FewpixError(f"This classifier has no class '{label}'. Give one of its classes.")
        position = int(self.probabilities(found).argmax()) if label is None else self.classes.index(label)
        return attribution(self.extractor, self.model, found[0], position)

    def evaluate(self, test: LabelledSource, *, group_by: str | None = None) -> Evaluation | TagEvaluation:
        """Test photos of classes that it lacks are scored as strangers, which it should mark unknown."""
        if self.model.tags:
            if group_by is not None:
                raise FewpixError("Tags are not scored by group. Give each group's photos in a sheet of its own.")
            tagged = read_tagged(test).after(self.classes).rendered(self.rendering)
            return evaluate_tags(self.predict(tagged.photos, probabilities=True), self.classes, tagged)
        labelled = read_labelled(test).after(self.classes).rendered(self.rendering)
        return evaluate(self.predict(labelled.photos, probabilities=True), self.classes, labelled, group_by)

    def encode(self, photos: Iterable[Photo], whole: bool = False) -> Iterator[Encoded]:
        """Without `whole`, a photo's features end where an exit took it."""
        stream = self._extractor_with_drafts.stream(
            rendered(photos, self.rendering), None if whole else self._cascade.plan
        )
        return map(self._cascade.split, stream)

    def rows(self, encoded: Sequence[Encoded], detail: Detail = LABEL_ONLY) -> list[Row]:
        rows = [Row(item.photo.path, error=item.error, box=item.photo.box) for item in encoded]
        read = {position: item for position, item in enumerate(encoded) if item.features is not None}
        if not read:
            return rows
        prediction = self._cascade.predict(list(read.values()))
        ranks = np.argsort(-prediction.probabilities, axis=1, kind="stable")[:, : detail.top]
        probabilities = np.take_along_axis(prediction.probabilities, ranks, 1).round(_DIGITS).tolist()
        nearest = detail.nearest
        alike = self._nearest(read.values(), ranks[:, 0], nearest) if nearest else [()] * len(read)
        every = prediction.probabilities.round(_PROBABILITY_DIGITS)
        for position, order, shares, familiarity, examples, whole in zip(
            read, ranks.tolist(), probabilities, prediction.familiarity.tolist(), alike, every, strict=True
        ):
            (label, confidence), *others = zip([self.classes[rank] for rank in order], shares, strict=True)
            tags = self._tags(whole) if self.model.tags else None
            if tags is not None:  # the label is right only if every tag is
                label = TAG_SEPARATOR.join(tags)
                confidence = round(float(np.where(whole >= TAG_CUT, whole, 1 - whole).prod()), _DIGITS)
            rows[position] = Row(
                path=encoded[position].photo.path,
                label=label,
                confidence=confidence,
                unknown=familiarity < 0,
                familiarity=round(familiarity, _DIGITS),
                runners_up=tuple(others),
                nearest=examples,
                box=encoded[position].photo.box,
                tags=tags,
                probabilities=dict(zip(self.classes, whole.tolist(), strict=True)) if detail.probabilities else None,
            )
        return rows

    def _tags(self, probabilities: Array) -> dict[str, float]:
        given = np.flatnonzero(probabilities >= TAG_CUT).tolist()
        return {self.classes[tag]: round(float(probabilities[tag]), _DIGITS) for tag in given}

    def _nearest(self, photos: Iterable[Encoded], labels: Array, count: int) -> list[tuple[str, ...]]:
        owners = np.array([label for _, label in self.examples])
        features, found = np.stack([photo.required() for photo in photos]), []
        for likeness, label in zip(self.model.likeness(features), labels, strict=True):
            members = np.flatnonzero(owners == label)
            found.append(tuple(self.examples[key][0] for key in members[np.argsort(-likeness[members])[:count]]))
        return found

    def to_bytes(self) -> bytes:
        return storage.serialise(self)

    def save(self, path: StrPath) -> None:
        save_bytes(path, Kind.CLASSIFIER, self.to_bytes())


def load(path: StrPath) -> Classifier:
    return Classifier(**storage.read(path))
