"""The GPU backend: batches in half precision. It also runs on a CPU, for comparison and for tests."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewpix.arrays import Array
from fewpix.encoders import tower
from fewpix.encoders.backend import Enough, Summary, full_precision, with_summary
from fewpix.encoders.layout import Layout
from fewpix.encoders.weights import Weights
from fewpix.parallel import batched

_BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 4}


class TorchBackend:
    """Every picture goes through all stages: a GPU waits for decoding, so stopping early would save nothing."""

    workers = 2  # one gathers its batch while the other has the device

    def __init__(self, weights: Weights, device: str) -> None:
        self._weights, self._device = weights, torch.device(device.removeprefix("torch-"))
        self.batch_size = _BATCH_SIZES[self._device.type]
        self.half = self._device.type != "cpu" and not full_precision()
        where = torch.cuda.get_device_name() if device == "cuda" else self._device.type.upper()
        self.name = f"torch {torch.__version__}, {where}, {'f16' if self.half else 'f32'}"
        self._lock = threading.RLock()

    @cached_property
    def _loaded(self) -> tuple[Any, list[tower.Stage], Layout]:
        model = self._weights.load()
        stages = tower.split(model, self._weights)
        layout = tower.measure(stages, self._weights)
        return model.to(self._device), [stage.to(self._device) for stage in stages], layout

    @property
    def layout(self) -> Layout:
        with self._lock:
            return self._loaded[2]

    @property
    def logit_scale(self) -> float:
        with self._lock:
            return float(self._loaded[0].logit_scale.exp())

    def images(self, pixels: Sequence[Array], enough: Enough | None, summary: Summary | None) -> list[Array]:
        # Kernels are chosen by shape, so one fixed batch size keeps a photo's features free of its company.
        batch = torch.from_numpy(np.stack([*pixels, *[pixels[0]] * (self.batch_size - len(pixels))]))
        rows = self._run(batch, self.half, summary)[: len(pixels)]
        if self.half and not all(np.isfinite(row).all() for row in rows):
            again = self._run(batch, False, summary)
            rows = [row if np.isfinite(row).all() else redone for row, redone in zip(rows, again, strict=False)]
        return rows

    def _run(self, batch: torch.Tensor, half: bool, summary: Summary | None) -> list[Array]:
        with self._lock, torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=half):
            state, parts = batch.to(self._device), []
            for stage in self._loaded[1]:
                state, features = stage(state)
                parts.append(features)
            rows = torch.cat(parts, 1).half().cpu().numpy()
            if summary is None:
                return list(rows)
            return [with_summary(*pair, summary) for pair in zip(rows, state.float().cpu().numpy(), strict=True)]

    def texts(self, tokens: Array) -> Array:
        with self._lock, torch.inference_mode():
            batches = (torch.from_numpy(np.stack(rows)).to(self._device) for rows in batched(tokens, 64))
            return torch.cat([self._loaded[0].encode_text(batch).cpu() for batch in batches]).numpy()
