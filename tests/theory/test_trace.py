import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier

from stagewise.theory import adaboost_trace

Y = [1, 1, -1, -1]
FIRST_RULE, SECOND_RULE = [1, 1, 1, -1], [-1, 1, -1, -1]
SCORES = math.log(3) / 2 * np.array(FIRST_RULE)


def shares(*counts):
    return tuple(Fraction(count, sum(counts)) for count in counts)


WEIGHTS = shares(1, 1, 9, 1)


def good_rules(rng, y, count):
    return y * rng.choice([1, -1], (count, len(y)), p=[0.8, 0.2])


def test_four_row_example():
    second, third = adaboost_trace(Y, [SECOND_RULE, FIRST_RULE], WEIGHTS, SCORES)
    assert (second.error, third.error) == (Fraction(1, 12), Fraction(9, 22))
    assert (second.weights, third.weights) == (shares(11, 1, 9, 1), shares(11, 1, 13, 1))
    assert (second.alpha, third.alpha) == pytest.approx(np.log([11, 13 / 9]) / 2)
    assert np.exp(2 * np.array(second.margins)) == pytest.approx([3 / 11, 33, 11 / 3, 33])
    assert np.exp(2 * np.array(third.margins)) == pytest.approx(
        [13 / 33, 143 / 3, 33 / 13, 143 / 3]
    )
    assert second.normalizer * third.normalizer == pytest.approx(math.sqrt(143) / 22)
    assert third.stop_reason is None

    halved = [(Y * SCORES + step.margins) / 2 for step in (second, third)]
    assert halved[0] == pytest.approx([-0.050168, 1.148780, 0.050168, 1.148780], abs=1e-6)
    assert halved[1] == pytest.approx([0.041764, 1.240711, -0.041764, 1.240711], abs=1e-6)


def test_shrinkage_enters_the_reweighting():
    second, third = adaboost_trace(Y, [SECOND_RULE] * 2, WEIGHTS, SCORES, learning_rate=0.5)
    assert second.normalizer == pytest.approx(0.655105, abs=1e-6)
    assert second.weights == pytest.approx(np.array([11**0.5, 1, 9, 1]) / (11**0.5 + 11))
    assert second.margins == pytest.approx([-0.050168, 1.148780, 0.050168, 1.148780], abs=1e-6)
    assert third.error == pytest.approx(0.231662, abs=1e-6)


def test_weights_and_scores_are_not_inferred_from_each_other():
    assert adaboost_trace(Y, [FIRST_RULE])[0].weights == shares(1, 1, 3, 1)
    assert adaboost_trace(Y, [SECOND_RULE], scores=SCORES)[0].error == Fraction(1, 4)
    (step,) = adaboost_trace(Y, [SECOND_RULE], weights=WEIGHTS)
    assert step.margins == pytest.approx(step.alpha * np.array([-1, 1, 1, 1]))


@pytest.mark.parametrize("learning_rate", [1, 0.5])
def test_agrees_with_scikit_learn(learning_rate):
    X = np.array([[1, 0], [1, 1], [1, 0], [0, 0]])
    model = AdaBoostClassifier(n_estimators=2, learning_rate=learning_rate, random_state=0)
    model.fit(X, Y, sample_weight=np.array(WEIGHTS, dtype=float))
    rules = [stump.predict(X) for stump in model.estimators_]
    rounds = adaboost_trace(Y, rules, WEIGHTS, learning_rate=learning_rate)
    assert [float(step.error) for step in rounds] == pytest.approx(model.estimator_errors_)
    assert [2 * learning_rate * step.alpha for step in rounds] == pytest.approx(
        model.estimator_weights_
    )


