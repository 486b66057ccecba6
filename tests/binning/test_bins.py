import tracemalloc

import numpy as np
import pytest
from samples import mixed_table
from scipy import sparse

from stagewise.binning.bins import fit_bins


def edges_of(column, max_bins=255):
    return fit_bins([np.asarray(column)[:, None]], max_bins).edges


def sizes_of(column, edges):
    return np.bincount(np.searchsorted(edges, column), minlength=len(edges) + 1)


@pytest.mark.parametrize("n_distinct", [1, 2, 17, 254, 255])
def test_few_values_get_a_bin_each_with_edges_half_way(n_distinct):
    rng = np.random.default_rng(n_distinct)
    distinct = np.sort(rng.normal(size=n_distinct))
    column = rng.permutation(np.repeat(distinct, rng.zipf(1.5, n_distinct).clip(max=300)))
    np.testing.assert_array_equal(edges_of(column), (distinct[1:] + distinct[:-1]) / 2)


@pytest.mark.parametrize("max_bins", [2, 16, 255])
@pytest.mark.parametrize(("n_rows", "tolerance"), [(20_000, 0.03), (100_000, 0.3)])
def test_many_values_get_bins_of_equal_size(max_bins, n_rows, tolerance):
    column = np.sort(np.random.default_rng(0).lognormal(0, 3, n_rows))
    sizes = sizes_of(column, edges_of(column, max_bins))
    np.testing.assert_allclose(sizes, np.full(max_bins, n_rows / max_bins), rtol=tolerance)


def test_a_frequent_value_has_one_bin_and_leaves_the_others_to_the_rest():
    column = np.r_[np.zeros(15_000), np.random.default_rng(0).normal(size=5000)]
    sizes = np.sort(sizes_of(column, edges_of(column)))
    assert sizes[-1] == 15_000
    assert len(sizes) > 240
    assert sizes[-2] < 1.5 * 5000 / 254


def test_a_flag_and_a_gap_that_the_sample_misses_are_still_seen():
    X = np.zeros((100_000, 20), np.float32)
    X[np.arange(10) * 997, np.arange(10)], X[np.arange(10) * 991, np.arange(10, 20)] = 1, np.nan
    for features in [X], sparse.csr_array(X):
        bins = fit_bins(features, 255)
        assert bins.counts.tolist() == [2] * 10 + [1] * 10
        assert bins.has_missing.tolist() == [0] * 10 + [1] * 10


@pytest.mark.parametrize(
    "distinct",
    [
        [-np.inf, -1.0, 1.0, np.inf],
        [-np.inf, np.inf],
        [-1.7e308, 1.6e308, 1.7e308],
        [-5e-324, 0.0, 5e-324, 1e-323],
        1 + np.arange(5) * 2.0**-52,
        1 + np.arange(5, dtype=np.float32) * 2.0**-23,
    ],
)
def test_extreme_and_neighbouring_values_are_told_apart(distinct):
    edges = edges_of(np.tile(distinct, 3))
    assert np.searchsorted(edges, distinct).tolist() == list(range(len(distinct)))


def test_zeros_of_both_signs_are_one_value_and_gaps_are_none():
    assert len(edges_of([0.0, -0.0, np.nan, 0.0])) == len(edges_of([np.nan] * 3)) == 0


@pytest.mark.parametrize("seed", range(20))
def test_no_bin_is_empty_and_the_median_is_where_it_is_said_to_be(seed):
    rng = np.random.default_rng(seed)
    max_bins, column = int(rng.integers(2, 256)), rng.zipf(rng.uniform(1.1, 2), 3000) * 1.0
    bins = fit_bins([column[:, None]], max_bins)
    sizes = sizes_of(column, bins.edges)
    assert sizes.min() > 0
    assert 0.8 * min(max_bins, len(np.unique(column))) <= len(sizes) <= max_bins
    low, high = np.searchsorted(bins.edges, np.quantile(column, [0.499, 0.501]))
    assert low <= bins.median_bins[0] <= high


@pytest.mark.parametrize("n_rows", [1, 700, 40_000])
def test_storage_and_threads_do_not_change_the_bins(n_rows):
    X = mixed_table(0, n_rows, 19)[0].astype(np.float32)
    wide = X.astype(np.float64)
    expected = fit_bins([wide], 63)
    blocks = [X[:, :3], np.asfortranarray(wide[:, 3:7]), X[::-1, 7:].copy()[::-1]]
    for features in [X], blocks, sparse.csr_array(X), sparse.csr_array(wide):
        found = fit_bins(features, 63, n_threads=3)
        for name, array in vars(expected).items():
            np.testing.assert_array_equal(getattr(found, name), array)


def test_a_wide_sparse_matrix_needs_memory_for_its_values_only():
    matrix = sparse.csr_array(sparse.diags_array(np.arange(1.0, 101), shape=(100, 200_000)))
    fit_bins(matrix[:, :1000], 255)  # Compiling allocates too.
    tracemalloc.start()
    bins = fit_bins(matrix, 255)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(bins.edges) == matrix.nnz
    assert peak < 100 * matrix.shape[1]
