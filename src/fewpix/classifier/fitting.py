"""`fit`: from examples, names or both to a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier import naming
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.examples import Examples, encode_examples, encode_unlabelled, sample_size
from fewpix.classifier.learning import learn
from fewpix.classifier.precision import quickest_encoder
from fewpix.classifier.tasks import for_method, view_count
from fewpix.datasets.class_list import Classes, read_classes
from fewpix.datasets.classes import MAX_CLASSES, key, words
from fewpix.datasets.descriptions import Descriptions, read_descriptions
from fewpix.datasets.labelled import Labelled, LabelledSource, read_labelled
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.weights import DEFAULT_ENCODER
from fewpix.errors import FewpixError
from fewpix.images.find import Finder, Sources
from fewpix.methods import Method, find_method
from fewpix.methods.task import Rows, Task

MAX_EXAMPLES = 200_000
MAX_EXAMPLES_BY_CLASSES = 200_000_000


def fit(
    examples: LabelledSource | None = None,
    *,
    classes: Classes | None = None,
    method: str = "auto",
    encoder: str = DEFAULT_ENCODER,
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
    shots, seed: use at most this many examples of each class, drawn at random.
    unlabelled: photos like those to be labelled. A sample improves `auto` and teaches early exits.
    exact: forbid early exits and 8-bit arithmetic.
    descriptions: a folder from `fewpix describe`, or a mapping from an example's path to its description.
    synthetic: generated examples, in any form that `examples` takes.
    templates: prompts with `{}` for the class name.
    settings: values for the method that it would otherwise choose.
    """
    chosen, settings = find_method(method), dict(settings or {})
    chosen.check_settings(settings)
    if not 0 <= seed < 2**32:
        raise FewpixError(f"The seed is {seed}. Give one from 0 to {2**32 - 1}.")
    labelled, sentences = gather(examples, classes, shots, seed)
    view_count(chosen, settings, len(labelled.photos))
    chosen.check_extras(descriptions is not None, synthetic is not None)
    texts = read_descriptions(descriptions) if descriptions is not None else None
    extra = (
        read_labelled(synthetic).under(labelled.classes, "The synthetic examples") if synthetic is not None else None
    )
    unused = exact and chosen.name != "auto"
    sample = Finder([] if unlabelled is None or unused else unlabelled).sample(sample_size(len(labelled.classes)), seed)

    opened = open_encoder(encoder) if exact else quickest_encoder(encoder, sample)
    found = encode_examples(opened, labelled)
    templates = [templates] if isinstance(templates, str) else templates
    wording = naming.Wording(list(templates or naming.TEMPLATES), {name: s for name, s in sentences.items() if s})
    task = named_task(opened, found, wording, chosen)
    task = for_method(replace(task, settings=settings, seed=seed), chosen, opened, found.labelled.photos)
    if texts is not None:
        task = replace(task, descriptions=opened.texts(texts.of(found.labelled)))
    if extra is not None:
        drawn = encode_examples(opened, extra)
        task = replace(task, synthetic=Rows(drawn.features, np.array(drawn.labelled.labels, int)))
    if sample:
        task = replace(task, unlabelled=encode_unlabelled(opened, sample, found))
    return learn(opened, found, task, chosen, wording, exact)


def named_task(encoder: Encoder, examples: Examples, wording: naming.Wording, method: Method) -> Task:
    classes, labels = examples.labelled.classes, np.array(examples.labelled.labels, int)
    text: Array = naming.text_features(encoder, classes, wording)
    on_name_alone = (np.bincount(labels, minlength=len(classes)) == 0) | (method.name == "zero-shot")
    naming.check_names(classes, text, on_name_alone, wording.sentences)
    names = [words(name) for name in classes]
    return Task(encoder.layout, names, text, examples.features, labels, encoder.backend.logit_scale, assess=True)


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
