import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from scipy import optimize, stats

from stagewise.theory import finite_family_bound
from stagewise.theory.bounds import METHODS, kl_upper


@pytest.mark.parametrize(
    ("k", "n", "family_size", "method", "expected"),
    [
        (50, 1000, 100, "binomial", 0.076729),
        (50, 1000, 100, "kl", 0.081490),
        (50, 1000, 100, "hoeffding", 0.111648),
        (50, 1000, 1, "binomial", 0.062863),
        (0, 100, 1, "binomial", 0.029513),
    ],
)
def test_reference_values(k, n, family_size, method, expected):
    bound = finite_family_bound(k, n, family_size, method=method)
    assert type(bound) is float
    assert bound == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family_size", [1, 1000, 10**40])
@pytest.mark.parametrize(("k", "n"), [(0, 50), (7, 200), (999, 10**5), (999, 10**8)])
def test_binomial_bound_leaves_exactly_delta_over_k_in_the_tail(k, n, family_size):
    bound = finite_family_bound(k, n, family_size)
    tail = stats.binom.pmf(np.arange(k + 1), n, bound).sum()
    assert tail * family_size == pytest.approx(0.05, rel=1e-6)


def test_kl_upper_matches_a_root_finder():
    rng = np.random.default_rng(0)
    rates, budgets = rng.uniform(0, 0.8, 20), rng.uniform(1e-5, 0.5, 20)
    expected = [
        optimize.brentq(
            lambda p, q=q, c=c: stats.entropy([q, 1 - q], [p, 1 - p]) - c, q, 1 - 1e-12, xtol=1e-14
        )
        for q, c in zip(rates, budgets, strict=True)
    ]
    np.testing.assert_allclose(kl_upper(rates, budgets), expected, atol=1e-10)
    np.testing.assert_allclose(kl_upper([0, 1], 0.3), [1 - math.exp(-0.3), 1])


def test_methods_are_ordered_from_tightest_to_loosest():
    rng = np.random.default_rng(1)
    for _ in range(60):
        n = int(10 ** rng.uniform(0, 6))
        k, family_size = int(rng.integers(n + 1)), int(10 ** rng.uniform(0, 120))
        binomial, kl, hoeffding = (finite_family_bound(k, n, family_size, 0.05, m) for m in METHODS)
        assert k / n <= binomial <= kl + 1e-12 <= hoeffding + 2e-12 <= 1 + 2e-12


def test_family_too_large_for_a_float():
    expected = 1 - math.exp(-(5000 * math.log(2) + math.log(20)) / 10**6)
    assert finite_family_bound(0, 10**6, 2**5000) == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
def test_chance_of_a_false_bound_is_at_most_delta_at_every_true_error(method):
    n, family_size, delta = 60, 5, 0.1
    counts = np.arange(n + 1)
    bounds = np.array([finite_family_bound(k, n, family_size, delta, method) for k in counts])
    for true_error in np.linspace(0.005, 0.995, 199):
        one_fails = stats.binom.pmf(counts[bounds < true_error], n, true_error).sum()
        assert 1 - (1 - one_fails) ** family_size <= delta


@pytest.mark.parametrize("method", METHODS)
def test_picking_the_best_of_many_breaks_only_the_bound_for_one(method):
    n, family_size, true_error = 400, 200, 0.3
    best = np.random.default_rng(2).binomial(n, true_error, (2000, family_size)).min(axis=1)
    counts, runs = np.unique(best, return_counts=True)

    def failure_rate(paid_for):
        bounds = np.array([finite_family_bound(k, n, paid_for, method=method) for k in counts])
        return runs[bounds < true_error].sum() / runs.sum()

    assert failure_rate(family_size) <= 0.05
    assert failure_rate(1) > 0.3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 11}, ValueError, "cannot exceed"),
        ({"k": -1}, ValueError, "k must be at least 0"),
        ({"k": 0.1}, TypeError, "k must be a whole number"),
        ({"n": 0}, ValueError, "n must be at least 1"),
        ({"family_size": 0}, ValueError, "family_size"),
        ({"delta": 1}, ValueError, "delta"),
        ({"delta": math.nan}, ValueError, "delta"),
        ({"method": "normal"}, ValueError, "method must be one of"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        finite_family_bound(**{"k": 1, "n": 10} | arguments)


def test_importing_the_package_does_not_import_scipy():
    code = "import sys, stagewise.theory; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_binomial_bound_is_on_the_safe_side_of_the_tail_and_close_to_it():
    def tail(k, n, rate):
        return sum(math.comb(n, i) * rate**i * (1 - rate) ** (n - i) for i in range(k + 1))

    rng = np.random.default_rng(3)
    for n in (10 ** rng.uniform(2, 6, 100)).astype(int).tolist():
        k, delta = int(rng.integers(60)), 10 ** rng.uniform(-20, -1)
        bound = Decimal(finite_family_bound(k, n, delta=delta))
        assert tail(k, n, bound) <= delta <= tail(k, n, bound * Decimal(1 - 1e-10))


def test_a_lax_delta_gives_no_bound_below_the_error_that_was_seen():
    assert finite_family_bound(30, 100, delta=0.9) == pytest.approx(0.3, abs=1e-9)
