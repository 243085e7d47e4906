"""Which device and precision this machine gets."""

import contextlib
import ctypes
import logging
import os
import platform
import sys
from functools import cache

from fewpix.encoders.weights import TORCH_MODULES
from fewpix.errors import FewpixError, install_hint, is_installed, require
from fewpix.files import cache_folder, write_text

log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "cuda", "mps", "torch-cpu")
_LEAST_FREE_BYTES = 2_500_000_000  # for SigLIP 2's two towers and a batch


def choose_device() -> str:
    """`FEWPIX_DEVICE`, or a GPU if there is one. torch is only imported where a driver suggests so."""
    chosen = os.environ.get("FEWPIX_DEVICE") or "auto"
    if chosen not in DEVICES:
        raise FewpixError(f"FEWPIX_DEVICE is '{chosen}'. Set it to one of {', '.join(DEVICES)}.")
    if chosen == "auto":
        return _usable_gpu() or "cpu"
    if chosen != "cpu":
        require("torch", *TORCH_MODULES, purpose=f"FEWPIX_DEVICE={chosen}")
    if chosen in ("cuda", "mps") and (fault := _fault_of(chosen)):
        raise FewpixError(f"FEWPIX_DEVICE is '{chosen}', but {fault}. Unset it to use the CPU.")
    return chosen


@cache
def _usable_gpu() -> str | None:
    if (gpu := _seen_gpu()) is None:
        return None
    if not is_installed(*TORCH_MODULES):
        _mention_idle_gpu()
        return None
    if fault := _fault_of(gpu):
        log.warning("Running on the CPU: %s.", fault)
        return None
    return gpu


@cache
def _fault_of(gpu: str) -> str | None:
    """torch counts a card that is too old for its kernels, or too full for a model, as available."""
    import torch

    if not getattr(torch, gpu).is_available():
        return "torch finds no such GPU"
    try:
        ones = torch.ones(8, 8, dtype=torch.float16, device=gpu)
        (ones @ ones).sum().item()
        free = torch.cuda.mem_get_info()[0] if gpu == "cuda" else _LEAST_FREE_BYTES
    except RuntimeError as error:
        return f"the GPU cannot run torch ({str(error).strip().splitlines()[0]})"
    return None if free >= _LEAST_FREE_BYTES else f"the GPU has only {free / 1e9:.1f} GB free"


def _seen_gpu() -> str | None:
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "mps"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda" if driver.cuInit(0) == 0 else None


def _mention_idle_gpu() -> None:
    """Once on each machine, as long as the cache keeps its note."""
    note = cache_folder() / "gpu-mentioned"
    if not note.exists():
        log.warning("Running on the CPU: this computer's GPU needs the 'torch' extra. %s", install_hint("torch"))
        with contextlib.suppress(OSError, FewpixError):
            write_text(note, "")


def full_precision() -> bool:
    chosen = os.environ.get("FEWPIX_PRECISION") or "auto"
    if chosen not in ("auto", "f32"):
        raise FewpixError(f"FEWPIX_PRECISION is '{chosen}'. Set it to auto or f32.")
    return chosen == "f32"
