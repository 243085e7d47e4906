import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import fewpix
from fewpix.deploy.export import export
from fewpix.deploy.resize_graph import resized
from fewpix.encoders.architectures import open_architecture
from fewpix.graph import Graph
from fewpix.images.resize import Resize
from tests.conftest import SAMPLE
from tests.tiny import picture


@cache
def traced_once(weights):
    stages = list(open_architecture(weights).image_stages())
    return SimpleNamespace(image_stages=lambda: stages)


@pytest.fixture
def reusing_the_tower(monkeypatch):
    """Tracing the tiny encoder in torch takes far longer than the rest of an export."""
    monkeypatch.setattr("fewpix.deploy.export.open_architecture", traced_once)


@pytest.mark.parametrize("mode", ["squash", "shortest", "longest"])
@pytest.mark.parametrize("size", [(320, 213), (77, 300), (64, 64), (21, 40)])
def test_the_graph_resizes_as_pillow_does(mode, size):
    image, resize = Image.open(SAMPLE / "photos/rocket.jpg").resize(size), Resize(64, 64, mode)
    graph = Graph()
    model = graph.finish({"pixels": resized(graph.input("image", np.uint8, ("height", "width", 3)), resize)})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    gaps = np.abs(session.run(None, {"image": np.asarray(image)})[0][0].astype(int) - resize(image))
    assert gaps.max() <= 2
    assert gaps.mean() < 0.2


@pytest.mark.usefixtures("reusing_the_tower")
@pytest.mark.parametrize("method", ["auto", "lamp", "clip-adapter"])
def test_the_file_alone_gives_predicts_answers(cli, tiny, examples, tmp_path, method):
    (fitted := fewpix.fit(examples, encoder=tiny, method=method)).save(tmp_path / "a.fewpix")
    cli("export", tmp_path / "a.fewpix", "-o", tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(content := (tmp_path / "a.onnx").read_bytes())
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == fitted.classes
    onnx.checker.check_model(content)
    assert b"site-packages" not in content
    pictures = [np.asarray(picture(name, 40, size)) for name in fitted.classes for size in ((90, 41), (30, 77))]
    answers = np.stack([session.run(["probabilities"], {"image": each})[0] for each in pictures])
    np.testing.assert_allclose(answers, fitted.probabilities(pictures), atol=0.02)


@pytest.mark.usefixtures("reusing_the_tower")
@pytest.mark.parametrize("classes", [[], ["pink"]])
def test_the_file_marks_strangers_as_predict_does(tiny, examples, photos, tmp_path, classes):
    known = {name: examples / name for name in ("red", "green")}
    export(fitted := fewpix.fit(known, classes=classes, encoder=tiny, unlabelled=photos), tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    pictures = [np.asarray(picture(name, 40, (32, 32))) for name in ("red", "green", "blue")]
    for pixels, row in zip(pictures, fitted.predict(pictures), strict=True):
        probabilities, familiarity, unknown = session.run(None, {"image": pixels})
        assert (fitted.classes[probabilities.argmax()], unknown) == (row.label, row.unknown)
        assert familiarity == pytest.approx(row.familiarity, abs=0.15)


def test_two_real_encoders_in_one_file(tmp_path):
    fitted = fewpix.fit(SAMPLE / "examples", encoder="dinov2-s14+siglip2-b16", shots=2)
    export(fitted, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    pictures = [np.asarray(Image.open(SAMPLE / "photos" / name)) for name in ("cat5.jpg", "rocket.jpg")]
    answers = np.stack([session.run(None, {"image": each})[0] for each in pictures])
    np.testing.assert_allclose(answers, fitted.probabilities(pictures), atol=0.05)
