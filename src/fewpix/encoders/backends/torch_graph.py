"""Running a formula's ONNX graph in torch, so that what is written once for graph values also runs on a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

_CHUNK = 16  # pictures at a time, which bounds the memory


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda values, axes, keepdims: function(values, axes, bool(keepdims))


def _cast(values: Tensor, to: int) -> Tensor:
    return values.to(getattr(torch, helper.tensor_dtype_to_np_dtype(to).name))


def _layer_norm(values: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return functional.layer_norm(values, weight.shape, weight, bias, epsilon)


def _along(values: Tensor, index: Any, axis: int) -> Tensor:
    return values[(*[slice(None)] * axis, index)]


# Each takes a node's inputs, and its attributes by name, in the forms in which `graph.Value` writes them.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": _cast,
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Div": torch.div,
    "Exp": torch.exp,
    "Gather": _along,
    "Gelu": lambda values, approximate: functional.gelu(values, approximate=approximate.decode()),
    "Identity": lambda values: values,
    "LayerNormalization": _layer_norm,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": torch.reshape,
    "Slice": lambda values, starts, stops, axes: _along(values, slice(starts[0], stops[0]), axes[0]),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "TopK": lambda values, counts: values.topk(counts[0]),
    "Transpose": lambda values, perm: values.permute(perm),
    "Unsqueeze": lambda values, axes: values.unsqueeze(axes[0]),
}


def _constant(array: Any, device: torch.device) -> Any:
    """Constants of 64-bit integers are axes, shapes and counts, which torch takes as plain numbers."""
    return array.tolist() if array.dtype == np.int64 else torch.tensor(array, device=device)


class TorchGraph:
    """From a graph for one picture. Its inputs and outputs here have a batch of any size in place of that one."""

    def __init__(self, model: Any, device: torch.device) -> None:
        graph = model.graph
        self._inputs, self._outputs = ([each.name for each in ends] for ends in (graph.input, graph.output))
        self._constants = {each.name: _constant(numpy_helper.to_array(each), device) for each in graph.initializer}
        self._nodes = [
            (node, {each.name: helper.get_attribute_value(each) for each in node.attribute}) for node in graph.node
        ]
        self._last_reader = {name: node for node, _ in self._nodes for name in node.input}

    def __call__(self, *batches: Tensor) -> list[Tensor]:
        results: list[Tensor] = torch.vmap(self._for_one, chunk_size=_CHUNK)(*batches)
        return results

    def _for_one(self, *inputs: Tensor) -> list[Tensor]:
        values = self._constants | {name: each[None] for name, each in zip(self._inputs, inputs, strict=True)}
        for node, attributes in self._nodes:
            results = _OPERATORS[node.op_type](*(values[name] if name else None for name in node.input), **attributes)
            values.update(zip(node.output, results if len(node.output) > 1 else [results], strict=True))
            for name in node.input:
                if self._last_reader[name] is node:
                    values.pop(name, None)
        return [values[name][0] for name in self._outputs]
