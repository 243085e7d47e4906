"""Joining new examples to those that a classifier remembers."""

from dataclasses import replace

import numpy as np

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples, stream_examples
from fewpix.classifier.naming import Wording
from fewpix.classifier.queries import needs_queries, with_more_names, with_queries
from fewpix.classifier.recall import Recalled
from fewpix.datasets.classes import key
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.heads.head import SAME_PICTURE


def check_new_classes(old: Classifier, labelled: Labelled) -> None:
    """A folder called `more_good` is hardly meant as a second class beside `good`."""
    if len(old.classes) > 1:
        return
    (known,) = old.classes
    for name in labelled.classes[1:]:
        rest = key(name).replace(key(known), "", 1).strip(" -0123456789")
        if rest in ("more", "new", "extra") or (not rest and key(known) in key(name)):
            raise FewpixError(
                f"Is '{name}' more of '{known}', or a new class? Call it '{known}', or something unlike it."
            )


def with_new_names(
    extractor: Extractor, labelled: Labelled, recalled: list[Recalled], wording: Wording
) -> tuple[Extractor, list[Recalled]]:
    """Beside a catch-all class, the patches must be compared with the added names too."""
    if not needs_queries(extractor, labelled.classes, [*labelled.labels, *(each.label for each in recalled)], wording):
        return extractor, recalled
    extractor = with_queries(extractor, labelled.classes, wording)
    return extractor, [with_more_names(each, extractor) for each in recalled]


def with_recalled(extractor: Extractor, labelled: Labelled, old: Classifier, recalled: list[Recalled]) -> Examples:
    """The old examples, then the new. A picture that is given again counts once, in its new class."""
    new = stream_examples(extractor, labelled.photos)
    if old.memory is None:
        kept = unlike(old, recalled, extractor, new)
    else:
        again = {item.key for item in new} - {b""}
        same = {(item.key, label) for item, label in zip(new, labelled.labels, strict=True)}
        kept = [each for each in recalled if each.key not in again or (each.key, each.label) in same]
    photos = [each.photo for each in kept] + labelled.photos
    labels = [int(each.label) for each in kept] + labelled.labels
    found = Examples.of(extractor, Labelled(labelled.classes, photos, labels), [*kept, *new])
    earlier = {each.photo.path for each in kept}
    return replace(found, duplicates=[pair for pair in found.duplicates if pair[0] not in earlier])


def unlike(old: Classifier, recalled: list[Recalled], extractor: Extractor, new: list[Encoded]) -> list[Recalled]:
    """A file that has no hashes of its examples knows them only by their features."""
    likeness = old.model.likeness(extractor.stack(item for item in new if item.features is not None))
    return [
        each for each, most in zip(recalled, np.max(likeness, axis=0, initial=0), strict=False) if most < SAME_PICTURE
    ]
