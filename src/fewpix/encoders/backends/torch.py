"""The GPU backend: batches in half precision. It also runs on a CPU, for comparison and for tests."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from fewpix.arrays import Array
from fewpix.encoders.architectures.torch_stages import Stage, blank_pixels, split
from fewpix.encoders.backends import ExitTest, Output, Readout, TowerFacts, grid_of, patch_grid, readout_graph
from fewpix.encoders.backends.torch_graph import TorchGraph
from fewpix.encoders.devices import full_precision
from fewpix.encoders.weights import Weights
from fewpix.parallel import batched

log = logging.getLogger(__name__)
T = TypeVar("T")
_Finish = Callable[[Tensor, list[Tensor]], list[Output]]  # from a batch's features, and the states that were asked for

_BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 4}
_FULL = ("out of memory", "ALLOC_FAILED")  # neither a full MPS device nor cuBLAS raises a type of its own
_using_device = threading.RLock()  # for all encoders: torch crashes if two threads use MPS at once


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
        with _using_device, torch.inference_mode():
            try:
                return work(self._placed())
            except RuntimeError as error:
                if self._device.type == "cpu" or not any(sign in str(error) for sign in _FULL):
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
        with _using_device:
            return self._loaded.facts

    def images(
        self, pixels: Sequence[Array], *, exit_tests: Sequence[ExitTest] = (), patch_stages: Sequence[int] = ()
    ) -> list[Output]:
        resize = self._weights.resize

        def with_patches(features: Tensor, states: list[Tensor]) -> list[Output]:
            rows, kept = _to_half(features), [state.cpu().numpy() for state in states]
            return [Output(row, tuple(patch_grid(each[i], resize) for each in kept)) for i, row in enumerate(rows)]

        return self._run(pixels, patch_stages, with_patches)

    def with_readout(self, pixels: Sequence[Array], readout: Readout, exit_tests: Sequence[ExitTest]) -> list[Array]:
        def read_out(features: Tensor, states: list[Tensor]) -> list[Output]:
            _, tokens, channels = states[0].shape
            rows, columns = grid_of(tokens, self._weights.resize)
            run = _place_readout(readout, features.shape[1], (rows, columns), channels, features.device)
            (whole,) = run(features, *(state[:, -rows * columns :] for state in states))
            return list(map(Output, _to_half(whole)))

        return [output.features for output in self._run(pixels, readout.patch_stages, read_out)]

    def _run(self, pixels: Sequence[Array], patch_stages: Sequence[int], finish: _Finish) -> list[Output]:
        # Kernels are prepared for each shape, so batches come in few sizes.
        count = len(pixels)
        batch = torch.from_numpy(np.stack([*pixels, *[pixels[0]] * (2 ** (count - 1).bit_length() - count)]))

        def run_stages(loaded: _Loaded, half: bool) -> list[Output]:
            with torch.autocast(self._device.type, torch.float16, enabled=half and self.half):
                state, parts, kept = batch.to(self._device), [], []
                for number, stage in enumerate(loaded.stages):
                    state, features = stage(state)
                    parts.append(features)
                    if number in patch_stages:
                        kept.append(state[:count].float())
            return finish(torch.cat(parts, 1)[:count], kept)

        may_overflow = self.half  # another worker may hand over to the CPU meanwhile
        outputs = self._on_device(partial(run_stages, half=True))
        overflowed = [not np.isfinite(output.features).all() for output in outputs]
        if may_overflow and any(overflowed):
            again = self._on_device(partial(run_stages, half=False))
            outputs = [again[i] if overflowed[i] else outputs[i] for i in range(count)]
        return outputs

    def texts(self, tokens: Array) -> Array:
        def encode(rows: list[Array], loaded: _Loaded) -> Array:
            return loaded.model.encode_text(torch.from_numpy(np.stack(rows)).to(self._device)).cpu().numpy()

        return np.concatenate([self._on_device(partial(encode, rows)) for rows in batched(tokens, 64)])


def _to_half(features: Tensor) -> Array:
    return features.half().cpu().numpy()


@lru_cache(maxsize=4)
def _place_readout(
    readout: Readout, width: int, grid: tuple[int, int], channels: int, device: torch.device
) -> TorchGraph:
    return TorchGraph(readout_graph(readout, width, grid, channels), device)
