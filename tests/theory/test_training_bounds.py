import math

import numpy as np
import pytest
from scipy.special import ndtr

from stagewise.theory import stump_certificate, tree_certificate
from stagewise.theory.bounds import kl_upper
from stagewise.theory.training_bounds import (
    SmoothedMarginBound,
    classical_penalty,
    stump_structure_cost,
    tree_structure_cost,
)

LEAVES = np.array([-0.5, 0.5, -0.25, 1])
MARGINS = np.repeat([-0.75, 0.25, 1.5], [200, 800, 9000])


def test_smoothed_reference_value():
    cost = tree_structure_cost(n_leaves=4, n_trees=2, n_splits=100)
    certificate = SmoothedMarginBound(MARGINS, LEAVES, 2, cost, 0.05).at(1 / 16, 0.5, 2)
    found = cost, certificate.details["kl_divergence"], certificate.empirical, certificate.bound
    assert found == pytest.approx((15.160983, 9.474016, 0.036297, 0.058493), abs=1e-6)
    assert 0.02 < tree_certificate(MARGINS, LEAVES, 2, 100).bound < certificate.bound


def test_classical_reference_value():
    penalty = classical_penalty(level=0.3, n_votes=400, n_rules=200, n=10**6, delta=0.05)
    assert 0.05 + penalty == pytest.approx(0.104931, abs=1e-6)


@pytest.mark.parametrize(("n_stumps", "n_splits"), [(1, 1), (7, 7), (200, 1261), (50, 20 * 2**65)])
def test_stump_cost_is_exact_for_any_number_of_splits(n_stumps, n_splits):
    choices = math.comb(n_splits, n_stumps) * n_stumps * (n_stumps + 1)
    assert stump_structure_cost(n_stumps, n_splits) == pytest.approx(math.log(choices))


def test_tree_costs_form_a_prior():
    n_splits, total = 3, 0.0
    for n_trees in range(1, 8):
        for n_inner in range(150):
            n_nodes = 2 * n_inner + n_trees
            forests = n_trees * math.comb(n_nodes, n_inner) // n_nodes * n_splits**n_inner
            cost = tree_structure_cost(n_inner + n_trees, n_trees, n_splits)
            total += math.exp(math.log(forests) - cost)
    assert 0.75 < total < 7 / 8


@pytest.mark.parametrize("centre", [3.0, 8.0])
def test_binned_search_finds_the_minimum_over_the_whole_grid(centre):
    rng = np.random.default_rng(0)
    values, counts = rng.normal(centre, 2, 400), rng.integers(1, 1000, 400)
    coefficients, n = rng.uniform(0.2, 1, 40), counts.sum()
    scales, u = 2 ** (np.arange(-100, 28) / 4), np.arange(32) / 8
    fixed = math.log(math.comb(500, 40) * 40 * 41) + math.log(2**20 * math.sqrt(n) / 0.05)
    best = 1.0
    for sigma in scales:
        q = ndtr(u[:, None] - values / (sigma * math.sqrt(40))) @ counts / n
        kl = 40 * (np.log(scales / sigma) + (sigma**2 / scales**2 - 1) / 2)
        kl += coefficients @ coefficients / (2 * scales**2)
        best = min(best, (kl_upper(q, (fixed + kl.min()) / n) / ndtr(u)).min())
    bound = stump_certificate(np.repeat(values, counts), coefficients, 500).bound
    assert best <= bound <= best * 1.002


def test_classical_bound_is_minimised_over_level_and_votes():
    margins = np.repeat([-0.4, 1.2], [5_000, 95_000])
    classical = stump_certificate(margins, [2, -1, 1], n_splits=100).classical
    best = 0.05 + classical_penalty(0.3, np.arange(1.0, 5000), 200, 10**5, 0.05).min()
    assert classical.margin == pytest.approx(0.3)
    assert classical.empirical == 0.05
    assert best <= classical.bound <= best + 1e-4


@pytest.mark.parametrize("signal", [0.0, 0.3])
def test_bounds_cover_the_true_error_of_a_vote_fitted_to_the_same_rows(signal):
    """Each of 41 stumps agrees with the label with probability (1 + signal)/2, independently."""
    rng = np.random.default_rng(1)
    for _ in range(5):
        agreement = np.where(rng.random((20_000, 41)) < (1 + signal) / 2, 1.0, -1.0)
        coefficients = np.sign(agreement.sum(axis=0) + 0.5)
        right_votes = [1.0]
        for chance in (1 + signal * coefficients) / 2:
            right_votes = np.convolve(right_votes, [1 - chance, chance])
        true_error = right_votes[:21].sum()
        certificate = stump_certificate(agreement @ coefficients, coefficients, n_splits=41)
        assert true_error <= certificate.bound <= certificate.classical.bound
        assert certificate.vacuous is (signal == 0)


def test_a_tree_that_memorises_random_labels_is_vacuous():
    leaves = np.random.default_rng(2).choice([-1.0, 1.0], 2000)
    assert tree_certificate(np.ones(2000), leaves, n_trees=1, n_splits=2000).vacuous


def test_an_ensemble_that_scores_zero_everywhere_is_vacuous():
    certificate = stump_certificate(np.zeros(100), [0.0], n_splits=5)
    assert certificate.bound == certificate.classical.bound == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"margins": MARGINS[:7]}, "at least 8 rows"),
        ({"leaf_values": LEAVES / 10}, "scale of the raw score"),
        ({"n_trees": 5}, "n_trees=5"),
        ({"n_splits": 0}, "n_splits"),
        ({"delta": 0}, "delta"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = {"margins": MARGINS, "leaf_values": LEAVES, "n_trees": 2, "n_splits": 100}
    with pytest.raises(ValueError, match=message):
        tree_certificate(**valid | arguments)


def test_more_stumps_than_splits_is_refused():
    with pytest.raises(ValueError, match="merge repeats"):
        stump_certificate(MARGINS, LEAVES, n_splits=3)
