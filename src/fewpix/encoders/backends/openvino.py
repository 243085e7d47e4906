"""The CPU backend: one picture at a time on each core, at the best precision that the CPU has."""

import queue
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from fewpix.arrays import Array
from fewpix.encoders.architectures import text_inputs
from fewpix.encoders.backends import ExitTest, Output, TowerFacts, patch_grid
from fewpix.encoders.backends.converted import Converted
from fewpix.encoders.devices import full_precision
from fewpix.encoders.weights import Weights
from fewpix.parallel import cores, thread_map

# Activations are quantised as they come, in groups of this many channels, so that an outlier spoils only its own.
_INT8_GROUP = 128
# OpenVINO's bindings set themselves up on first meeting an array, and deadlock if two threads do that at once.
_passing_arrays = threading.Lock()


class CompiledModel:
    """A model with one request for each core. It takes and gives arrays without their batch axis."""

    def __init__(self, core: Any, model: Path | Any, precision: str, int8: bool = False) -> None:
        settings = {
            "NUM_STREAMS": cores(),
            "INFERENCE_NUM_THREADS": cores(),
            "INFERENCE_PRECISION_HINT": precision,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": _INT8_GROUP if int8 else 0,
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


def compile_graph(graph: Any) -> CompiledModel:
    """A small ONNX model, in single precision."""
    core = openvino.Core()
    return CompiledModel(core, core.read_model(graph.SerializeToString()), "f32")


class OpenVinoBackend:
    batch_size = 1

    def __init__(self, weights: Weights, int8: bool) -> None:
        self.workers, self._weights, self._int8 = cores(), weights, int8
        self._core, self._converted = openvino.Core(), Converted(weights)
        best = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
        self._precision = "bf16" if best == "bf16" and not full_precision() else "f32"  # f16 overflows on outliers
        # A convolutional stem is too delicate for bf16: it changed a tenth of CLIP RN50's labels on EuroSAT.
        self._first_precision = self._precision if weights.is_transformer else "f32"
        self.name = f"OpenVINO {openvino.__version__.split('-')[0]}, CPU, {'int8' if int8 else self._precision}"
        if self._first_precision != self._precision:
            self.name += " after an f32 start"
        self._lock = threading.Lock()
        self._image_stages: list[CompiledModel] = []

    @cached_property
    def facts(self) -> TowerFacts:
        stored = self._converted.facts
        return TowerFacts(tuple(stored["stage_widths"]), stored["final_width"], stored["logit_scale"])

    def _compile_image_stage(self, number: int) -> CompiledModel:
        if self._int8:
            return CompiledModel(self._core, self._converted.model(f"image{number}-int8"), "f32", int8=True)
        precision = self._precision if number else self._first_precision
        return CompiledModel(self._core, self._converted.model(f"image{number}"), precision)

    def _compile_text_stage(self, number: int) -> CompiledModel:
        return CompiledModel(self._core, self._converted.model(f"text{number}"), self._precision)

    def _compile_all(self, compile_stage: Callable[[int], CompiledModel], count: int) -> list[CompiledModel]:
        return list(thread_map(compile_stage, range(count), self.workers, count))

    def _compiled_stages(self) -> list[CompiledModel]:
        with self._lock:
            if not self._image_stages:
                self._image_stages = self._compile_all(self._compile_image_stage, self._converted.facts["image_stages"])
            return self._image_stages

    def images(
        self, pixels: Sequence[Array], *, exit_tests: Sequence[ExitTest] = (), patch_stages: Sequence[int] = ()
    ) -> list[Output]:
        tests: Sequence[ExitTest | None] = exit_tests or [None] * len(pixels)
        return [self._image(picture, test, patch_stages) for picture, test in zip(pixels, tests, strict=True)]

    def _image(self, state: Array, should_exit: ExitTest | None, patch_stages: Sequence[int]) -> Output:
        features, patches = np.empty(0, np.float16), []
        for number, stage in enumerate(self._compiled_stages()):
            if number and should_exit and should_exit(features):
                break
            state, more = stage(state)
            features = np.concatenate([features, more.astype(np.float16)])
            if number in patch_stages:
                patches.append(patch_grid(state, self._weights.resize))
        return Output(features, tuple(patches))

    def texts(self, tokens: Array) -> Array:
        # The stages are not kept: they are needed briefly, and are as large as the image tower.
        stages = self._compile_all(self._compile_text_stage, self._converted.facts["text_stages"])
        inputs = text_inputs(self._weights, tokens)
        return np.stack(list(thread_map(partial(_run_through, stages), inputs, self.workers, 4 * self.workers)))


def _run_through(stages: Sequence[CompiledModel], state: Array) -> Array:
    for stage in stages:
        (state,) = stage(state)
    return state
