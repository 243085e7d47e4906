"""The plain install. Here torch is hidden; `.ci/run` also runs the main job where it was never installed."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from fewpix.encoders import devices
from fewpix.encoders.sources import find_weights
from tests.conftest import ROOT, SAMPLE
from tests.processes import python
from tests.tiny import make_encoder

TORCH = ("torch", "torchvision", "open_clip", "timm", "onnxscript")


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setattr("fewpix.errors.find_spec", lambda name: None if name in TORCH else name)


def test_the_main_job_needs_no_torch_no_network_and_sends_no_telemetry(loopback, tmp_path):
    find_weights("siglip2-b16"), find_weights("dinov2-s14")
    address, seen = loopback(lambda request: (500, {}))
    for name in TORCH:  # through the search path, so that the converting process is bound too
        (tmp_path / f"{name}.py").write_text("raise SystemExit('torch was imported')")
    code = f"""
import os, fewpix, fewpix.deploy.export
assert [os.environ[name] for name in ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")] == ["1", "1"]
print(next(fewpix.fit(classes="cat,offline rocket").predict({str(SAMPLE / "photos/cat5.jpg")!r})).label)
small = fewpix.fit({str(SAMPLE / "examples")!r}, encoder="dinov2-s14", shots=1)
fewpix.deploy.export.export(small, {str(tmp_path / "a.onnx")!r})
"""
    network = {"HF_ENDPOINT": address, "https_proxy": address, "http_proxy": address}
    done = python(code, PYTHONPATH=str(tmp_path), FEWPIX_CACHE=str(tmp_path / "cache"), CI="", **network)
    assert (done.returncode, done.stdout, seen) == (0, "cat\n", []), done.stderr


def test_what_needs_torch_prints_the_line_to_run(cli, examples, tmp_path, no_torch, monkeypatch):
    def refusal(*options):
        return cli("fit", examples, "-o", tmp_path / "a.fewpix", *options, code=1).err

    hint = """needs the 'torch' extra. Install it with: pip install "fewpix[torch]" """
    assert f"The method tip-f {hint}" in refusal("--method", "tip-f")
    assert f"other {hint}" in refusal("--encoder", make_encoder(tmp_path / "other", seed=7))
    monkeypatch.setenv("FEWPIX_DEVICE", "cuda")
    assert f"FEWPIX_DEVICE=cuda {hint}" in refusal()


def test_a_gpu_without_torch_is_mentioned_once(cli, saved, photos, cold_cache, no_torch, monkeypatch):
    monkeypatch.delenv("FEWPIX_DEVICE")
    monkeypatch.setattr(devices, "_seen_gpu", lambda: "cuda")
    mentions = []
    for _ in range(2):
        devices._usable_gpu.cache_clear()
        mentions.append(cli("predict", saved, photos).err.count("GPU needs the 'torch' extra"))
    devices._usable_gpu.cache_clear()
    assert mentions == [1, 0]


def test_the_declared_dependencies_are_those_imported():
    def canonical(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    declared = set(map(canonical, project["dependencies"] + extras))
    nodes = [node for path in (ROOT / "src").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    outside = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"fewpix"}
    providers = packages_distributions()
    imported = {canonical(name) for module in outside for name in providers[module]}
    assert imported <= declared
    only_bounded = {"openvino-telemetry", "httpx2"}
    loaded_indirectly = {"diffusers", "transformers", "onnxscript", "python-multipart", "fewpix"}
    assert declared - imported <= only_bounded | loaded_indirectly
