"""How often the exported ONNX file gives the label that `predict` gives with an `--exact` classifier."""

import json
import tempfile

import numpy as np
from PIL import Image

import fewpix
from benchmarks.data import table
from fewpix.deploy.export import export
from fewpix.research.bench import held_out_sample


def run(sets, draws):
    import onnxruntime

    rows = []
    for data in sets:
        pictures = (Image.open(photo.path).convert("RGB") for photo in held_out_sample(data, 600).photos)
        if not (oblong := [np.asarray(each) for each in pictures if each.width != each.height][:200]):
            continue
        classifier = fewpix.fit(data.train, shots=4, exact=True)
        with tempfile.TemporaryDirectory() as folder:
            export(classifier, f"{folder}/a.onnx")
            session = onnxruntime.InferenceSession(f"{folder}/a.onnx")
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        theirs = [classes[session.run(None, {"image": each})[0].argmax()] for each in oblong]
        same = sum(label == row.label for label, row in zip(theirs, classifier.predict(oblong), strict=True))
        rows.append([data.name, len(oblong), same])
    table("ONNX export", ["Set", "Non-square photos", "Same label"], rows)
