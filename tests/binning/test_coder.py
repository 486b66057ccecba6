import numpy as np
import pytest

from stagewise.binning.coder import MISSING, Coder, find_bin, find_bins
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry

LARGEST = np.finfo(np.float64).max
SPREADS = {
    "even": lambda rng, n: rng.uniform(-1, 1, n),
    "skewed": lambda rng, n: rng.lognormal(0, 8, n),
    "one far away": lambda rng, n: np.r_[1e300, rng.normal(size=n)][:n],
    "wider than a float": lambda rng, n: rng.uniform(-1, 1, n) * LARGEST,
    "neighbours": lambda rng, n: 1 + np.arange(n) * 2.0**-52,
    "subnormal": lambda rng, n: np.arange(n) * 5e-324,
    "from minus infinity": lambda rng, n: np.r_[-np.inf, rng.normal(size=n)][:n],
}


class Query(Bundle):
    coder: Coder
    values: np.ndarray
    work: np.ndarray
    codes: np.ndarray


@entry
def _answer(query, item):
    find_bins(query.coder, item, query.values, query.work, query.codes)
    for row in range(len(query.values)):
        query.work[row] = find_bin(query.coder, item, query.values[row])


def check(lists, items):
    coder = Coder.of(np.concatenate(lists), np.cumsum([0, *map(len, lists)]))
    for item in items:
        edges, special = lists[item], [0.0, -0.0, np.nan, np.inf, -np.inf, LARGEST, -LARGEST]
        near = [np.nextafter(edges, way) for way in (-np.inf, np.inf)]
        values = np.concatenate([edges, *near, edges[1:] / 2 + edges[:-1] / 2, special])
        query = Query(coder, values, np.empty(len(values), np.int32), np.empty(len(values), "u1"))
        _answer(query, item)
        expected = np.where(np.isnan(values), MISSING, np.searchsorted(edges, values))
        np.testing.assert_array_equal([query.codes, query.work], [expected, expected])


@pytest.mark.parametrize("spread", SPREADS.values(), ids=SPREADS)
def test_codes_are_those_of_a_binary_search(spread):
    rng = np.random.default_rng(0)
    check([np.unique(spread(rng, size)) for size in range(255)], range(255))


def test_so_many_lists_that_each_gets_few_buckets():
    rng = np.random.default_rng(1)
    lists = [np.sort(rng.normal(size=254)) for _ in range(20)] + [np.zeros(1)] * 50_000
    check(lists, [*range(21), len(lists) - 1])
