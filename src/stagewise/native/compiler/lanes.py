"""Lanes as LLVM's generic vectors, and the instructions for their operations."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model, type_callable

from stagewise.native import lanes as declared
from stagewise.native.compiler.site import Site, emits, implement

_INT = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.count))


def _sized(dtype: Any, count: Any) -> Lanes | None:
    return Lanes(dtype, count.literal_value) if isinstance(count, types.IntegerLiteral) else None


def _shuffle(site: Site, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(picks)), picks)
    return site.builder.shuffle_vector(first, second, mask)


def _as_lanes(site: Site, position: int, value: Any, lanes: Lanes) -> Any:
    """Operand number `position` as `lanes`: a scalar is cast and repeated."""
    if isinstance(site.operands[position], Lanes):
        return value
    item = site.context.cast(site.builder, value, site.operands[position], lanes.dtype)
    empty = ir.Constant(site.context.get_value_type(lanes), None)
    first = site.builder.insert_element(empty, item, _INT(0))
    return _shuffle(site, first, empty, [0] * lanes.count)


def _lanes_among(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _define(operations: list[Any], integer: str, real: str = "", comparison: str = "") -> None:
    def typer(left: Any, right: Any) -> Lanes | None:
        lanes: Lanes | None = _lanes_among(left, right)
        return Lanes(types.boolean, lanes.count) if lanes and comparison else lanes

    def emit(site: Site, left: Any, right: Any) -> Any:
        lanes = _lanes_among(*site.operands)
        instruction = getattr(site.builder, real if lanes.dtype in types.real_domain else integer)
        pair = _as_lanes(site, 0, left, lanes), _as_lanes(site, 1, right, lanes)
        return instruction(comparison, *pair) if comparison else instruction(*pair)

    for operation in operations:
        type_callable(operation)(lambda _: typer)
        implement(operation, emit, Lanes, Lanes)
        implement(operation, emit, Lanes, types.Number)
        implement(operation, emit, types.Number, Lanes)


_define([operator.add, operator.iadd], "add", "fadd")
_define([operator.sub, operator.isub], "sub", "fsub")
_define([operator.mul, operator.imul], "mul", "fmul")
_define([operator.truediv], "", "fdiv")
_define([operator.and_, operator.iand], "and_")
_define([operator.or_, operator.ior], "or_")
_define([operator.xor, operator.ixor], "xor")
_define([operator.lshift], "shl")
_define([operator.rshift], "lshr")
for _operation, _sign in (operator.eq, "=="), (operator.gt, ">"), (operator.ge, ">="):
    _define([_operation], "icmp_signed", "fcmp_ordered", _sign)  # Bytes too compare as signed.


def _absolute(site: Site, lanes: Any) -> Any:
    kind = site.result
    return site.call(f"llvm.fabs.v{kind.count}f{kind.dtype.bitwidth}", lanes.type, lanes)


type_callable(abs)(lambda _: lambda lanes: _lanes_among(lanes))
implement(abs, _absolute, Lanes)


@emits(declared.load, lambda span, start, count: _sized(span.dtype, count))
def _load(site: Site, span: Any, start: Any, count: Any) -> Any:
    address = site.element(span, start, site.result.count)
    vector = site.context.get_value_type(site.result)
    return site.builder.load(site.builder.bitcast(address, vector.as_pointer()), align=1)


@emits(declared.store, lambda span, start, lanes: types.none if span.dtype == lanes.dtype else None)
def _store(site: Site, span: Any, start: Any, lanes: Any) -> None:
    address = site.element(span, start, lanes.type.count)
    site.builder.store(lanes, site.builder.bitcast(address, lanes.type.as_pointer()), align=1)


@emits(declared.repeat, lambda span, value, count: _sized(span.dtype, count))
def _repeat(site: Site, span: Any, value: Any, count: Any) -> Any:
    return _as_lanes(site, 1, value, site.result)


@emits(declared.where, lambda mask, chosen, other: _lanes_among(chosen, other))
def _where(site: Site, mask: Any, chosen: Any, other: Any) -> Any:
    pair = _as_lanes(site, 1, chosen, site.result), _as_lanes(site, 2, other, site.result)
    return site.builder.select(mask, *pair)


@emits(declared.convert, lambda lanes, span: Lanes(span.dtype, lanes.count))
def _convert(site: Site, lanes: Any, span: Any) -> Any:
    builder, vector = site.builder, site.context.get_value_type(site.result)
    if site.operands[0].dtype.bitwidth < 64:
        return builder.sitofp(lanes, vector)

    def constant(kind: Any, value: Any) -> Any:
        return ir.Constant(kind, [value] * kind.count)

    # Before AVX-512 there is no such instruction. Each half is laid into the mantissa of a power
    # of two, whose exact removal leaves one rounding, as the instruction would have.
    low = builder.and_(lanes, constant(lanes.type, 2**32 - 1))
    low = builder.or_(low, constant(lanes.type, 0x4330000000000000))
    high = builder.lshr(lanes, constant(lanes.type, 32))
    high = builder.xor(high, constant(lanes.type, 0x4530000080000000))
    high = builder.fsub(
        builder.bitcast(high, vector), constant(vector, 2.0**84 + 2.0**63 + 2.0**52)
    )
    return builder.fadd(high, builder.bitcast(low, vector))


@emits(declared.bits, lambda lanes: Lanes(types.int64, lanes.count))
def _bits(site: Site, lanes: Any) -> Any:
    return site.builder.bitcast(lanes, site.context.get_value_type(site.result))


@emits(declared.every, lambda lanes, step, first: _every_type(lanes, step, first))
def _every(site: Site, lanes: Any, step: Any, first: Any) -> Any:
    step, first = (operand.literal_value for operand in site.operands[1:])
    return _shuffle(site, lanes, lanes, list(range(first % step, lanes.type.count, step)))


def _every_type(lanes: Lanes, step: Any, first: Any) -> Lanes | None:
    known = isinstance(step, types.IntegerLiteral) and isinstance(first, types.IntegerLiteral)
    return Lanes(lanes.dtype, lanes.count // step.literal_value) if known else None


@emits(declared.gather, lambda span, indices, start, count: _sized(span.dtype, count))
def _gather(site: Site, span: Any, indices: Any, start: Any, count: Any) -> Any:
    builder, result = site.builder, ir.Constant(site.context.get_value_type(site.result), None)
    first = site._replace(operands=site.operands[1:]).element(indices, start, site.result.count)
    for lane in map(_INT, range(site.result.count)):
        index = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
        result = builder.insert_element(result, builder.load(site.element(span, index)), lane)
    return result


@emits(declared.look_up, lambda table, picks: Lanes(table.dtype, picks.count))
def _look_up(site: Site, table: Any, picks: Any) -> Any:
    if (count := picks.type.count) > 32:  # LLVM would not divide it among narrower registers.
        halves = (list(range(start, start + count // 2)) for start in (0, count // 2))
        low, high = (_look_up(site, table, _shuffle(site, picks, picks, half)) for half in halves)
        return _shuffle(site, low, high, list(range(count)))
    builder, result = site.builder, ir.Constant(picks.type, None)
    for lane in map(_INT, range(count)):
        byte = builder.extract_element(table, builder.extract_element(picks, lane))
        result = builder.insert_element(result, byte, lane)
    return result


@emits(declared.permute_bytes, lambda lanes, picks: lanes)
def _permute_bytes(site: Site, lanes: Any, picks: Any) -> Any:
    source = site.builder.bitcast(lanes, picks.type)
    return site.builder.bitcast(_look_up(site, source, picks), lanes.type)


@emits(declared.mask_bits, lambda mask: types.int64)
def _mask_bits(site: Site, mask: Any) -> Any:
    packed = site.builder.bitcast(mask, ir.IntType(mask.type.count))
    return site.builder.zext(packed, ir.IntType(64))


def _fold(site: Site, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine groups of four lanes, which are whole registers, and then within the group."""
    for width in 4, 2, 1:
        starts = range(0, lanes.type.count, width)
        groups = (_shuffle(site, lanes, lanes, list(range(at, at + width))) for at in starts)
        lanes = functools.reduce(combine, list(groups))
    return site.builder.extract_element(lanes, _INT(0))


@emits(declared.total, lambda lanes: lanes.dtype)
def _total(site: Site, lanes: Any) -> Any:
    real = site.result in types.real_domain
    return _fold(site, lanes, site.builder.fadd if real else site.builder.add)


@emits(declared.largest, lambda lanes: lanes.dtype)
def _largest(site: Site, lanes: Any) -> Any:
    builder = site.builder
    return _fold(site, lanes, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@emits(declared.running_sums, lambda lanes: lanes)
def _running_sums(site: Site, lanes: Any) -> Any:
    count, zeros, half = lanes.type.count, ir.Constant(lanes.type, None), 1
    while half < count:
        # In each group of two halves, the second gains the sum of the first.
        picks = [lane - lane % half - 1 if lane & half else count for lane in range(count)]
        lanes, half = site.builder.add(lanes, _shuffle(site, lanes, zeros, picks)), 2 * half
    return lanes


@emits(declared.last, lambda lanes: lanes.dtype)
def _last(site: Site, lanes: Any) -> Any:
    return site.builder.extract_element(lanes, _INT(lanes.type.count - 1))
