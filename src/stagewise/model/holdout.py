"""Reading the rows with known targets that a fitted model is judged on."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stagewise.cluster import collecting
from stagewise.data import Table, as_numbers, as_table, label_codes
from stagewise.guarantees.hashing import row_hashes
from stagewise.model.base import Model
from stagewise.theory import checks


@dataclass(frozen=True)
class ClassCodes:
    """Labels as positions in `classes_`. To `certify`, one past the last is any other class."""

    codes: NDArray[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "ClassCodes":
        return ClassCodes(self.codes[rows])


class Judged(Model):
    def _hashes(self, table: Table, targets: NDArray[Any]) -> NDArray[np.uint32]:
        return row_hashes(self._fitted.schema, table, targets)

    @collecting
    def _judged(self, X: Any, y: Any, offset: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        """The rows' raw scores, checked targets, hashes and weights, all in this process."""
        table = as_table(X)
        scores, targets = self._scores(table, offset, None), self._read_targets(y, table.n_rows)
        return scores, targets, self._hashes(table, targets), sample_weight

    def _read_targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        return as_numbers(y, "y", n_rows)


class Labelled(Judged):
    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return cast("NDArray[Any]", self._fitted.classes)

    def _read_targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        return self._codes(y, n_rows)

    def _codes(self, y: Any, n_rows: int) -> NDArray[np.int16]:
        codes = y.codes if isinstance(y, ClassCodes) else label_codes(self.classes_, y, "y")
        checks.require_one_per_row("y", len(codes), n_rows)
        return codes
