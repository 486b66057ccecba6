import numpy as np
import pytest
from scipy import stats

from stagewise.guarantees.sketch import SAMPLE_SIZE, Sketch, _evenness, _log_chance


def source(rng, n_values, skew=0.0):
    values = rng.integers(0, 2**32, n_values, dtype=np.uint32)
    shares = np.arange(1.0, n_values + 1) ** -skew
    return lambda n: rng.choice(values, n, p=shares / shares.sum())


@pytest.mark.parametrize("skew", [0, 1.2])
@pytest.mark.parametrize("n_values", [8, 100, 2000, 50_000])
def test_fresh_rows_are_accepted_however_often_they_repeat(n_values, skew):
    rng = np.random.default_rng(n_values)
    draw = source(rng, n_values, skew)
    for n, m in [(50, 40), (3000, 30), (30, 3000), (3000, 3000), (20_000, 2000)] * 3:
        assert not Sketch.of(draw(n)).overlaps(draw(m))


@pytest.mark.parametrize("n_values", [2, 100, 50_000])
def test_the_same_rows_are_recognised_in_any_order(n_values):
    rng = np.random.default_rng(0)
    rows = source(rng, n_values)(5000)
    assert Sketch.of(rows).overlaps(rng.permutation(rows))


@pytest.mark.parametrize(
    ("n", "n_values", "taken", "fresh"),
    [
        (2000, 10**6, 10, 0),
        (2000, 10**6, 40, 2000),
        (200_000, 10**6, 20_000, 20_000),
        (4000, 2000, 2000, 0),
        (4000, 200, 3800, 0),
        (4000, 2000, 4000, 4000),
    ],
)
def test_parts_and_mixtures_are_recognised(n, n_values, taken, fresh):
    draw = source(np.random.default_rng(0), n_values)
    rows = draw(n)
    assert Sketch.of(rows).overlaps(np.append(rows[:taken], draw(fresh)))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.8])
def test_evenness_has_mean_zero_by_chance(share):
    for total in 2, 3, 17:
        outcomes = np.arange(total + 1)
        mean = stats.binom.pmf(outcomes, total, share) @ _evenness(outcomes, total, share)
        assert mean == pytest.approx(0, abs=1e-9)


def test_the_chance_is_never_below_the_exact_tail():
    # At p = ½, a value that occurs twice is on both sides half of the time.
    for split in 20, 30, 36, 40:
        offered = (np.arange(40) < split).astype(int)
        exact = stats.binom.logsf(split - 1, 40, 0.5)
        assert exact - 1e-9 <= _log_chance(offered, np.full(40, 2), 0.5) <= exact + 3


def test_it_stays_small():
    sketch = Sketch.of(np.random.default_rng(0).integers(0, 2**32, 10**6, dtype=np.uint32))
    assert len(sketch.hashes) == pytest.approx(SAMPLE_SIZE, rel=0.1)
    assert len(sketch.thinned(200).hashes) == pytest.approx(200, rel=0.3)
