"""Early stopping, metrics, callbacks and the progress bar."""

import math
import sys

import numpy as np
import pytest
from samples import as_classes, mixed_table
from scipy import sparse
from sklearn import metrics

from stagewise import BoostClassifier, BoostRegressor
from stagewise.boosting import progress_bar
from stagewise.native import team

X, Y = mixed_table(0, 900)
WEIGHTS = np.random.default_rng(0).lognormal(size=300)


def fit(n_classes=0, convert=np.asarray, arguments=None, **settings):
    y = np.array(["b", "a", "c"])[as_classes(Y, n_classes)] if n_classes else Y
    kind = BoostClassifier if n_classes else BoostRegressor
    model = kind(**{"n_estimators": 500, "learning_rate": 0.5, "patience": 5} | settings)
    held_out = {"X_val": convert(X[600:]), "y_val": y[600:]}
    return model.fit(X[:600], y[:600], **held_out, **arguments or {}), y[600:]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_model_ends_at_its_best_round_and_the_fit_after_its_patience(n_classes, convert):
    model, y = fit(n_classes, convert, {"sample_weight_val": WEIGHTS})
    best = model.validation_loss_.argmin() + 1
    assert model.best_iteration_ == model.n_estimators_ == len(model.train_loss_) == best
    assert len(model.validation_loss_) == best + 5
    if n_classes:
        stages = model.staged_predict_proba(X[600:])
        losses = [metrics.log_loss(y, stage, sample_weight=WEIGHTS) for stage in stages]
    else:
        stages = model.staged_predict(X[600:])
        losses = [np.average((y - stage) ** 2 / 2, weights=WEIGHTS) for stage in stages]
    np.testing.assert_allclose(model.validation_loss_[:best], losses)


def test_validation_rows_have_their_own_offset():
    model, y = fit(arguments={"offset": np.resize(WEIGHTS, 600), "offset_val": WEIGHTS})
    errors = model.predict(X[600:], offset=WEIGHTS) - y
    assert model.validation_loss_.min() == pytest.approx(np.mean(errors**2) / 2)


@pytest.mark.parametrize(
    ("n_classes", "name", "function", "best_of"),
    [
        (0, "mae", metrics.mean_absolute_error, np.argmin),
        (0, "r2", metrics.r2_score, np.argmax),
        (2, "auc", metrics.roc_auc_score, np.argmax),
        (3, "log_loss", metrics.log_loss, np.argmin),
    ],
)
def test_a_metric_by_name_or_as_a_function(n_classes, name, function, best_of):
    named, given = (
        fit(n_classes, arguments={"sample_weight_val": WEIGHTS}, metric=metric)[0]
        for metric in (name, function)
    )
    np.testing.assert_allclose(named.validation_metric_, given.validation_metric_)
    assert named.best_iteration_ == given.best_iteration_ == best_of(named.validation_metric_) + 1


def test_a_function_that_wants_labels_gets_them():
    named, given = (fit(3, metric=metric)[0] for metric in ("accuracy", metrics.accuracy_score))
    np.testing.assert_allclose(named.validation_metric_, given.validation_metric_)
    assert named.best_iteration_ == given.best_iteration_


def test_a_function_of_two_arguments_works_with_class_weights():
    def brier(labels, probabilities):
        return np.mean((probabilities - (labels == "b")) ** 2)

    model, _ = fit(2, metric=brier, class_weight={"a": 2})
    assert model.best_iteration_ == model.validation_metric_.argmin() + 1


def test_a_function_whose_direction_cannot_be_seen_by_shuffling():
    def excess_in_total(y, predicted):
        return (math.fsum(predicted) - math.fsum(y)) ** 2

    def negated(y, predicted):
        return -excess_in_total(y, predicted)

    lower, higher = (fit(metric=metric)[0] for metric in (excess_in_total, negated))
    assert lower.best_iteration_ == lower.validation_metric_.argmin() + 1
    assert higher.best_iteration_ == higher.validation_metric_.argmax() + 1


def test_an_undefined_metric_is_refused():
    with pytest.raises(ValueError, match="undefined"):
        BoostClassifier(metric="auc").fit(X, Y > 0, X_val=X[:5], y_val=[True] * 5)


def test_callbacks_see_every_round_and_can_stop_the_fit():
    seen, callbacks = [], [lambda progress: progress.n_rounds == 7]
    model = BoostRegressor(n_estimators=50).fit(X, Y, callbacks=[*callbacks, seen.append])
    assert [progress.n_rounds for progress in seen] == list(range(1, 8))
    assert [progress.train_loss for progress in seen] == model.train_loss_.tolist()
    assert (model.n_estimators_, model.best_iteration_, model.validation_loss_) == (7, None, None)


def test_an_error_in_a_callback_ends_the_fit_and_its_threads(many_cores):
    with pytest.raises(ZeroDivisionError):
        BoostRegressor(n_jobs=2).fit(X, Y, callbacks=[lambda progress: 1 / 0])
    assert not team._staffed


def test_groups_keep_copies_of_a_row_out_of_the_automatic_split():
    rows = np.arange(200).repeat(8)
    noise = np.random.default_rng(1).normal(size=200)
    leaky, honest = (
        BoostRegressor(learning_rate=0.5, patience=3).fit(X[rows], noise[rows], groups=groups)
        for groups in (None, rows)
    )
    assert leaky.validation_loss_.min() < 0.1 < 0.25 < honest.validation_loss_.min()


@pytest.mark.parametrize(
    ("verbose", "on_terminal", "is_long", "shown"),
    [
        (True, False, False, True),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (False, True, True, False),
    ],
)
def test_the_progress_bar(capsys, monkeypatch, verbose, on_terminal, is_long, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress_bar, "_QUIET_SECONDS", 0 if is_long else np.inf)
    BoostRegressor(n_estimators=12, verbose=verbose).fit(X, Y)
    out, err = capsys.readouterr()
    assert (out, "12/12" in err) == ("", shown)
