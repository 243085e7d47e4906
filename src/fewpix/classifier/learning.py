"""From features to a finished classifier: the method's head, then its calibration, guard, exits and report."""

from dataclasses import replace

from fewpix.arrays import Array
from fewpix.classifier import report
from fewpix.classifier.calibration import fit_temperature
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples
from fewpix.classifier.guard import fit_guard
from fewpix.classifier.model import Model
from fewpix.classifier.naming import NEUTRAL_PROMPT, Wording
from fewpix.classifier.planning import plan_exits
from fewpix.encoders.encoder import Encoder
from fewpix.methods import Method, auto
from fewpix.methods.task import Basis, Fitted, Task

# How far, as a log factor, held-out examples may plausibly move a method's usual temperature.
_AUTO_SPREAD, _OTHER_SPREAD = 0.25, 1.0


def fit_model(encoder: Encoder, task: Task, fitted: Fitted) -> tuple[Model, Basis]:
    basis = fitted.basis or auto.Learner(replace(task, synthetic=None), auto.CONSTANTS).basis()
    temperature = fitted.temperature
    if fitted.held_out is not None:
        spread = _AUTO_SPREAD if fitted.basis else _OTHER_SPREAD
        temperature = fit_temperature(fitted.held_out.values, fitted.held_out.labels, temperature, spread)
    neutral: Array | None = None if len(task.labels) else encoder.texts([NEUTRAL_PROMPT])
    return Model(fitted.head, temperature, fit_guard(task, basis, fitted.head, neutral)), basis


def learn(
    encoder: Encoder, examples: Examples, task: Task, method: Method, wording: Wording, exact: bool
) -> Classifier:
    fitted = method.fit(task)
    (model, basis), saving = fit_model(encoder, task, fitted), 1.0
    if task.unlabelled is not None and not exact:
        model, saving = plan_exits(model, task.layout, task.features, task.labels, task.unlabelled)
    classes, paths = examples.labelled.classes, [photo.path for photo in examples.labelled.photos]
    accuracy, confusions = report.assess(fitted.held_out, classes)
    close = [(paths[one], paths[other]) for one, other in report.near_duplicates(task)]
    findings = report.Report(
        counts=task.counts.tolist(),
        accuracy=accuracy,
        held_out=len(fitted.held_out.labels) if fitted.held_out else 0,
        confusions=confusions,
        mislabelled=[(paths[i], classes[task.labels[i]], classes[seen]) for i, seen in report.mislabelled(task, basis)],
        duplicates=list(dict.fromkeys(examples.duplicates + close)),
        unreadable=examples.unreadable,
        unlabelled=0 if task.unlabelled is None else len(task.unlabelled),
        saving=saving,
    )
    weights, keys = encoder.weights, [(paths[i], int(task.labels[i])) for i in basis.keys]
    settings = dict(task.settings) | fitted.settings
    identity = (weights.name, weights.revision, weights.preprocessing)
    return Classifier(model, classes, *identity, method.name, settings, wording, keys, findings, encoder.int8)
