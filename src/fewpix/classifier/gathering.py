"""Reading a user's examples and class names into one list of classes. Input past the limits is refused here."""

from collections.abc import Sequence

import numpy as np

from fewpix.datasets.class_list import Classes, read_classes
from fewpix.datasets.classes import MAX_CLASSES, key
from fewpix.datasets.labelled import Labelled, LabelledSource, read_labelled
from fewpix.datasets.tagged import Tagged, read_tagged
from fewpix.errors import FewpixError

MAX_EXAMPLES = 200_000
MAX_EXAMPLES_BY_CLASSES = 200_000_000
MAX_EXAMPLES_BY_TAGS = 20_000_000

Sentences = dict[str, str | None]


def gather(
    examples: LabelledSource | None, classes: Classes | None, shots: int | None, seed: int, first: Sequence[str] = ()
) -> tuple[Labelled, Sentences]:
    """The examples under all the classes, starting with `first`, and each class's sentence."""
    labelled = read_labelled(examples) if examples is not None else Labelled()
    listed = read_classes(classes) if classes is not None else {}
    labelled = Labelled.of(labelled.pairs(), [*first, *listed, *labelled.classes])
    if shots is not None:
        labelled = labelled.draw(shots, seed)
    _check_size(len(labelled.classes), len(labelled.photos), MAX_EXAMPLES_BY_CLASSES)
    return labelled, _sentences(listed, labelled.classes)


def gather_tags(
    examples: LabelledSource | None, classes: Classes | None, shots: int | None, seed: int, first: Sequence[str] = ()
) -> tuple[Tagged, Sentences]:
    tagged = read_tagged(examples) if examples is not None else Tagged([], [], np.zeros((0, 0), np.int8))
    listed = read_classes(classes) if classes is not None else {}
    tagged = tagged.after([*first, *listed])
    if shots is not None:
        tagged = tagged.draw(shots, seed)
    _check_size(len(tagged.classes), len(tagged.photos), MAX_EXAMPLES_BY_TAGS)
    return tagged, _sentences(listed, tagged.classes)


def _check_size(classes: int, examples: int, most_by_classes: int) -> None:
    if not 1 <= classes <= MAX_CLASSES:
        raise FewpixError(
            f"A classifier needs 1 to {MAX_CLASSES:,} classes, and this has {classes:,}. "
            "Give a folder of examples for each class, or name the classes: --classes cat,dog"
        )
    if examples > (most := min(MAX_EXAMPLES, most_by_classes // classes)):
        raise FewpixError(f"The limit is {most:,} examples for {classes:,} classes. Use --shots {most // classes}.")


def _sentences(listed: Sentences, classes: list[str]) -> Sentences:
    by_key = {key(name): sentence for name, sentence in listed.items()}
    return {name: by_key.get(key(name)) for name in classes}
