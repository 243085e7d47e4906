"""The CPU backend: one picture at a time on each core, at the best precision that the CPU has."""

import queue
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import openvino

from fewpix.arrays import Array
from fewpix.encoders.backend import Enough, Summary, full_precision, with_summary
from fewpix.encoders.converted import Converted
from fewpix.encoders.layout import Layout
from fewpix.encoders.weights import Weights
from fewpix.parallel import cores, thread_map

# Activations are quantised as they come, in groups of this many channels, so that an outlier spoils only its own.
_INT8_GROUP = 128
# OpenVINO's bindings set themselves up on first meeting an array, and deadlock if two threads do that at once.
_passing_arrays = threading.Lock()


class _Model:
    """A model that is compiled when first run, with one request for each core."""

    def __init__(self, core: Any, converted: Converted, name: str, precision: str) -> None:
        self._core, self._converted, self._name, self._precision = core, converted, name, precision
        self._lock = threading.Lock()
        self._requests: queue.SimpleQueue[Any] | None = None

    def requests(self) -> "queue.SimpleQueue[Any]":
        with self._lock:
            if self._requests is None:
                settings = {
                    "NUM_STREAMS": cores(),
                    "INFERENCE_NUM_THREADS": cores(),
                    "INFERENCE_PRECISION_HINT": self._precision,
                    "ENABLE_CPU_PINNING": False,
                    "ENABLE_HYPER_THREADING": True,
                    "DYNAMIC_QUANTIZATION_GROUP_SIZE": _INT8_GROUP * self._name.endswith("-int8"),
                }
                self.path = self._converted.model(self._name)
                compiled = self._core.compile_model(self.path, "CPU", settings)
                self._requests = queue.SimpleQueue()
                for _ in range(cores()):
                    self._requests.put(compiled.create_infer_request())
            return self._requests

    def __call__(self, *inputs: Array) -> list[Array]:
        requests = self.requests()
        request = requests.get()
        try:
            with _passing_arrays:
                request.start_async([array[None] for array in inputs])
            request.wait()
            with _passing_arrays:
                return [tensor.data[0].copy() for tensor in request.output_tensors]
        finally:
            requests.put(request)


class OpenVinoBackend:
    batch_size = 1

    def __init__(self, weights: Weights, int8: bool) -> None:
        self.workers, self._ending = cores(), "-int8" * int8
        self._core, self._converted = openvino.Core(), Converted(weights)
        best = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
        self._precision = "bf16" if best == "bf16" and not full_precision() else "f32"  # f16 overflows on outliers
        self.name = f"OpenVINO {openvino.__version__.split('-')[0]}, CPU, {self._precision}"
        # A ResNet's first layers are too delicate for bf16: it changed a tenth of CLIP RN50's labels on EuroSAT.
        self._careful_start = self._precision == "bf16" and not weights.is_transformer
        self.name += " after an f32 start" * self._careful_start
        self._lock = threading.Lock()
        self._stages: list[_Model] = []

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(self._converted.facts["stage_widths"]), self._converted.facts["final_width"])

    @property
    def logit_scale(self) -> float:
        return float(self._converted.facts["logit_scale"])

    def _model(self, name: str) -> _Model:
        single = name.endswith("-int8") or (name == "stage0" and self._careful_start)
        return _Model(self._core, self._converted, name, "f32" if single else self._precision)

    def _compiled_stages(self) -> list[_Model]:
        with self._lock:
            if not self._stages:
                stages = [
                    self._model(f"stage{number}{self._ending}") for number in range(self._converted.facts["stages"])
                ]
                list(thread_map(_Model.requests, stages, self.workers, len(stages)))
                self._stages = stages
            return self._stages

    def images(self, pixels: Sequence[Array], enough: Enough | None, summary: Summary | None) -> list[Array]:
        return [self._image(picture, enough, summary) for picture in pixels]

    def _image(self, state: Array, enough: Enough | None, summary: Summary | None) -> Array:
        features = np.empty(0, np.float16)
        for stage in self._compiled_stages():
            if enough and len(features) and enough(features):
                return features
            state, more = stage(state)
            features = np.concatenate([features, more.astype(np.float16)])
        return with_summary(features, state, summary)

    def texts(self, tokens: Array) -> Array:
        model = self._model("text")  # not kept: it is needed briefly, and is as large as the image tower
        model.requests()
        table = np.load(model.path.with_suffix(".npy"), mmap_mode="r")
        rows = thread_map(lambda ids: model(ids, table[ids].astype(np.float32)), tokens, self.workers, 4 * self.workers)
        return np.stack([row for (row,) in rows])
