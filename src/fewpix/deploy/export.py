"""A classifier as one ONNX file, from RGB pixels of any size to probabilities."""

import json
from typing import Any

import numpy as np
import onnx

from fewpix.arrays import softmax
from fewpix.classifier.classifier import Classifier
from fewpix.deploy.resize_graph import resized
from fewpix.encoders.architectures import open_architecture
from fewpix.encoders.passes import Pass
from fewpix.errors import FewpixError
from fewpix.files import StrPath, check_writable, write_bytes
from fewpix.graph import Graph


def export(classifier: Classifier, path: StrPath) -> None:
    """Input `image`: uint8 `(height, width, 3)`, upright. Output `probabilities`: `(classes,)`. No early exits."""
    check_writable(path)
    graph = Graph()
    image = graph.input("image", np.uint8, ("height", "width", 3))
    features = np.concatenate([_section(each, image) for each in classifier.extractor.passes], axis=1)
    probabilities = softmax(classifier.model.logit_scale * classifier.model.head.formula(features))[0]
    model = graph.finish({"probabilities": probabilities}, shapes={"probabilities": [len(classifier.classes)]})
    onnx.helper.set_model_props(model, {"classes": json.dumps(classifier.classes)})
    try:
        content = model.SerializeToString()
    except Exception as error:
        raise FewpixError("One ONNX file holds at most 2 GB. Fit with a smaller encoder.") from error
    write_bytes(path, content)


def _section(each: Pass, image: Any) -> Any:
    """One pass's features, `(1, width)`."""
    state, parts = resized(image, each.encoder.weights.resize), []
    for stage in open_architecture(each.encoder.weights).image_stages():
        state, features = image.graph.include(stage, state)
        parts.append(features)
    whole = np.concatenate(parts, axis=1)
    return whole if each.inner_layers else whole[:, each.encoder.section.final]
