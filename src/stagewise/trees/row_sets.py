"""Divide a block of rows among a tree's leaves, with one bit for each row.

A set of rows is a vector, so a split costs a handful of operations for the whole block. Row
`j * SET + i` is bit j of byte i. Transposing the bits of a line of bytes then gives a set for each
binary digit, which is how codes come in and leaves go out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import aligned_zeros
from stagewise.native.jit import inlined, kernel
from stagewise.native.lanes import load, repeat, store
from stagewise.trees.forest import BLOCK, MOST_STEPS, Forest

SET = BLOCK // 8  # Bytes.
# Each of the coder's lists has these sets: for n up to 15, the rows whose code's low four bits are
# at least n; for n up to 16, those whose high four are; and the rows that have a value.
_LOW, _HIGH, _PRESENT, _PER_LIST = 0, 16, 33, 35
_EVERY_ROW = _LOW
# Where a step's sets lie. Rows that are not `eligible` go left.
_PLACES = np.dtype([(name, "u4") for name in ("low", "high", "eligible", "leaf")])


def locate_sets(forest: Forest) -> NDArray[np.void]:
    """The places of the sets for each of the forest's steps."""
    steps, places = forest.steps, np.empty(len(forest.steps), _PLACES)
    first, missing_left = (steps["line"] >> 1).astype(np.int64) * _PER_LIST, steps["line"] & 1
    first_right = steps["last_left"] - missing_left + 129
    places["low"] = first + _LOW + (first_right & 15)
    places["high"] = first + _HIGH + (first_right >> 4)
    places["eligible"] = np.where(missing_left, first + _PRESENT, _EVERY_ROW)
    places["leaf"] = steps["leaf"]
    return places


def room_for_sets(n_threads: int, n_lists: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """By worker, memory for the lists' sets and for the leaves'."""
    sizes = n_lists * _PER_LIST, MOST_STEPS + 4
    sets, leaves = (aligned_zeros((n_threads, size * SET), np.uint8) for size in sizes)
    return sets, leaves


@inlined
def _get(sets: Any, number: int) -> Any:
    return load(sets, number * SET, SET)


@inlined
def _put(sets: Any, number: int, rows: Any) -> None:
    store(sets, number * SET, rows)


@inlined
def fill_sets(line: Any, item: int, sets: Any, digits: Any) -> None:
    """Make a list's sets from its line with missing values on top. `digits` is working memory."""
    own, signs = sets[item * _PER_LIST * SET :], repeat(digits, 128, SET)
    for part in range(8):
        _put(digits, part, signs ^ _get(line, part))
    _transpose(digits)
    _rank(digits, own[_LOW * SET :])
    _rank(digits[4 * SET :], own[_HIGH * SET :])
    _put(own, _PRESENT, (_get(own, _LOW + 15) & _get(own, _HIGH + 15)) ^ 255)


@inlined
def _rank(digits: Any, at_least: Any) -> None:
    """Set n becomes the rows whose four digits spell n or more."""
    _put(at_least, 0, repeat(at_least, 255, SET))
    for place in range(4):
        digit = _get(digits, place)
        for n in range(1 << place):
            by_the_rest = _get(at_least, n)
            _put(at_least, n, digit | by_the_rest)
            _put(at_least, n + (1 << place), digit & by_the_rest)


@inlined
def _going_right(step: Any, sets: Any) -> Any:
    level_or_above, above = _get(sets, step.high), _get(sets[SET:], step.high)
    return (above | (level_or_above & _get(sets, step.low))) & _get(sets, step.eligible)


@inlined
def find_answers(steps: Any, sets: Any, keys: Any) -> None:
    """Each row's pattern of answers to a tree's distinct questions."""
    for place in range(8):
        _put(keys, place, repeat(keys, 0, SET))
    for place in range(len(steps)):
        _put(keys, place, _going_right(steps[place], sets))
    _transpose(keys)


@inlined
def find_leaves(steps: Any, sets: Any, leaves: Any, keys: Any) -> None:
    """Each row's leaf. `leaves` is working memory."""
    _put(leaves, 0, repeat(leaves, 255, SET))
    for split in range(len(steps)):
        step = steps[split]
        leaf = step.leaf
        rows = _get(leaves, leaf)
        moved = rows & _going_right(step, sets)
        _put(leaves, leaf, rows ^ moved)
        _put(leaves, split + 1, moved)
    _find_digits(leaves, len(steps) + 1, keys)
    _transpose(keys)


@inlined
def _find_digits(sets: Any, n_sets: int, digits: Any) -> None:
    """Spell the number of the set that holds each row. Merging fours gives two digits."""
    for place in range(0, 8, 2):
        ones = twos = repeat(sets, 0, SET)
        for spare in range(3):
            _put(sets, n_sets + spare, ones)
        n_sets = (n_sets + 3) >> 2
        for group in range(n_sets):
            four = sets[4 * group * SET :]
            one, three = _get(four, 1), _get(four, 3)
            upper = _get(four, 2) | three
            ones, twos = ones | one | three, twos | upper
            _put(sets, group, _get(four, 0) | one | upper)
        _put(digits, place, ones)
        _put(digits, place + 1, twos)


@kernel
def _transpose(sets: Any) -> None:
    """Among eight sets, bit j of a byte in set k changes places with its bit k in set j."""
    _exchange(sets, 1, 0b01010101)
    _exchange(sets, 2, 0b00110011)
    _exchange(sets, 4, 0b00001111)


@inlined
def _exchange(sets: Any, distance: int, lower_bits: int) -> None:
    for pair in range(4):
        at = pair + (pair & -distance)
        first, second = _get(sets, at), _get(sets, at + distance)
        changes = ((first >> distance) ^ second) & lower_bits
        _put(sets, at, first ^ (changes << distance))
        _put(sets, at + distance, second ^ changes)
