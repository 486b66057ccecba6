import numpy as np
import pytest

from stagewise.data import Guide, Schema, as_table
from stagewise.data.target_statistics import MAX_CHANNELS, SMOOTHING

ROWS = 2000


def guide(y, **options):
    return Guide(lambda: y.reshape(len(y), -1), **options)


def table(levels):
    return as_table({"x": levels})


def fit(levels, y, **options):
    schema, (block,) = Schema.fit(table(levels), guide(y, **options), ["x"])
    return schema, block


def sample(n_levels, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, n_levels, ROWS), rng.normal(size=ROWS), rng.uniform(0.5, 2, ROWS)


@pytest.mark.parametrize("seed", range(3))
def test_new_rows_get_the_shrunk_weighted_mean(seed):
    levels, y, weights = sample(500, seed)
    schema, _ = fit(levels, y, weights=weights)
    found = schema.encode(table(np.arange(510)))[0][:, 0]
    for level in range(510):
        rows = levels == level
        mean = np.average(y[rows], weights=weights[rows]) if rows.sum() > 1 else 0
        shrunk = mean * rows.sum() / (rows.sum() + SMOOTHING)
        assert found[level] == pytest.approx(shrunk / np.average(abs(y), weights=weights), abs=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_row_never_sees_its_own_target_or_its_groups(grouped):
    levels, y, _ = sample(200)
    groups = np.arange(ROWS) // 10 if grouped else np.arange(ROWS)
    options = {"groups": groups} if grouped else {}
    levels = np.where(np.arange(ROWS) < 10, 0, levels) if not grouped else levels * 3 + groups % 3
    before = fit(levels, y, **options)[1]
    for group in range(5):
        own = groups == group
        after = fit(levels, np.where(own, -y, y), **options)[1]
        np.testing.assert_array_equal(after[own], before[own])
        assert (after != before).any()


def test_identifiers_carry_no_signal_and_are_not_stored():
    y = sample(1)[1]
    schema, block = fit([f"customer {i}" for i in range(ROWS)], y)
    assert not block.any()
    assert "customer" not in str(schema.to_state())
    groups = np.arange(ROWS) // 200
    assert not fit(groups, y, groups=groups)[1].any()


def test_well_filled_levels_have_one_value_and_stay_apart_when_tied():
    levels = np.arange(ROWS) % 4
    y = np.where((levels + np.arange(ROWS) // 4) % 2, 1.0, -1.0)
    schema, block = fit(levels, y)
    np.testing.assert_array_equal(block, schema.encode(table(levels))[0])
    assert len(np.unique(block)) == 4


@pytest.mark.parametrize("n_levels", [5, 300])
@pytest.mark.parametrize("unit", [1e-200, 3, 1e200])
def test_units_of_targets_and_weights_do_not_matter(n_levels, unit):
    levels, y, weights = sample(n_levels)
    expected = fit(levels, y, weights=weights)[1]
    np.testing.assert_allclose(fit(levels, y * unit, weights=weights * unit)[1], expected, 1e-6)


def test_missing_is_a_level_only_if_training_had_it():
    y = np.tile([1.0, -1.0], 50)
    assert fit([None, "a"] * 50, y)[0].encode(table([None]))[0] > 0.5
    assert fit(["b", "a"] * 50, y)[0].encode(table([None]))[0] == 0


@pytest.mark.parametrize("n_classes", [3, 40])
def test_many_classes_get_few_features_that_tell_them_apart(n_classes):
    levels = np.arange(ROWS) % n_classes
    schema, block = fit(levels, np.eye(n_classes)[levels] - 1 / n_classes)
    assert block.shape[1] == schema.n_features == min(n_classes, MAX_CHANNELS)
    assert len(np.unique(block.round(1), axis=0)) >= n_classes


def test_warm_start_repeats_the_fit_and_keeps_its_scale():
    levels, y, weights = sample(300)
    options = {"weights": weights, "seed": 5}
    schema, block = fit(levels, y, **options)
    (again,) = schema.encode_training(table(levels), guide(y, **options))
    np.testing.assert_array_equal(again, block)
    (doubled,) = schema.encode_training(table(levels), guide(2 * y, **options))
    np.testing.assert_allclose(doubled, 2 * block, atol=1e-6)
    assert (fit(levels, y, weights=weights, seed=6)[1] != block).any()
