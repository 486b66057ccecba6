"""Formulas of one row as graphs in which equal parts are shared."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

LEAVES = ("constant", "target", "score")

_serial = itertools.count()
_known: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _operator(name: str, reflected: bool = False) -> Callable[[Node, Any], Node]:
    return lambda a, b: apply(name, b, a) if reflected else apply(name, a, b)


class Node:
    """An operation, named as in NumPy or `scipy.special`, on other nodes; or a leaf."""

    def __init__(self, name: str, operands: tuple[Node, ...], number: float) -> None:
        self.name, self.operands, self.serial = name, operands, next(_serial)
        self.number = number  # A constant's value, or which target column or score it is.
        self.varies: bool = name == "score" or any(operand.varies for operand in operands)

    def equals(self, value: float) -> bool:
        return self.name == "constant" and self.number == value

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __gt__ = _operator("less"), _operator("less", True)

    def __neg__(self) -> Node:
        return self * -1


def _shared(name: str, operands: tuple[Node, ...], number: float) -> Node:
    key = (name, number, *(operand.serial for operand in operands))
    return _known.setdefault(key, Node(name, operands, number))


def leaf(name: str, number: float) -> Node:
    return _shared(name, (), float(number))


def as_node(value: Any) -> Node:
    return value if isinstance(value, Node) else leaf("constant", value)


def function_named(name: str) -> Any:
    if hasattr(np, name):
        return getattr(np, name)
    from scipy import special

    return getattr(special, name)


def apply(name: str, *values: Any) -> Node:
    """The node for an operation, simplified where that is plain."""
    operands = tuple(map(as_node, values))
    if all(operand.name == "constant" for operand in operands):
        return as_node(function_named(name)(*(operand.number for operand in operands)))
    if name in ("add", "multiply") and operands[0].name == "constant":
        operands = operands[::-1]
    first, last = operands[0], operands[-1]
    if name in ("add", "subtract") and last.equals(0):
        return first
    if name in ("multiply", "divide") and (last.equals(1) or first.equals(0)):
        return first
    if name == "multiply" and last.equals(0):
        return last
    if name == "add" and first is last:
        return first * 2
    if name == first.name == "multiply" and last.name == first.operands[1].name == "constant":
        return first.operands[0] * (first.operands[1] * last)
    if name == "where" and operands[1] is last:
        return last
    return _shared(name, operands, 0.0)


def in_order(roots: Iterable[Node], enters: Callable[[Node], bool] = bool) -> list[Node]:
    """Every node that the roots need, operands first. It looks inside those that it `enters`."""
    found: dict[int, Node] = {}
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node.serial not in found:
            found[node.serial] = node
            pending += node.operands if enters(node) else ()
    return [found[serial] for serial in sorted(found)]
