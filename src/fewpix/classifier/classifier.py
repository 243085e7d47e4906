"""A fitted classifier, as users hold it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier import storage
from fewpix.classifier.model import Model
from fewpix.classifier.naming import Wording
from fewpix.classifier.report import Report
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.files import StrPath, write_bytes
from fewpix.images.find import Finder, Sources
from fewpix.images.photo import Box, Photo
from fewpix.parallel import batched

if TYPE_CHECKING:
    from fewpix.classifier.evaluation import Evaluation
    from fewpix.datasets.labelled import LabelledSource

_BATCH = 128
_DIGITS = 4


@dataclass(frozen=True)
class Row:
    """The answer for one photo. Either `label` or `error` is `None`."""

    path: str
    label: str | None = None
    confidence: float | None = None
    error: str | None = None
    unknown: bool | None = None
    familiarity: float | None = None  # below zero where `unknown` is true
    runners_up: tuple[tuple[str, float], ...] = ()
    nearest: tuple[str, ...] = ()  # the examples of its class that it is most like
    box: Box | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    model: Model
    classes: list[str]
    encoder_name: str
    encoder_revision: str
    preprocessing: dict[str, Any]
    method: str
    settings: dict[str, float] = field(default_factory=dict)
    wording: Wording = field(default_factory=Wording)
    examples: list[tuple[str, int]] = field(default_factory=list)  # the path and class of the model's keys
    report: Report = field(default_factory=Report)
    int8: bool = False  # whether the encoder may use 8-bit arithmetic

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.classes)} classes: {self.method} on {self.encoder_name}>"

    @property
    def encoder(self) -> Encoder:
        return open_encoder(self.encoder_name, self.encoder_revision, self.int8)

    def exact(self) -> "Classifier":
        """The same classifier without its speed shortcuts."""
        return replace(self, model=replace(self.model, exits=()), int8=False)

    def predict(self, photos: Sources, *, top: int = 1, nearest: int = 0) -> Iterator[Row]:
        """One row for each photo, as it is ready. `top` counts the label and its runners-up."""
        if top < 1 or nearest < 0:
            raise FewpixError("top must be 1 or more, and nearest 0 or more.")
        encoded = self.encode(Finder(photos), whole=nearest > 0)
        return (row for batch in batched(encoded, _BATCH) for row in self.rows(batch, top, nearest))

    def probabilities(self, photos: Sources) -> Array:
        """`(photos, classes)`, with columns in the order of `classes`. An unreadable photo is an error here."""
        parts = [np.zeros((0, len(self.classes)))]
        for batch in batched(self.encode(Finder(photos)), _BATCH):
            parts.append(self.model.judge([item.required() for item in batch]).probabilities)
        return np.concatenate(parts)

    def evaluate(self, test: "LabelledSource", *, group_by: str | None = None) -> "Evaluation":
        from fewpix.classifier.evaluation import evaluate
        from fewpix.datasets.labelled import read_labelled

        return evaluate(self.predict, read_labelled(test).under(self.classes, "The test photos"), group_by)

    def encode(self, photos: Iterable[Photo], whole: bool = False) -> Iterator[Encoded]:
        return self.encoder.stream(photos, None if whole else self.model.plan)

    def rows(self, encoded: Sequence[Encoded], top: int = 1, nearest: int = 0) -> list[Row]:
        rows = [Row(item.photo.path, error=item.error, box=item.photo.box) for item in encoded]
        read = {position: item.features for position, item in enumerate(encoded) if item.features is not None}
        if not read:
            return rows
        verdict = self.model.judge(list(read.values()))
        ranks = np.argsort(-verdict.probabilities, axis=1, kind="stable")[:, :top]
        chances = np.take_along_axis(verdict.probabilities, ranks, 1).round(_DIGITS).tolist()
        alike = self._nearest(np.stack(list(read.values())), ranks[:, 0], nearest) if nearest else [()] * len(read)
        for position, order, shares, familiarity, examples in zip(
            read, ranks.tolist(), chances, verdict.familiarity.tolist(), alike, strict=True
        ):
            (label, confidence), *others = zip([self.classes[rank] for rank in order], shares, strict=True)
            photo, rounded = encoded[position].photo, round(familiarity, _DIGITS)
            rows[position] = Row(
                photo.path, label, confidence, None, familiarity < 0, rounded, tuple(others), examples, photo.box
            )
        return rows

    def _nearest(self, features: Array, labels: Array, count: int) -> list[tuple[str, ...]]:
        owners = np.array([label for _, label in self.examples])
        found = []
        for likeness, label in zip(self.model.likeness(features), labels, strict=True):
            members = np.flatnonzero(owners == label)
            found.append(tuple(self.examples[key][0] for key in members[np.argsort(-likeness[members])[:count]]))
        return found

    def to_bytes(self) -> bytes:
        facts = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "model"}
        return storage.serialise(self.model, facts | {"report": asdict(self.report), "wording": asdict(self.wording)})

    def save(self, path: StrPath) -> None:
        write_bytes(path, self.to_bytes())


def load(path: StrPath) -> Classifier:
    model, facts = storage.read(path)
    report = {name: _with_tuples(value) for name, value in facts["report"].items()}
    facts |= {"report": Report(**report), "wording": Wording(**facts["wording"])}
    return Classifier(model, **facts | {"examples": _with_tuples(facts["examples"])})


def _with_tuples(value: Any) -> Any:
    return [tuple(item) if isinstance(item, list) else item for item in value] if isinstance(value, list) else value
