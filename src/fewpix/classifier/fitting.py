"""`fit`: from examples, names or both to a classifier."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier, load
from fewpix.classifier.examples import MOST_SAMPLED, encode_examples, encode_unlabelled, sample_size
from fewpix.classifier.gathering import gather, gather_tags
from fewpix.classifier.growing import check_new_classes, with_new_names, with_recalled
from fewpix.classifier.learning import fit_task, task_for
from fewpix.classifier.naming import TEMPLATES, Wording
from fewpix.classifier.plain import PlainClass, candidate, find_plain_class, widen_plain_class
from fewpix.classifier.precision import with_int8_where_faithful
from fewpix.classifier.queries import needs_queries, with_queries
from fewpix.classifier.recall import Recalled, recall_examples, recall_folder
from fewpix.classifier.scales import learn_rendering
from fewpix.classifier.shortcuts import Teaching, with_shortcuts
from fewpix.classifier.tagging import fit_tags
from fewpix.classifier.tasks import FitOptions, class_text
from fewpix.datasets.class_list import Classes
from fewpix.datasets.descriptions import Descriptions, read_descriptions
from fewpix.datasets.labelled import Labelled, LabelledSource, read_labelled
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.encoders.table import AUTO, DEFAULT_ENCODER
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import Finder, Sources
from fewpix.images.photo import Photo, rendered
from fewpix.images.rendering import Rendering
from fewpix.methods import Method, find_method
from fewpix.methods.task import Rows

log = logging.getLogger(__name__)


def fit(
    examples: LabelledSource | None = None,
    *,
    classes: Classes | None = None,
    tags: bool = False,
    false_alarms: float | None = None,
    base: Classifier | StrPath | None = None,
    bands: Sequence[int] | None = None,
    method: str = "auto",
    encoder: str = AUTO,
    shots: int | None = None,
    seed: int = 0,
    unlabelled: Sources | None = None,
    only_these: bool = False,
    exact: bool = False,
    descriptions: Descriptions | None = None,
    synthetic: LabelledSource | None = None,
    templates: Sequence[str] | None = None,
    settings: Mapping[str, float] | None = None,
) -> Classifier:
    """Build a classifier. No validation set is needed.

    examples: a folder per class, a CSV or DataFrame of `path` and `label`, or a mapping from class name to photos.
        With one class, or a folder of photos alone, `unknown` marks whatever is not like them.
    classes: names, or a mapping from name to a sentence that describes the class. They add to the examples' classes.
    tags: give a photo any number of the classes.
    false_alarms: the share of photos like the examples that may be marked unknown.
    base: a classifier, or its file, to add these examples and classes to. Its own photos are not needed.
    bands: one to three of the pictures' bands, counted from 1, to show as red, green and blue.
    encoder: a name from the table, `hf-hub:owner/name` or a model's folder; several, with `+` between them.
        With `auto`, the encoders, pooling and resolution are chosen to suit the photos.
    shots, seed: use at most this many examples of each class, drawn at random.
    unlabelled: photos like those to be labelled. A sample improves `auto` and teaches early exits.
    only_these: it will label no photos but the unlabelled ones, so prepare only the shortcuts that pay for them.
    exact: forbid early exits and 8-bit arithmetic.
    descriptions: a folder from `fewpix describe`, or a mapping from an example's path to its description.
    synthetic: generated examples, in any form that `examples` takes.
    templates: prompts with `{}` for the class name.
    settings: values for the method that it would otherwise choose.
    """
    chosen = find_method(method)
    chosen.check_installed()
    chosen.check_settings(settings or {})
    chosen.check_extras(descriptions is not None, synthetic is not None)
    if not 0 <= seed < 2**32:
        raise FewpixError(f"The seed is {seed}. Give one from 0 to {2**32 - 1}.")
    if false_alarms is not None and not 0 < false_alarms <= 0.5:
        raise FewpixError(f"false_alarms is {false_alarms:g}. Give a share above 0 and up to 0.5, such as 0.02.")
    old = _open_base(base, chosen, encoder, tags, exact, descriptions is not None)
    options = FitOptions(chosen, settings=dict(settings or {}), seed=seed, exact=exact, false_alarms=false_alarms)
    rendering = old.rendering if old else Rendering(tuple(bands or ()))
    if bands and tuple(bands) != rendering.bands:
        raise FewpixError("A classifier grows on the bands that it has. Leave them out, or fit a new one.")

    if tags or (old and old.model.tags):
        chosen.check_job("tags")
        if descriptions is not None or synthetic is not None or false_alarms is not None:
            raise FewpixError(
                "Tags take no descriptions, synthetic examples or share of false alarms. Leave those out."
            )
        tagged, sentences = gather_tags(examples, classes, shots, seed, old.classes if old else ())
        options = replace(options, wording=_wording(templates, sentences, old))
        sample, _ = _sample(unlabelled, len(tagged.classes), seed)
        options = replace(options, rendering=learn_rendering(tagged.photos, sample, rendering))
        tagged, sample = tagged.rendered(options.rendering), list(rendered(sample, options.rendering))
        if old and old.memory:
            return fit_tags(old.extractor, tagged, options, None, old)
        extractor = old.extractor if old else open_extractor(encoder)
        extractor = extractor if exact else with_int8_where_faithful(extractor, sample)
        return fit_tags(extractor, tagged, options, sample if encoder == AUTO else None, None)

    labelled, sentences = gather(examples, classes, shots, seed, old.classes if old else ())
    options = replace(options, wording=_wording(templates, sentences, old))
    recalled = recall_examples(old) if old else []
    if len(labelled.classes) == 1:
        _check_one_class(labelled, recalled, chosen)
    if false_alarms is not None and not labelled.photos and not recalled:
        log.warning("The share of false alarms is set from examples, and has no effect until there are some.")
    options.view_count(len(labelled.photos))  # refuses too many before any is encoded
    described = None if descriptions is None else read_descriptions(descriptions)
    drawn = None if synthetic is None else read_labelled(synthetic).under(labelled.classes, "The synthetic examples")
    sample, total = _sample(unlabelled if chosen.takes_unlabelled or not exact else None, len(labelled.classes), seed)
    options = replace(options, rendering=learn_rendering(labelled.photos, sample, rendering))
    labelled, sample = labelled.rendered(options.rendering), list(rendered(sample, options.rendering))

    extras: dict[str, Any] = {}
    plain = None
    if old and recalled:
        check_new_classes(old, labelled)
        plain = widen_plain_class(labelled, old.extractor, old.plain, recalled)
        extractor = plain.added_to(old.extractor) if plain else old.extractor
        options = replace(options, plain=old.plain, false_alarms=false_alarms or old.false_alarms)
        if old.memory and len(labelled.classes) > len(old.classes):
            extractor, recalled = with_new_names(extractor, labelled, recalled, options.wording)
        found = with_recalled(extractor, labelled, old, recalled)
    else:
        extractor, plain, extras["text"] = _choose_extractor(encoder, old, labelled, sample, options)
        if encoder == AUTO and not extractor.main.weights.has_text and len(labelled.classes) == 1:
            options = replace(options, wording=Wording(options.wording.templates))  # it has no use for a sentence
        found = encode_examples(extractor, labelled)
    if described is not None:
        extras["descriptions"] = described.of(found.labelled)
    if drawn is not None:
        generated = encode_examples(extractor, drawn.rendered(replace(options.rendering, bands=())))
        extras["synthetic"] = Rows(generated.features, np.array(generated.labelled.labels, int))
    sampled = encode_unlabelled(extractor, sample, found) if sample else []
    if sample:
        extras["unlabelled"] = extractor.stack(sampled)
    elif old and recalled and len(labelled.classes) == len(old.classes):
        extras["unlabelled"] = recall_folder(old)
    if plain:
        options = replace(options, plain=plain.name)
        found = plain.cross_fitted(extractor, found, task_for(extractor, found, options, **extras).groups)
    task = task_for(extractor, found, options, **extras)
    classifier = fit_task(extractor, found, options, task)
    if exact or not all(each.is_whole for each in recalled):  # exits read features that such examples lack
        return classifier
    may_draft = encoder == AUTO and extractor.main.weights.name == DEFAULT_ENCODER
    chooser = Chooser(extractor.passes[0], labelled, sample, options) if may_draft else None
    left = total - len(sample) if only_these else math.inf
    return with_shortcuts(classifier, Teaching(found, task.groups, sampled), chooser, left)


def _open_base(
    base: Classifier | StrPath | None, method: Method, encoder: str, tags: bool, exact: bool, described: bool
) -> Classifier | None:
    if base is None:
        return None
    method.check_job("growing a classifier")
    if encoder != AUTO or described:
        raise FewpixError("A classifier grows on the features that it has. Leave out the encoder and descriptions.")
    old = base if isinstance(base, Classifier) else load(base)
    if tags and not old.model.tags:
        raise FewpixError("That classifier gives one class to a photo, and cannot grow into tags. Fit a new one.")
    return old.exact() if exact else old


def _wording(templates: Sequence[str] | None, sentences: Mapping[str, str | None], old: Classifier | None) -> Wording:
    before = old.wording if old else Wording(TEMPLATES)
    templates = [templates] if isinstance(templates, str) else templates
    given = {name: text for name, text in sentences.items() if text}
    return Wording(tuple(templates or before.templates), {**before.sentences, **given})


def _sample(unlabelled: Sources | None, classes: int, seed: int) -> tuple[list[Photo], int]:
    """Also how many photos it was drawn from."""
    if unlabelled is None:
        return [], 0
    return Finder(unlabelled).sample(lambda total: sample_size(classes, total), MOST_SAMPLED, seed)


def _check_one_class(labelled: Labelled, recalled: list[Recalled], method: Method) -> None:
    if not labelled.photos and not recalled:
        raise FewpixError(
            f"'{labelled.classes[0]}' is the only class. Name another, give examples of it, "
            "or add --tags for a yes-or-no filter."
        )
    method.check_job("a single class")


def _choose_extractor(
    encoder: str, old: Classifier | None, labelled: Labelled, sample: list[Photo], options: FitOptions
) -> tuple[Extractor, PlainClass | None, Any]:
    """Also any plain class, and the class names' features."""
    # A classifier without examples passes on its encoder, unless that was the default.
    given = old.extractor if old and old.passes[0].encoder != DEFAULT_ENCODER else None
    choosing = encoder == AUTO and given is None and options.method.takes_several_encoders and bool(labelled.photos)
    alone = len(labelled.classes) == 1
    if choosing and alone and (plain := find_plain_class(labelled, None)):
        return plain.added_to(None), plain, None

    extractor = given or open_extractor(encoder)
    options.method.check_encoders(len(extractor.passes), extractor.main.weights.has_text)
    # The text comes first, so that its tower is gone from memory before the image towers arrive.
    text = class_text(extractor.main, labelled, options)
    if not options.exact:
        extractor = with_int8_where_faithful(extractor, sample)
    plain = None
    if choosing and not alone:
        # A bank of patches would take the rounding of 8 bits for anomalies on a machine that rounds otherwise.
        int8 = extractor.main.int8 and candidate(labelled) is None
        extractor = Chooser(extractor.passes[0], labelled, sample, options, text=text, int8=int8).choose()
        plain = find_plain_class(labelled, extractor)
        extractor = plain.added_to(extractor) if plain else extractor
    if options.method.takes_any_job and needs_queries(extractor, labelled.classes, labelled.labels, options.wording):
        extractor = with_queries(extractor, labelled.classes, options.wording)
    return extractor, plain, text
