"""Fitting a classifier that gives a photo any number of tags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewpix.arrays import Array
from fewpix.checks.strangers import only_blanks
from fewpix.classifier.blanks import blank_features
from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples, stream_examples
from fewpix.classifier.memory import Memory
from fewpix.classifier.naming import Wording
from fewpix.classifier.queries import usable_names, with_more_names, with_queries
from fewpix.classifier.recall import Recalled, recall_examples
from fewpix.classifier.report import Report
from fewpix.classifier.tasks import FitOptions
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.tagged import HAS, UNSTATED, Tagged
from fewpix.encoders import patch_names
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.heads.model import Model
from fewpix.images.photo import Photo
from fewpix.methods import tags
from fewpix.methods.independence import find_groups


def _check_tags(extractor: Extractor, tagged: Tagged, wording: Wording, recalled: Sequence[Recalled]) -> Array:
    """Which tags can go by their names. One that cannot, and has no examples, is refused."""
    named = usable_names(extractor, tagged.classes, wording)
    shown = (tagged.truth == HAS).any(0)
    for each in recalled:
        shown[: len(each.label)] |= each.label == HAS
    if lacking := [name for name, usable in zip(tagged.classes, named | shown, strict=True) if not usable]:
        if patch_names.supports(extractor.main.weights):
            raise FewpixError(f"The tag '{lacking[0]}' says nothing. Add examples, or '{lacking[0]}: a sentence'.")
        raise FewpixError(f"With this encoder every tag needs examples, and '{lacking[0]}' has none. Add some.")
    return named


def fit_tags(
    extractor: Extractor, tagged: Tagged, options: FitOptions, sample: list[Photo] | None, base: Classifier | None
) -> Classifier:
    """With a `sample` of the unlabelled photos, even an empty one, a shared background may be learned."""
    recalled = recall_examples(base) if base else []
    named = _check_tags(extractor, tagged, options.wording, recalled)
    if sample is not None and tagged.photos:
        labelled = Labelled(tagged.classes, tagged.photos, tagged.truth.argmax(1).tolist())
        extractor = Chooser(extractor.passes[0], labelled, sample, options).with_subject() or extractor
    if named.any():
        extractor = with_queries(extractor, tagged.classes, options.wording)
    encoded, stated = _encode(extractor, tagged, [_widened(each, extractor, len(named)) for each in recalled])
    return learn_tags(extractor, encoded, stated, tagged.classes, options)


def learn_tags(
    extractor: Extractor, encoded: list[Encoded], stated: Mapping[bytes, Array], classes: list[str], options: FitOptions
) -> Classifier:
    """`stated` has a row of `Tagged.truth` for each example's key."""
    named, photos = usable_names(extractor, classes, options.wording), [item.photo for item in encoded]
    examples = Examples.of(extractor, Labelled(["any tag"], photos, [0] * len(photos)), encoded)
    truth = np.array([stated[picture] for picture in examples.pictures], np.int8).reshape(-1, len(classes))
    if (lost := ~named & ~(truth == HAS).any(0)).any():
        raise FewpixError(f"No readable example of '{classes[int(lost.argmax())]}'. Add a photo.")
    if (everywhere := ~named & (truth == HAS).all(0)).any():
        name = classes[int(everywhere.argmax())]
        raise FewpixError(f"Every example has the tag '{name}', and it cannot go by its name. Add photos without it.")

    layout, features = extractor.layout, examples.features
    groups = find_groups(layout, features, np.zeros(len(truth), int), 1, None, None)
    head = tags.fit(layout, named, features, truth, groups)
    detector = only_blanks(layout, features, blank_features(extractor.main), len(named))
    return Classifier(
        model=Model(head, 1.0, detector, tags=True),
        classes=classes,
        passes=extractor.specs,
        method=options.method.name,
        wording=options.wording,
        report=Report(
            counts=(truth == HAS).sum(0).tolist(),
            advice="To measure it, tag some other photos and run fewpix eval.",
            unreadable=examples.unreadable,
        ),
        memory=Memory.of(examples, truth) if len(truth) else None,
        rendering=options.rendering,
    )


def _widened(old: Recalled, extractor: Extractor, count: int) -> Recalled:
    """An example from before some tags were added."""
    label = np.append(old.label, np.full(count - len(old.label), UNSTATED, np.int8))
    return replace(with_more_names(old, extractor), label=label)


def _encode(extractor: Extractor, tagged: Tagged, recalled: list[Recalled]) -> tuple[list[Encoded], dict[bytes, Array]]:
    """The examples, and all that is stated of each picture. What the new examples state overrules the recalled ones."""
    encoded = stream_examples(extractor, tagged.photos)
    stated: dict[bytes, Array] = {}
    for item, row in zip(encoded, tagged.truth, strict=True):
        stated[item.key] = np.maximum(stated.get(item.key, row), row)
    for old in recalled:
        new = stated.get(old.key, old.label)
        stated[old.key] = np.where(new == UNSTATED, old.label, new)
    every = [*recalled, *encoded]
    if every and all(item.error for item in every):
        raise every[0].photo.unreadable(every[0].error)
    return every, stated
