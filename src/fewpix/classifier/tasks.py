"""Encoding all that a method needs besides the examples' own features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from fewpix.arrays import Array
from fewpix.encoders.encoder import Encoder
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo
from fewpix.methods import Method
from fewpix.methods.task import Task

if TYPE_CHECKING:
    from fewpix.encoders.text_tower import LearnedPrompts

_MAX_VIEWS = 100
_MAX_VIEWED_EXAMPLES = 20_000


def for_method(task: Task, method: Method, encoder: Encoder, photos: Sequence[Photo]) -> Task:
    """The task with augmented views and a trainable text tower, if the method uses them."""
    count = view_count(method, task.settings, len(photos))
    views = augmented(encoder, photos, count) if count and photos else None
    return replace(task, views=views, prompts=cache(partial(_prompts, encoder)) if method.needs_prompts else None)


def view_count(method: Method, settings: Mapping[str, float], examples: int) -> int:
    count = int(settings.get("views", method.views))
    if count > _MAX_VIEWS or (method.views and examples > _MAX_VIEWED_EXAMPLES):
        raise FewpixError(
            f"{method.name} takes at most {_MAX_VIEWED_EXAMPLES:,} examples and {_MAX_VIEWS} views. "
            "Use --shots, or the method auto."
        )
    return min(count, max(method.most_rows // max(examples, 1), 1)) if method.most_rows else count


def augmented(encoder: Encoder, photos: Sequence[Photo], count: int) -> Array:
    views = [replace(photo, augmentation=number) for photo in photos for number in range(1, count + 1)]
    return encoder.images(views, "Encoding views").reshape(len(photos), count, -1)


def _prompts(encoder: Encoder) -> "LearnedPrompts":
    from fewpix.encoders.text_tower import LearnedPrompts

    device = encoder.device.removeprefix("torch-")
    return LearnedPrompts(encoder.weights.load(), encoder.tokenizer, device, "bf16" in encoder.backend.name)
