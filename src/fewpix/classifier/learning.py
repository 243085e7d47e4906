"""The one fit from features: the method's head, then its calibration, novelty detector, exits and report."""

from dataclasses import dataclass, replace
from typing import Any

from fewpix.classifier import report
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.encoders.extractor import Extractor
from fewpix.heads import novelty
from fewpix.heads.calibration import fit_logit_scale
from fewpix.heads.exit_planning import plan_exits
from fewpix.heads.model import Model
from fewpix.methods import Method, auto
from fewpix.methods.task import Fitted, Task


@dataclass(frozen=True)
class Learned:
    model: Model
    fitted: Fitted
    supervised: novelty.SupervisedFit
    saving: float  # by what factor the exits cut the arithmetic


def fit_model(task: Task, method: Method, *, exits: bool = False) -> Learned:
    fitted = method.fit(task)
    supervised = fitted.supervised or auto.Learner(replace(task, synthetic=None), auto.CONSTANTS).supervised()
    scale = fitted.logit_scale
    if fitted.held_out is not None:
        scale = fit_logit_scale(fitted.held_out.values, fitted.held_out.labels, scale, method.calibration_spread)
    model, saving = Model(fitted.head, scale, _fit_novelty(task, fitted, supervised)), 1.0
    if exits and task.unlabelled is not None:
        model, saving = plan_exits(model, task.layout, task.features, task.labels, task.unlabelled)
    return Learned(model, fitted, supervised, saving)


def _fit_novelty(task: Task, fitted: Fitted, supervised: novelty.SupervisedFit) -> novelty.NoveltyDetector:
    if task.neutral_text is not None:
        return novelty.fit_from_names(task.zero_shot, task.logit_scale * task.neutral_text)
    named = supervised.head.prior or task.zero_shot
    names = replace(task.zero_shot, start=named.start, stop=named.stop)
    detector = novelty.fit_from_examples(supervised, task.features, task.labels, names)
    return replace(detector, head=None) if supervised.head is fitted.head else detector


def fit_classifier(extractor: Extractor, examples: Examples, options: FitOptions, **extras: Any) -> Classifier:
    """`extras` go to `build_task`: `text`, `unlabelled` features, `descriptions` and `synthetic` rows."""
    classes, method = examples.labelled.classes, options.method
    task = build_task(extractor, examples.labelled, examples.features, options, assess=True, **extras)
    learned = fit_model(task, method, exits=not options.exact)
    return Classifier(
        model=learned.model,
        classes=classes,
        passes=extractor.specs,
        method=method.name,
        settings=dict(task.settings) | learned.fitted.settings,
        wording=options.wording,
        examples=[(examples.labelled.photos[i].path, int(task.labels[i])) for i in learned.supervised.keys],
        report=report.compile_report(examples, task, learned.fitted.held_out, learned.supervised, learned.saving),
    )
