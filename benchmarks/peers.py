"""The usual script, and the faster runtimes that its author might try. All use the same weights and threads."""

import contextlib
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image

from fewpix.encoders.sources import find_weights
from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.parallel import batched, cores

BATCH = 16


class Script:
    """open_clip's own model and preprocessing, in torch."""

    def __init__(self):
        torch.set_num_threads(cores())
        model, self.preprocess = open_clip.create_model_from_pretrained(
            f"local-dir:{find_weights(DEFAULT_ENCODER).folder}"
        )
        self.visual = model.visual.eval()

    def load(self, path, draft=False):
        image = Image.open(path)
        if draft:  # a large JPEG is then decoded at down to an eighth of its size
            image.draft("RGB", self.visual.image_size)
        return self.preprocess(image.convert("RGB"))

    @torch.inference_mode()
    def torch_f32(self, paths):
        batches = (torch.stack([self.load(path) for path in some]) for some in batched(paths, BATCH))
        return torch.cat([self.visual(batch).float() for batch in batches]).numpy()

    def torch_bf16(self, paths):
        with torch.autocast("cpu", torch.bfloat16):
            return self.torch_f32(paths)

    def _example(self, count):
        return torch.zeros(count, 3, *self.visual.image_size)

    @cached_property
    def _onnx(self):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores()
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            file = Path(folder, "visual.onnx")
            torch.onnx.export(
                self.visual, (self._example(1),), file, input_names=["x"], external_data=False, verbose=False
            )
            return onnxruntime.InferenceSession(file, options)

    def onnx_runtime(self, paths):
        return np.concatenate([self._onnx.run(None, {"x": self.load(path)[None].numpy()})[0] for path in paths])

    @cache  # noqa: B019
    def _openvino(self, int8):
        import nncf
        import openvino

        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(None):
            example = self._example(1)
            model = openvino.convert_model(self.visual, example_input=example, input=[list(example.shape)])
            nncf.disable_logging()
            model = nncf.compress_weights(model) if int8 else model
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": cores(), "INFERENCE_NUM_THREADS": cores()}
        return openvino.AsyncInferQueue(openvino.Core().compile_model(model, "CPU", settings))

    def openvino(self, paths, int8=False):
        """Throughput mode at the CPU's best precision, with photos decoded on other threads."""
        rows, requests = [None] * len(paths), self._openvino(int8)
        requests.set_callback(lambda request, i: rows.__setitem__(i, request.get_output_tensor().data[0].copy()))
        torch.set_num_threads(1)  # its idle threads would spin against OpenVINO's
        with ThreadPoolExecutor(cores()) as pool:
            for i, pixels in enumerate(pool.map(partial(self.load, draft=True), paths)):
                requests.start_async(pixels[None].numpy(), i)
        requests.wait_all()
        torch.set_num_threads(cores())
        return np.stack(rows)

    @property
    def runtimes(self):
        return {
            "The script": self.torch_f32,
            "torch bf16": self.torch_bf16,
            "ONNX Runtime": self.onnx_runtime,
            "OpenVINO": self.openvino,
            "OpenVINO, 8-bit": partial(self.openvino, int8=True),
        }
