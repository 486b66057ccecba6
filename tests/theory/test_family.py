import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from stagewise.theory import certify_family, finite_family_bound

SCORES = np.array([-2.0, -0.1, 0.0, 0.0, 0.0, 3.0])
POSITIVE = np.array([False, False, False, True, True, True])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (POSITIVE, None),
        (POSITIVE.astype(int), None),
        (np.where(POSITIVE, 1, -1), None),
        (np.where(POSITIVE, "cat", "dog"), ["dog", "cat"]),
    ],
)
@pytest.mark.parametrize(("margin", "failures"), [(None, [1, 4]), (0, [3, 6]), (0.1, [4, 6])])
def test_score_functions_pay_for_the_whole_list(y, classes, margin, failures):
    family = [np.positive, np.negative]
    certificates = certify_family(family, SCORES, y, margin=margin, classes=classes)
    assert [c.bound for c in certificates] == [finite_family_bound(k, 6, 2) for k in failures]


def test_classifiers_with_several_text_classes():
    iris = load_iris()
    X, y = iris.data, iris.target_names[iris.target]
    family = [
        LogisticRegression(max_iter=500).fit(X[::2], y[::2]),
        DecisionTreeClassifier(max_depth=2, random_state=0).fit(X[::2], y[::2]),
    ]
    errors = [1 - model.score(X[1::2], y[1::2]) for model in family]
    for margin in (None, 0):
        certificates = certify_family(family, X[1::2], y[1::2], margin=margin)
        assert [c.empirical for c in certificates] == pytest.approx(errors)
        assert certificates[0].n_classes == 3


def test_a_moved_threshold_cannot_hide_mistakes_behind_good_scores():
    X = np.array([[-2.0], [-1.0], [1.0], [2.0]])
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.999).fit(X, [0, 0, 1, 1])
    assert certify_family([model], X, [0, 0, 1, 1], margin=0)[0].empirical == 0.5


def test_best_of_many_coin_flips_is_certified_only_when_the_others_are_left_out():
    rng = np.random.default_rng(0)
    family = [lambda X, column=column: X[:, column] for column in range(30)]
    honest, naive = [], []
    for _ in range(60):
        X, y = rng.normal(size=(200, 30)), rng.integers(2, size=200)
        bounds = [certificate.bound for certificate in certify_family(family, X, y)]
        honest.append(min(bounds) < 0.5)
        naive.append(certify_family([family[np.argmin(bounds)]], X, y)[0].bound < 0.5)
    assert np.mean(honest) <= 0.05
    assert np.mean(naive) > 0.5


@pytest.mark.parametrize(
    ("models", "y", "error", "message"),
    [
        ([], POSITIVE, ValueError, "empty"),
        (np.positive, POSITIVE, TypeError, "list of candidates"),
        ([LogisticRegression()], POSITIVE, TypeError, r"models\[0\] must be a fitted"),
        ([np.positive], POSITIVE + 1, ValueError, "y holds 2.*classes="),
        ([np.positive], POSITIVE[:3], ValueError, "for 3 labels"),
        ([np.positive, lambda X: X * np.nan], POSITIVE, ValueError, r"models\[1\].*missing"),
        ([lambda X: X > 0], POSITIVE, TypeError, "signed scores"),
    ],
)
def test_bad_arguments_are_named(models, y, error, message):
    with pytest.raises(error, match=message):
        certify_family(models, SCORES, y)
