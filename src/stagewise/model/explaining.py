"""Why a model gave each row its score."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stagewise.boosting.foreign import Committee
from stagewise.cluster import per_partition
from stagewise.model.base import Model, is_small_and_plain

if TYPE_CHECKING:
    from stagewise.explanation import Explanation


class Explaining(Model):
    def explain(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> "Explanation":
        """Each input column's part in each row's raw score, as Shapley values."""
        from stagewise.explanation import Explanation
        from stagewise.explanation.cells import cells

        state, outputs = self._fitted, None
        values, base = self._parts(X, offset, n_rounds)
        if base.ndim > 1 and state.classes is not None:
            outputs = list(map(str, state.classes.tolist()))
        names = state.column_names.copy()
        return Explanation(values, base, names, partial(cells, state.schema, X), outputs)

    @per_partition
    def _parts(self, X: Any, offset: Any, n_rounds: int | None) -> tuple[Any, Any]:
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
            from stagewise.explanation import Explainer

            explainer = Explainer(state.ensemble.first_rounds(self._round_count(n_rounds)))
        is_simple = is_small_and_plain(X, schema)
        features, n_rows = ([X.astype(np.float64)], len(X)) if is_simple else self._encode(X)
        base = self._start(n_rows, offset).T + explainer.mean_scores
        values = explainer.by_column(features, n_rows, schema, self.n_jobs)
        return (values[:, :, 0], base[:, 0]) if base.shape[1] == 1 else (values, base)
