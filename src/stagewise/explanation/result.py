"""What `explain` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each column's part in each row's raw score, which is `base + values.sum(axis=1)`."""

    values: NDArray[np.float64]
    """(row, column), with a last axis of classes or outputs if there are several scores."""
    base: NDArray[np.float64]
    """For each row, the score when none of its columns is known. It includes the offset."""
    names: list[str]
    """The columns, in the order of training."""
    _cells: Callable[[], tuple[Any, Any]] = field(repr=False)
    _outputs: list[str] | None = field(repr=False)

    def to_shap(self) -> Any:
        """A `shap.Explanation` that also holds the rows' own values, for shap's plots."""
        import shap

        numbers, shown = self._cells()
        return shap.Explanation(
            self.values,
            base_values=self.base,
            data=numbers,
            display_data=shown,
            feature_names=self.names,
            output_names=self._outputs,
        )
