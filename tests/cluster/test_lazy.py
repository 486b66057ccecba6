import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.base import clone

from stagewise import AdaBoostRegressor, BoostClassifier, BoostRegressor
from stagewise.losses import Custom

TRAINING, REST = slice(2000), slice(2000, None)


@pytest.fixture(scope="module")
def classifier(rows):
    return BoostClassifier(n_estimators=5).fit(rows["X"][TRAINING], rows["grade"][TRAINING])


@pytest.fixture
def frame(rows):
    """The later rows with no class "high", in partitions of unknown length, some empty."""
    whole = rows["X"].assign(grade=rows["grade"], y=rows["y"])[REST].reset_index()
    frame = dd.from_pandas(whole, npartitions=6)
    return frame[(frame["index"] <= 2500) | (frame["index"] >= 2990)].query("grade != 'high'")


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function", "apply"]
)
def test_predictions_are_lazy_and_the_same(method, classifier, frame):
    lazy, expected = (getattr(classifier, method)(X) for X in (frame, frame.compute()))
    assert (lazy.npartitions, lazy.dtype) == (6, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_nothing_is_computed_until_asked_for_but_mistakes_show_at_once(classifier, frame):
    broken = frame.map_partitions(lambda _: 1 / 0, meta=frame._meta)
    results = classifier.margins(broken, broken["grade"]), classifier.explain(broken).values
    for result in results:
        with pytest.raises(ZeroDivisionError):
            result.compute()
    with pytest.raises(ValueError, match=r"missing columns .* 'town'"):
        classifier.predict(broken.drop(columns="town"))
    with pytest.raises(ValueError, match="n_rounds must be"):
        classifier.predict(broken, n_rounds=99)
    with pytest.raises(TypeError, match="Dask collection is not supported"):
        next(classifier.staged_predict(broken))


def test_explanations(classifier, frame):
    lazy, expected = classifier.explain(frame), classifier.explain(frame.compute())
    np.testing.assert_array_equal(lazy.values.compute(), expected.values)
    np.testing.assert_array_equal(lazy.base.compute(), expected.base)


def test_guarantees_for_classes(classifier, frame, rows):
    X, y = frame.compute(), frame["grade"].compute()
    for labels in frame["grade"], y.tolist(), da.from_array(y.to_numpy(object), 99):
        margins = classifier.margin_distribution(frame, labels, normalize=True).margins
        np.testing.assert_array_equal(margins, classifier.margins(X, y, normalize=True))
    assert classifier.score(frame, frame["grade"], abs(frame["y"])) == classifier.score(
        X, y, abs(X["y"])
    )
    assert classifier.certify(frame, frame["grade"]) == classifier.certify(X, y)
    sets = classifier.calibrate(frame, frame["grade"]).predict_set(frame)
    np.testing.assert_array_equal(sets.compute(), classifier.calibrate(X, y).predict_set(X))
    with pytest.raises(ValueError, match="were used to fit"):
        classifier.certify(dd.from_pandas(rows["X"][TRAINING], 3), rows["grade"][TRAINING])


@pytest.mark.parametrize(
    "model", [BoostRegressor(n_estimators=5), AdaBoostRegressor(n_estimators=5)]
)
def test_intervals_on_arrays(model, rows):
    model = clone(model).fit(rows["numbers"][TRAINING], rows["y"][TRAINING])
    X, y = rows["numbers"][REST], rows["y"][REST]
    lazy = da.from_array(X, ((0, 1, 999), (2, 1)))
    intervals = model.calibrate(lazy, da.from_array(y, 300)).predict_interval(lazy, 0.8)
    assert intervals.shape == (1000, 2)
    np.testing.assert_array_equal(
        intervals.compute(), model.calibrate(X, y).predict_interval(X, 0.8)
    )
    assert model.score(lazy, y) == model.score(X, y)


def test_offsets_and_a_link_of_ones_own(rows):
    loss = Custom(lambda y, f: (y - f) ** 2, link=lambda f: 2 * f)
    X, offset = rows["numbers"], rows["offset"]
    model = BoostRegressor(n_estimators=3, loss=loss).fit(X, rows["y"], offset=offset)
    lazy = cloudpickle.loads(cloudpickle.dumps(model.predict(da.from_array(X, 700), offset=offset)))
    np.testing.assert_array_equal(lazy.compute(), model.predict(X, offset=offset))
