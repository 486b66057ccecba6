"""Hash tables from the code of a combination of levels to its number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined

CODE, NUMBER = 0, 1  # A number of 0 marks a free place, so the table counts from 1.
_SCATTER = np.int64(0x9E3779B97F4A7C15 - 2**64)


class _Numbering(Bundle):
    codes: NDArray[np.int64]
    table: NDArray[np.int64]  # (place, CODE or NUMBER)
    numbers: NDArray[np.int64]
    distinct: NDArray[np.int64]
    n_distinct: NDArray[np.int64]  # One cell.


def number_cells(codes: NDArray[np.int64], most: int) -> tuple[NDArray[np.int64], ...]:
    """Each code's number, the distinct codes in that order (at most `most`), and their table."""
    most = min(most, len(codes))
    table = np.zeros((2 << most.bit_length(), 2), np.int64)
    numbers, distinct = np.empty(len(codes), np.int64), np.empty(most, np.int64)
    work = _Numbering(codes, table, numbers, distinct, np.zeros(1, np.int64))
    _number(work)
    return numbers, distinct[: work.n_distinct[0]], table


@inlined
def place_of(table: Any, code: int) -> Any:
    """The place that holds the code, or else a free one."""
    mask = len(table) - 1
    at = (code * _SCATTER >> 32) & mask
    while table[at, NUMBER] and table[at, CODE] != code:
        at = (at + 1) & mask
    return table[at]


@entry
def _number(work: _Numbering) -> None:
    count = 0
    for row in range(len(work.codes)):
        place = place_of(work.table, work.codes[row])
        if not place[NUMBER]:
            place[CODE] = work.distinct[count] = work.codes[row]
            count += 1
            place[NUMBER] = count
        work.numbers[row] = place[NUMBER] - 1
    work.n_distinct[0] = count
