"""Rewriting an OpenVINO model's linear layers as 8-bit integer arithmetic. docs/methods.md states the method.

Each layer becomes a 1 × 1 convolution, since OpenVINO has fast 8-bit kernels for those on every x86 CPU, and for
matrix products only on CPUs with VNNI.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from fewpix.arrays import Array

_LEVELS = 255
_SMOOTHING = 0.6  # SmoothQuant's α: how much of a channel's range is moved from its activations to its weights
_HEADROOM = 1.3  # on a fixed range, for photos that go beyond the calibration pictures
_GELU_MINIMUM, _GELU_ZERO = -0.17, 32  # GELU is never far below zero, so few codes are spent there


@dataclass(frozen=True)
class _Range:
    """What a layer's input spanned during calibration, for each channel."""

    low: Array
    high: Array


def with_weights_by_output(model: Any) -> Any:
    """Store each linear layer's weight as `(outputs, inputs)`, the order that the CPU plugin runs."""
    for layer in _linear_layers(model):
        if not layer.get_attributes()["transpose_b"]:
            weight = ops.constant(np.ascontiguousarray(_weight(layer)))
            layer.output(0).replace(ops.matmul(layer.input_value(0), weight, False, True).output(0))
    return model


def quantise(model: Any, inputs: Sequence[Array], weight_bits: int) -> list[Array]:
    """Change `model` in place, calibrated on `inputs`. Returns what its first output was for each, to feed the next."""
    layers = [layer for layer in _linear_layers(model) if np.prod(list(layer.input_value(0).shape)[:-1]) > 1]
    outputs, ranges = _calibrate(model, layers, inputs)
    for layer, seen in zip(layers, ranges, strict=True):
        _rewrite(layer, seen, weight_bits)
    return outputs


def _linear_layers(model: Any) -> list[Any]:
    products = (node for node in model.get_ordered_ops() if node.get_type_name() == "MatMul")
    return [
        node
        for node in products
        if not node.get_attributes()["transpose_a"]
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and len(node.input_value(1).shape) == 2
    ]


def _weight(layer: Any) -> Array:
    weight = np.asarray(layer.input_value(1).get_node().get_data(), np.float32)
    return weight if layer.get_attributes()["transpose_b"] else weight.T


