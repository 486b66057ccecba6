import copy
import pickle

import numpy as np
import pytest

from stagewise.native.bundle import Bundle, Constant, aligned_zeros
from stagewise.native.jit import entry


class Inner(Bundle):
    records: np.ndarray
    factor: float


class Outer(Bundle):
    inner: Inner
    shift: int
    count: Constant
    result: np.ndarray


@entry
def _combine(work):
    for row in range(work.count):
        work.result[row] = work.inner.records[row].value * work.inner.factor + work.shift


def example(count):
    records = np.array([(0, 1.0), (0, 2.0), (0, 3.0)], [("other", "i8"), ("value", "f8")])
    return Outer(Inner(records, 0.5), -(2**40), Constant(count), np.zeros(3))


@pytest.mark.parametrize("count", [2, 3])
def test_kernels_read_every_kind_of_field(count):
    _combine(work := example(count))
    expected = np.arange(1, 4) * 0.5 - 2**40
    np.testing.assert_array_equal(work.result, expected * (np.arange(3) < count))


def test_a_copy_points_at_its_own_arrays():
    original = example(3)
    for twin in copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        _combine(twin)
        assert twin.result.all()
    assert not original.result.any()


def test_arrays_that_kernels_would_misread_are_refused():
    for array in np.zeros(8)[::2], np.zeros((2, 3), order="F"), np.zeros(17, "u1")[1:].view("f8"):
        with pytest.raises(ValueError, match="contiguous, aligned"):
            Inner(array, 1.0)


def test_aligned_zeros_start_on_a_cache_line():
    for size in range(1, 40):
        array = aligned_zeros((size, 3), np.int16)
        assert array.ctypes.data % 64 == 0
        np.testing.assert_array_equal(array, np.zeros((size, 3), np.int16), strict=True)
