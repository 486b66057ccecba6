import numpy as np
import pytest

from stagewise.plots import ExplanationDisplay, ImportanceDisplay


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("has_rows", [False, True])
def test_the_bars_are_shares_in_falling_order(shop, ax, has_rows):
    X = shop.X if has_rows else None
    ImportanceDisplay.from_estimator(shop.regressor, X, max_columns=1, ax=ax)
    sizes = abs(shop.regressor.explain(shop.X).values).mean(axis=0)
    share = (sizes / sizes.sum() if has_rows else shop.regressor.feature_importances_)[1]
    assert names(ax) == ["kind", "3 other columns"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([share, 1 - share])


@pytest.mark.parametrize(
    ("kind", "output", "score_of"),
    [
        ("regressor", None, lambda model, X: model.predict(X)[5]),
        ("binary", "no", lambda model, X: -model.decision_function(X)[5]),
        ("binary", None, lambda model, X: abs(model.decision_function(X)[5])),
        ("several", "mid", lambda model, X: model.decision_function(X)[5, 1]),
        ("several", None, lambda model, X: model.decision_function(X)[5].max()),
    ],
)
def test_the_waterfall_ends_at_the_rows_score(shop, ax, kind, output, score_of):
    model = getattr(shop, kind)
    ExplanationDisplay.from_estimator(model, shop.X, 5, output=output, max_columns=2, ax=ax)
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(score_of(model, shop.X))


def test_the_rows_values_are_shown_unless_withheld(shop, ax):
    display = ExplanationDisplay.from_estimator(shop.regressor, shop.X, 0, ax=ax)
    day = np.datetime_as_string(shop.X.day.to_numpy()[0], "D")
    assert {"price = missing", f"kind = {shop.X.kind[0]}", f"day = {day}"} < set(names(ax))
    ExplanationDisplay.from_estimator(shop.regressor, shop.X, 0, show_values=False, ax=ax)
    assert set(names(ax)[1:-1]) == set(display.names)
