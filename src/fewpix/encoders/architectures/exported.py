"""Any other open_clip or timm model, exported from torch."""

import logging
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from fewpix.encoders.architectures.torch_stages import blank_pixels, split
from fewpix.encoders.weights import Weights
from fewpix.graph import OPSET


class _TextTower(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.model.encode_text(tokens)


class ExportedArchitecture:
    def __init__(self, weights: Weights) -> None:
        self._weights, self._model = weights, weights.load()
        self._stages = split(self._model, weights)
        self.has_inner_layers = self._stages[0].pool is not None

    @property
    def logit_scale(self) -> float:
        return float(self._model.logit_scale.exp())

    def image_stages(self) -> Iterator[Any]:
        state = blank_pixels(self._weights)
        for stage in self._stages:
            yield _export(stage, state)
            state = stage(state)[0].contiguous()

    def text_stages(self) -> Iterator[Any]:
        length = self._weights.text_config.get("context_length", 77)
        yield _export(_TextTower(self._model).eval(), torch.ones(1, length, dtype=torch.int64))


def _export(module: torch.nn.Module, example: torch.Tensor) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module, (example,), opset_version=OPSET, verbose=False)
    assert program is not None
    return program.model_proto
