"""Giving an extractor the class names, so that it compares each patch with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.classifier.naming import Wording, text_features
from fewpix.classifier.recall import Recalled
from fewpix.datasets.classes import is_catch_all, is_placeholder
from fewpix.datasets.tagged import MAX_TAGS
from fewpix.encoders import patch_names
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import TagPass
from fewpix.encoders.patch_names import Queries

# A patch's logit for a name counts as far as it tops its mean for these, which takes out what any name would get.
_EVERYDAY_THINGS = (
    *("animal", "plant", "building", "food", "furniture", "vehicle", "tool", "clothing"),
    *("container", "sign", "sky", "ground", "water", "wall", "tree", "machine"),
)


def usable_names(extractor: Extractor, classes: Sequence[str], wording: Wording) -> Array:
    """Which classes have a name or a sentence that this extractor's patches can be compared with."""
    meaningful = np.array([bool(wording.sentences.get(name)) or not is_placeholder(name) for name in classes])
    return np.asarray(meaningful & patch_names.supports(extractor.main.weights))


def catch_alls(classes: Sequence[str], wording: Wording) -> Array:
    """Which classes, such as `something else`, stand for the absence of the others."""
    return np.array([is_catch_all(name, classes) and not wording.sentences.get(name) for name in classes])


def needs_queries(extractor: Extractor, classes: Sequence[str], labels: Sequence[int], wording: Wording) -> bool:
    """A catch-all class without examples looks like nothing, so each other name must be judged by itself."""
    if len(classes) > MAX_TAGS:
        return False
    absent, counts = catch_alls(classes, wording), np.bincount(np.array(labels, int), minlength=len(classes))
    return bool((absent & (counts == 0)).any() and not absent.all() and usable_names(extractor, classes, wording).all())


def with_queries(extractor: Extractor, classes: Sequence[str], wording: Wording) -> Extractor:
    main = extractor.main
    text = text_features(main, [*classes, *_EVERYDAY_THINGS], wording)
    directions = (main.backend.facts.logit_scale or 1) * (text[: len(classes)] - text[len(classes) :].mean(0))
    tagger = TagPass(main, queries=Queries(tuple(classes), directions.astype(np.float32)))
    position = next(number for number, each in enumerate(extractor.passes) if each.encoder is main)
    return Extractor((*extractor.passes[:position], tagger, *extractor.passes[position + 1 :]))


def with_more_names(old: Recalled, extractor: Extractor) -> Recalled:
    """An example from before some names were added. Only its whole frame can still be compared with them."""
    if (tagger := extractor.tagger) is None:
        return old
    before, section = old.required(), extractor.layout.main
    start, stop = section.scores.start, section.scores.stop - (extractor.layout.width - len(before))
    frame, known = unit(before[section.final]) @ tagger.queries.directions.T, (stop - start) // 2
    parts = [before[: start + known], frame[known:], frame, before[stop:]]  # the patches' scores, then the frame's
    return replace(old, features=np.concatenate(parts, dtype=np.float16))


def queried_classes(extractor: Extractor) -> tuple[str, ...]:
    return extractor.tagger.queries.names if extractor.tagger else ()
