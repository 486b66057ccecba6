"""Read float columns where they lie, whatever their width and strides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.jit import inlined, kernel
from stagewise.native.machine import item_at, prefetch_at, read_at

ADDRESS, STRIDE, ITEM_SIZE = 0, 1, 2
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def locate_columns(blocks: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """One row per column of the blocks, which the caller keeps alive: address, stride, size."""
    by_block, widths = [], []
    for block in blocks:
        if block.dtype != _SINGLE and block.dtype != _DOUBLE:
            raise TypeError(f"features must be float32 or float64, not {block.dtype}")
        by_block.append((block.ctypes.data, block.strides[0], block.itemsize))
        widths.append(block.shape[1])
    places, first = np.array(by_block, np.int64).reshape(-1, 3).repeat(widths, axis=0), 0
    for block, width in zip(blocks, widths, strict=True):
        if width > 1:
            places[first : first + width, ADDRESS] += np.arange(width) * block.strides[1]
        first += width
    return places


@inlined
def read_value(place: NDArray[np.int64], row: int) -> Any:
    address = place[ADDRESS] + row * place[STRIDE]
    return read_at(address, np.float32) if place[ITEM_SIZE] == 4 else read_at(address, np.float64)


@kernel
def read_column(place: NDArray[np.int64], first_row: int, values: NDArray[np.float64]) -> None:
    """Fill `values` from the column at `place`, starting at `first_row`."""
    stride = place[STRIDE]
    address = place[ADDRESS] + first_row * stride
    # Ask for the next rows. Columns that share cache lines take turns, as do a line's rows.
    for row in range(place[ADDRESS] // place[ITEM_SIZE] & 7, len(values), 8):
        prefetch_at(address + (len(values) + row) * stride)
    if place[ITEM_SIZE] == 4:
        _read(address, stride, stride == 4, np.float32, values)
    else:
        _read(address, stride, stride == 8, np.float64, values)


@inlined
def _read(address: int, stride: int, is_contiguous: bool, dtype: Any, values: Any) -> None:
    for row in range(len(values) if is_contiguous else 0):
        values[row] = item_at(address, row, dtype)
    for row in range(0 if is_contiguous else len(values)):
        values[row] = read_at(address + row * stride, dtype)
