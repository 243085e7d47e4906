"""Fitting the novelty detector: the terms of a photo's familiarity, and the bounds on blank frames."""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, in_chunks, one_hot, unit
from fewpix.checks.anomalies import fit_anomaly_test
from fewpix.checks.support import fit_support
from fewpix.checks.threshold import fit_threshold
from fewpix.encoders.layout import Layout
from fewpix.heads.distances import fit_means
from fewpix.heads.head import Prior
from fewpix.heads.novelty import DISTANCE_WEIGHT, NoveltyDetector
from fewpix.methods.task import Rows, SelfTraining, SupervisedFit, Task

_NAME_WEIGHT = 0.06
_LEAST_ROOM = 0.35  # of the way from how an example scores in its own class to how it scores in another
_NAMES_ONLY_SLACK = 1.5  # logits by which a known photo's name may trail the neutral prompt
_FAR = 4.0  # half a squared distance that no photo of a class reaches
_BLANK_FLOOR, _BLANK_WITHOUT_EXAMPLES, _BLANK_MARGIN = 0.85, 0.96, 0.01  # cosines
_BLANK_SLOPE = 50.0


def fit_from_names(task: Task, text: Array) -> NoveltyDetector:
    """For classes with only their `text` features, the yardstick is a prompt with no class in it."""
    assert task.neutral_text is not None
    if task.catch_alls is not None:
        return only_blanks(task.layout, task.features, task.blanks, len(text))
    names = task.prior(_NAME_WEIGHT * task.logit_scale * (text - task.neutral_text))
    return NoveltyDetector(
        None,
        names,
        threshold=-_NAME_WEIGHT * _NAMES_ONLY_SLACK,
        blanks=_blank_bounds(task.layout, task.features, task.blanks),
    )


def fit_from_examples(
    task: Task, fit: SupervisedFit, self_training: SelfTraining | None, beside_names: bool = False
) -> NoveltyDetector:
    """`beside_names` means that classes without examples take the photos that are unlike these."""
    assert fit.head.prior is not None
    names = Prior(
        fit.head.prior.start, fit.head.prior.stop, _NAME_WEIGHT * fit.agreement**2 * task.logit_scale * task.text
    )
    weights = [(each.normaliser.columns, each.weight) for each in fit.head.kernels[0].components]
    one_burst = len(task.independent) == 1
    groups = np.arange(len(task.labels)) if one_burst else task.groups  # it can only be cut up
    means, distances = fit_means(task.layout, weights, task.features, task.labels, groups, task.classes)
    detector = NoveltyDetector(
        fit.head,
        names,
        means,
        blanks=_blank_bounds(task.layout, task.features, task.blanks),
        anomaly=fit_anomaly_test(task),
    )
    if one_burst and (beside_names or task.classes > 1):
        return replace(detector, threshold=-DISTANCE_WEIGHT * float(np.log(_FAR)))

    distances[:, task.counts == 0] = np.nan
    distances = np.where(np.isnan(distances), np.nanmin(distances, axis=1, keepdims=True), distances)
    if not task.counts.all():
        usual = np.median(distances[np.arange(len(distances)), task.labels])
        detector = replace(detector, no_mean=np.where(task.counts > 0, np.nan, usual).astype(np.float32))
    named = in_chunks(names, task.features)
    known = detector.combine(fit.left_out, distances, named)
    # Examples that are much alike would make any new photo a stranger. The other classes give a scale.
    foreign = detector.combine(np.where(one_hot(task.labels, task.classes), -1, fit.left_out), distances, named)
    room = _LEAST_ROOM * float(np.median(known) - np.median(foreign)) if task.classes > 1 else 0
    if self_training is None:
        return replace(detector, threshold=fit_threshold(task, known, room))
    support, held_out = fit_support(task, self_training)
    detector = replace(detector, support=support)
    folder = _in_folder(task, detector, self_training)
    return replace(detector, threshold=fit_threshold(task, known + held_out, room, folder))


def _in_folder(task: Task, detector: NoveltyDetector, trained: SelfTraining) -> Rows:
    """The unlabelled photos' familiarity before any threshold, and their pseudo-labels."""
    assert task.folder is not None
    assert detector.head is not None
    photos, usual_terms = slice(trained.first_photo, None), replace(detector, blanks=None, anomaly=None)
    labels = trained.labels[photos]
    features = task.folder[: len(labels)]  # beside many examples, there is room for only some
    return Rows(usual_terms.familiarity(features, detector.head.scores(features), [trained.gram[photos]]), labels)


def only_blanks(layout: Layout, features: Array, blanks: Array | None, classes: int) -> NoveltyDetector:
    """Where a photo may rightly show none of the classes, only a blank frame is unknown."""
    nothing = Prior(layout.final.start, layout.final.start + 1, np.zeros((classes, 1), np.float32))
    return NoveltyDetector(None, nothing, threshold=-1.0, blanks=_blank_bounds(layout, features, blanks))


def _blank_bounds(layout: Layout, examples: Array, blanks: Array | None) -> Prior | None:
    """A photo is unknown from halfway between a blank frame and the example that is most like it."""
    if blanks is None:
        return None
    limits = np.full(len(blanks), _BLANK_WITHOUT_EXAMPLES)
    if len(examples):
        nearest = (unit(examples[:, layout.final]) @ blanks.T).max(0)
        limits = np.maximum((1 + nearest) / 2 + _BLANK_MARGIN, _BLANK_FLOOR)
    bias = (_BLANK_SLOPE * limits).astype(np.float32)
    return Prior(layout.final.start, layout.final.stop, -_BLANK_SLOPE * blanks, bias)
