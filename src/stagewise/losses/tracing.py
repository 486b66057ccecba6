"""Turn a NumPy function of rows into a graph, by calling it on a stand-in for one row."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from stagewise.losses.calculus import COMPOSITES, DERIVATIVES
from stagewise.losses.expressions import Node, apply, as_node, leaf

ROW_BY_ROW = (
    "the loss must work row by row: a row's value cannot use other rows, their number, or an "
    "array of rows from outside the function (work such numbers out beforehand, or pass "
    "sample_weight or offset)"
)
_REARRANGING = {np.stack, np.column_stack, np.concatenate, np.expand_dims, np.transpose, np.ravel}


def _unsupported(what: str) -> NoReturn:
    raise TypeError(
        f"the loss uses {what}, which cannot be differentiated automatically; use other "
        "operations, or give Custom(function, derivatives=...)"
    )


def _cells(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_cells(item) for item in value]
    return value.cells if isinstance(value, Traced) else value


def _operate(name: str, *values: Any) -> Node:
    operands = [as_node(value) for value in values]
    if name in COMPOSITES:
        return as_node(COMPOSITES[name](*operands))
    if name not in DERIVATIVES and any(operand.varies for operand in operands):
        _unsupported(name)
    return apply(name, *operands)


def _elementwise(name: str, *values: Any) -> "Traced":
    return Traced(np.frompyfunc(functools.partial(_operate, name), len(values), 1)(*_cells(values)))


class Traced(NDArrayOperatorsMixin):
    """An array of nodes whose axis of rows has length 1."""

    def __init__(self, cells: Any) -> None:
        self.cells = np.asarray(cells, object)
        self.shape, self.ndim = self.cells.shape, self.cells.ndim
        if 1 not in self.shape:
            raise ValueError(ROW_BY_ROW)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce":
            return self._reduce(ufunc.__name__, options.get("axis", 0), options.get("keepdims"))
        if method != "__call__" or set(options) - {"out"}:
            _unsupported(f"{ufunc.__name__} with options")
        if ufunc is np.matmul and np.ndim(inputs[1]) == 1:
            return (inputs[0] * inputs[1]).sum(-1)
        result = _elementwise(ufunc.__name__, *inputs)
        for out in options.get("out", ()):
            if isinstance(out, Traced):
                out.cells[...] = result.cells
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if function in _REARRANGING:
            return Traced(function(*_cells(args), **options))
        if function is np.where and len(args) == 3:
            return _elementwise(name, *args)
        if function in (np.zeros_like, np.ones_like):
            return self * 0 + (function is np.ones_like)
        if function is np.take_along_axis:
            return args[0][[0], args[1][:, 0]][:, None]
        if name in ("sum", "mean", "max", "min", "clip") and args[0] is self:
            return getattr(self, name)(*args[1:], **options)
        _unsupported(f"np.{name}")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _unsupported("a function that turns its input into an array (np.asarray, logsumexp)")

    def __bool__(self) -> NoReturn:
        _unsupported("Python's if, and, or, max or min on an array in place of np.where")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        _unsupported(f"the array attribute {name}")

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator["Traced"]:
        return map(Traced, self.cells)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) == 2 and isinstance(parts[1], Traced):  # f[np.arange(len(y)), y]
            return _elementwise("where", parts[1][:, None] == range(self.shape[1]), self, 0).sum(1)
        if any(isinstance(part, Traced) for part in parts):
            _unsupported("a mask as an index in place of np.where")
        return Traced(self.cells[index])

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        _unsupported("assignment into an array in place of np.where")

    @property
    def T(self) -> "Traced":
        return Traced(self.cells.T)

    def reshape(self, *shape: Any) -> "Traced":
        return Traced(self.cells.reshape(*shape))

    def astype(self, dtype: Any) -> "Traced":
        kind = np.dtype(dtype).kind
        if kind == "b":
            return _elementwise("not_equal", self, 0)
        return _elementwise("positive" if kind == "f" else "trunc", self)

    def clip(self, min: Any = None, max: Any = None) -> "Traced":
        raised = self if min is None else _elementwise("maximum", self, min)
        return raised if max is None else _elementwise("minimum", raised, max)

    def _reduce(self, name: str, axis: int | None = None, keepdims: Any = False) -> "Traced":
        if axis is None:
            raise ValueError(ROW_BY_ROW)
        combine = np.frompyfunc(functools.partial(_operate, name), 2, 1)
        return Traced(combine.reduce(self.cells, axis, keepdims=bool(keepdims)))

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self.sum(axis, keepdims) / self.shape[axis or 0]

    sum = functools.partialmethod(_reduce, "add")
    max = functools.partialmethod(_reduce, "maximum")
    min = functools.partialmethod(_reduce, "minimum")


def trace(function: Callable[..., Any], n_columns: int, n_scores: int) -> Node:
    """The graph of `function(y, f)`, where each is a vector unless it has several columns."""

    def stand_in(name: str, count: int) -> Traced:
        leaves = [leaf(name, number) for number in range(count)]
        return Traced([leaves] if count > 1 else leaves)

    result = function(stand_in("target", n_columns), stand_in("score", n_scores))
    if not isinstance(result, Traced) or result.shape != (1,):
        raise ValueError(ROW_BY_ROW)
    return as_node(result.cells[0])
