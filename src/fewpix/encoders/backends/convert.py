"""Converting an encoder's graphs to OpenVINO's format. It runs in a process of its own, which frees all its memory."""

import json
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnx
import openvino
import safetensors

from fewpix.encoders.architectures import Architecture, open_architecture
from fewpix.encoders.backends.converted import FACTS, Tower, checksum
from fewpix.encoders.backends.dead_leaves import dead_leaves
from fewpix.encoders.backends.quantise import quantise, with_weights_by_output
from fewpix.errors import FewpixError

_CALIBRATION_PICTURES = 12


def convert(tower: Tower, folder: Path) -> None:
    """Write a model for each stage, then the facts, which describe them and mark the folder as whole."""
    architecture = open_architecture(tower.weights)
    facts = _write_text(architecture, folder) if tower.text else _write_image(architecture, tower, folder)
    facts["checksums"] = {path.name: checksum(path) for path in folder.iterdir()}
    (folder / FACTS).write_text(json.dumps(facts))


def _write_text(architecture: Architecture, folder: Path) -> dict[str, Any]:
    stages = 0
    for graph in architecture.text_stages():
        openvino.save_model(_read(graph, folder), folder / f"stage{stages}.xml")
        stages += 1
    return {"stages": stages}


def _write_image(architecture: Architecture, tower: Tower, folder: Path) -> dict[str, Any]:
    resize, channels, widths = tower.weights.resize, [], []
    count = _CALIBRATION_PICTURES if tower.weight_bits else 0
    inputs = [picture[None] for picture in dead_leaves(count, resize.width, resize.height)]
    for number, graph in enumerate(architecture.image_stages()):
        model = _read(graph, folder)
        state, features = (output.shape for output in model.outputs)
        channels.append(state[2] if len(state) == 3 else state[1])
        widths.append(features[1])
        if tower.weight_bits:
            inputs = quantise(model, inputs, tower.weight_bits)
        openvino.save_model(model, folder / f"stage{number}.xml", compress_to_fp16=False)
    stage_widths = channels if architecture.has_inner_layers else []
    return {
        "stages": len(widths),
        "stage_widths": stage_widths,
        "final_width": sum(widths) - sum(stage_widths),
        "logit_scale": architecture.logit_scale if tower.weights.has_text else None,
    }


def _read(graph: Any, folder: Path) -> Any:
    """Through a file with the weights beside it, since one ONNX message cannot pass 2 GB."""
    core = openvino.Core()
    core.set_property({"ENABLE_MMAP": False})
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save_model(graph, file := Path(scratch, "stage.onnx"), save_as_external_data=True, location="weights")
        return with_weights_by_output(core.read_model(file))


def _main() -> None:
    tower, folder = pickle.load(sys.stdin.buffer)  # from the fewpix that started this process
    try:
        convert(tower, folder)
    except safetensors.SafetensorError as error:
        sys.exit(str(tower.weights.unloadable(error)))
    except FewpixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