def _calibrate(model: Any, layers: list[Any], inputs: Sequence[Array]) -> tuple[list[Array], list[_Range]]:
    probes = [model.get_results()[0].input_value(0)]
    for layer in layers:
        tokens = layer.input_value(0)
        axes = list(range(len(tokens.shape) - 1))
        probes += [ops.reduce_min(tokens, axes).output(0), ops.reduce_max(tokens, axes).output(0)]
    probed = openvino.Model(probes, model.get_parameters())
    compiled = openvino.Core().compile_model(probed, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs, *extremes = zip(*(compiled(each).to_tuple() for each in inputs), strict=True)
    pairs = zip(extremes[::2], extremes[1::2], strict=True)
    return list(outputs), [_Range(np.min(lows, axis=0), np.max(highs, axis=0)) for lows, highs in pairs]


def _rewrite(layer: Any, seen: _Range, weight_bits: int) -> None:
    """A layer that widens reads normalised tokens, whose range is steady. The others meet outliers."""
    weight, tokens = _weight(layer), layer.input_value(0)
    bias, replaced = _following_bias(layer)
    steps, token_steps = _smoothing(weight, seen), None
    if len(weight) > weight.shape[1]:
        codes, steps, zeros = _fixed_codes(tokens, steps, seen)
    else:
        codes, token_steps, zeros = _per_token_codes(tokens, steps)

    weight_steps = np.abs(weight * steps).max(1, keepdims=True) / (2 ** (weight_bits - 1) - 1) + 1e-20
    weight_codes = np.rint(weight * steps / weight_steps)
    offset = -(weight_codes * weight_steps) @ zeros
    shape = list(replaced.shape)
    if token_steps is None:
        result = _product(codes, weight_codes, weight_steps, offset + bias, shape)
    else:
        result = _product(codes, weight_codes, weight_steps, offset, shape)
        result = ops.add(ops.multiply(result, token_steps), _constant(bias))
    replaced.replace(result.output(0))


def _following_bias(layer: Any) -> tuple[Array, Any]:
    """The layer's bias, and the output at which it has been added."""
    width = layer.output(0).shape[-1]
    readers = [target.get_node() for target in layer.output(0).get_target_inputs()]
    if len(readers) == 1 and readers[0].get_type_name() == "Add":
        for source in (value.get_node() for value in readers[0].input_values()):
            if source.get_type_name() == "Constant" and source.get_data().size == width:
                return np.asarray(source.get_data(), np.float32).ravel(), readers[0].output(0)
    return np.zeros(width, np.float32), layer.output(0)


def _smoothing(weight: Array, seen: _Range) -> Array:
    """Each channel's step, relative to the finest."""
    spans, norms = seen.high - seen.low, np.linalg.norm(weight, axis=0)
    spans, norms = np.maximum(spans, np.median(spans) + 1e-6), np.maximum(norms, 0.1 * np.median(norms) + 1e-12)
    steps = spans**_SMOOTHING / norms ** (1 - _SMOOTHING)
    return np.asarray(steps / steps.min())


def _fixed_codes(tokens: Any, relative_steps: Array, seen: _Range) -> tuple[Any, Array, Array]:
    """The tokens as codes from 0 to 255, with each channel's step and its code for zero."""
    steps = relative_steps * (((seen.high - seen.low) / relative_steps).max() + 1e-6) * _HEADROOM / _LEVELS
    zeros = np.rint(_LEVELS / 2 - (seen.low + seen.high) / 2 / steps)
    shape = (*[1] * (len(tokens.shape) - 1), -1)
    return _codes(tokens, (-zeros * steps).reshape(shape), ((_LEVELS - zeros) * steps).reshape(shape)), steps, zeros


def _per_token_codes(tokens: Any, steps: Array) -> tuple[Any, Any, Array]:
    """The tokens as codes, the further factor on each token's steps, and each channel's code for zero."""
    smoothed = ops.multiply(tokens, _constant(1 / steps))
    if tokens.get_node().get_type_name() == "Gelu":
        zero, sizes = _GELU_ZERO, smoothed
        least = -_GELU_MINIMUM / np.median(steps) * (_LEVELS - zero) / zero
    else:
        zero, sizes, least = _LEVELS // 2 + 1, ops.absolute(smoothed), 1e-6
    largest = ops.maximum(ops.reduce_max(sizes, [-1], keep_dims=True), _constant(least))
    token_steps = ops.multiply(largest, _constant(1 / (_LEVELS - zero)))
    scaled = ops.multiply(smoothed, ops.divide(_constant(1), token_steps))
    return _codes(scaled, -zero, _LEVELS - zero), token_steps, np.full(len(steps), zero)


def _codes(values: Any, low: Array | int, high: Array | int) -> Any:
    return ops.fake_quantize(values, _constant(low), _constant(high), _constant(0), _constant(_LEVELS), _LEVELS + 1)


def _product(codes: Any, weight_codes: Array, weight_steps: Array, bias: Array, shape: list[int]) -> Any:
    kernel = ops.convert(ops.constant(weight_codes.astype(np.int8)[:, :, None, None]), "f32")
    kernel = ops.multiply(kernel, _constant(weight_steps[:, :, None, None]))
    row = ops.transpose(ops.reshape(codes, [1, 1, -1, weight_codes.shape[1]], False), [0, 3, 1, 2])
    result = ops.add(ops.convolution(row, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), _constant(bias.reshape(1, -1, 1, 1)))
    return ops.reshape(ops.transpose(result, [0, 2, 3, 1]), shape, False)


def _constant(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.float32))
