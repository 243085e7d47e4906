"""`fit`: from examples, names or both to a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import encode_examples, encode_unlabelled, sample_size
from fewpix.classifier.learning import fit_classifier
from fewpix.classifier.naming import TEMPLATES, Wording
from fewpix.classifier.precision import with_int8_where_faithful
from fewpix.classifier.tasks import FitOptions, class_text
from fewpix.datasets.class_list import Classes, read_classes
from fewpix.datasets.classes import MAX_CLASSES, key
from fewpix.datasets.descriptions import Descriptions, read_descriptions
from fewpix.datasets.labelled import Labelled, LabelledSource, read_labelled
from fewpix.encoders.extractor import open_extractor
from fewpix.encoders.table import AUTO
from fewpix.errors import FewpixError
from fewpix.images.find import Finder, Sources
from fewpix.methods import find_method
from fewpix.methods.task import Rows

MAX_EXAMPLES = 200_000
MAX_EXAMPLES_BY_CLASSES = 200_000_000


def fit(
    examples: LabelledSource | None = None,
    *,
    classes: Classes | None = None,
    method: str = "auto",
    encoder: str = AUTO,
    shots: int | None = None,
    seed: int = 0,
    unlabelled: Sources | None = None,
    exact: bool = False,
    descriptions: Descriptions | None = None,
    synthetic: LabelledSource | None = None,
    templates: Sequence[str] | None = None,
    settings: Mapping[str, float] | None = None,
) -> Classifier:
    """Build a classifier. No validation set is needed.

    examples: a folder per class, a CSV of `path,label`, or a mapping from class name to photos.
    classes: names, or a mapping from name to a sentence that describes the class. They add to the examples' classes.
    encoder: a name from the table, `hf-hub:owner/name` or a model's folder; several, with `+` between them.
        With `auto`, the encoders, pooling and resolution are chosen to suit the photos.
    shots, seed: use at most this many examples of each class, drawn at random.
    unlabelled: photos like those to be labelled. A sample improves `auto` and teaches early exits.
    exact: forbid early exits and 8-bit arithmetic.
    descriptions: a folder from `fewpix describe`, or a mapping from an example's path to its description.
    synthetic: generated examples, in any form that `examples` takes.
    templates: prompts with `{}` for the class name.
    settings: values for the method that it would otherwise choose.
    """
    chosen = find_method(method)
    chosen.check_installed()
    chosen.check_settings(settings or {})
    if not 0 <= seed < 2**32:
        raise FewpixError(f"The seed is {seed}. Give one from 0 to {2**32 - 1}.")
    labelled, sentences = gather(examples, classes, shots, seed)
    templates = [templates] if isinstance(templates, str) else templates
    wording = Wording(tuple(templates or TEMPLATES), {name: text for name, text in sentences.items() if text})
    options = FitOptions(chosen, settings=dict(settings or {}), wording=wording, seed=seed, exact=exact)
    options.view_count(len(labelled.photos))  # refuses too many before any is encoded
    chosen.check_extras(descriptions is not None, synthetic is not None)
    described = None if descriptions is None else read_descriptions(descriptions)
    drawn = None if synthetic is None else read_labelled(synthetic).under(labelled.classes, "The synthetic examples")
    sample = []
    if unlabelled is not None and (chosen.takes_unlabelled or not exact):
        sample = Finder(unlabelled).sample(sample_size(len(labelled.classes)), seed)

    extractor = open_extractor(encoder)
    chosen.check_encoders(len(extractor.passes), extractor.main.weights.has_text)
    # The text comes first, so that its tower is gone from memory before the image towers arrive.
    extras: dict[str, Any] = {"text": class_text(extractor.main, labelled, options)}
    if not exact:
        extractor = with_int8_where_faithful(extractor, sample)
    if encoder == AUTO and chosen.takes_several_encoders and labelled.photos:
        extractor = Chooser(extractor.passes[0], labelled, sample, options, text=extras["text"]).choose()
    found = encode_examples(extractor, labelled)
    if described is not None:
        extras["descriptions"] = described.of(found.labelled)
    if drawn is not None:
        generated = encode_examples(extractor, drawn)
        extras["synthetic"] = Rows(generated.features, np.array(generated.labelled.labels, int))
    if sample:
        extras["unlabelled"] = encode_unlabelled(extractor, sample, found)
    return fit_classifier(extractor, found, options, **extras)


def gather(
    examples: LabelledSource | None, classes: Classes | None, shots: int | None, seed: int
) -> tuple[Labelled, dict[str, str | None]]:
    """The examples under all the classes, and each class's sentence. Input past the limits is refused here."""
    labelled = read_labelled(examples) if examples is not None else Labelled()
    listed = read_classes(classes) if classes is not None else {}
    labelled = Labelled.of(labelled.pairs(), [*listed, *labelled.classes])
    if shots is not None:
        labelled = labelled.draw(shots, seed)
    count = len(labelled.classes)
    if not 2 <= count <= MAX_CLASSES:
        raise FewpixError(
            f"A classifier needs 2 to {MAX_CLASSES:,} classes, and this has {count:,}. "
            "Give a folder of examples for each class, or name the classes: --classes cat,dog"
        )
    if len(labelled.photos) > (most := min(MAX_EXAMPLES, MAX_EXAMPLES_BY_CLASSES // count)):
        raise FewpixError(f"The limit is {most:,} examples for {count:,} classes. Use --shots {most // count}.")
    by_key = {key(name): sentence for name, sentence in listed.items()}
    return labelled, {name: by_key.get(key(name)) for name in labelled.classes}
