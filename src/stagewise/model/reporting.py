"""Showing a fitted model to people."""

import os
from typing import Any

from numpy.typing import ArrayLike

from stagewise.model.base import Model
from stagewise.model.inspection import _nodes
from stagewise.trees.ensemble import Ensemble


class Reporting(Model):
    def report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: Any,
        *,
        title: str | None = None,
        target: str | None = None,
        show_values: bool = False,
        output: int | None = None,
        delta: float = 0.05,
        family_size: int = 1,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> None:
        """Write one HTML page on how the model does on these rows, best ones that it never saw.

        Args:
            target: What to call the predicted value; by default the name of `y`.
            show_values: Show the inputs of the rows that are predicted worst, beside their numbers.
            output: The position of the target to report on, if the model has several.
            delta: The probability that the guarantee is false.
            family_size: The number of models among which you chose this one on these rows.
        """
        from stagewise.report.case import Case
        from stagewise.report.page import write_page

        case = Case.of(self, X, y, target, output, sample_weight, offset)
        write_page(path, case, title, show_values, delta, family_size)

    def _tree_nodes(self, index: Any) -> list[dict[str, Any]]:
        from stagewise.plots.reading import position

        ensemble = self._fitted.ensemble
        if not isinstance(ensemble, Ensemble) or not len(ensemble.trees):
            raise ValueError(
                "the model has none of the built-in trees; look at estimators_ instead"
            )
        index = position("tree", index, len(ensemble.trees))
        return list(_nodes(ensemble.part(index, index + 1), self.schema_.feature_names))
