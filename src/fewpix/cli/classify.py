"""The main commands: label, fit, predict and eval."""

import inspect
import json
from typing import Annotated, Any

from typer import Argument, Context, Option

import fewpix
from fewpix.cli import options as o
from fewpix.datasets import BOX_THRESHOLD
from fewpix.encoders.table import AUTO


def label(
    context: Context,
    photos: o.Photos,
    examples: Annotated[str | None, Option(metavar="PATH", help=o.LABELLED)] = None,
    classes: o.Classes = None,
    tags: o.Tags = False,
    false_alarms: o.FalseAlarms = None,
    base: o.Base = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    bands: o.Bands = None,
    output: o.Output = None,
    save: Annotated[str | None, Option(metavar="FILE", help="Also save the classifier.")] = None,
    method: o.Method = "auto",
    encoder: o.FittedEncoder = AUTO,
    shots: o.Shots = None,
    seed: o.Seed = 0,
    unlabelled: Annotated[str | None, Option(metavar="DIR", help="Learn from these instead of from PHOTOS.")] = None,
    exact: o.Exact = False,
    descriptions: o.Descriptions = None,
    synthetic: o.Synthetic = None,
    templates: o.Templates = None,
    settings: o.Settings = None,
    top: o.Top = 1,
    nearest: o.Nearest = 0,
    probabilities: o.Probabilities = False,
    sort_into: o.SortInto = None,
    link: o.Link = False,
    heatmaps: o.Heatmaps = None,
    boxes: o.Boxes = None,
    box_threshold: o.BoxThreshold = BOX_THRESHOLD,
    box_categories: o.BoxCategories = None,
    ray: o.Ray = None,
    workers: o.Workers = None,
) -> None:
    """Fit a classifier and label photos with it."""
    from fewpix.cli.labelling import Labelling
    from fewpix.output.sorting import check_apart

    o.refuse_overwriting([output, save], [examples, classes, descriptions, boxes, *photos])
    job = Labelling.from_options(context.params)
    for folder in filter(None, (sort_into, heatmaps)):
        check_apart(folder, filter(None, (examples, unlabelled, synthetic)))
    job.run(_fit_and_save(context.params | {"unlabelled": unlabelled or job.photos()}, save, not (save or unlabelled)))


def fit(
    context: Context,
    output: Annotated[str, Option("--output", "-o", help="The .fewpix file to write.")],
    examples: Annotated[str | None, Argument(help=o.LABELLED)] = None,
    classes: o.Classes = None,
    tags: o.Tags = False,
    false_alarms: o.FalseAlarms = None,
    base: o.Base = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    bands: o.Bands = None,
    method: o.Method = "auto",
    encoder: o.FittedEncoder = AUTO,
    shots: o.Shots = None,
    seed: o.Seed = 0,
    unlabelled: Annotated[
        str | None, Option(metavar="DIR", help="Photos like those to be labelled, for accuracy and speed.")
    ] = None,
    exact: o.Exact = False,
    descriptions: o.Descriptions = None,
    synthetic: o.Synthetic = None,
    templates: o.Templates = None,
    settings: o.Settings = None,
) -> None:
    """Build a classifier from examples, class names or both."""
    o.refuse_overwriting([output], [examples, classes, descriptions])
    _fit_and_save(context.params, output)


def _fit_and_save(given: dict[str, Any], path: str | None, only_these: bool = False) -> "fewpix.Classifier":
    """The options of `label` and `fit` have the names of `fewpix.fit`'s parameters."""
    from fewpix.cli.show import show_fit
    from fewpix.saving import Kind, check_destination

    if path:
        check_destination(path, Kind.CLASSIFIER)
    given = given | {
        "examples": o.labelled(given["examples"], given["path_column"], given["label_column"]),
        "bands": given["bands"] and o.numbers(given["bands"], "--bands"),
        "settings": o.parse_settings(given["settings"]),
        "only_these": only_these,
    }
    classifier = fewpix.fit(**{name: given[name] for name in inspect.signature(fewpix.fit).parameters})
    if path:
        classifier.save(path)
    show_fit(classifier, given["exact"])
    return classifier


def predict(
    context: Context,
    classifier: o.Saved,
    photos: o.Photos,
    output: o.Output = None,
    exact: o.Exact = False,
    top: o.Top = 1,
    nearest: o.Nearest = 0,
    probabilities: o.Probabilities = False,
    sort_into: o.SortInto = None,
    link: o.Link = False,
    heatmaps: o.Heatmaps = None,
    boxes: o.Boxes = None,
    box_threshold: o.BoxThreshold = BOX_THRESHOLD,
    box_categories: o.BoxCategories = None,
    ray: o.Ray = None,
    workers: o.Workers = None,
) -> None:
    """Label photos with a saved classifier."""
    from fewpix.cli.labelling import Labelling

    o.refuse_overwriting([output], [classifier, boxes, *photos])
    job = Labelling.from_options(context.params)
    loaded = fewpix.load(classifier)
    job.run(loaded.exact() if exact else loaded)


def evaluate(
    classifier: o.Saved,
    test: Annotated[str, Argument(help=o.LABELLED)],
    as_json: o.Json = False,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML report with the worst mistakes.")] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Score by a column of the CSV, or by 'folder'.")
    ] = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
) -> None:
    """Score a classifier on labelled photos."""
    from fewpix.cli.show import show_evaluation, show_unreadable
    from fewpix.output.report import write_report
    from fewpix.saving import Kind, check_destination

    o.refuse_overwriting([report], [classifier, test])
    if report:
        check_destination(report, Kind.REPORT)
    evaluation = fewpix.load(classifier).evaluate(o.labelled(test, path_column, label_column), group_by=group_by)
    show_unreadable([(row.path, row.error or "") for row in evaluation.unreadable])
    if report:
        write_report(evaluation, report)
    if as_json:
        print(json.dumps(evaluation.to_dict()))
    else:
        show_evaluation(evaluation)
