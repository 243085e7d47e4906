"""The torch backend. It runs on CUDA where there is a card, and otherwise on the CPU."""

import contextlib
import threading
import time

import numpy as np
import pytest
import torch

import fewpix
from fewpix.arrays import unit
from fewpix.encoders import devices
from fewpix.encoders.anomaly import PatchBank, bank_tokens, find_anomaly
from fewpix.encoders.backends.openvino import compile_formula
from fewpix.encoders.backends.torch_graph import TorchGraph
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.landmarks import Landmarks
from fewpix.encoders.sources import find_weights
from fewpix.encoders.subject import Background, find_subject, patch_tokens
from fewpix.graph import trace
from fewpix.images.photo import Photo
from fewpix.parallel import parallel_map
from tests.conftest import ROOT
from tests.scenes import SUBJECTS, scene, tray
from tests.tiny import COLOURS, picture

GPU = "cuda" if torch.cuda.is_available() else "torch-cpu"


def on_both(stored, pictures, monkeypatch):
    """A stored classifier's layout, and its features from OpenVINO in single precision and from torch."""
    photos, features = [Photo("", each) for each in pictures], []
    for device, precision in (("cpu", "f32"), (GPU, "auto")):
        monkeypatch.setenv("FEWPIX_DEVICE", device)
        monkeypatch.setenv("FEWPIX_PRECISION", precision)
        extractor = fewpix.load(ROOT / "tests/stored" / stored).extractor
        features.append(extractor.images(photos).astype(np.float32))
    return extractor.layout, *features


def test_the_subject_and_its_close_up_are_the_cpus(monkeypatch):
    layout, on_cpu, on_gpu = on_both("format2.fewpix", [scene(name, 9)[0] for name in SUBJECTS], monkeypatch)
    box = layout.sections[0].box
    np.testing.assert_allclose(on_gpu[:, box], on_cpu[:, box], atol=0.002)
    for name, columns in layout.columns.items():
        assert (unit(on_gpu[:, columns]) * unit(on_cpu[:, columns])).sum(1).min() > 0.995, name


@pytest.mark.parametrize("stored", ["format6.fewpix", "format3-tags.fewpix"])
def test_the_scores_of_anomalies_and_of_names_are_the_cpus(stored, monkeypatch):
    pictures = [tray(10), tray(12, without=0), tray(15, without=2, shift=(70, -40))]
    layout, on_cpu, on_gpu = on_both(stored, pictures, monkeypatch)
    scores = layout.sections[0].scores
    assert np.ptp(on_cpu[:, scores]) > 0.3
    np.testing.assert_allclose(on_gpu[:, scores], on_cpu[:, scores], atol=0.05)


def test_a_formula_over_a_large_batch_is_the_cpus_though_one_picture_overflowed():
    rng = np.random.default_rng(0)
    usual = rng.normal(size=(3, 64, 8))
    layers = (usual[:, None] + rng.normal(0, 0.3, (3, 40, 64, 8))).astype(np.float32)
    layers[:, 17] = np.nan
    background = Background(patch_tokens(list(usual))[::4].astype(np.float16), spread=0.2)
    tokens = bank_tokens(list(usual)).astype(np.float16)
    bank = PatchBank(tokens, Landmarks(tokens, np.ones(64, np.float32)))

    def formula(*layers):
        subject = find_subject(patch_tokens(layers), (8, 8), background)
        return [np.concatenate([subject.features, subject.box, find_anomaly(layers, bank).score], axis=1)]

    shapes, device = [(1, 64, 8)] * 3, torch.device(GPU.removeprefix("torch-"))
    (batch,) = TorchGraph(trace(formula, shapes), device)(*torch.from_numpy(layers).to(device))
    alone, finite = compile_formula(formula, shapes), np.arange(40) != 17
    expected = [alone(*each)[0] for each in layers.swapaxes(0, 1)[finite]]
    np.testing.assert_allclose(batch.cpu().numpy()[finite], expected, atol=1e-3)


def test_two_encoders_take_turns_on_the_device(tiny):
    backends, busy, clashes = [Encoder(find_weights(tiny), GPU).backend for _ in range(2)], threading.Lock(), []

    def occupy(*_):
        clashes.append(busy.locked())
        with busy:
            time.sleep(0.1)

    for backend in backends:
        backend._loaded.stages[0].register_forward_pre_hook(occupy)
    parallel_map(lambda backend: backend.images([np.asarray(picture("red", size=(32, 32)))]), backends)
    assert clashes == [False, False]


def test_half_precision_overflow_is_redone_in_single(tiny):
    backend, pixels = Encoder(find_weights(tiny), GPU).backend, [np.asarray(picture("red", size=(32, 32)))]
    backend._loaded.model.visual.conv1.weight.mul_(1e6)
    backend.half = False
    single, backend.half, finite = backend.images(pixels)[0].features, True, []
    backend._loaded.stages[-1].register_forward_hook(lambda _, __, given: finite.append(given[1].isfinite().all()))
    assert (backend.images(pixels)[0].features == single).all()
    assert finite == [False, True]


def test_a_gpu_neither_plans_nor_takes_exits(cli, tiny, examples, monkeypatch):
    seen = [picture(name, seed) for name in COLOURS for seed in range(200, 260)]
    from_cpu = fewpix.fit(examples, encoder=tiny, unlabelled=seen)
    monkeypatch.setenv("FEWPIX_DEVICE", GPU)
    on_gpu = fewpix.fit(examples, encoder=tiny, unlabelled=seen)
    assert (bool(from_cpu.model.exits), on_gpu.model.exits, on_gpu.report.saving) == (True, (), 1)
    assert list(from_cpu.predict(seen[::9])) == list(from_cpu.exact().predict(seen[::9]))


@pytest.mark.parametrize("message", ["CUDA out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_a_lone_photo_is_not_padded_and_a_full_gpu_hands_over_to_the_cpu(message, tiny, monkeypatch):
    backend, sizes = Encoder(find_weights(tiny), "torch-cpu").backend, []
    pixels = [np.asarray(picture("red", size=(32, 32)))]
    expected = backend.images(pixels)[0].features

    def fill_up(_, inputs):
        sizes.append(len(inputs[0]))
        if inputs[0].is_meta:
            raise RuntimeError(message)

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # which has no `meta` form
    backend._loaded.stages[0].register_forward_pre_hook(fill_up)
    backend._device = backend._placed_on = torch.device("meta")
    assert (backend.images(pixels)[0].features == expected).all()
    assert sizes == [1, 1]


def test_a_card_that_torch_counts_but_cannot_use_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: exec("raise RuntimeError('no kernel image is available')"))
    monkeypatch.setattr(devices, "_seen_gpu", lambda: "cuda")
    for name in ("_usable_gpu", "_fault_of"):
        monkeypatch.setattr(devices, name, getattr(devices, name).__wrapped__)
    monkeypatch.setenv("FEWPIX_DEVICE", "auto")
    assert devices.choose_device() == "cpu"
    monkeypatch.setenv("FEWPIX_DEVICE", "cuda")
    with pytest.raises(fewpix.FewpixError, match="the GPU cannot run torch"):
        devices.choose_device()
