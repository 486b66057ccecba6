from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from stagewise.guarantees.calibration import conformal_rank


@pytest.mark.parametrize(
    ("n_rows", "average", "probable"), [(8, 9, 9), (9, 9, 10), (99, 90, 95), (1000, 901, 916)]
)
def test_ranks(n_rows, average, probable):
    assert conformal_rank(n_rows, 0.9) == average
    assert conformal_rank(n_rows, 0.9, delta=0.05) == probable


@pytest.mark.parametrize("kind", [float, np.float64, np.float32, Fraction])
def test_ranks_are_exact(kind):
    for percent in range(1, 100):
        assert conformal_rank(99, kind(f"0.{percent:02}")) == percent


@pytest.mark.parametrize("n_rows", [50, 777, 10**5])
def test_the_probable_rank_is_the_least_whose_coverage_law_allows_it(n_rows):
    rank = conformal_rank(n_rows, 0.8, delta=0.01)
    shortfall, one_lower = (stats.beta.cdf(0.8, r, n_rows + 1 - r) for r in (rank, rank - 1))
    assert shortfall <= 0.01 < one_lower


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_bad_coverage(coverage):
    with pytest.raises((ValueError, TypeError), match="coverage"):
        conformal_rank(100, coverage)
