"""Write an ONNX graph as arithmetic."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

_ML = "ai.onnx.ml"
# The first in which trees hold doubles, and the standard set of the same release.
_OPERATOR_SETS = {_ML: 5, "": 21}
_ML_OPERATORS = "TreeEnsemble", "LabelEncoder"
_ROWS = "rows"


@dataclass(frozen=True)
class Value:
    """A tensor with a row for each row of the input. Numbers beside it take its type."""

    graph: "Graph"
    name: str
    dtype: DTypeLike = np.float64

    def apply(self, operator: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Value":
        operands = [self, *map(self._alike, others)]
        return self.graph.node(operator, operands, dtype or self.dtype, **attributes)[0]

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __floordiv__(self, other: int) -> "Value":
        return (self / other).apply("Floor")

    def __mod__(self, other: int) -> "Value":
        return self - self // other * other

    def compare(self, operator: str, *others: Any) -> "Value":
        return self.apply(operator, *others, dtype=bool)

    def replaced(self, where: "Value", other: Any) -> "Value":
        return where.apply("Where", self._alike(other), self, dtype=self.dtype)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self.apply("Cast", dtype=dtype, to=_element_type(dtype))

    def columns(self, positions: ArrayLike) -> "Value":
        """As NumPy's `[:, positions]`."""
        return self.apply("Gather", self._whole(positions), axis=1)

    def along_columns(self, operator: str, **attributes: Any) -> "Value":
        """For the operators that take their axes as an operand."""
        return self.apply(operator, self._whole([1]), **attributes)

    def rows_of(self, table: Any) -> "Value":
        """As NumPy's `table[self]`."""
        return self.graph.constant(table).apply("Gather", self)

    def look_up(self, keys: Any, numbers: ArrayLike, absent: int) -> "Value":
        """The number that goes with each value among the keys."""
        return self.apply(
            "LabelEncoder",
            dtype=np.int64,
            keys_tensor=np.array(keys, self.dtype),
            values_tensor=np.array(numbers, np.int64),
            default_tensor=np.array([absent], np.int64),
        )

    def sorted(self, width: int) -> list["Value"]:
        """Each row in rising order, and where its values came from."""
        operands = [self, self._whole([width])]
        return self.graph.node("TopK", operands, self.dtype, np.int64, largest=0)

    def _alike(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)

    def _whole(self, numbers: ArrayLike) -> "Value":
        return self.graph.constant(numbers, np.int64)


def side_by_side(values: list[Value]) -> Value:
    return values[0].apply("Concat", *values[1:], axis=1) if len(values) > 1 else values[0]


class Graph:
    """`reserved` are the names of the user's columns, which no other tensor may take."""

    def __init__(self, reserved: list[str]) -> None:
        self._reserved, self._numbers = set(reserved), count()
        self._graph = helper.make_graph([], "stagewise", [], [])

    def free_name(self, name: str) -> str:
        while name in self._reserved:
            name += "_"
        return name

    def input(self, name: str, dtype: DTypeLike, shape: tuple[int, ...], meaning: str) -> Value:
        described = helper.make_tensor_value_info(name, _element_type(dtype), [_ROWS, *shape])
        described.doc_string = meaning
        self._graph.input.append(described)
        return Value(self, name, dtype)

    def output(self, name: str, value: Value, shape: tuple[int, ...]) -> None:
        name, kind = self.free_name(name), _element_type(value.dtype)
        self._graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, [_ROWS, *shape]))

    def constant(self, values: Any, dtype: DTypeLike | None = None) -> Value:
        array, name = np.asarray(values, dtype), self._new_name("constant")
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return Value(self, name, array.dtype)

    def node(
        self, operator: str, operands: list[Value], *dtypes: DTypeLike, **attributes: Any
    ) -> list[Value]:
        """A result for each of `dtypes`. Attributes that are arrays become tensors."""
        results = [Value(self, self._new_name(operator), dtype) for dtype in dtypes]
        attributes = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        sources, targets = ([value.name for value in values] for values in (operands, results))
        domain = _ML if operator in _ML_OPERATORS else None
        node = helper.make_node(operator, sources, targets, domain=domain, **attributes)
        self._graph.node.append(node)
        return results

    def model(self, properties: dict[str, str]) -> onnx.ModelProto:
        sets = [helper.make_opsetid(*item) for item in _OPERATOR_SETS.items()]
        model = helper.make_model_gen_version(
            self._graph, opset_imports=sets, producer_name="stagewise"
        )
        helper.set_model_props(model, properties)
        return model

    def _new_name(self, stem: str) -> str:
        return self.free_name(f"{stem}_{next(self._numbers)}")


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
