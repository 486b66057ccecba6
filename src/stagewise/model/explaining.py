"""Why a model gave each row its score."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from stagewise.boosting.foreign import Committee
from stagewise.data import as_table
from stagewise.explanation import Explainer, Explanation
from stagewise.explanation.cells import cells
from stagewise.model.base import Model


class Explaining(Model):
    def explain(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> Explanation:
        """Each input column's part in each row's raw score, as Shapley values."""
        state, schema = self._fitted, self.schema_
        if state.adaboost and state.classes is None:
            raise ValueError(
                "AdaBoost.R2 cannot be explained: its median of trees is not a sum of parts. "
                "Use BoostRegressor, or scikit-learn's permutation_importance."
            )
        if isinstance(state.ensemble, Committee):
            raise ValueError(
                "a model with its own estimator cannot be explained: explain needs the built-in "
                "trees. Use scikit-learn's permutation_importance."
            )
        if n_rounds is None:
            explainer = state.explainer
        else:
            explainer = Explainer(state.ensemble.first_rounds(self._round_count(n_rounds)))
        table = as_table(X)
        base = self._start(table.n_rows, offset).T + explainer.mean_scores
        features = schema.encode(table)
        credits = explainer.credits(features, table.n_rows, schema.n_features, self.n_jobs)
        values = schema.credit(credits.swapaxes(1, 2)).swapaxes(1, 2)
        names, outputs = schema._column_names(), None
        if base.shape[1] == 1:
            values, base = values[:, :, 0], base[:, 0]
        elif state.classes is not None:
            outputs = list(map(str, state.classes.tolist()))
        return Explanation(values, base, list(names), partial(cells, schema, table), outputs)
