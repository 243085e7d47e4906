"""The one place where features, names and a user's choices become a `Task` for a method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.blanks import blank_features
from fewpix.classifier.naming import NEUTRAL_PROMPT, Wording, check_names, text_features
from fewpix.classifier.queries import catch_alls, queried_classes
from fewpix.datasets.classes import words
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo
from fewpix.images.rendering import Rendering
from fewpix.methods import METHODS, Method
from fewpix.methods.task import PAPER_SCALE, Task

if TYPE_CHECKING:
    from fewpix.encoders.prompts import LearnedPrompts

_MAX_VIEWS = 100
_MAX_VIEWED_EXAMPLES = 20_000


@dataclass(frozen=True)
class FitOptions:
    method: Method = METHODS["auto"]
    settings: Mapping[str, float] = field(default_factory=dict)
    wording: Wording = field(default_factory=Wording)
    seed: int = 0
    exact: bool = False  # forbids speed shortcuts
    false_alarms: float | None = None
    anomaly_threshold: float | None = None  # to keep, where new examples cannot join the bank
    plain: str | None = None  # the class that the extractor's bank of patches was made from
    rendering: Rendering = field(default_factory=Rendering)  # that the photos have

    def view_count(self, examples: int) -> int:
        """How many augmented views each of this many examples gets."""
        method = self.method
        count = int(self.settings.get("views", method.views))
        if count > _MAX_VIEWS or (method.views and examples > _MAX_VIEWED_EXAMPLES):
            raise FewpixError(
                f"{method.name} takes at most {_MAX_VIEWED_EXAMPLES:,} examples and {_MAX_VIEWS} views. "
                "Use --shots, or the method auto."
            )
        return min(count, max(method.most_rows // max(examples, 1), 1)) if method.most_rows else count


def class_text(encoder: Encoder, examples: Labelled, options: FitOptions) -> Array:
    """`(classes, final width)`. A class that has to go by its name, and cannot, is refused."""
    if options.wording.sentences:
        encoder.weights.require_text()
    text = text_features(encoder, examples.classes, options.wording)
    without_examples = np.bincount(np.array(examples.labels, int), minlength=len(examples.classes)) == 0
    on_name_alone = without_examples | (not options.method.learns_from_examples)
    check_names(encoder, examples.classes, text, on_name_alone, options.wording)
    return text


def build_task(
    extractor: Extractor,
    examples: Labelled,
    features: Array,
    options: FitOptions,
    *,
    text: Array | None = None,
    descriptions: Sequence[str] | None = None,
    **extras: Any,
) -> Task:
    """`features` are the examples', `(examples, width)`. `text` is `class_text`, if already known.

    `extras` are further fields of the `Task`.
    """
    encoder, views = extractor.main, options.view_count(len(examples.photos))
    options.method.check_encoders(len(extractor.passes), encoder.weights.has_text)
    by_name_alone = encoder.weights.has_text and len(set(examples.labels)) < len(examples.classes)
    queried = queried_classes(extractor) == tuple(examples.classes)
    return Task(
        layout=extractor.layout,
        names=[words(name) for name in examples.classes],
        text=class_text(encoder, examples, options) if text is None else text,
        features=features,
        labels=np.array(examples.labels, int),
        logit_scale=encoder.backend.facts.logit_scale or PAPER_SCALE,
        neutral_text=encoder.texts([NEUTRAL_PROMPT]) if by_name_alone else None,
        blanks=blank_features(encoder),
        views=_augmented(extractor, examples.photos, views) if views and examples.photos else None,
        descriptions=None if descriptions is None else encoder.texts(descriptions),
        prompts=cache(partial(_prompts, encoder)) if options.method.needs_prompts else None,
        settings=options.settings,
        seed=options.seed,
        false_alarms=options.false_alarms,
        anomaly_threshold=options.anomaly_threshold,
        catch_alls=catch_alls(examples.classes, options.wording) if queried else None,
        plain=examples.classes.index(options.plain) if options.plain in examples.classes else None,
        **extras,
    )


def _augmented(extractor: Extractor, photos: Sequence[Photo], count: int) -> Array:
    views = [replace(photo, augmentation=number) for photo in photos for number in range(1, count + 1)]
    return extractor.images(views, "Encoding views").reshape(len(photos), count, -1)


def _prompts(encoder: Encoder) -> "LearnedPrompts":
    model = encoder.weights.load()
    from fewpix.encoders.prompts import LearnedPrompts

    device = encoder.device.removeprefix("torch-")
    return LearnedPrompts(model, Tokenizer(encoder.weights), device, mixed_precision="bf16" in encoder.backend.name)
