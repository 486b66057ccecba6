import numpy as np
import pyarrow as pa
import pytest

import stagewise
from stagewise.automatic.widening import outward_shifts
from stagewise.boosting.dataset import Dataset
from stagewise.data import as_table
from stagewise.data.stored import StoredTable
from stagewise.losses import Quantile

LOSS = Quantile([0.1, 0.5, 0.9])
RNG = np.random.default_rng(0)
X, NOISE, WEIGHTS = RNG.normal(size=(2, 401)), RNG.normal(size=(2, 401)), RNG.gamma(2, size=401)


class InPieces(StoredTable):
    column = take = None

    def pieces(self):
        return (pa.table({"x": part}) for part in np.array_split(X[1], 3))


@pytest.mark.parametrize("table", [as_table({"x": X[1]}), InPieces((401, 1), ["x"])])
@pytest.mark.parametrize("spread", [0.1, 3])
def test_shifts_are_the_residuals_quantiles_but_never_inward(table, spread):
    options = {"task": "regression", "loss": LOSS, "n_estimators": 3, "max_depth": 1}
    model, targets = stagewise.train({"x": X[0]}, NOISE[0], **options), spread * NOISE[1]
    residuals = targets - model.predict({"x": X[1]}).T
    low, _, high = (
        float(np.quantile(own, level, weights=WEIGHTS, method="inverted_cdf"))
        for own, level in zip(residuals, LOSS.levels, strict=True)
    )
    held, state = Dataset(table, targets, WEIGHTS), model._state
    shifts = outward_shifts(LOSS, state.schema, state.ensemble, held, 1)
    assert shifts == pytest.approx([low, 0, high] if spread > 1 else [0, 0, 0])


@pytest.mark.parametrize("weights", [np.ones(2), np.append(1e4, np.ones(99))])
def test_a_few_validation_rows_move_nothing(weights):
    targets = np.append(50, NOISE[1, 1 : len(weights)])
    held = {"X_val": {"x": X[1, : len(weights)]}, "y_val": targets, "sample_weight_val": weights}
    options = {"task": "regression", "loss": LOSS, "effort": "fast"}
    model = stagewise.train({"x": X[0]}, NOISE[0], **options, **held)
    assert model.predict({"x": X[1]}).mean(axis=0) == pytest.approx([-1.28, 0, 1.28], abs=0.4)
