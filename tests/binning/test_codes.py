import numpy as np
import pytest
from samples import mixed_table
from scipy import sparse

from stagewise.binning.bins import fit_bins
from stagewise.binning.coder import MISSING
from stagewise.binning.codes import SparseCodes, encode, sparse_column
from stagewise.binning.fields import arrange_dense, arrange_sparse
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.team import Team


def searched(X, bins, fields):
    """Each field's codes, as (field, row)."""
    lists = np.split(bins.edges, bins.starts[1:-1])
    codes = [np.searchsorted(edges, column) for edges, column in zip(lists, X.T, strict=True)]
    return np.where(np.isnan(X.T), MISSING, codes)[fields.table["feature"]]


def panels_of(fields):
    return np.repeat(np.arange(fields.n_panels), np.diff(fields.panel_starts))


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(2, 1), (257, 11), (1000, 130), (13_000, 45)])
def test_dense_codes_by_column_and_by_row(n_rows, n_columns, n_threads):
    X = mixed_table(n_rows, n_rows, n_columns)[0].astype(np.float32)
    features = [X[:, :1], np.asfortranarray(X[:, 1:], np.float64)]
    bins = fit_bins(features, 255)
    fields = arrange_dense(bins, n_rows, n_threads)
    with Team(n_threads) as team:
        codes = encode(features, bins, fields, team, training=True)
    expected, table = searched(X, bins, fields), fields.table[:, None]
    np.testing.assert_array_equal(codes.by_column, expected)
    lanes = codes.by_row.view(np.uint8)[panels_of(fields), :, fields.table["lane"]]
    digits = lanes // table["stride"] % table["radix"]
    np.testing.assert_array_equal(digits, np.minimum(expected, table["n_bins"]))


def test_held_out_rows_may_bring_new_values_and_new_gaps():
    X, new = mixed_table(0, 5000, missing=0)[0], 3 * mixed_table(1, 500, missing=0.3)[0]
    bins = fit_bins([X], 255)
    fields = arrange_dense(bins, len(X), 1)
    codes = encode([new], bins, fields, Team(), training=False)
    np.testing.assert_array_equal(codes.by_column, searched(new, bins, fields))


class Expansion(Bundle):
    codes: SparseCodes
    columns: np.ndarray


@entry
def _expand(work, first_row):
    for field in range(len(work.columns)):
        sparse_column(work.codes, field, first_row, work.columns[field])


@pytest.mark.parametrize("n_columns", [1, 7, 60])
def test_sparse_codes_by_column_and_by_row(n_columns):
    X = mixed_table(0, 600, n_columns)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.7] = 0
    matrix = sparse.csr_array(X)
    bins = fit_bins(matrix, 255)
    fields = arrange_sparse(bins)
    codes, table = encode(matrix, bins, fields, Team(), training=True), fields.table
    expected = searched(X, bins, fields)
    for start, end in (0, 600), (123, 400), (599, 600):
        _expand(work := Expansion(codes, np.empty((len(table), end - start), np.uint8)), start)
        np.testing.assert_array_equal(work.columns, expected[:, start:end])
    sources = table["source"] + np.minimum(expected.T, table["n_bins"])
    for panel, starts in enumerate(codes.row_starts):
        stored = (X[:, table["feature"]] != 0) & (panels_of(fields) == panel)
        np.testing.assert_array_equal(np.diff(starts), stored.sum(axis=1))
        np.testing.assert_array_equal(codes.sources[starts[0] : starts[-1]], sources[stored])
