import numpy as np
import pandas as pd
import pytest
from samples import mixed_table

from stagewise import BoostClassifier, BoostRegressor

X, Y = mixed_table(0, 900)


def started(kind=BoostRegressor, X=X, y=Y):
    return kind(n_estimators=5, warm_start=True).fit(X, y)


def test_new_rows_and_settings_add_trees_and_leave_the_old_ones():
    model, (new_X, new_y) = started(), mixed_table(1, 400)
    before = model.predict(X)
    model.set_params(n_estimators=9, learning_rate=0.5, max_depth=2).fit(new_X, new_y)
    np.testing.assert_array_equal(model.predict(X, n_rounds=5), before)
    assert [tree.coefficient for tree in model.estimators_] == [0.1] * 5 + [0.5] * 4
    assert model.train_loss_[-1] == pytest.approx(np.mean((model.predict(new_X) - new_y) ** 2) / 2)


def test_text_columns_continue_as_in_one_fit():
    frame = pd.DataFrame({"x": X[:, 0], "level": [f"level {int(y * 20)}" for y in Y]})
    continued = started(X=frame).set_params(n_estimators=10).fit(frame, Y)
    whole = BoostRegressor(n_estimators=10).fit(frame, Y)
    np.testing.assert_array_equal(continued.predict(frame), whole.predict(frame))


def test_asking_for_no_more_rounds_changes_nothing():
    model = started()
    np.testing.assert_array_equal(model.predict(X), model.fit(X, -Y).predict(X))


def test_early_stopping_keeps_the_earlier_model_if_no_new_round_beats_it():
    held_out = {"X_val": X[600:], "y_val": Y[600:]}
    model = BoostRegressor(n_estimators=500, learning_rate=0.5, patience=60, warm_start=True)
    best = model.fit(X[:600], Y[:600], **held_out).best_iteration_
    assert model.fit(X[:600], Y[:600], **held_out).best_iteration_ == best


def test_what_cannot_be_continued_is_refused():
    with pytest.raises(ValueError, match="5 already fitted"):
        started().set_params(n_estimators=4).fit(X, Y)
    with pytest.raises(ValueError, match=r"columns|features"):
        started().set_params(n_estimators=6).fit(X[:, :3], Y)
    with pytest.raises(ValueError, match="maybe"):
        started(BoostClassifier, y=np.where(Y > 0, "yes", "no")).fit(X[:2], ["yes", "maybe"])
