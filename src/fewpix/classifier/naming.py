"""From class names and their sentences to text features."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.datasets.classes import is_placeholder, words
from fewpix.encoders.encoder import Encoder
from fewpix.errors import FewpixError

log = logging.getLogger(__name__)

TEMPLATES = ("a photo of {}.", "a photo of a {}.")
NEUTRAL_PROMPT = "a photo."


@dataclass(frozen=True)
class Wording:
    """How classes are put to the text encoder."""

    templates: tuple[str, ...] = TEMPLATES
    sentences: Mapping[str, str | None] = field(default_factory=dict)


def text_features(encoder: Encoder, classes: Sequence[str], wording: Wording) -> Array:
    """`(classes, width)`: the mean over templates, then with the class's sentence.

    Zeros if no name says a thing, or the encoder reads no text.
    """
    templates, sentences = wording.templates, wording.sentences
    if broken := [template for template in templates if "{}" not in template]:
        raise FewpixError(f"The template '{broken[0]}' has no {{}} for the class name. Add one.")
    if not encoder.weights.has_text or all(is_placeholder(name) and not sentences.get(name) for name in classes):
        return np.zeros((len(classes), encoder.section.final_width), np.float32)
    prompts = [template.replace("{}", words(name)) for name in classes for template in templates]
    described = {position: sentence for position, name in enumerate(classes) if (sentence := sentences.get(name))}
    for sentence in encoder.too_long(described.values()):
        log.warning("The encoder reads only the start of this sentence, which is too long for it: %.60s…", sentence)
    named, told = np.split(encoder.texts([*prompts, *described.values()]), [len(prompts)])
    text = unit(named.reshape(len(classes), len(templates), -1).mean(1))
    for position, row in zip(described, told, strict=True):
        text[position] = row if is_placeholder(classes[position]) else unit(text[position] + row)
    return text


def check_names(encoder: Encoder, classes: Sequence[str], text: Array, on_name_alone: Array, wording: Wording) -> None:
    """Refuse a class that has to go by a name that says nothing, or that reads like another's."""
    if on_name_alone.any() and not encoder.weights.has_text:
        raise FewpixError(
            f"{encoder.weights.name} reads no text, and '{classes[int(on_name_alone.argmax())]}' has only its name. "
            "Add examples of it, or fit afresh with an encoder that reads text."
        )
    readings = Counter(row.tobytes() for row in text)
    for name, row, alone in zip(classes, text, on_name_alone, strict=True):
        if alone and is_placeholder(name) and not wording.sentences.get(name):
            problem = "says nothing about its photos"
        elif alone and readings[row.tobytes()] > 1:
            twin = next(other for other, its in zip(classes, text, strict=True) if other != name and (its == row).all())
            problem = f"reads the same as '{twin}' to the text encoder"
        else:
            continue
        raise FewpixError(f"The class name '{name}' {problem}. Add examples, or describe it: '{name}: a sentence'.")
