import numpy as np
import pytest
from scipy import stats

from stagewise import BoostClassifier


def draw(seed, n=500, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, np.array(list("abcd"))[(X + rng.normal(size=X.shape))[:, :n_classes].argmax(axis=1)]


@pytest.fixture(scope="module", params=[2, 4])
def case(request):
    model = BoostClassifier(n_estimators=8, max_depth=2).fit(*draw(0, n_classes=request.param))
    return model, *draw(1, n_classes=request.param)


def test_margins_are_log_odds_against_the_best_other_class(case):
    model, X, y = case
    logs, is_true = np.log(model.predict_proba(X)), model.classes_ == y[:, None]
    expected = logs[is_true] - np.where(is_true, -np.inf, logs).max(axis=1)
    np.testing.assert_allclose(model.margins(X, y), expected, atol=1e-9)
    distribution = model.margin_distribution(X, y)
    assert distribution.share_at_or_below(0) == np.mean(model.predict(X) != y)


@pytest.mark.parametrize("normalize", [False, True])
def test_staged_margins_are_those_of_each_round(case, normalize):
    model, X, y = case
    expected = [model.margins(X, y, normalize, n_rounds) for n_rounds in range(1, 9)]
    np.testing.assert_allclose(list(model.staged_margins(X, y, normalize)), expected, atol=1e-12)


def test_normalising_divides_by_a_limit_that_no_row_passes(case):
    model, X, y = case
    X, y = np.vstack([X, 100 * X]), np.append(y, y[::-1])
    for n_rounds in 0, 1, None:
        raw, scaled = (model.margins(X, y, normalize, n_rounds) for normalize in (False, True))
        np.testing.assert_allclose(scaled, raw * abs(scaled).max() / abs(raw).max(), atol=1e-12)
        assert 0.5 < abs(scaled).max() <= 1
        assert model.margins(X[:1], y[:1], True, n_rounds) == pytest.approx(scaled[0])


def test_a_score_of_zero_predicts_the_second_class():
    X, y = np.zeros((10, 1)), ["no", "yes"] * 5
    model = BoostClassifier(n_estimators=2).fit(X, y)
    assert not model.margins(X, y, normalize=True).any()
    assert set(model.predict(X)) == {"yes"}
    assert model.certify(X[:3], ["yes"] * 3).empirical == 0
    assert model.certify(X[:3], ["yes"] * 3, margin=0).empirical == 1


def test_the_bound_is_the_clopper_pearson_limit(case):
    model, X, y = case
    for margin, failed in (None, model.predict(X) != y), (0.2, model.margins(X, y, True) <= 0.2):
        certificate = model.certify(X, y, 0.1, margin, family_size=4)
        k = failed.sum()
        assert certificate.bound == pytest.approx(stats.beta.isf(0.1 / 4, k + 1, len(y) - k))
        assert certificate.n_classes == len(model.classes_)


def test_weights_and_offsets_reach_the_certificate():
    model, (X, y) = BoostClassifier(n_estimators=3).fit(*draw(0)), draw(1)
    right = model.predict(X) == y
    certificate = model.certify(X, y, sample_weight=2.0 * right, weight_cap=2)
    assert (certificate.n, certificate.empirical) == (right.sum(), 0)
    assert model.certify(X, y, offset=np.where(y == "b", 99, -99)).empirical == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"delta": 1}, "delta"),
        ({"margin": 1.5}, "from 0 to 1"),
        ({"margin": 0.1, "offset": np.zeros(500)}, "offset"),
        ({"method": "normal"}, "method"),
        ({"family_size": 0}, "family_size"),
        ({"sample_weight": np.ones(500)}, "weight_cap"),
        ({"y": ["a", "b"]}, "y has 2 values"),
        ({"y": ["z"] * 500}, "'z'"),
    ],
)
def test_bad_arguments(case, arguments, message):
    model, X, y = case
    with pytest.raises(ValueError, match=message):
        model.certify(X, **{"y": y} | arguments)


def test_there_is_no_training_certificate_unless_asked_for(case):
    with pytest.raises(AttributeError, match="certifiable=True"):
        _ = case[0].certificate_


@pytest.mark.parametrize("noise", [0.2, 0.5])
def test_bounds_fail_no_more_often_than_delta(noise):
    """The true error is known, because each of 16 equally likely cells has a known chance."""
    rng, runs, delta = np.random.default_rng(0), 100, 0.2
    cells = np.indices([4, 4]).reshape(2, -1).T.astype(float)
    chances = np.where(cells.sum(axis=1) > 3, 1 - noise, noise)

    def sample(n):
        rows = rng.integers(0, 16, n)
        return cells[rows], rng.random(n) < chances[rows]

    failures = np.zeros(2)
    for _ in range(runs):
        X_val, y_val = sample(150)
        model = BoostClassifier(n_estimators=8, learning_rate=0.5, metric="accuracy")
        model.fit(*sample(100), X_val=X_val, y_val=y_val)
        error = np.mean(np.where(model.predict(cells), 1 - chances, chances))
        failures += [
            model.certify(*rows, delta).bound < error for rows in (sample(200), (X_val, y_val))
        ]
    assert 0 < failures.max() <= stats.binom.isf(0.01, runs, delta)
