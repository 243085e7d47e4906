"""The GPU backend: batches in half precision. It also runs on a CPU, for comparison and for tests."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import torch

from fewpix.arrays import Array
from fewpix.encoders.architectures.torch_stages import Stage, blank_pixels, split
from fewpix.encoders.backends import ExitTest, Output, TowerFacts, patch_grid
from fewpix.encoders.devices import full_precision
from fewpix.encoders.weights import Weights
from fewpix.parallel import batched

log = logging.getLogger(__name__)
T = TypeVar("T")

_BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 4}


@dataclass(frozen=True)
class _Loaded:
    model: Any
    stages: list[Stage]
    facts: TowerFacts


class TorchBackend:
    """Every picture goes through all stages: a GPU waits for decoding, so stopping early would save nothing."""

    workers = 2  # one gathers its batch while the other has the device
    takes_exits = False

    def __init__(self, weights: Weights, device: str) -> None:
        self._weights, self._device = weights, torch.device(device.removeprefix("torch-"))
        self.batch_size = _BATCH_SIZES[self._device.type]
        self.half = self._device.type != "cpu" and not full_precision()
        where = torch.cuda.get_device_name() if device == "cuda" else self._device.type.upper()
        self.name = f"torch {torch.__version__}, {where}, {'f16' if self.half else 'f32'}"
        self._lock = threading.RLock()
        self._placed_on: torch.device | None = None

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
        return _Loaded(model, stages, facts)

    def _on_device(self, work: Callable[[_Loaded], T]) -> T:
        """Another program may fill the GPU at any time. The work then goes on, on the CPU."""
        with self._lock, torch.inference_mode():
            try:
                return work(self._placed())
            except RuntimeError as error:  # a full MPS device raises no type of its own
                if self._device.type == "cpu" or "out of memory" not in str(error):
                    raise
            log.warning("The GPU's memory is full, so this run goes on, slowly, on the CPU. Try FEWPIX_DEVICE=cpu.")
            self._device, self.half = torch.device("cpu"), False
            return work(self._placed())

    def _placed(self) -> _Loaded:
        if self._placed_on != self._device:
            with torch.inference_mode(False):
                for module in (self._loaded.model, *self._loaded.stages):
                    module.to(self._device)
            self._placed_on = self._device
        return self._loaded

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
        # Kernels are prepared for each shape, so batches come in few sizes.
        padding = 2 ** (len(pixels) - 1).bit_length() - len(pixels)
        batch = torch.from_numpy(np.stack([*pixels, *[pixels[0]] * padding]))

        def run_stages(loaded: _Loaded) -> tuple[Array, list[Array]]:
            with torch.autocast(self._device.type, torch.float16, enabled=half and self.half):
                state, parts, kept = batch.to(self._device), [], []
                for number, stage in enumerate(loaded.stages):
                    state, features = stage(state)
                    parts.append(features)
                    if number in patch_stages:
                        kept.append(state[: len(pixels)].float().cpu().numpy())
                return torch.cat(parts, 1).half().cpu().numpy(), kept

        rows, kept = self._on_device(run_stages)
        resize = self._weights.resize
        return [Output(rows[i], tuple(patch_grid(states[i], resize) for states in kept)) for i in range(len(pixels))]

    def texts(self, tokens: Array) -> Array:
        def encode(rows: list[Array], loaded: _Loaded) -> Array:
            return loaded.model.encode_text(torch.from_numpy(np.stack(rows)).to(self._device)).cpu().numpy()

        return np.concatenate([self._on_device(partial(encode, rows)) for rows in batched(tokens, 64)])
