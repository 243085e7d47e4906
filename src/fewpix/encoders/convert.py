"""Converting an encoder to OpenVINO's format. It runs in a process of its own, which takes torch's memory with it."""

import json
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import openvino
import torch

from fewpix.encoders import tower
from fewpix.encoders.text_tower import TextTower
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError


def _save(module: torch.nn.Module, example: tuple[torch.Tensor, ...], path: Path, half: bool) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer remarks on every shape check
        traced = torch.jit.trace(module, example, check_trace=False)
        converted = openvino.convert_model(traced, example_input=example, input=[list(x.shape) for x in example])
    openvino.save_model(converted, path, compress_to_fp16=half)


@torch.no_grad()
def convert(weights: Weights, folder: Path) -> None:
    """Write `stage<n>` and `text` models, then `encoder.json`, which describes them and marks the folder as whole."""
    model = weights.load()
    stages, state = tower.split(model, weights), tower.blank_pixels(weights)
    for number, stage in enumerate(stages):
        _save(stage, (state,), folder / f"stage{number}.xml", half=False)
        state = stage(state)[0]
    length = weights.text_config.get("context_length", 77)
    text, tokens = TextTower(model).eval(), torch.ones(1, length, dtype=torch.int64)
    _save(text, (tokens, text.embedding(tokens)), folder / "text.xml", half=True)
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
