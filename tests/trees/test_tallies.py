import numpy as np
import pytest

from stagewise import BoostClassifier, BoostRegressor
from stagewise.binning.bins import fit_bins
from stagewise.binning.codes import encode
from stagewise.binning.fields import LANE_PITCH, arrange_dense
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.jit import entry
from stagewise.native.team import Team
from stagewise.trees import learner
from stagewise.trees.fixed_point import NO_CLASSES, Derivatives
from stagewise.trees.tallies import AHEAD, Tallying, empty_short_tally, tally_rows

BATCH = 1500


class Listed(Bundle):
    tallying: Tallying
    rows: np.ndarray


@entry
def tally_listed(work: Listed) -> None:
    n_rows, lanes = len(work.rows) - AHEAD, (0, work.tallying.fields.n_lanes)
    for start in range(0, n_rows, BATCH):
        tally_rows(work.tallying, 0, lanes, work.rows[start:], min(BATCH, n_rows - start), 0)
    empty_short_tally(work.tallying, 0)


QUANTA = {
    "usual": lambda rng, n: (rng.integers(0, 25, n), rng.integers(-30, 31, n)),
    "all up": lambda rng, n: (np.full(n, 16), np.full(n, 16)),
    "all down": lambda rng, n: (np.ones(n), np.full(n, -16)),
    "curved": lambda rng, n: (np.full(n, 64), np.zeros(n)),
    "outliers": lambda rng, n: (
        rng.pareto(0.9, n).clip(max=1e6),
        rng.standard_t(1, n).clip(-1e6, 1e6),
    ),
    "large": lambda rng, n: (rng.integers(0, 70_000, n), rng.integers(-70_000, 70_000, n)),
}


@pytest.mark.parametrize("kind", QUANTA)
@pytest.mark.parametrize("n_columns", [5, 17, 22, 28, 31])
def test_short_tallies_give_the_exact_sums(kind, n_columns):
    rng, n_rows = np.random.default_rng(n_columns), 12_000
    X = rng.normal(size=(n_rows, n_columns))
    X[300:, ::3] = 0  # Nearly all rows in one bin, which is the first to overflow.
    bins = fit_bins([X], 255)
    fields = arrange_dense(bins, n_rows, 1, max_leaves=n_rows)
    codes = encode([X], bins, fields, Team(), training=True)
    quanta = np.column_stack(QUANTA[kind](rng, n_rows)).astype(np.int32)
    unused, is_coarse = np.zeros((1, 1)), np.array([0, 0, 1])
    derivatives = Derivatives(unused, unused, 1, NO_CLASSES, is_coarse, *np.zeros((2, 2)))
    words = quanta.view(np.int64).ravel()
    work = Tallying.of(codes, fields, words, derivatives, Constant(1), Constant(False), 1)
    rows = np.flatnonzero(rng.random(n_rows) < 0.9)
    tally_listed(Listed(work, np.append(rows, np.zeros(AHEAD, np.int64))))
    found = work.tallies[0].view(np.int32).reshape(-1, 2)
    for field, column in zip(fields.table, codes.by_column, strict=True):
        expected = np.zeros((LANE_PITCH, 2), np.int64)
        np.add.at(expected, column[rows], quanta[rows])
        np.testing.assert_array_equal(found[field["lane"] * LANE_PITCH :][:LANE_PITCH], expected)


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("estimator", [BoostRegressor, BoostClassifier])
def test_coarse_quanta_fit_as_well_as_fine_ones_with_any_threads(estimator, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 20))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + rng.normal(size=len(X)) / 4
    y = y > 0 if estimator is BoostClassifier else y

    def losses(n_jobs):
        return estimator(n_estimators=15, max_depth=4, n_jobs=n_jobs).fit(X, y).train_loss_

    coarse = losses(1)
    np.testing.assert_array_equal(losses(3), coarse)
    monkeypatch.setattr(learner, "_FEWEST_COARSE_ROWS", np.inf)
    fine = losses(1)
    assert (fine != coarse).any()
    np.testing.assert_allclose(coarse[:4], fine[:4], rtol=1e-3)
    np.testing.assert_allclose(coarse, fine, rtol=0.03)  # After one near tie, all trees differ.


@pytest.mark.parametrize("settings", [{"l2": 0, "min_gain": 1e-4}, {"l2": 0.01}, {}])
def test_rounding_does_not_split_a_pure_leaf(settings):
    X = np.random.default_rng(0).normal(size=(40_000, 20))
    X[:, 0] = X[:, 0] > 0.3
    model = BoostRegressor(n_estimators=5, **settings).fit(X, X[:, 0])
    assert not model.feature_importances_[1:].any()


def test_min_gain_holds_where_the_gradients_are_small():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 20))
    # Where the target is near the mean, l2 costs a cut almost nothing.
    X[:, 0] = rng.choice([0, 0.51, 1], len(X), p=[0.47, 0.06, 0.47])
    model = BoostRegressor(n_estimators=5, min_gain=1e-4).fit(X, X[:, 0])
    assert not model.feature_importances_[1:].any()
