"""Asking a vision-language model behind an OpenAI-compatible server."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from fewpix.errors import FewpixError, UnreadableError
from fewpix.images.decode import thumbnail
from fewpix.images.photo import Photo
from fewpix.parallel import thread_map
from fewpix.research.openai_client import RefusedError, connect, explain

_SIDE = 768


class ServerModel:
    def __init__(self, address: str, name: str, max_tokens: int = 400, concurrency: int = 4) -> None:
        self._client, self._address = connect(address, "describe"), address
        self._name, self._max_tokens, self._concurrency = name, max_tokens, concurrency
        self._limit_name = "max_tokens"

    def __call__(self, questions: Iterable[tuple[Photo, str]]) -> Iterator[str | FewpixError]:
        return thread_map(self._answer, questions, self._concurrency, 2 * self._concurrency)

    def _answer(self, asked: tuple[Photo, str]) -> str | FewpixError:
        """A cut-off or empty answer gets one more try, with room for a reasoning model to finish thinking."""
        try:
            url = "data:image/jpeg;base64," + base64.b64encode(thumbnail(asked[0], _SIDE)).decode()
            content = [{"type": "text", "text": asked[1]}, {"type": "image_url", "image_url": {"url": url}}]
            for limit in (self._max_tokens, 4 * self._max_tokens):
                choices = getattr(self._request(content, limit), "choices", None)
                if not choices or choices[0].message is None:
                    return RefusedError("the reply was not a chat completion")
                message, ending = choices[0].message, choices[0].finish_reason
                if ending == "content_filter" or message.refusal:
                    return RefusedError("the model declined to describe it")
                if ending != "length" and isinstance(message.content, str) and message.content.strip():
                    return message.content
        except (RefusedError, UnreadableError) as error:
            return error
        return RefusedError(
            "the answer was cut off; raise --max-tokens" if ending == "length" else "the answer was empty"
        )

    def _request(self, content: list[Any], limit: int) -> Any:
        import openai

        name, messages = self._limit_name, [{"role": "user", "content": content}]
        try:
            return self._client.chat.completions.create(model=self._name, messages=messages, **{name: limit})
        except (openai.OpenAIError, ValueError) as error:
            if name == "max_tokens" and "max_completion_tokens" in str(error):
                self._limit_name = "max_completion_tokens"
                return self._request(content, limit)
            raise explain(error, self._address) from None
