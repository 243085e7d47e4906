"""An audit on the page: random photos are shown without their labels, and the answers measure the whole folder."""

from dataclasses import asdict
from typing import Any

from fewpix.auditing.audit import audit, audit_sample
from fewpix.classifier.rows import Row
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import NO_TAGS
from fewpix.errors import FewpixError
from fewpix.page.pictures import picture_of
from fewpix.page.taught import AuditState, Change, Names, Taught
from fewpix.page.verdicts import guess_of, is_whole, names_of
from fewpix.page.workbench import Snapshot

_SAMPLE = 100


def draw(snapshot: Snapshot, seed: int) -> Change:
    """The labels are stored as they stand, so that later teaching cannot flatter the result."""
    taught, ids, rows = snapshot.taught or Taught(), [], []
    for seen, row in zip(snapshot.folder.seen, snapshot.answers.rows, strict=True):
        if guess := guess_of(row, taught):
            label = taught.labels.get(picture_of(seen.id))
            sure = label is not None and is_whole(label, taught)
            names = names_of(label, row, taught) if label else guess.names
            ids.append(seen.id)
            rows.append((names, 1.0 if sure else guess.confidence, guess.unknown and not sure and bool(names)))
    if not rows:
        raise FewpixError("This folder has no readable photo to audit.")
    drawn = [int(row.path) for row in audit_sample(_rows(rows, taught), _SAMPLE, seed=seed)]
    return {"do": "audit", "rows": rows, "sample": {ids[position]: position for position in drawn}}


def results(state: AuditState, taught: Taught) -> dict[str, Any]:
    none = NO_TAGS if taught.job == "tags" else taught.none
    answers = {str(row): state.checks.get(picture_of(photo)) for photo, row in state.sample.items()}
    for row, names in answers.items():
        if names and taught.good and names != (taught.good,) and not state.rows[int(row)][0]:
            answers[row] = ()  # any kind of defect bears out "not good"
    truths = {row: None if names is None else TAG_SEPARATOR.join(names) or none for row, names in answers.items()}
    found = audit(_rows(state.rows, taught), truths)
    counts = [{"name": name, "labelled": found.labelled[name], **asdict(each)} for name, each in found.counts.items()]
    return found.to_dict() | {"counts": counts}


def _rows(rows: list[tuple[Names, float, bool]], taught: Taught) -> list[Row]:
    """Their probabilities only state which classes there are."""
    tags = taught.job == "tags"
    stated = dict.fromkeys([*taught.classes, *[taught.none] * (taught.job == "good")], 0.0)
    return [
        Row(
            str(position),
            TAG_SEPARATOR.join(names) or ("" if tags else taught.none),
            confidence,
            unknown=unknown,
            tags=dict.fromkeys(names, confidence) if tags else None,
            probabilities=stated,
        )
        for position, (names, confidence, unknown) in enumerate(rows)
    ]
