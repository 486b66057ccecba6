"""Floating-point sums that are the same in any order, however the terms are divided up.

This is the binned summation of Demmel and Nguyen. Binary places are cut into fixed slices of 50.
A sum keeps, as integers, the highest slice that any term reaches and the one below it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.machine import bits_float, float_bits, prefetch

LONGEST_RUN = 1024  # Terms whose slices are added before any carry.
_LEVEL, _HIGH, _LOW, _HIGH_CARRY, _LOW_CARRY, CELL_SIZE = range(6)
_BITS = 50
_AHEAD = 24
_ROOM = 1 << 60  # A slice's sum is carried once it is this large.
_NOT_FINITE = 64  # At this level, the slices count terms of +∞ and of −∞, and NaN is both.
_HIGH_ROUNDER, _LOW_ROUNDER = 1.5 * 2.0**52, 1.5 * 2.0 ** (52 - _BITS)


class Sums(Bundle):
    cells: NDArray[np.int64]  # (adder, sum, CELL_SIZE): every thread adds to its own.
    values: NDArray[np.float64]

    @classmethod
    def of(cls, count: int, n_adders: int = 1) -> "Sums":
        return cls(np.zeros((n_adders, count, CELL_SIZE), np.int64), np.zeros(count))


class Terms(Bundle):
    values: NDArray[np.float64]
    owners: NDArray[np.int64]  # The sum that each belongs to; empty if there is only one.
    sums: Sums


@inlined
def _exponent(value: float) -> int:
    exponent: int = float_bits(value) >> 52 & 2047
    return exponent


@inlined
def _level(exponent: int) -> int:
    return _NOT_FINITE if exponent == 2047 else max(exponent - 2, 0) // _BITS


@inlined
def _scale(level: int) -> float:
    """The inverse of the last place in a level's higher slice."""
    scale: float = bits_float(2043 - _BITS * level << 52)
    return scale


@inlined
def _slices(scaled: float) -> tuple[int, int]:
    high = scaled + _HIGH_ROUNDER
    low = (scaled - (high - _HIGH_ROUNDER)) + _LOW_ROUNDER
    return float_bits(high) - float_bits(_HIGH_ROUNDER), float_bits(low) - float_bits(_LOW_ROUNDER)


@kernel
def _raise(cell: Any, level: int) -> None:
    for _ in range(min(level - cell[_LEVEL], 2)):
        cell[_LOW], cell[_LOW_CARRY] = cell[_HIGH], cell[_HIGH_CARRY]
        cell[_HIGH] = cell[_HIGH_CARRY] = 0
    cell[_LEVEL] = max(cell[_LEVEL], level)


@inlined
def _deposit(cell: Any, high: int, low: int) -> None:
    high, low = high + cell[_HIGH], low + cell[_LOW]
    cell[_HIGH], cell[_LOW] = high & (1 << _BITS) - 1, low & (1 << _BITS) - 1
    cell[_HIGH_CARRY] += high >> _BITS
    cell[_LOW_CARRY] += low >> _BITS


@kernel
def _add_unusual(cell: Any, value: float) -> None:
    _raise(cell, _level(_exponent(value)))
    if cell[_LEVEL] == _NOT_FINITE:
        _deposit(cell, not value < np.inf, not value > -np.inf)
    else:
        high, low = _slices(value * _scale(cell[_LEVEL]))
        _deposit(cell, high, low)


@inlined
def add_one(cell: Any, value: float) -> None:
    level = cell[_LEVEL]
    if level == _NOT_FINITE or not abs(value * _scale(level)) < 2.0 ** (_BITS - 1):
        _add_unusual(cell, value)
        return
    high, low = _slices(value * _scale(level))
    cell[_HIGH], cell[_LOW] = high, low = cell[_HIGH] + high, cell[_LOW] + low
    if (high + _ROOM | low + _ROOM) & -2 * _ROOM:
        _deposit(cell, 0, 0)


@kernel
def add_run(cell: Any, values: Any, absolute: bool) -> None:
    """Add up to LONGEST_RUN terms, or their sizes."""
    kept_bits, top = 2**63 - 1 if absolute else -1, -1
    while cell[_LEVEL] != _NOT_FINITE:
        # The level is nearly always high enough, so the largest term is sought only in doubt.
        scale, highs, lows, reach = _scale(cell[_LEVEL]), 0, 0, 0
        for term in range(len(values)):
            high, low = _slices(bits_float(float_bits(values[term]) & kept_bits) * scale)
            highs, lows, reach = highs + high, lows + low, reach | high + (1 << _BITS - 2)
        if top >= 0 or not reach >> _BITS - 1:
            _deposit(cell, highs, lows)
            return
        for term in range(len(values)):
            top = max(top, _exponent(values[term]))
        _raise(cell, _level(top))
    for term in range(len(values)):
        _add_unusual(cell, abs(values[term]) if absolute else values[term])


@entry
def add_terms(terms: Terms) -> None:
    cells, values = terms.sums.cells[0], terms.values
    for term in range(len(terms.owners)):
        prefetch(cells[terms.owners[min(term + _AHEAD, len(terms.owners) - 1)]], _HIGH)
        add_one(cells[terms.owners[term]], values[term])
    for start in range(len(terms.owners), len(values), LONGEST_RUN):
        add_run(cells[0], values[start : min(start + LONGEST_RUN, len(values))], False)


@entry
def settle(sums: Sums, count: int, is_final: int) -> None:
    """Move the first `count` sums to the first adder and, if final, from there to `values`."""
    for item in range(count):
        cell = sums.cells[0, item]
        _deposit(cell, 0, 0)
        for adder in range(1, len(sums.cells)):
            other = sums.cells[adder, item]
            _raise(cell, other[_LEVEL])
            _raise(other, cell[_LEVEL])
            for word in range(_HIGH, CELL_SIZE):
                cell[word], other[word] = cell[word] + other[word], 0
            other[_LEVEL] = 0
            _deposit(cell, 0, 0)
        if is_final:
            sums.values[item] = _value(cell)
            for word in range(CELL_SIZE):
                cell[word] = 0


@inlined
def _value(cell: Any) -> float:
    if cell[_LEVEL] == _NOT_FINITE:
        return (np.inf if cell[_HIGH] else 0.0) - (np.inf if cell[_LOW] else 0.0)
    whole: float = cell[_HIGH_CARRY] * 2.0**_BITS + (cell[_HIGH] + cell[_LOW_CARRY])
    return (whole + cell[_LOW] * 2.0**-_BITS) / _scale(cell[_LEVEL])  # type: ignore[no-any-return]
