import sys
import warnings

import numba
import numpy as np
import pytest

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.lanes import load, store


class Cube(Bundle):
    cells: np.ndarray
    found: np.ndarray


@entry
def _look_up(work, i, j, k):
    cells, found = work.cells, work.found
    found[0], found[1], found[2] = cells[i, j, k], cells[i][j][k], cells[i:][0, j][k:][0]
    found[3], found[4], found[5] = len(cells[i:]), len(cells[i][:j]), len(cells[i, j][k : k + 1])
    found[6] = cells[i, j, k] * 1000  # Bytes are read as 64-bit integers.
    cells[i, j, k] = 7


def test_spans_index_as_numpy_arrays_do():
    cells = np.random.default_rng(0).integers(8, 256, (3, 4, 5), np.uint8)
    for i, j, k in np.ndindex(cells.shape):
        work, value = Cube(cells.copy(), np.zeros(7, np.int64)), int(cells[i, j, k])
        _look_up(work, i, j, k)
        assert work.found.tolist() == [value, value, value, 3 - i, j, 1, value * 1000]
        assert np.argwhere(work.cells != cells).tolist() == [[i, j, k]]


@entry
def _write(work, way, position):
    if way == 0:
        work.cells[position] = 1
    elif way == 1:
        work.cells[position : position + 1][0] = 1
    else:
        store(work.cells, position - 3, load(work.found, 0, 4))


@pytest.mark.parametrize("way", range(3), ids=["item", "slice", "lanes"])
@pytest.mark.parametrize("position", [-1, 8])
def test_an_overrun_is_reported_exactly_when_bounds_are_checked(monkeypatch, way, position):
    reports, memory = [], np.zeros(24, np.int64)
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    work = Cube(memory[8:16], np.ones(4, np.int64))
    _write(work, way, 7)
    assert (reports, work.cells[7]) == ([], 1)
    _write(work, way, position)
    expected = ([IndexError], 0) if numba.config.BOUNDSCHECK else ([], 1)
    assert (reports, memory[8 + position]) == expected


def test_such_a_report_fails_the_test_that_caused_it():
    with pytest.raises(pytest.PytestUnraisableExceptionWarning):
        warnings.warn(pytest.PytestUnraisableExceptionWarning("overrun"), stacklevel=1)
