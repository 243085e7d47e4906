"""A classifier as one ONNX file, from RGB pixels of any size to probabilities."""

import contextlib
import io
import json
import logging
import warnings
from typing import Any

from fewpix.classifier.classifier import Classifier
from fewpix.errors import FewpixError, require
from fewpix.files import StrPath, check_writable, write_bytes
from fewpix.head import map_arrays
from fewpix.images.resize import Resize

_OPSET = 18  # the first whose Resize antialiases


def export(classifier: Classifier, path: StrPath) -> None:
    """Input `image`: uint8 `(height, width, 3)`, upright. Output `probabilities`: `(classes,)`. No early exits."""
    require("export", "onnx", "onnxscript")
    check_writable(path)
    import onnx

    network = _network(classifier)
    resizer = onnx.parser.parse_model(_resizer(classifier.encoder.weights.resize, network.ir_version))
    model = onnx.compose.merge_models(resizer, network, io_map=[("resized", "pixels")], producer_name="fewpix")
    imports = {each.domain: each.version for each in model.opset_import}
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*each) for each in imports.items())
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which would give away this machine's paths
    onnx.helper.set_model_props(model, {"classes": json.dumps(classifier.classes)})
    try:
        content = model.SerializeToString()
    except Exception as error:
        raise FewpixError("One ONNX file holds at most 2 GB. Fit with a smaller encoder.") from error
    write_bytes(path, content)


def _network(classifier: Classifier) -> Any:
    import torch

    from fewpix.encoders import tower

    weights, temperature = classifier.encoder.weights, classifier.model.temperature
    head = map_arrays(classifier.model.head, lambda values: torch.tensor(values, dtype=torch.float32))

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stages = torch.nn.ModuleList(tower.split(weights.load(), weights))

        def forward(self, state: torch.Tensor) -> torch.Tensor:
            parts = []
            for stage in self.stages:
                state, features = stage(state)
                parts.append(features)
            scores: Any = head.formula(torch.cat(parts, 1), torch)  # type: ignore[arg-type]
            return torch.softmax(temperature * scores, 1)[0]

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        names: dict[str, Any] = {"input_names": ["pixels"], "output_names": ["probabilities"]}
        program = torch.onnx.export(Network().eval(), (tower.blank_pixels(weights),), opset_version=_OPSET, **names)
    assert program is not None
    return program.model_proto


def _resizer(resize: Resize, ir_version: int) -> str:
    """Pillow's resize, which goes across, rounds to bytes, then goes down. A negative pad is the centre crop."""
    scale = {"squash": "Identity(r_ratios)", "shortest": "ReduceMax(r_ratios)", "longest": "ReduceMin(r_ratios)"}
    method = "linear" if resize.interpolation == "bilinear" else "cubic"
    smooth = f'mode="{method}", antialias=1, cubic_coeff_a=-0.5, exclude_outside=1'
    return f"""
        <ir_version: {ir_version}, opset_import: ["": {_OPSET}]>
        resizer (uint8[height, width, 3] image) => (uint8[1, {resize.height}, {resize.width}, 3] resized)
        <double[2] r_target = {{{resize.height}, {resize.width}}}, double r_hair = {{1e-6}}, double r_half = {{0.5}},
         float r_black = {{0}}, float r_white = {{255}}, int64[1] r_0 = {{0}}, int64[1] r_1 = {{1}},
         int64[2] r_lead = {{1, 3}}, int64[2] r_none = {{0, 0}}>
        {{
            r_size = Shape<end=2>(image)
            r_exact = Cast<to=11>(r_size)
            r_ratios = Div(r_target, r_exact)
            r_scale = {scale[resize.mode]}
            r_scaled = Mul(r_exact, r_scale)
            r_nudged = Add(r_scaled, r_hair)
            r_whole = {"Round" if resize.mode == "longest" else "Floor"}(r_nudged)
            r_new = Cast<to=7>(r_whole)
            r_old_height = Gather(r_size, r_0)
            r_new_width = Gather(r_new, r_1)
            r_across_size = Concat<axis=0>(r_lead, r_old_height, r_new_width)
            r_down_size = Concat<axis=0>(r_lead, r_new)
            r_batch = Unsqueeze(image, r_0)
            r_planes = Transpose<perm=[0, 3, 1, 2]>(r_batch)
            r_floats = Cast<to=1>(r_planes)
            r_across = Resize<{smooth}>(r_floats, , , r_across_size)
            r_across_rounded = Round(r_across)
            r_across_bytes = Clip(r_across_rounded, r_black, r_white)
            r_down = Resize<{smooth}>(r_across_bytes, , , r_down_size)
            r_down_rounded = Round(r_down)
            r_down_bytes = Clip(r_down_rounded, r_black, r_white)
            r_spare = Sub(r_target, r_whole)
            r_half_spare = Mul(r_spare, r_half)
            r_before = Round(r_half_spare)
            r_after = Sub(r_spare, r_before)
            r_starts = Cast<to=7>(r_before)
            r_ends = Cast<to=7>(r_after)
            r_pads = Concat<axis=0>(r_none, r_starts, r_none, r_ends)
            r_framed = Pad(r_down_bytes, r_pads)
            r_bytes = Cast<to=2>(r_framed)
            resized = Transpose<perm=[0, 2, 3, 1]>(r_bytes)
        }}
    """
