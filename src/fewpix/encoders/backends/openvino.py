"""The CPU backend: one picture at a time on each core, at the best precision that the CPU has."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from fewpix.arrays import Array
from fewpix.encoders.architectures import text_inputs
from fewpix.encoders.backends import ExitTest, Output, Readout, TowerFacts, patch_grid, readout_graph
from fewpix.encoders.backends.converted import Converted, Tower
from fewpix.encoders.devices import full_precision
from fewpix.encoders.weights import Weights
from fewpix.parallel import cores, thread_map

# OpenVINO's bindings set themselves up on first meeting an array, and deadlock if two threads do that at once.
_passing_arrays = threading.Lock()
_compiling_readout = threading.Lock()  # or every core's first photo would compile its own


class CompiledModel:
    """A model with one request for each core. It takes and gives arrays without their batch axis."""

    def __init__(self, core: Any, model: Path | Any, precision: str) -> None:
        settings = {
            "NUM_STREAMS": cores(),
            "INFERENCE_NUM_THREADS": cores(),
            "INFERENCE_PRECISION_HINT": precision,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        compiled = core.compile_model(model, "CPU", settings)
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(cores()):
            self._requests.put(compiled.create_infer_request())

    def __call__(self, *inputs: Array) -> list[Array]:
        request = self._requests.get()
        try:
            with _passing_arrays:
                request.start_async([array[None] for array in inputs])
            request.wait()
            with _passing_arrays:
                return [tensor.data[0].copy() for tensor in request.output_tensors]
        finally:
            self._requests.put(request)


def compile_formula(formula: Callable[..., Sequence[Any]], shapes: Sequence[tuple[int, ...]]) -> CompiledModel:
    """It takes arrays of these shapes. NumPy would do, but its BLAS threads spin against the encoder's."""
    from fewpix.graph import trace

    return _in_single_precision(trace(formula, shapes))


def _in_single_precision(graph: Any) -> CompiledModel:
    core = openvino.Core()
    return CompiledModel(core, core.read_model(graph.SerializeToString()), "f32")


@lru_cache(maxsize=4)
def _compile_readout(readout: Readout, width: int, grid: tuple[int, int], channels: int) -> CompiledModel:
    return _in_single_precision(readout_graph(readout, width, grid, channels))


def _followed_by(readout: Readout, output: Output) -> Array:
    if len(output.patches) < len(readout.patch_stages) or not np.isfinite(output.features).all():
        return output.features
    rows, columns, channels = output.patches[0].shape
    with _compiling_readout:
        run = _compile_readout(readout, len(output.features), (rows, columns), channels)
    (whole,) = run(output.features.astype(np.float32), *(grid.reshape(-1, channels) for grid in output.patches))
    return whole.astype(np.float16)


def best_precision() -> str:
    """The CPU's fastest floating point, other than f16, which overflows on outliers."""
    hinted = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return "bf16" if hinted == "bf16" and not full_precision() else "f32"


@dataclass(frozen=True)
class _Run:
    """Neighbouring stages as one model. Its outputs are their features, then the states of the stages in `shown`."""

    model: CompiledModel
    shown: list[int]


class OpenVinoBackend:
    batch_size = 1
    takes_exits = True

    def __init__(self, weights: Weights, weight_bits: int | None) -> None:
        self.workers, self._weights, self._core = cores(), weights, openvino.Core()
        self._image_tower = Converted(Tower(weights, weight_bits=weight_bits))
        self._precision = best_precision()
        # A convolutional stem is too delicate for bf16: it changed a tenth of CLIP RN50's labels on EuroSAT.
        self._first_precision = self._precision if weights.is_transformer else "f32"
        self.name = f"OpenVINO {openvino.__version__.split('-')[0]}, CPU, {self._precision}"
        if self._first_precision != self._precision:
            self.name += " after an f32 start"
        if weight_bits:
            self.name += f" with int{weight_bits} layers"
        self._lock = threading.Lock()
        self._compiled: dict[tuple[bool, tuple[int, ...]], list[_Run]] = {}

    @cached_property
    def facts(self) -> TowerFacts:
        stored = self._image_tower.facts
        return TowerFacts(tuple(stored["stage_widths"]), stored["final_width"], stored["logit_scale"])

    def _runs(self, may_stop: bool, patch_stages: tuple[int, ...]) -> list[_Run]:
        """Each cut, and each state that is handed out, costs time, so there are only those that are needed."""
        count = self._image_tower.facts["stages"]

        def compile_run(stages: range) -> _Run:
            shown = [number for number in stages if number in patch_stages or number == stages[-1] < count - 1]
            models = {number: self._core.read_model(self._image_tower.stage(number)) for number in stages}
            precision = self._precision if stages.start else self._first_precision
            return _Run(CompiledModel(self._core, _joined(models, shown), precision), shown)

        with self._lock:
            if (may_stop, patch_stages) not in self._compiled:
                starts = range(count if may_stop else min(count, 1 + (self._first_precision != self._precision)))
                runs = starmap(range, pairwise([*starts, count]))
                self._compiled[may_stop, patch_stages] = list(thread_map(compile_run, runs, self.workers, count))
            return self._compiled[may_stop, patch_stages]

    def images(
        self, pixels: Sequence[Array], *, exit_tests: Sequence[ExitTest] = (), patch_stages: Sequence[int] = ()
    ) -> list[Output]:
        tests: Sequence[ExitTest | None] = exit_tests or [None] * len(pixels)
        return [self._image(picture, test, tuple(patch_stages)) for picture, test in zip(pixels, tests, strict=True)]

    def with_readout(self, pixels: Sequence[Array], readout: Readout, exit_tests: Sequence[ExitTest]) -> list[Array]:
        outputs = self.images(pixels, exit_tests=exit_tests, patch_stages=readout.patch_stages)
        return [_followed_by(readout, output) for output in outputs]

    def _image(self, state: Array, should_exit: ExitTest | None, patch_stages: tuple[int, ...]) -> Output:
        features, patches = np.empty(0, np.float16), []
        for position, run in enumerate(self._runs(should_exit is not None, patch_stages)):
            if position and should_exit and should_exit(features):
                break
            more, *states = run.model(state)
            features = np.concatenate([features, more.astype(np.float16)])
            for number, state in zip(run.shown, states, strict=True):
                if number in patch_stages:
                    patches.append(patch_grid(state, self._weights.resize))
        return Output(features, tuple(patches))

    def texts(self, tokens: Array) -> Array:
        tower = Converted(Tower(self._weights, text=True))

        def compile_stage(number: int) -> CompiledModel:
            return CompiledModel(self._core, tower.stage(number), self._precision)

        # The stages are not kept: they are needed briefly, and are as large as the image tower.
        count = tower.facts["stages"]
        stages = list(thread_map(compile_stage, range(count), self.workers, count))
        inputs = text_inputs(self._weights, tokens)
        return np.stack(list(thread_map(partial(_run_through, stages), inputs, self.workers, 4 * self.workers)))


def _joined(stages: dict[int, Any], shown: list[int]) -> Any:
    """Each stage's model gives its state, then its features."""
    outputs = {number: [result.input_value(0) for result in model.get_results()] for number, model in stages.items()}
    first, *later = stages
    for number in later:
        stages[number].get_parameters()[0].output(0).replace(outputs[number - 1][0])
    features = ops.concat([each[1] for each in outputs.values()], axis=1).output(0)
    return openvino.Model([features, *(outputs[number][0] for number in shown)], stages[first].get_parameters())


def _run_through(stages: Sequence[CompiledModel], state: Array) -> Array:
    for stage in stages:
        (state,) = stage(state)
    return state
