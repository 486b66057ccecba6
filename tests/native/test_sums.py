import math

import numpy as np
import pytest

from stagewise.sharing import ALONE


@pytest.mark.parametrize("seed", range(12))
def test_sums_are_accurate_and_ignore_order_and_grouping(seed):
    rng = np.random.default_rng(seed)
    unit, spread = 10.0 ** rng.uniform(-250, 250), [0.1, 5, 20][seed % 3]
    values = unit * rng.normal(seed % 2, size=30_000) * rng.lognormal(0, spread, 30_000)
    total = ALONE.sum(values)
    assert abs(total - math.fsum(values)) <= 1e-12 * np.abs(values).max() + 1e-15 * abs(total)
    for order in np.argsort(np.abs(values)), rng.permutation(len(values)):
        assert ALONE.sum(values[order]) == total
        assert ALONE.sum_by(np.ones(len(values), int), values[order], 2).tolist() == [0, total]


def test_whole_numbers_are_summed_exactly_past_every_carry():
    values = np.full(100_000, 2.0**29 - 1) * [[1], [-1]]
    owners = np.repeat([0, 1], 100_000)
    assert ALONE.sum_by(owners, values.ravel(), 2).tolist() == values.sum(axis=1).tolist()
    assert ALONE.sum(np.append(values, 0.25)) == 0.25


@pytest.mark.parametrize(
    "odd", [[np.inf], [-np.inf], [np.nan], [np.inf, -np.inf], [1e308, 1e308], [5e-300]]
)
def test_extreme_terms_act_as_in_plain_sums(odd):
    values = np.concatenate([np.zeros(2000), odd, np.zeros(9)])
    by_group = ALONE.sum_by(np.append(np.zeros(len(values), int), 1), np.append(values, 3), 2)
    np.testing.assert_allclose([ALONE.sum(values), *by_group], [sum(odd), sum(odd), 3], 1e-14)
