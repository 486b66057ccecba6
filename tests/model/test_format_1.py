"""Files of format 1 must always load and predict the same. Never write these again."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import stagewise

FOLDER = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("name", ["automatic", "vector_leaves", "plain", "adaboost", "adaboost_r2"])
def test_a_stored_model_predicts_what_it_did(name):
    model, X = (
        stagewise.load(FOLDER / f"{name}.stagewise"),
        pq.read_table(FOLDER / "inputs.parquet"),
    )
    with np.load(FOLDER / "predictions.npz") as stored:
        if hasattr(model, "classes_"):
            assert model.predict(X).astype(str).tolist() == stored[name].tolist()
            found, expected = model.predict_proba(X), stored[f"{name}_probabilities"]
        else:
            found, expected = model.predict(X), stored[name]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
