"""What the page says of a photo: the classifier's guess, or a person's label in its place."""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.auditing.labels import one_class_doubt
from fewpix.classifier.rows import Row
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.page.pictures import picture_of
from fewpix.page.taught import Label, Names, Taught
from fewpix.page.workbench import Snapshot


@dataclass(frozen=True, slots=True)
class Guess:
    names: Names
    confidence: float
    unknown: bool
    second: Names | None = None  # the next likeliest answer


def guess_of(row: Row, taught: Taught) -> Guess | None:
    """Among good parts, a photo that is unknown is simply not good."""
    if row.label is None or row.confidence is None:
        return None
    if row.tags is not None:
        return Guess(tuple(row.tags), row.confidence, bool(row.unknown))
    if row.label != taught.good:
        return Guess((row.label,), row.confidence, bool(row.unknown), row.runners_up[0][:1] if row.runners_up else None)
    confidence = min(row.confidence, round(1 - float(one_class_doubt(np.array(row.familiarity))), 4))
    return Guess((), confidence, True, (row.label,)) if row.unknown else Guess((row.label,), confidence, False, ())


def is_whole(label: Label, taught: Taught) -> bool:
    """A photo that was only given as an example of one tag may have others."""
    return taught.job != "tags" or len(label.names) + len(label.lacks) >= len(taught.sentences)


def names_of(label: Label, row: Row | None, taught: Taught) -> Names:
    if is_whole(label, taught) or row is None:
        return label.names
    return tuple(name for name in taught.sentences if name in label.names or name in set(row.tags or ()) - label.lacks)


def corrected(row: Row, label: Label | None, taught: Taught) -> Row:
    """A photo of no class is unknown, as the command line would have it."""
    if label is None or row.label is None:
        return row
    names = names_of(label, row, taught)
    if not names and taught.job != "tags":
        return Row(row.path, taught.good or row.label, row.confidence, unknown=True)
    confidence = 1.0 if is_whole(label, taught) else row.confidence
    return Row(row.path, TAG_SEPARATOR.join(names), confidence, unknown=False)


def final_rows(snapshot: Snapshot) -> list[Row]:
    """In the folder's own order."""
    taught = snapshot.taught or Taught()
    pairs = sorted(zip(snapshot.folder.seen, snapshot.answers.rows, strict=True), key=lambda pair: pair[0].position)
    return [
        corrected(replace(row, runners_up=()), taught.labels.get(picture_of(seen.id)), taught) for seen, row in pairs
    ]
