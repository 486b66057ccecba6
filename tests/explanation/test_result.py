import datetime

import numpy as np
import pytest
from samples import as_classes, mixed_table
from scipy.sparse import csr_array

from stagewise import BoostClassifier, BoostRegressor

shap = pytest.importorskip("shap")


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_numbers_come_with_their_rows(container):
    X, y = mixed_table(0, 100)
    found = BoostRegressor(n_estimators=3).fit(X, y).explain(container(X))
    converted = found.to_shap()
    np.testing.assert_array_equal(converted.data, X)
    np.testing.assert_array_equal(converted.values, found.values)
    np.testing.assert_array_equal(converted.base_values, found.base)
    assert converted.feature_names == [f"x{position}" for position in range(6)]


def test_shap_plots_text_dates_and_gaps():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    X, y = mixed_table(0, 90)
    days = [datetime.date(2024, 1, 1), None, datetime.date(2024, 3, 1)] * 30
    columns = {"size": X[:, 0], "town": ["Oslo", "Bern", None] * 30, "day": days}
    labels = np.array(["low", "mid", "top"])[as_classes(y, 3)]
    found = BoostClassifier(n_estimators=3).fit(columns, labels)
    converted = found.explain(dict(reversed(columns.items()))).to_shap()
    assert converted.display_data[:3, 1].tolist() == ["Oslo", "Bern", "missing"]
    assert converted.display_data[2, 2].startswith("2024-03-01")
    np.testing.assert_array_equal(converted.data[:3, 1], [1, 0, np.nan])
    np.testing.assert_array_equal(converted.data[:, 0], X[:, 0])
    axes = shap.plots.waterfall(converted[0, :, "top"], show=False).figure.axes[0]
    assert "Oslo = town" in [label.get_text() for label in axes.get_yticklabels()]
    plt.close("all")
