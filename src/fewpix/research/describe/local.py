"""Asking a vision-language model that runs here, through transformers."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from PIL import Image

from fewpix.errors import FewpixError, UnreadableError
from fewpix.images.decode import decode
from fewpix.images.photo import Photo
from fewpix.parallel import batched
from fewpix.research.pretrained import load_language_model, load_pretrained

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
_SIDE = 512
_BATCH = 32  # each step reads all the weights, however many answers it extends


class LocalModel:
    def __init__(self, name: str = DEFAULT_MODEL, max_tokens: int = 400) -> None:
        self._name, self._max_tokens = name, max_tokens

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        processor = load_pretrained("AutoProcessor", self._name)
        processor.tokenizer.padding_side = "left"
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False  # 17 tiles of a small picture tell no more than one
        return processor, load_language_model("AutoModelForImageTextToText", self._name)

    def __call__(self, questions: Iterable[tuple[Photo, str]]) -> Iterator[str | FewpixError]:
        for batch in batched(questions, _BATCH):
            opened = [(_picture(photo), question) for photo, question in batch]
            answers = iter(self._answer([pair for pair in opened if isinstance(pair[0], Image.Image)]))
            yield from (picture if isinstance(picture, FewpixError) else next(answers) for picture, _ in opened)

    def _answer(self, asked: list[tuple[Any, str]]) -> list[str | FewpixError]:
        if not asked:
            return []
        processor, model = self._loaded
        chats = [
            [{"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": text}]}]
            for picture, text in asked
        ]
        # In one call, or else a template that has the start token would get a second.
        inputs = processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )
        # Small models ramble until the limit cuts them off. A growing pull towards the end stops them at a full stop.
        pull = (self._max_tokens // 8, 1.03)
        rules = {"max_new_tokens": self._max_tokens, "do_sample": False, "exponential_decay_length_penalty": pull}
        tokens = model.generate(**inputs.to(model.device, model.dtype), **rules)[:, inputs["input_ids"].shape[1] :]
        endings = set(processor.tokenizer.all_special_ids)
        return [
            processor.decode(row, skip_special_tokens=True)
            if len(row) < self._max_tokens or int(row[-1]) in endings
            else FewpixError(f"the answer was cut off at {self._max_tokens} tokens; raise --max-tokens")
            for row in tokens
        ]


def _picture(photo: Photo) -> Image.Image | FewpixError:
    try:
        picture = decode(photo, _SIDE).copy()
    except UnreadableError as error:
        return error
    picture.thumbnail((_SIDE, _SIDE))
    return picture
