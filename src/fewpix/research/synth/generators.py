"""Where candidate pictures come from: an OpenAI-compatible images endpoint, or a diffusers pipeline here."""

import base64
import io
import logging
from functools import cached_property
from typing import Any

from fewpix.errors import FewpixError
from fewpix.research.openai_client import RefusedError, connect, explain
from fewpix.research.pretrained import load_pretrained

log = logging.getLogger(__name__)


class ServerGenerator:
    per_request = 10  # the protocol's limit

    def __init__(self, address: str, model: str, size: str | None = None) -> None:
        # A request that failed may be billed all the same, so none is repeated.
        self._client, self._address, self._model = connect(address, "synth", retries=0), address, model
        self._size = size or "1024x1024"
        self.identity = repr((model, self._size))

    def draw(self, prompt: str, count: int, first: int) -> list[bytes]:
        import openai

        try:
            reply = self._client.images.generate(model=self._model, prompt=prompt, n=count, size=self._size)
            return [self._content(item) for item in getattr(reply, "data", None) or ()]
        except (openai.OpenAIError, ValueError) as error:
            if not isinstance(problem := explain(error, self._address), RefusedError):
                raise problem from None
            log.warning("No pictures for '%s': %s", prompt, problem)
            return []

    def _content(self, item: Any) -> bytes:
        if item.b64_json:
            return base64.b64decode(item.b64_json)
        own = self._client.base_url
        link = own.join(item.url or "//nowhere")
        if (link.scheme, link.netloc) != (own.scheme, own.netloc):
            raise FewpixError(f"{self._address} answered with a link to another host. Have it reply in b64_json.")
        return bytes(self._client.get(str(link), cast_to=bytes))


class DiffusersGenerator:
    per_request = 1

    def __init__(self, model: str, size: str | None = None, steps: int | None = None, seed: int = 0) -> None:
        self._model, self._seed = model, seed
        self._options: dict[str, int] = {"num_inference_steps": steps} if steps else {}
        if size:
            sides = size.split("x")
            if len(sides) != 2 or not all(map(str.isdecimal, sides)):
                raise FewpixError(f"'{size}' is not a size. Give one such as 512x512.")
            self._options |= {"width": int(sides[0]), "height": int(sides[1])}
        self.identity = repr((model, self._options, seed))

    @cached_property
    def _pipeline(self) -> Any:
        pipeline = load_pretrained("DiffusionPipeline", self._model, "diffusers")
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    def draw(self, prompt: str, count: int, first: int) -> list[bytes]:
        import torch

        rng, buffer = torch.Generator().manual_seed(self._seed * 1_000_003 + first), io.BytesIO()
        self._pipeline(prompt=prompt, generator=rng, **self._options).images[0].save(buffer, "PNG")
        return [buffer.getvalue()]
