import numpy as np

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.maths import exp, log


class Numbers(Bundle):
    values: np.ndarray


@entry
def _apply(work, logarithm):
    for row in range(len(work.values)):
        work.values[row] = log(work.values[row]) if logarithm else exp(work.values[row])


def apply(values, logarithm=False):
    work = Numbers(np.array(values, np.float64))
    _apply(work, logarithm)
    return work.values


def test_exp_matches_numpy_over_its_whole_range():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-708, 708, 50_000), rng.normal(size=50_000), 1e-300, -708, 708]
    np.testing.assert_allclose(apply(x), np.exp(x), rtol=1e-14)


def test_exp_levels_off_and_passes_nan_on():
    found = apply([-np.inf, -1e300, 1e300, np.inf, np.nan])
    np.testing.assert_allclose(found, np.exp([-708, -708, 708, 708, np.nan]), rtol=1e-14)


def test_log_matches_numpy_also_close_to_one():
    rng = np.random.default_rng(1)
    near_one = 1 + rng.choice([-1, 1], 50_000) * 10 ** rng.uniform(-15, -0.2, 50_000)
    x = np.r_[10 ** rng.uniform(-307, 308, 50_000), near_one, 2.0 ** np.arange(-1022, 1024)]
    np.testing.assert_allclose(apply(x, logarithm=True), np.log(x), rtol=1e-14)


def test_neutral_values_are_exact():
    assert (apply([0.0])[0], apply([1.0], logarithm=True)[0]) == (1.0, 0.0)
