import copy
import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from stagewise.native.bundle import Bundle, Constant, address_of, aligned_zeros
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


class Scaled(Bundle):
    values: np.ndarray
    factor: float = 2.0


def test_fields_are_given_as_to_a_frozen_dataclass():
    values = np.zeros(3)
    assert (Scaled(values).factor, Scaled(factor=3.0, values=values).factor) == (2.0, 3.0)
    assert replace(Scaled(values), factor=4.0).layout is Scaled(values).layout
    for given, named in [(), {}], [(values, 1.0, 1), {}], [(values,), {"values": values}]:
        with pytest.raises(TypeError, match="values, factor"):
            Scaled(*given, **named)
    with pytest.raises(FrozenInstanceError):
        Scaled(values).factor = 1.0


def test_every_kind_of_field_has_a_layout_of_its_own():
    records = [[("a", "i4"), ("b", "f4")], [("b", "f4"), ("a", "i4")], [("a", "i4", (2,))]]
    dtypes = ["i8", "u8", "f8", "f4", "u1", "?", *records, [("a", "f4", (2,))]]
    arrays = [np.zeros(shape, dtype) for dtype in dtypes for shape in [2, (2, 1)]]
    fields = [*arrays, 1, 1.0, Constant(1), Constant(2), Scaled(1), Scaled(1.0)]
    assert len({Scaled(field).layout.name for field in fields}) == len(fields)


def test_an_arrays_address_is_the_one_numpy_gives():
    array = np.zeros((4, 6), np.int16)
    for view in array, array[1:], array.T[2], array[:0], array.view(np.recarray):
        assert address_of(view) == view.ctypes.data
