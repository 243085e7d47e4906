"""The one fit from features: the method's head, then its calibration, novelty detector and report."""

from dataclasses import dataclass, replace
from typing import Any

from fewpix.checks import strangers
from fewpix.checks.accuracy import calibrate
from fewpix.checks.name_only import fit_name_only, taught_part
from fewpix.classifier import report
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples
from fewpix.classifier.memory import Memory
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.encoders.extractor import Extractor
from fewpix.errors import FewpixError
from fewpix.heads.model import Model
from fewpix.methods import Method, auto
from fewpix.methods.task import Task


@dataclass(frozen=True)
class Learned:
    model: Model
    settings: dict[str, float]
    findings: report.Findings | None = None  # `None` with no examples


def fit_model(task: Task, method: Method) -> Learned:
    if not len(task.labels):
        fitted = method.fit(task)
        learned = Learned(Model(fitted.head, fitted.logit_scale, strangers.fit_from_names(task, task.text)), {})
    elif task.counts.all() or method.needs_examples or not method.learns_from_examples:
        learned = _from_examples(task, method)
    else:
        name_only = fit_name_only(task)
        learned = _from_examples(taught_part(task, name_only), method, beside_names=True)
        learned = replace(learned, model=replace(learned.model, name_only=name_only))
    return learned


def _from_examples(task: Task, method: Method, beside_names: bool = False) -> Learned:
    fitted = method.fit(task)
    supervised = fitted.supervised or auto.Learner(replace(task, synthetic=None), auto.CONSTANTS).supervised()
    calibration = calibrate(task, fitted, supervised, method.calibration_spread)
    detector = strangers.fit_from_examples(task, supervised, fitted.self_training, beside_names)
    if supervised.head is fitted.head:
        detector = replace(detector, head=None)
    findings = report.Findings(task, supervised, fitted.held_out, calibration.accuracy)
    return Learned(Model(fitted.head, calibration.logit_scale, detector), fitted.settings, findings)


def fit_classifier(extractor: Extractor, examples: Examples, options: FitOptions, **extras: Any) -> Classifier:
    return fit_task(extractor, examples, options, task_for(extractor, examples, options, **extras))


def task_for(extractor: Extractor, examples: Examples, options: FitOptions, **extras: Any) -> Task:
    """`extras` go to `build_task`: `text`, `unlabelled` features, `descriptions` and `synthetic` rows."""
    extras |= {"assess": True, "times": examples.times}
    return build_task(extractor, examples.labelled, examples.features, options, **extras)


def fit_task(extractor: Extractor, examples: Examples, options: FitOptions, task: Task) -> Classifier:
    labelled, method = examples.labelled, options.method
    if task.classes == 1 and len(task.labels) < 2:
        raise FewpixError("One class needs two or more different examples, to show how much they vary. Add some.")
    learned = fit_model(task, method)
    keys = learned.findings.supervised.keys if learned.findings else ()
    return Classifier(
        model=learned.model,
        classes=labelled.classes,
        passes=extractor.specs,
        method=method.name,
        settings=dict(task.settings) | learned.settings,
        wording=options.wording,
        examples=[(labelled.photos[key].path, labelled.labels[key]) for key in keys],
        report=report.compile_report(examples, task, learned.findings),
        memory=Memory.of(examples, task.labels) if labelled.photos else None,
        plain=options.plain,
        false_alarms=options.false_alarms,
        rendering=options.rendering,
    )
