"""A classifier as one ONNX file, from RGB pixels of any size to probabilities."""

import json
from typing import Any

import numpy as np
import onnx

from fewpix.classifier.classifier import Classifier
from fewpix.deploy.resize_graph import resized
from fewpix.encoders.architectures import open_architecture
from fewpix.encoders.passes import CloseUpPass, Pass, ReadoutPass
from fewpix.encoders.subject import crop_edges
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.graph import Graph, integers
from fewpix.heads.model import TAG_CUT
from fewpix.saving import Kind, check_destination, save_bytes


def export(classifier: Classifier, path: StrPath) -> None:
    """Input `image`: uint8 `(height, width, 3)`, upright. No early exits.

    Outputs: `probabilities`, `(classes,)`; and the scalars `familiarity` and `unknown`.
    """
    check_destination(path, Kind.ONNX)
    graph = Graph()
    image = graph.input("image", np.uint8, ("height", "width", 3))
    sections: list[Any] = []
    for each in classifier.extractor.passes:
        sections.append(_section(each, _close_up(each, image, sections[0]) if isinstance(each, CloseUpPass) else image))
    features = np.concatenate(sections, axis=1)
    logits, familiarity = classifier.model.formula(features)
    outputs = {
        "probabilities": classifier.model.probabilities(logits)[0],
        "familiarity": familiarity[0],
        "unknown": familiarity[0] < 0,
    }
    model = graph.finish(outputs, shapes={"probabilities": [len(classifier.classes)], "familiarity": [], "unknown": []})
    cut = {"tag_cut": json.dumps(TAG_CUT)} if classifier.model.tags else {}
    shown = {name: vars(classifier.rendering)[name] for name in ("bands", "scales")}
    rendering = {name: json.dumps(value, default=vars) for name, value in shown.items() if value}
    onnx.helper.set_model_props(model, {"classes": json.dumps(classifier.classes), **cut, **rendering})
    try:
        content = model.SerializeToString()
    except Exception as error:
        raise FewpixError("One ONNX file holds at most 2 GB. Fit with a smaller encoder.") from error
    save_bytes(path, Kind.ONNX, content)


def _section(each: Pass, image: Any) -> Any:
    """One pass's features, `(1, width)`."""
    state, states, parts = resized(image, each.encoder.weights.resize), [], []
    for stage in open_architecture(each.encoder.weights).image_stages():
        state, features = image.graph.include(stage, state)
        states.append(state)
        parts.append(features)
    whole = np.concatenate(parts, axis=1)
    if isinstance(each, ReadoutPass):
        rows, columns = each.encoder.grid_shape()
        layers = [states[number][:, -rows * columns :] for number in each.patch_stages]
        return np.concatenate([whole, each.read_out(whole, layers, (rows, columns))], axis=1)
    return whole if each.inner_layers else whole[:, each.encoder.section.final]


def _close_up(each: CloseUpPass, image: Any, located: Any) -> Any:
    graph = image.graph
    size = graph.apply("Shape", image, dtype=np.int64).take(integers(1, 0)).astype(np.float32)
    edges = crop_edges(located[0][each.locator.section.box], size).astype(np.int64)
    return graph.apply("Slice", image, edges[:2], edges[2:], integers(1, 0))
