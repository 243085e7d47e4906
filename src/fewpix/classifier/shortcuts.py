"""Giving a fitted classifier the drafts and early exits that pay, for the photos that it has yet to label."""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.drafts import Draft
from fewpix.classifier.examples import Examples
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import Pass, SubjectPass
from fewpix.encoders.pipeline import Encoded
from fewpix.encoders.table import SUBJECT_ENCODER, cost_at
from fewpix.heads.exit_planning import MIN_PHOTOS, plan_exits
from fewpix.heads.exit_teaching import Lesson
from fewpix.heads.ridge import spread_evenly
from fewpix.images.photo import rendered
from fewpix.images.rendering import Rendering
from fewpix.progress import track

_DRAFT_SIZES = (112, 168)
_MAX_EXAMPLES = 1000
_USUAL_SAVING = 0.45  # the share of the work that drafts spare
_PREPARATION = 1500.0  # of compiling, surveying and teaching, in the unit of a section's cost


@dataclass(frozen=True)
class Teaching:
    """What a classifier was fitted from."""

    examples: Examples
    groups: Array  # of the examples
    sample: list[Encoded]


def with_shortcuts(classifier: Classifier, teaching: Teaching, chooser: Chooser | None, left: float) -> Classifier:
    """`left` photos are still to be encoded. Without a `chooser`, which finds their background, there are no drafts."""
    extractor, examples = classifier.extractor, teaching.examples
    # An exit chooses between classes, and would skip the patches that an anomaly is found in.
    suited = len(classifier.classes) > 1 and classifier.plain is None and extractor.main.backend.takes_exits
    if not suited or not left or len(teaching.sample) < MIN_PHOTOS:
        return classifier
    kept = spread_evenly(np.array(examples.labelled.labels, int), _MAX_EXAMPLES)
    rows = [*teaching.sample, *(examples.encoded(row) for row in kept.tolist())]
    groups = np.concatenate([-1 - np.arange(len(teaching.sample)), teaching.groups[kept]])
    passes = _draft_passes(extractor, chooser) if chooser and _drafts_pay(extractor, len(rows), left) else []
    drafted = _encode_again(Extractor(tuple(passes)), rows, classifier.rendering) if passes else rows
    usable = [row for row, item in enumerate(drafted) if item.features is not None and item.key == rows[row].key]

    features = extractor.stack(rows[row] for row in usable)
    unlabelled = int((groups[usable] < 0).sum())
    if unlabelled < MIN_PHOTOS:
        return classifier
    lesson = Lesson(classifier.model.predict(features), groups[usable], unlabelled)
    edges = np.cumsum([each.section.width for each in passes])
    own = np.split(np.stack([drafted[row].required() for row in usable]), edges, axis=1) if passes else []
    plan = plan_exits(extractor.layout, features, lesson, [(each.section, own[n]) for n, each in enumerate(passes)])
    return replace(
        classifier,
        model=replace(classifier.model, exits=plan.exits),
        drafts=tuple(Draft(passes[number].spec, each) for number, each in plan.draft_exits.items()),
        report=replace(classifier.report, saving=plan.saving),
    )


def _drafts_pay(extractor: Extractor, rows: int, left: float) -> bool:
    spent = _PREPARATION + rows * sum(cost_at(SUBJECT_ENCODER, size) for size in _DRAFT_SIZES)
    return _USUAL_SAVING * left * sum(section.cost for section in extractor.layout.sections) > spent


def _draft_passes(extractor: Extractor, chooser: Chooser) -> list[Pass]:
    """They find the subject if the classifier does."""
    encoders = [open_encoder(SUBJECT_ENCODER, int8=True, size=size) for size in _DRAFT_SIZES]
    if not isinstance(extractor.passes[0], SubjectPass):
        return [Pass(encoder) for encoder in encoders]
    surveys = [(encoder, chooser.survey(encoder)[2]) for encoder in encoders]
    return [SubjectPass(encoder, background=found.background) for encoder, found in surveys if found]


def _encode_again(extractor: Extractor, rows: list[Encoded], rendering: Rendering) -> list[Encoded]:
    """An example that was recalled from an earlier classifier may since have gone, or be another picture."""
    return list(track(extractor.stream(rendered((item.photo for item in rows), rendering)), "Drafts", len(rows)))