@pytest.mark.parametrize("learning_rate", [0.3, 1, 1.5])
def test_weights_unroll_to_the_exponential_loss_which_bounds_low_margins(learning_rate):
    rng = np.random.default_rng(0)
    y, start = rng.choice([-1, 1], 200), rng.dirichlet(np.full(200, 5))
    rounds = adaboost_trace(y, good_rules(rng, y, 6), start, learning_rate=learning_rate)
    assert len(rounds) == 6
    product, votes = 1.0, 0.0
    for step in rounds:
        product, votes = product * step.normalizer, votes + learning_rate * step.alpha
        margins = np.array(step.margins)
        assert step.weights == pytest.approx(start * np.exp(-margins) / product)
        for level in (0, 0.2):
            assert start[margins <= level * votes].sum() <= math.exp(level * votes) * product


def test_fractions_give_way_to_floats_before_they_grow_without_limit():
    y = np.ones(100, dtype=int)
    rules = good_rules(np.random.default_rng(0), y, 20)
    exact, floats = adaboost_trace(y, rules), adaboost_trace(y, rules, np.full(100, 0.01))
    assert isinstance(exact[7].weights[0], Fraction)
    assert isinstance(exact[19].weights[0], float)
    assert exact[19].margins == pytest.approx(floats[19].margins)
    assert repr(exact).count("TraceRound") == 20


def test_a_rule_worse_than_chance_is_reported_and_changes_nothing():
    second, third = adaboost_trace(Y, [SECOND_RULE, FIRST_RULE, Y], WEIGHTS, SCORES, "1/2")
    assert third.error == pytest.approx(0.628640, abs=1e-6)
    assert "no better than chance" in third.stop_reason
    assert (third.alpha, third.normalizer) == (0, 1)
    assert (third.weights, third.margins) == (second.weights, second.margins)


@pytest.mark.parametrize("weights", [WEIGHTS, [0.1, 0.2, 0.3, 0.4]])
def test_the_rule_just_used_is_exactly_at_chance(weights):
    _, repeat = adaboost_trace(Y, [SECOND_RULE] * 3, weights)
    assert repeat.error == pytest.approx(0.5)
    assert "no better than chance" in repeat.stop_reason


def test_a_perfect_rule_gets_a_finite_alpha_and_ends_the_trace():
    (step,) = adaboost_trace(Y, [FIRST_RULE, SECOND_RULE], ["1/2", "1/4", 0, "1/4"])
    assert step.error == 0
    assert 10 < step.alpha < 20
    assert step.normalizer == pytest.approx(math.exp(-step.alpha))
    assert step.weights == shares(2, 1, 0, 1)
    assert "ε = 0" in step.stop_reason


@pytest.mark.filterwarnings("error")
def test_a_huge_learning_rate_keeps_the_weights_finite():
    rounds = adaboost_trace(Y, [FIRST_RULE, SECOND_RULE], learning_rate=5000)
    assert rounds[-1].weights == pytest.approx([0, 0, 1, 0])
    assert np.isfinite(rounds[-1].margins).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"weights": [1, 1, 9, 1]}, ValueError, "sum to 1, but sum to 12"),
        ({"weights": [0.33, 0.33, 0.33, 0]}, ValueError, "sum to 1, but sum to 0.99"),
        ({"weights": [1, 1, -1, 0]}, ValueError, "negative"),
        ({"weights": ["1/0", 0, 0, 0]}, ValueError, "row 1 of weights must be a number"),
        ({"rules": [Y, [1, 0, 1, 1]]}, ValueError, r"rule 2 must hold only -1 and \+1.*row 2 is 0"),
        ({"rules": [[1, 1]]}, ValueError, "rule 1 has 2 values, but there are 4 rows"),
        ({"rules": Y}, TypeError, "rule 1 must be a list"),
        ({"rules": []}, ValueError, "rules is empty"),
        ({"y": [1, 1, 0, 0]}, ValueError, "y must hold only"),
        ({"y": [True] * 4}, TypeError, "row 1 of y must be a number"),
        ({"scores": [0, 0, math.nan, 0]}, ValueError, "row 3 of scores must be finite"),
        ({"learning_rate": 0}, ValueError, "learning_rate must be above 0"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        adaboost_trace(**{"y": Y, "rules": [FIRST_RULE]} | arguments)
