import numpy as np
import pytest

from stagewise import BoostRegressor

Y = np.arange(40.0)


@pytest.mark.parametrize(
    ("form", "kind"), [("{}.5", "numbers"), ("1,{}0.25", "numbers"), ("19{}-01-31", "dates")]
)
def test_values_in_a_text_column_get_a_warning_unless_it_is_declared(recwarn, form, kind):
    X = {"x": ["?", *map(form.format, range(11, 50))]}
    BoostRegressor(n_estimators=1, categorical=["x"]).fit(X, Y)
    assert not recwarn
    for n_estimators in 1, "auto":
        with pytest.warns(UserWarning, match=f"Column 'x' holds text .* Convert it to {kind}"):
            BoostRegressor(n_estimators=n_estimators).fit(X, Y)


def test_codes_and_a_few_numerals_get_none(recwarn):
    X = {"code": [f"{row:04}" for row in range(40)], "floor": [str(row % 5) for row in range(40)]}
    BoostRegressor(n_estimators=1).fit(X, Y)
    assert not recwarn
