"""Building ONNX graphs from NumPy-style code.

A `Value` records what is done to it, so a formula written for arrays also writes its own graph.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 20  # the first with Gelu
_IR_VERSION = 9
_END = np.iinfo(np.int64).max
_OPERATORS = {
    np.add: "Add",
    np.exp: "Exp",
    np.floor: "Floor",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.rint: "Round",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.true_divide: "Div",
}
_COMPARISONS = {np.greater_equal: "GreaterOrEqual", np.less: "Less"}

Shape = Sequence[int | str]


def integers(*values: int) -> Any:
    return np.array(values, np.int64)


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "fewpix", [], []),
            producer_name="fewpix",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        self._names = 0

    def _new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Any:
        self._model.graph.input.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Value(self, name, dtype)

    def constant(self, values: Any) -> Any:
        array, name = np.asarray(values), self._new_name()
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return Value(self, name, array.dtype)

    def apply(self, operator: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any) -> Any:
        """One node's first output, by default of its first input's type. `None` skips an optional input."""
        return self.apply_for_many(1, operator, *inputs, dtype=dtype, **attributes)[0]

    def apply_for_many(
        self, count: int, operator: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> list[Any]:
        values = [each if each is None or isinstance(each, Value) else self.constant(each) for each in inputs]
        sources = ["" if value is None else value.name for value in values]
        results = [self._new_name() for _ in range(count)]
        self._model.graph.node.append(helper.make_node(operator, sources, results, **attributes))
        return [Value(self, name, dtype or values[0].dtype) for name in results]  # type: ignore[union-attr]

    def include(self, model: Any, *inputs: Any) -> list[Any]:
        """Add a copy of another model's graph, fed from `inputs`. Returns its outputs, which must be float32."""
        inner = onnx.compose.add_prefix_graph(model.graph, f"{self._new_name()}/")
        for node in inner.node:
            del node.metadata_props[:]  # torch leaves stack traces here, which would give away the user's paths
        for declared, value in zip(inner.input, inputs, strict=True):
            self._model.graph.node.append(helper.make_node("Identity", [value.name], [declared.name]))
        self._model.graph.node.extend(inner.node)
        self._model.graph.initializer.extend(inner.initializer)
        return [Value(self, output.name, np.float32) for output in inner.output]

    def finish(self, outputs: Mapping[str, Any], shapes: Mapping[str, Shape] | None = None) -> Any:
        """The `onnx.ModelProto` with these outputs."""
        for name, value in outputs.items():
            self._model.graph.node.append(helper.make_node("Identity", [value.name], [name]))
            declared = helper.make_tensor_value_info(name, _element_type(value.dtype), (shapes or {}).get(name))
            self._model.graph.output.append(declared)
        return self._model


def trace(formula: Callable[..., Sequence[Any]], shapes: Sequence[Shape]) -> Any:
    """The `onnx.ModelProto` of a formula that takes float32 values of these shapes."""
    graph = Graph()
    results = formula(*(graph.input(f"input{number}", np.float32, shape) for number, shape in enumerate(shapes)))
    return graph.finish({f"output{number}": result for number, result in enumerate(results)})


class Value(NDArrayOperatorsMixin):
    """A tensor in a graph, with the part of `np.ndarray`'s interface that fewpix's formulas use."""

    def __init__(self, graph: Graph, name: str, dtype: DTypeLike) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def _like(self, other: Any) -> Any:
        return other if isinstance(other, Value) else np.asarray(other, self.dtype)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **options: Any) -> Any:
        if function in _COMPARISONS:
            return self.graph.apply(_COMPARISONS[function], *map(self._like, operands), dtype=np.bool_)
        return self.graph.apply(_OPERATORS[function], *map(self._like, operands))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        return self.graph.apply("Concat", *map(self._like, arguments[0]), axis=options.get("axis", 0))

    def __getitem__(self, index: Any) -> Any:
        """Slices without steps, whole numbers and `None`, from the first axis on."""
        result, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, int):
                result = self.graph.apply("Gather", result, np.int64(part), axis=axis)
                continue
            if part is None:
                result = self.graph.apply("Unsqueeze", result, integers(axis))
            elif part != slice(None):
                start, stop = part.start or 0, _END if part.stop is None else part.stop
                result = self.graph.apply("Slice", result, integers(start), integers(stop), integers(axis))
            axis += 1
        return result

    def astype(self, dtype: DTypeLike) -> Any:
        return self.graph.apply("Cast", self, dtype=dtype, to=_element_type(dtype))

    def reshape(self, *shape: int) -> Any:
        return self.graph.apply("Reshape", self, integers(*shape))

    def transpose(self, *axes: int) -> Any:
        return self.graph.apply("Transpose", self, perm=axes)

    def take(self, indices: Any, axis: int = 0) -> Any:
        return self.graph.apply("Gather", self, indices, axis=axis)

    def top(self, count: int) -> tuple[Any, Any]:
        """The largest values along the last axis, in falling order, and their positions."""
        values, positions = self.graph.apply_for_many(2, "TopK", self, integers(count))
        return values, Value(self.graph, positions.name, np.int64)

    def clip(self, min: float | None = None, max: float | None = None) -> Any:
        return self.graph.apply("Clip", self, *(None if edge is None else self._like(edge) for edge in (min, max)))

    def _reduce(self, operator: str, axis: int, keepdims: bool) -> Any:
        return self.graph.apply(operator, self, integers(axis), keepdims=int(keepdims))

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMean", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMax", axis, keepdims)

    def min(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMin", axis, keepdims)
