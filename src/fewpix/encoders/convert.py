"""Converting an encoder to OpenVINO's format. It runs in a process of its own, which takes torch's memory with it."""

import json
import sys
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch
from openvino import opset13 as ops

from fewpix.encoders import tower
from fewpix.encoders.text_tower import TextTower
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError


def _trace(module: torch.nn.Module, *example: torch.Tensor) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer remarks on every shape check
        traced = torch.jit.trace(module, example, check_trace=False)
        return openvino.convert_model(traced, example_input=example, input=[list(x.shape) for x in example])


def _quantise(model: Any) -> None:
    """Give each linear layer 8-bit weights, in the pattern that the CPU plugin runs as integer arithmetic."""
    for node in model.get_ops():
        if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
            continue
        source = node.input_value(1).get_node()
        if source.get_type_name() == "Constant" and len(source.shape) == 2:
            weight = source.get_data().astype(np.float32)
            low, high = weight.min(1, keepdims=True, initial=0), weight.max(1, keepdims=True, initial=0)
            scale = np.maximum((high - low) / 255, 1e-12)
            parts = (np.rint(weight / scale) + (zero := np.rint(-low / scale)), zero)
            codes, offset = (ops.convert(ops.constant(part.clip(0, 255).astype(np.uint8)), "f32") for part in parts)
            restored = ops.multiply(ops.subtract(codes, offset), ops.constant(scale))
            node.input(1).replace_source_output(restored.output(0))


@torch.no_grad()
def convert(weights: Weights, folder: Path) -> None:
    """Write `stage<n>` and `text` models, then `encoder.json`, which describes them and marks the folder as whole."""
    model = weights.load()
    stages, state = tower.split(model, weights), tower.blank_pixels(weights)
    for number, stage in enumerate(stages):
        openvino.save_model(traced := _trace(stage, state), folder / f"stage{number}.xml", compress_to_fp16=False)
        if weights.is_transformer:
            _quantise(traced)
            openvino.save_model(traced, folder / f"stage{number}-int8.xml", compress_to_fp16=False)
        state = stage(state)[0]
    length = weights.text_config.get("context_length", 77)
    text, tokens = TextTower(model).eval(), torch.ones(1, length, dtype=torch.int64)
    openvino.save_model(_trace(text, tokens, text.embedding(tokens)), folder / "text.xml")
    np.save(folder / "text.npy", text.embedding.weight.half().numpy())  # in the graph, it would take seconds to load
    layout = tower.measure(stages, weights)
    facts = {
        "stages": len(stages),
        "stage_widths": layout.stage_widths,
        "final_width": layout.final_width,
        "logit_scale": model.logit_scale.exp().item(),
        "checksums": {path.name: zlib.crc32(path.read_bytes()) for path in folder.iterdir()},
    }
    (folder / "encoder.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    try:
        convert(Weights("", "", Path(sys.argv[1])), Path(sys.argv[2]))
    except FewpixError as error:
        sys.exit(str(error))
