import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import stagewise
from stagewise import BoostClassifier
from stagewise.guarantees import Evidence
from stagewise.theory import finite_family_bound

SPENT = "used to fit or tune"


def draw(seed, n=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, (X[:, 0] + rng.normal(size=n) > 0).astype(int)


def stopped(**settings):
    X_val, y_val = draw(1)
    return BoostClassifier(**settings).fit(*draw(0), X_val=X_val, y_val=y_val)


@pytest.mark.parametrize("rounds", [5, "auto"])
def test_training_rows_are_refused_in_any_guise(rounds):
    (X, y), (X_new, y_new) = draw(0), draw(1)
    model = BoostClassifier(n_estimators=rounds).fit(X, y)
    for rows in [
        (X[::-1], y[::-1]),
        (pd.DataFrame(X.astype(np.float32)), y.tolist()),
        (sparse.csr_array(X), y),
        (X[:20], y[:20]),
        (np.vstack([X[:60], X_new]), np.append(y[:60], y_new)),
    ]:
        for method in model.certify, model.calibrate:
            with pytest.raises(ValueError, match=SPENT):
                method(*rows)
    assert model.certify(X_new, y_new).family_size == 1


@pytest.mark.parametrize("n_levels", [2, 30, 1000])
def test_honest_rows_of_few_values_are_accepted(n_levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [n_levels, 3], (6000, 2)).astype(str))
    y = rng.integers(0, 2, 6000)
    model = BoostClassifier(n_estimators=3).fit(X[:3000], y[:3000])
    assert model.certify(X[3000:], y[3000:]).n == 3000
    with pytest.raises(ValueError, match=SPENT):
        model.certify(X[:3000][::-1], y[:3000][::-1])


def test_stopping_rows_pay_for_the_configured_rounds():
    model, (X, y) = stopped(n_estimators=500, patience=3), draw(1)
    assert len(model.validation_loss_) < 100
    mistakes = int((model.predict(X) != y).sum())
    assert model.certify(X, y, family_size=3).bound == finite_family_bound(mistakes, 600, 1500)
    assert model.certify(X[:100], y[:100]).family_size == 500
    assert model.certify(*draw(2)).family_size == 1
    with pytest.raises(ValueError, match="early stopping"):
        model.calibrate(X, y)


def test_rows_that_guided_the_automatic_mode_are_refused():
    with pytest.raises(ValueError, match=SPENT):
        stopped().certify(*draw(1))


def test_a_warm_start_remembers_earlier_rows_and_a_new_fit_does_not():
    model = stopped(n_estimators=5, warm_start=True).set_params(n_estimators=8).fit(*draw(2))
    for seed in range(3):
        with pytest.raises(ValueError, match=SPENT):
            model.certify(*draw(seed))
    model.set_params(warm_start=False).fit(*draw(3))
    assert model.certify(*draw(0)).family_size == 1


def test_it_survives_saving_and_pickling(tmp_path):
    model = stopped(n_estimators=10).calibrate(*draw(2))
    model.save(tmp_path / "model")
    for copy in stagewise.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.certify(*draw(1)) == model.certify(*draw(1))
        np.testing.assert_array_equal(copy.predict_set(draw(3)[0]), model.predict_set(draw(3)[0]))
        with pytest.raises(ValueError, match=SPENT):
            copy.certify(*draw(0))


def test_damaged_evidence_is_refused():
    header, arrays = stopped(n_estimators=5).calibrate(*draw(2))._state.evidence.to_state()
    damaged = [({key: header[key] for key in header.keys() - {gone}}, arrays) for gone in header]
    damaged += [(header, arrays | {name: array[:-1]}) for name, array in arrays.items()]
    damaged += [(header, arrays | {"calibration_scores": arrays["calibration_scores"][::-1]})]
    damaged += [(header | {"stopping": header["stopping"] | {"family_size": 0}}, arrays)]
    for state in damaged:
        with pytest.raises(ValueError, match=r"damaged|not a certificate"):
            Evidence.from_state(*state)
