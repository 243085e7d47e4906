"""Which device and precision this machine gets."""

import contextlib
import ctypes
import logging
import os
import platform
import sys
from functools import cache
from importlib import import_module

from fewpix.encoders.weights import TORCH_MODULES
from fewpix.errors import FewpixError, install_hint, is_installed, require
from fewpix.files import cache_folder, write_text

log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "cuda", "mps", "torch-cpu")


def choose_device() -> str:
    """`FEWPIX_DEVICE`, or a GPU if there is one. torch is only imported where a driver suggests so."""
    chosen = os.environ.get("FEWPIX_DEVICE") or "auto"
    if chosen not in DEVICES:
        raise FewpixError(f"FEWPIX_DEVICE is '{chosen}'. Set it to one of {', '.join(DEVICES)}.")
    if chosen == "auto":
        return _usable_gpu() or "cpu"
    if chosen != "cpu":
        require("torch", *TORCH_MODULES, purpose=f"FEWPIX_DEVICE={chosen}")
    if chosen in ("cuda", "mps") and not _torch_finds(chosen):
        raise FewpixError(f"FEWPIX_DEVICE is '{chosen}', but torch finds no such GPU. Unset it to use the CPU.")
    return chosen


def _usable_gpu() -> str | None:
    gpu = _seen_gpu()
    if gpu and not is_installed(*TORCH_MODULES):
        _mention_idle_gpu()
        return None
    return gpu if gpu and _torch_finds(gpu) else None


def _torch_finds(gpu: str) -> bool:
    import torch

    return bool(getattr(torch, gpu).is_available())


@cache
def _seen_gpu() -> str | None:
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "mps"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda" if driver.cuInit(0) == 0 else None


@cache
def _mention_idle_gpu() -> None:
    """Once on each machine, as long as the cache keeps its note."""
    note = cache_folder() / "gpu-mentioned"
    if not note.exists():
        log.warning("Running on the CPU: this computer's GPU needs the 'torch' extra. %s", install_hint("torch"))
        with contextlib.suppress(OSError, FewpixError):
            write_text(note, "")


def has_fast_int8() -> bool:
    """Whether 8-bit arithmetic is this CPU's fastest: it needs AVX-512 VNNI, and Sapphire Rapids does bf16 faster."""
    features = getattr(import_module("numpy._core._multiarray_umath"), "__cpu_features__", {})
    return bool(features.get("AVX512VNNI") and not features.get("AVX512_SPR")) and not full_precision()


def full_precision() -> bool:
    chosen = os.environ.get("FEWPIX_PRECISION") or "auto"
    if chosen not in ("auto", "f32"):
        raise FewpixError(f"FEWPIX_PRECISION is '{chosen}'. Set it to auto or f32.")
    return chosen == "f32"
