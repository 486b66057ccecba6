from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stagewise.data import as_numbers, as_weights, group_codes


@pytest.mark.parametrize(
    "values",
    [
        range(3),
        [False, Decimal(1), 2.0],
        [[0], [1], [2]],
        np.arange(3, dtype=">f4"),
        pd.Series(range(3), dtype="Int8"),
        pd.DataFrame({"y": range(3)}),
        pl.Series(range(3)),
        pa.array(range(3)),
    ],
)
def test_numbers_from_any_container(values):
    numbers = as_numbers(values, "y", 3)
    assert numbers.dtype == np.float64
    assert numbers.tolist() == [0, 1, 2]


def test_numbers_with_several_columns():
    assert as_numbers([[1, 2], [3, 4]], "offset", 2, columns=2).tolist() == [[1, 2], [3, 4]]
    assert as_numbers([1, 2], "offset", 2, columns=1).tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="offset must have 3 column"):
        as_numbers([1, 2], "offset", 2, columns=3)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1], "has 1 rows, but X has 2"),
        (np.ones((2, 2)), "1d array"),
        (3.0, "1d array"),
        ([1, None], "missing"),
        (np.ma.masked_equal([1, 2], 2), "missing"),
        ([1, np.inf], "finite"),
        ([1, "heavy"], "'heavy'"),
        (np.array([1, 1j]), "Complex data not supported"),
        ([1, -1], "negative"),
        ([0, 0], "zero"),
    ],
)
def test_bad_weights_are_refused_by_name(values, message):
    with pytest.raises(ValueError, match=f"^sample_weight.*{message}"):
        as_weights(values, "sample_weight", 2)


def test_weights_may_be_absent_or_partly_zero():
    assert as_weights(None, "sample_weight", 2) is None
    assert as_weights([0, 2], "sample_weight", 2).tolist() == [0, 2]


@pytest.mark.parametrize("n_groups", [3, 128, 129, 2000])
def test_group_codes_depend_on_the_values_alone(n_groups):
    numbers = np.random.default_rng(0).integers(0, n_groups, 5000)
    for values in numbers, numbers.astype(str):
        levels, expected = np.unique(values, return_inverse=True)
        for form in (
            values,
            values.tolist(),
            pl.Series(values),
            pd.Categorical(values, levels[::-1]),
        ):
            np.testing.assert_array_equal(group_codes(form, "groups", 5000), expected)


def test_missing_groups_are_refused():
    with pytest.raises(ValueError, match="groups contains missing"):
        group_codes(["a", None], "groups", 2)
