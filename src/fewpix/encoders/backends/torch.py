"""The GPU backend: batches in half precision. It also runs on a CPU, for comparison and for tests."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewpix.arrays import Array
from fewpix.encoders.architectures.torch_stages import Stage, blank_pixels, split
from fewpix.encoders.backends import ExitTest, Output, TowerFacts, patch_grid
from fewpix.encoders.devices import full_precision
from fewpix.encoders.weights import Weights
from fewpix.parallel import batched

_BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 4}


@dataclass(frozen=True)
class _Loaded:
    model: Any
    stages: list[Stage]
    facts: TowerFacts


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
    def _loaded(self) -> _Loaded:
        model = self._weights.load()
        stages = split(model, self._weights)
        state, stage_widths, width = blank_pixels(self._weights), [], 0
        for stage in stages:
            state, features = stage(state)
            width += features.shape[1]
            if stage.pool:
                stage_widths.append(stage.pool(state).shape[1])
        logit_scale = float(model.logit_scale.exp()) if self._weights.has_text else None
        facts = TowerFacts(tuple(stage_widths), width - sum(stage_widths), logit_scale)
        return _Loaded(model.to(self._device), [stage.to(self._device) for stage in stages], facts)

    @property
    def facts(self) -> TowerFacts:
        with self._lock:
            return self._loaded.facts

    def images(
        self, pixels: Sequence[Array], *, exit_tests: Sequence[ExitTest] = (), patch_stages: Sequence[int] = ()
    ) -> list[Output]:
        outputs = self._run(pixels, patch_stages, half=self.half)
        overflowed = [not np.isfinite(output.features).all() for output in outputs]
        if self.half and any(overflowed):
            again = self._run(pixels, patch_stages, half=False)
            outputs = [again[i] if overflowed[i] else outputs[i] for i in range(len(pixels))]
        return outputs

    def _run(self, pixels: Sequence[Array], patch_stages: Sequence[int], half: bool) -> list[Output]:
        # Kernels are chosen by shape, so one fixed batch size keeps a photo's features free of its company.
        batch = torch.from_numpy(np.stack([*pixels, *[pixels[0]] * (self.batch_size - len(pixels))]))
        with self._lock, torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=half):
            state, parts, kept = batch.to(self._device), [], []
            for number, stage in enumerate(self._loaded.stages):
                state, features = stage(state)
                parts.append(features)
                if number in patch_stages:
                    kept.append(state[: len(pixels)].float().cpu().numpy())
            rows = torch.cat(parts, 1).half().cpu().numpy()
        resize = self._weights.resize
        return [Output(rows[i], tuple(patch_grid(states[i], resize) for states in kept)) for i in range(len(pixels))]

    def texts(self, tokens: Array) -> Array:
        with self._lock, torch.inference_mode():
            batches = (torch.from_numpy(np.stack(rows)).to(self._device) for rows in batched(tokens, 64))
            return torch.cat([self._loaded.model.encode_text(batch).cpu() for batch in batches]).numpy()
