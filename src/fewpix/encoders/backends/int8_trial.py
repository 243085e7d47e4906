"""Whether 8-bit arithmetic pays on this CPU, from a short trial whose result is kept in the cache."""

import contextlib
import hashlib
import os
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from fewpix.arrays import Array
from fewpix.encoders.backends.openvino import CompiledModel, best_precision
from fewpix.encoders.backends.quantise import quantise
from fewpix.errors import FewpixError
from fewpix.files import cache_folder, write_text

# Without VNNI, two products are summed in 16 bits, which overflows unless the weights have only seven.
_WEIGHT_BITS = (8, 7)
_TOKENS, _WIDTH = 196, 384
_ROUNDS = 12
_LEAST_SPEED_UP = 1.1
_MOST_ERROR = 0.05  # relative; rounding alone gives about 0.02


def weight_bits() -> int | None:
    """How many bits the weights can have beside 8-bit activations. `None` where floating point is as fast."""
    core = openvino.Core()
    about_cpu = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    limits = [os.environ.get(name) for name in ("ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA")]
    machine = hashlib.sha256(ascii((openvino.__version__, about_cpu, limits)).encode()).hexdigest()[:32]
    return _remembered(cache_folder() / "encoders" / "int8-trials" / machine)


@cache
def _remembered(note: Path) -> int | None:
    with contextlib.suppress(OSError, ValueError):
        if (bits := int(note.read_text())) in (0, *_WEIGHT_BITS):
            return bits or None
    found = run_trial()
    with contextlib.suppress(OSError, FewpixError):
        write_text(note, str(found or 0))
    return found


def run_trial() -> int | None:
    """The most bits that give a transformer's MLP the right answer, if that is also faster."""
    core, rng = openvino.Core(), np.random.default_rng(0)
    tokens = rng.normal(size=(_TOKENS, _WIDTH)).astype(np.float32)
    model = _mlp(rng)
    usual = CompiledModel(core, model, best_precision())
    (expected,) = usual(tokens)
    for bits in _WEIGHT_BITS:
        quantise(quantised := model.clone(), [tokens[None]], bits)
        try:
            quick = CompiledModel(core, quantised, best_precision())
        except RuntimeError:  # this CPU's plugin has no such kernels
            return None
        if np.linalg.norm(quick(tokens)[0] - expected) <= _MOST_ERROR * np.linalg.norm(expected):
            # In turns, and the best of each, so that other programs' load does not decide.
            slow, fast = np.min([[_seconds(each, tokens) for each in (usual, quick)] for _ in range(_ROUNDS)], axis=0)
            return bits if slow >= _LEAST_SPEED_UP * fast else None
    return None


def _mlp(rng: np.random.Generator) -> Any:
    """Its weights are spread evenly over their range, so that any overflow shows."""
    up, down = (rng.uniform(-0.1, 0.1, shape) for shape in ((4 * _WIDTH, _WIDTH), (_WIDTH, 4 * _WIDTH)))
    tokens = ops.parameter([1, _TOKENS, _WIDTH], np.float32)
    hidden = ops.gelu(ops.matmul(tokens, ops.constant(up.astype(np.float32)), False, True), "erf")
    return openvino.Model([ops.matmul(hidden, ops.constant(down.astype(np.float32)), False, True)], [tokens])


def _seconds(model: CompiledModel, tokens: Array) -> float:
    started = time.perf_counter()
    model(tokens)
    return time.perf_counter() - started
