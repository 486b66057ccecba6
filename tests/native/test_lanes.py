import numpy as np
import pytest

from stagewise.native import lanes
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.lanes import load, store

WIDTH = 8


class Operands(Bundle):
    left: np.ndarray
    right: np.ndarray
    picks: np.ndarray
    results: np.ndarray  # A row for each operation.
    converted: np.ndarray


def run(function, left, right, picks, other_type):
    work = Operands(
        left, right, picks, np.zeros((9, WIDTH), left.dtype), np.zeros(WIDTH, other_type)
    )
    function(work)
    return work


@entry
def _real_operations(work):
    a, b, results = load(work.left, 1, WIDTH), load(work.right, 1, WIDTH), work.results
    store(results[0], 0, a * b + a)
    store(results[1], 0, 2.0 - a / b)
    store(results[2], 0, abs(a) * 3)
    store(results[3], 0, lanes.where((a > b) & (a >= 0.0), a, -1.0))
    store(results[4], 0, lanes.where(a == b, lanes.repeat(work.left, 7, WIDTH), b))
    store(results[5], 0, lanes.gather(work.left, work.picks, 1, WIDTH))
    store(results[6], 0, lanes.every(load(work.left, 0, 16), 2, 1))
    results[7, 0], results[7, 1] = lanes.total(b), lanes.largest(b)
    results[7, 2] = lanes.mask_bits(a > b)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_lanes_round_exactly_as_numpy_does(dtype):
    rng = np.random.default_rng(0)
    for _ in range(50):
        left, right = rng.normal(0, 50, (2, 256)).astype(dtype)
        left[2], left[3] = right[2], np.nan
        picks = rng.integers(0, 256, 9).astype(np.uint8)
        work, a, b = run(_real_operations, left, right, picks, np.int32), left[1:9], right[1:9]
        chosen = [np.where((a > b) & (a >= 0), a, -1), np.where(a == b, 7, b)]
        expected = [a * b + a, 2 - a / b, abs(a) * 3, *chosen, left[picks[1:]], left[1:16:2]]
        np.testing.assert_array_equal(work.results[:7], np.array(expected, dtype))
        total = b.reshape(2, 4).sum(axis=0).reshape(2, 2).sum(axis=0).sum()
        mask = np.packbits(a > b, bitorder="little")[0]
        np.testing.assert_array_equal(work.results[7, :3], [total, b.max(), mask])


@entry
def _integer_operations(work):
    a, b, results = load(work.left, 0, WIDTH), load(work.right, 0, WIDTH), work.results
    store(results[0], 0, a * b - a + 100)
    store(results[1], 0, (a & b) >> 2)
    store(results[2], 0, lanes.where(a > b, a, b))
    store(results[3], 0, lanes.where(a >= -3, 1, b))
    results[4, 0] = lanes.total(a)
    store(work.converted, 0, lanes.convert(a, work.converted))


@pytest.mark.parametrize(
    ("dtype", "other_type"), [("i1", "f4"), ("i4", "f4"), ("i4", "f8"), ("i8", "f8")]
)
def test_integer_lanes_wrap_round_and_compare_as_signed(dtype, other_type):
    rng, limits = np.random.default_rng(1), np.iinfo(dtype)
    for _ in range(50):
        a, b = rng.integers(limits.min, limits.max, (2, WIDTH), dtype)
        work = run(_integer_operations, a, b, np.zeros(0, np.uint8), other_type)
        shifted = ((a & b).view(f"u{a.itemsize}") >> 2).view(dtype)
        expected = [a * b - a + 100, shifted, np.maximum(a, b), np.where(a >= -3, 1, b)]
        np.testing.assert_array_equal(work.results[:4], expected)
        assert work.results[4, 0] == a.sum(dtype=dtype)
        np.testing.assert_array_equal(work.converted, a.astype(other_type))


@entry
def _byte_operations(work):
    shuffled = lanes.permute_bytes(load(work.left, 0, WIDTH), load(work.picks, 0, 16))
    store(work.results[0], 0, shuffled)
    store(work.converted, 0, lanes.bits(load(work.right, 0, WIDTH)))


def test_bytes_are_permuted_and_reinterpreted():
    rng = np.random.default_rng(2)
    for _ in range(50):
        rows, reals = rng.integers(0, 2**16, WIDTH, np.uint16), rng.normal(size=WIDTH)
        picks = rng.integers(0, 16, 16, np.uint8)
        work = run(_byte_operations, rows, reals, picks, np.int64)
        np.testing.assert_array_equal(work.results[0].view(np.uint8), rows.view(np.uint8)[picks])
        np.testing.assert_array_equal(work.converted, reals.view(np.int64))


@entry
def _bit_operations(work):
    a, b, results = load(work.left, 0, WIDTH), load(work.right, 0, WIDTH), work.results
    store(results[0], 0, (a | b) ^ (a << 3))
    store(results[1], 0, lanes.look_up(load(work.left, 0, 16), b & 15))


def test_bytes_are_combined_and_looked_up():
    left, right = np.random.default_rng(0).integers(0, 256, (2, 16), np.uint8)
    work, a, b = run(_bit_operations, left, right, left, np.int32), left[:WIDTH], right[:WIDTH]
    np.testing.assert_array_equal(work.results[:2], [(a | b) ^ (a << 3), left[b & 15]])


@entry
def _running_operations(work):
    sums = lanes.running_sums(load(work.left, 0, WIDTH))
    store(work.results[0], 0, sums)
    store(work.results[1], 0, load(work.right, 0, WIDTH) + lanes.last(sums))


def test_running_sums_are_those_of_numpy():
    left, right = np.random.default_rng(3).integers(-(2**40), 2**40, (2, WIDTH))
    work = run(_running_operations, left, right, np.zeros(16, np.uint8), np.int32)
    np.testing.assert_array_equal(work.results[:2], [np.cumsum(left), right + left.sum()])
