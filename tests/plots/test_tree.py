import numpy as np
import pytest
from pages import number
from sklearn.linear_model import Ridge

from stagewise import BoostRegressor
from stagewise.plots import TreeDisplay
from stagewise.plots.tree import _leaf


def answer(box, row):
    name, question, foot = box.text.split("\n")
    value = row[name]
    if question.startswith("is "):
        return value in question[3:-1].split(" or ")
    if value != value:
        return foot.endswith("yes")
    limit = question[2:-1]
    return value <= (np.datetime64(limit) if name == "day" else number(limit))


def test_following_the_questions_leads_to_each_rows_value(shop, ax):
    model, X = shop.regressor, shop.test[0]
    boxes = TreeDisplay.from_estimator(model, ax=ax).boxes
    assert {box.text.split("\n")[0] for box in boxes if box.branches} == {"kind", "price", "day"}
    by_place = {(box.depth, box.height): box for box in boxes}
    added = model.predict(X, n_rounds=1) - model.predict(X, n_rounds=0)
    for row, expected in zip(X.to_dict("records"), added, strict=True):
        box = boxes[-1]
        while box.branches:
            box = by_place[box.depth + 1, dict(box.branches)["yes" if answer(box, row) else "no"]]
        assert number(box.text.split("\n")[0]) == pytest.approx(expected, rel=0.01)


def test_deep_branches_are_folded(shop, ax):
    *ends, _ = TreeDisplay.from_estimator(shop.binary, 2, max_depth=1, ax=ax).boxes
    leaves = sum(int(box.text.split()[0]) if "more" in box.text else 1 for box in ends)
    assert leaves == shop.binary.estimators_[2].n_leaves
    assert sum(int(box.text.split()[-2]) for box in ends) == 700


def test_wide_leaves_show_their_largest_parts(shop):
    vector, _ = _leaf(shop.several, {"value": [0.1, -0.5, 0.25]})
    assert vector.splitlines() == ["−0.5 for mid", "+0.25 for top", "+0.1 for low"]
    linear, _ = _leaf(shop.regressor, {"value": 1, "slopes": {"a": 2, "b": -3, "c": 4, "d": 1}})
    assert linear.splitlines() == ["+1", "+4 per c", "−3 per b", "+2 per a", "and 1 more"]


def test_a_tree_that_is_not_there_is_refused(shop):
    with pytest.raises(ValueError, match="tree must be a whole number from 0 to 19"):
        TreeDisplay.from_estimator(shop.binary, 20)
    foreign = BoostRegressor(estimator=Ridge(), n_estimators=2).fit(shop.X[["noise"]], shop.value)
    with pytest.raises(ValueError, match="built-in trees"):
        TreeDisplay.from_estimator(foreign)
