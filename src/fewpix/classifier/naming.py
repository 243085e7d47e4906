"""From class names and their sentences to text features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.datasets.classes import is_placeholder, words
from fewpix.encoders.encoder import Encoder
from fewpix.errors import FewpixError

TEMPLATES = ("a photo of {}.", "a photo of a {}.")
NEUTRAL_PROMPT = "a photo."


@dataclass(frozen=True)
class Wording:
    """How classes are put to the text encoder."""

    templates: Sequence[str] = TEMPLATES
    sentences: Mapping[str, str | None] = field(default_factory=dict)


def text_features(encoder: Encoder, classes: Sequence[str], wording: Wording) -> Array:
    """`(classes, width)`: the mean over templates, then with the class's sentence. Zeros if no name says a thing."""
    templates, sentences = wording.templates, wording.sentences
    if broken := [template for template in templates if "{}" not in template]:
        raise FewpixError(f"The template '{broken[0]}' has no {{}} for the class name. Add one.")
    if all(is_placeholder(name) and not sentences.get(name) for name in classes):
        return np.zeros((len(classes), encoder.layout.final_width), np.float32)
    prompts = [template.replace("{}", words(name)) for name in classes for template in templates]
    text = unit(encoder.texts(prompts).reshape(len(classes), len(templates), -1).mean(1))
    described = [position for position, name in enumerate(classes) if sentences.get(name)]
    for position, row in zip(described, encoder.texts([sentences[classes[i]] or "" for i in described]), strict=True):
        text[position] = row if is_placeholder(classes[position]) else unit(text[position] + row)
    return text


def check_names(classes: Sequence[str], text: Array, on_name_alone: Array, sentences: Mapping[str, str | None]) -> None:
    """Refuse a class that has to go by a name that says nothing, or that reads like another's."""
    readings = Counter(row.tobytes() for row in text)
    for name, row, alone in zip(classes, text, on_name_alone, strict=True):
        if alone and is_placeholder(name) and not sentences.get(name):
            problem = "says nothing about its photos"
        elif alone and readings[row.tobytes()] > 1:
            twin = next(other for other, its in zip(classes, text, strict=True) if other != name and (its == row).all())
            problem = f"reads the same as '{twin}' to the text encoder"
        else:
            continue
        raise FewpixError(f"The class name '{name}' {problem}. Add examples, or describe it: '{name}: a sentence'.")
