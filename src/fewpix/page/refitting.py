"""Fitting a classifier on what the page has been taught, from features alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples, distinct
from fewpix.classifier.growing import unlike
from fewpix.classifier.learning import fit_classifier
from fewpix.classifier.naming import Wording
from fewpix.classifier.recall import recall_folder
from fewpix.classifier.tagging import learn_tags
from fewpix.classifier.tasks import FitOptions
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.tagged import HAS, LACKS, UNSTATED
from fewpix.encoders.pipeline import Encoded
from fewpix.page.looking import Looking
from fewpix.page.taught import Label, Taught


def refit(
    looking: Looking,
    taught: Taught,
    classes: list[str],
    wording: Wording,
    examples: Mapping[str, Encoded],
    sample: list[Encoded],
) -> Classifier:
    """`examples` are by picture, and `sample` is of the folder."""
    extractor, base = looking.extractor, looking.base
    options = FitOptions(wording=wording, rendering=looking.rendering, false_alarms=base.false_alarms if base else None)
    if taught.job == "tags":
        stated = {item.key: _truth(taught.labels[picture], classes) for picture, item in examples.items()}
        return learn_tags(extractor, list(examples.values()), stated, classes, options)
    examples = _without_relabelled(looking, examples)
    labelled = Labelled.of(((item.photo, taught.labels[each].names[0]) for each, item in examples.items()), classes)
    found = Examples.of(extractor, labelled, examples.values())
    unlabelled = extractor.stack(distinct(sample, frozenset(found.pictures)))
    if base and (test := base.model.novelty.anomaly):
        options = replace(options, plain=taught.good, anomaly_threshold=test.threshold)
    if base and not sample and classes == base.classes and (earlier := recall_folder(base)) is not None:
        unlabelled = earlier
    return fit_classifier(extractor, found, options, unlabelled=unlabelled)


def _truth(label: Label, tags: list[str]) -> Array:
    return np.array([HAS if tag in label.names else LACKS if tag in label.lacks else UNSTATED for tag in tags], np.int8)


def _without_relabelled(looking: Looking, examples: Mapping[str, Encoded]) -> Mapping[str, Encoded]:
    """A classifier from before format 3 has no hashes, so its examples give way to new ones that look the same."""
    if looking.base is None or looking.base.memory is not None or not looking.recalled:
        return examples
    new = [item for picture, item in examples.items() if picture not in looking.recalled]
    kept = {each.key for each in unlike(looking.base, list(looking.recalled.values()), looking.extractor, new)}
    return {each: item for each, item in examples.items() if each not in looking.recalled or item.key in kept}
