import numpy as np
import pytest

from stagewise.binning.bins import Bins
from stagewise.binning.fields import arrange_dense, arrange_sparse


def bins_with(counts, has_missing):
    starts = np.r_[0, np.cumsum(np.subtract(counts, 1))]
    return Bins(np.zeros(starts[-1]), starts, 0 * starts[1:], np.asarray(has_missing, np.uint8))


@pytest.mark.parametrize("seed", range(30))
def test_every_feature_that_varies_has_room_of_its_own(seed):
    rng = np.random.default_rng(seed)
    counts = np.r_[2, rng.choice([1, 2, 3, 8, 16, 128, 255], rng.integers(0, 200))]
    gaps = rng.random(len(counts)) < 0.3
    bins = bins_with(counts, gaps)
    dense = arrange_dense(bins, int(10 ** rng.uniform(1, 7)), int(rng.integers(1, 20)))
    for fields in dense, arrange_sparse(bins):
        table = fields.table
        assert sorted(table["feature"]) == np.flatnonzero(counts + gaps > 1).tolist()
        assert np.all(table["size"] > counts[table["feature"]])
        assert np.all(np.diff(table["start"], append=fields.histogram_size) >= table["size"])
        assert np.all(table["source"] + table["size"] <= fields.tally_size)
        assert np.all(np.diff(fields.panel_starts) > 0)
    for panel in np.split(dense.table, dense.panel_starts[1:-1]):
        assert panel["lane"].max() < dense.n_lanes <= 32
        for lane in np.unique(panel["lane"]):
            digits = panel[panel["lane"] == lane]
            places = np.cumprod([1, *(counts + gaps)[digits["feature"]]])
            assert digits["stride"].tolist() == places[:-1].tolist()
            assert places[-1] <= 256


def test_flags_share_a_byte_only_on_a_long_table():
    flags = bins_with([2] * 16, [0] * 16)
    assert [arrange_dense(flags, n_rows, 1).n_lanes for n_rows in (50, 10**6)] == [16, 2]
