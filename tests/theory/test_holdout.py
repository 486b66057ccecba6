import numpy as np
import pytest

from stagewise.theory import holdout_certificate, stratified_certificate

MISTAKES = np.arange(1000) < 50
CODES = (np.arange(1000) >= 200).astype(int)


def test_counts_mistakes():
    certificate = holdout_certificate(MISTAKES, family_size=100, method="kl")
    assert certificate.bound == pytest.approx(0.081490, abs=1e-6)
    assert certificate.penalty == pytest.approx(0.031490, abs=1e-6)
    assert (certificate.empirical, certificate.n, certificate.family_size) == (0.05, 1000, 100)


@pytest.mark.parametrize(("margin", "share"), [(0, 0.5), (0.24, 0.5), (0.25, 0.75)])
def test_a_margin_equal_to_the_level_is_a_failure(margin, share):
    assert holdout_certificate([-1, 0, 0.25, 1], margin=margin).empirical == share


def test_balanced_random_labels_are_rarely_certified_below_a_half():
    runs = np.random.default_rng(0).random((300, 100)) < 0.5
    assert np.mean([not holdout_certificate(run).vacuous for run in runs]) <= 0.05


def test_weights_at_the_cap_keep_their_rows_and_zero_weights_none():
    weighted = holdout_certificate(MISTAKES, weights=3.0 * (1 - CODES), weight_cap=3)
    assert weighted.bound == holdout_certificate(MISTAKES[:200]).bound


def test_weighted_bound_covers_the_weighted_error_and_the_plain_one_does_not():
    rng = np.random.default_rng(1)
    true_error = (0.1 * 10 * 0.5 + 0.9 * 0.05) / (0.1 * 10 + 0.9)
    weighted, plain = [], []
    for _ in range(300):
        heavy = rng.random(500) < 0.1
        mistakes = rng.random(500) < np.where(heavy, 0.5, 0.05)
        weights = np.where(heavy, 10, 1)
        weighted.append(holdout_certificate(mistakes, weights=weights, weight_cap=10).bound)
        plain.append(holdout_certificate(mistakes, method="hoeffding").bound)
    assert np.mean(np.less(weighted, true_error)) <= 0.05
    assert np.mean(weighted) < true_error + 0.1
    assert np.mean(np.less(plain, true_error)) > 0.9


def test_the_draw_is_repeatable_and_unrelated_to_data_made_with_the_same_seed():
    weights = np.random.default_rng(0).random(1000)
    first, second = (holdout_certificate(MISTAKES, weights=weights, weight_cap=1) for _ in range(2))
    assert first == second
    assert 450 < first.n < 580


def test_stratified_reference_value():
    certificate = stratified_certificate(MISTAKES, CODES, [1000, 4000])
    assert certificate.bound == pytest.approx(0.075569, abs=1e-6)


def test_stratified_bound_covers_the_error_when_the_hard_class_is_under_represented():
    rng = np.random.default_rng(2)
    class_errors = np.array([0.3, 0.01])
    true_error = class_errors @ [0.4, 0.6]
    bounds = [
        stratified_certificate(
            rng.random(1000) < class_errors[CODES], CODES, rng.multinomial(5000, [0.4, 0.6])
        ).bound
        for _ in range(100)
    ]
    assert np.mean(np.less(bounds, true_error)) <= 0.05
    assert max(bounds) < 0.3


@pytest.mark.parametrize(
    ("outcomes", "options", "error", "message"),
    [
        ([0.5, 0.0], {}, TypeError, "booleans"),
        ([True, False], {"margin": 0.1}, TypeError, "margins"),
        ([], {}, ValueError, "non-empty"),
        ([0.5, np.nan], {"margin": 0}, ValueError, "missing or infinite"),
        ([0.5], {"margin": -0.1}, ValueError, "at least 0"),
        ([True], {"weights": [1]}, ValueError, "go together"),
        ([True], {"weights": [2], "weight_cap": 1}, ValueError, "between 0 and weight_cap=1"),
        ([True], {"weights": [-1], "weight_cap": 1}, ValueError, "between 0 and weight_cap=1"),
        ([True], {"weights": [1, 1], "weight_cap": 1}, ValueError, "weights has 2 values"),
        ([True], {"weights": [0], "weight_cap": 1}, ValueError, "no held-out row was kept"),
    ],
)
def test_bad_arguments_are_named(outcomes, options, error, message):
    with pytest.raises(error, match=message):
        holdout_certificate(outcomes, **options)


@pytest.mark.parametrize(
    ("class_counts", "message"),
    [([1000, 4000, 5], "class 2 has no held-out row"), ([100, 4000], "whole table")],
)
def test_stratified_counts_must_fit_the_held_out_rows(class_counts, message):
    with pytest.raises(ValueError, match=message):
        stratified_certificate(MISTAKES, CODES, class_counts)
