"""What a backend does, and which one this machine gets."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Protocol

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.layout import Layout
from fewpix.errors import FewpixError

Enough = Callable[[Array], bool]  # given a photo's features so far, whether it may stop here
Summary = Callable[[Array], Array]  # the last stage's map, `(positions, channels)`, to a vector to append

DEVICES = ("auto", "cpu", "cuda", "mps", "torch-cpu")


class Backend(Protocol):
    """Callers run up to `workers` calls at once, each on up to `batch_size` pictures."""

    batch_size: int
    workers: int

    @property
    def name(self) -> str:
        """The runtime, device and precision. It is part of every cache key."""

    @property
    def layout(self) -> Layout: ...

    @property
    def logit_scale(self) -> float: ...

    def images(self, pixels: Sequence[Array], enough: Enough | None, summary: Summary | None) -> list[Array]:
        """float16 features for each picture, which do not depend on the others in the call."""

    def texts(self, tokens: Array) -> Array: ...


def with_summary(features: Array, state: Array, summary: Summary | None) -> Array:
    if summary is None:
        return features
    positions = state if state.ndim == 2 else state.reshape(len(state), -1).T
    return np.concatenate([features, summary(positions).astype(features.dtype)])


def choose_device() -> str:
    """`FEWPIX_DEVICE`, or a GPU if there is one. torch is only imported where a driver suggests so."""
    chosen = os.environ.get("FEWPIX_DEVICE") or "auto"
    if chosen not in DEVICES:
        raise FewpixError(f"FEWPIX_DEVICE is '{chosen}'. Set it to one of {', '.join(DEVICES)}.")
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    gpu = chosen if chosen in ("cuda", "mps") else "mps" if apple else "cuda"
    if chosen == gpu or (chosen == "auto" and (apple or _has_nvidia_driver())):
        import torch

        if getattr(torch, gpu).is_available():
            return gpu
        if chosen == gpu:
            raise FewpixError(f"FEWPIX_DEVICE is '{gpu}', but torch finds no such GPU. Unset it to use the CPU.")
    return "cpu" if chosen == "auto" else chosen


@cache
def _has_nvidia_driver() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def has_fast_int8() -> bool:
    """Whether 8-bit arithmetic is this CPU's fastest: it needs AVX-512 VNNI, and Sapphire Rapids does bf16 faster."""
    features = getattr(import_module("numpy._core._multiarray_umath"), "__cpu_features__", {})
    return bool(features.get("AVX512VNNI") and not features.get("AVX512_SPR")) and not full_precision()


def full_precision() -> bool:
    chosen = os.environ.get("FEWPIX_PRECISION") or "auto"
    if chosen not in ("auto", "f32"):
        raise FewpixError(f"FEWPIX_PRECISION is '{chosen}'. Set it to auto or f32.")
    return chosen == "f32"
