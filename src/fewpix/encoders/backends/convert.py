"""Converting an encoder's graphs to OpenVINO's format. It runs in a process of its own, which frees all its memory."""

import json
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import openvino
import safetensors
from openvino import opset13 as ops

from fewpix.arrays import Array
from fewpix.encoders.architectures import open_architecture
from fewpix.encoders.backends.converted import FACTS, checksum
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError


def convert(weights: Weights, folder: Path) -> None:
    """Write the `image<n>` and `text<n>` models, then the facts, which describe them and mark the folder as whole."""
    architecture = open_architecture(weights)
    channels, widths = [], []
    for number, graph in enumerate(architecture.image_stages()):
        model = _read(graph, folder)
        state, features = (output.shape for output in model.outputs)
        channels.append(state[2] if len(state) == 3 else state[1])
        widths.append(features[1])
        openvino.save_model(model, folder / f"image{number}.xml", compress_to_fp16=False)
        if weights.is_transformer:
            _replace_linear_weights(model, _quantised)
            openvino.save_model(model, folder / f"image{number}-int8.xml", compress_to_fp16=False)
    text_stages = 0
    for graph in architecture.text_stages() if weights.has_text else ():
        openvino.save_model(_read(graph, folder), folder / f"text{text_stages}.xml")
        text_stages += 1
    stage_widths = channels if architecture.has_inner_layers else []
    facts = {
        "image_stages": len(widths),
        "text_stages": text_stages,
        "stage_widths": stage_widths,
        "final_width": sum(widths) - sum(stage_widths),
        "logit_scale": architecture.logit_scale if weights.has_text else None,
        "checksums": {path.name: checksum(path) for path in folder.iterdir()},
    }
    (folder / FACTS).write_text(json.dumps(facts))


def _read(graph: Any, folder: Path) -> Any:
    """Through a file with the weights beside it, since one ONNX message cannot pass 2 GB."""
    core = openvino.Core()
    core.set_property({"ENABLE_MMAP": False})
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save_model(graph, file := Path(scratch, "stage.onnx"), save_as_external_data=True, location="weights")
        model = core.read_model(file)
    _replace_linear_weights(model, ops.constant)
    return model


def _replace_linear_weights(model: Any, make_node: Any) -> None:
    """Give each linear layer `make_node(its weight as (outputs, inputs))`, the order that the CPU plugin runs."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "MatMul" or node.get_attributes()["transpose_a"]:
            continue
        source = node.input_value(1).get_node()
        if source.get_type_name() == "Constant" and len(source.shape) == 2:
            weight = source.get_data() if node.get_attributes()["transpose_b"] else source.get_data().T
            layer = ops.matmul(node.input_value(0), make_node(np.ascontiguousarray(weight)), False, True)
            node.output(0).replace(layer.output(0))


def _quantised(weight: Array) -> Any:
    """8-bit weights, in the pattern that the CPU plugin runs as integer arithmetic."""
    low, high = weight.min(1, keepdims=True, initial=0), weight.max(1, keepdims=True, initial=0)
    scale = np.maximum((high - low) / 255, 1e-12)
    zero = np.rint(-low / scale)
    codes, offset = (
        ops.convert(ops.constant(part.clip(0, 255).astype(np.uint8)), "f32")
        for part in (np.rint(weight / scale) + zero, zero)
    )
    return ops.multiply(ops.subtract(codes, offset), ops.constant(scale))


def _main() -> None:
    weights, folder = pickle.load(sys.stdin.buffer)  # from the fewpix that started this process
    try:
        convert(weights, folder)
    except safetensors.SafetensorError as error:
        sys.exit(str(weights.unloadable(error)))
    except FewpixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
