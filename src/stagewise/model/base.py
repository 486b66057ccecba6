"""What every fitted model can do."""

import copy
import numbers
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.boosting.dataset import starting_scores
from stagewise.boosting.foreign import Committee
from stagewise.boosting.preparation import predictor_for
from stagewise.cluster import collecting, per_partition
from stagewise.data import Features, Schema, as_numbers, as_table
from stagewise.data.record import record_table
from stagewise.data.stored import StoredTable
from stagewise.data.table import ArrayTable
from stagewise.losses.links import apply_link
from stagewise.model.inspection import Tree, importances, nodes_frame
from stagewise.model.state import State
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor

_FEW_ROWS = 256
_STAGED_CELLS = 1 << 12


class Model:
    """A fitted model. It is safe to predict from several threads at once."""

    n_jobs: int | None = None
    _state: State

    @classmethod
    def holding(cls, state: State) -> Self:
        model = cls()
        model._state = state
        return model

    @property
    def _fitted(self) -> State:
        return self._state

    @property
    def schema_(self) -> Schema:
        """How the input columns are read."""
        return self._fitted.schema

    @property
    def metadata_(self) -> dict[str, Any]:
        """Your own notes, in JSON's types. They are saved with the model."""
        return self._fitted.metadata

    @property
    def choices_(self) -> dict[str, Any] | None:
        """What automatic mode chose: members, derived features and slopes. None for other fits."""
        return copy.deepcopy(self._fitted.choices)

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return self.schema_.n_columns

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The input columns' names, if the training table had any."""
        if self.schema_.names is None:
            raise AttributeError("the model was fitted without column names")
        return np.array(self.schema_.names, dtype=object)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that the model holds."""
        return self._fitted.ensemble.n_rounds

    @property
    def best_iteration_(self) -> int | None:
        """The number of rounds that did best on the validation rows; None without any."""
        return None if self.validation_loss_ is None else self.n_estimators_

    @property
    def train_loss_(self) -> NDArray[np.float64]:
        """The mean training loss after each round that the model holds."""
        return self._fitted.history["train_loss"]

    @property
    def validation_loss_(self) -> NDArray[np.float64] | None:
        """The mean validation loss after each round that was tried."""
        return self._fitted.history.get("validation_loss")

    @property
    def validation_metric_(self) -> NDArray[np.float64] | None:
        """As `validation_loss_`, for `metric`."""
        return self._fitted.history.get("validation_metric")

    @property
    def step_sizes_(self) -> NDArray[np.float64]:
        """Each round's γ before shrinkage: 1 where leaves find their own values; AdaBoost's α."""
        return self._fitted.history["step_size"]

    @property
    def estimators_(self) -> list[Any]:
        """The weak learners in the order they were added."""
        schema, ensemble = self._fitted.schema, self._fitted.ensemble
        if isinstance(ensemble, Committee):
            return [stage.rule.model.estimator for stage in ensemble.stages]
        return [Tree(schema, ensemble, index) for index in range(len(ensemble.trees))]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of the gain from all splits."""
        return importances(self.schema_, self._trees.splits["feature"], self._trees.splits["gain"])

    def trees_to_frame(self) -> Any:
        """Every node of every tree as a row of a pandas data frame."""
        return nodes_frame(self.schema_, self._trees)

    @per_partition
    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf that each row reaches in each tree, as (row, tree)."""
        return Predictor(self._trees).leaves(*self._encode(X), self.n_jobs).T.astype(np.int32)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds all that prediction needs; `stagewise.load` opens it."""
        from stagewise.model.storage import write_model

        write_model(self._fitted, path)

    def _encode(self, X: Any) -> tuple[Features, int]:
        schema, table = self._fitted.schema, as_table(X)
        return schema.encode(table), table.n_rows

    def _start(self, n_rows: int, offset: ArrayLike | None) -> NDArray[np.float64]:
        base = self._fitted.ensemble.base
        if offset is None and self._fitted.has_offset:
            warnings.warn(
                "The model was fitted with an offset, and none was given, so it is taken as 0. "
                "Pass offset to the method, or offset=0 if that is meant.",
                stacklevel=4,
            )
        if isinstance(offset, numbers.Real):
            offset = np.full((n_rows, len(base)), offset)
        return starting_scores(base, n_rows, as_offset(offset, "offset", n_rows, len(base)))

    def _require_offset(self, offset: ArrayLike | None) -> None:
        if offset is None and self._fitted.has_offset:
            raise ValueError("the model was fitted with an offset, so score needs offset too")

    @property
    def _trees(self) -> Ensemble:
        if isinstance(ensemble := self._fitted.ensemble, Committee):
            raise AttributeError("only the built-in trees have splits; look at estimators_ instead")
        return ensemble

    def _round_count(self, n_rounds: int | None) -> int:
        if n_rounds is None:
            return self.n_estimators_
        if not (isinstance(n_rounds, numbers.Integral) and 0 <= n_rounds <= self.n_estimators_):
            raise ValueError(
                f"n_rounds must be a whole number from 0 to {self.n_estimators_}, not {n_rounds!r}"
            )
        return n_rounds

    def _scores(self, X: Any, offset: Any, n_rounds: int | None) -> NDArray[np.float64]:
        """Raw scores as (row, output)."""
        state = self._fitted
        if offset is None and n_rounds is None:
            X = X if type(X) is np.ndarray else unwrapped(X, state.schema)
            few_rows = is_small(X, state.schema) and state.few_rows
            if few_rows and len(X) <= few_rows.most_rows:
                return few_rows.score(X)
        if offset is None and isinstance(X, StoredTable):
            return np.concatenate([self._scores(piece, None, n_rounds) for piece in X.pieces()])
        if n_rounds is None:
            predictor = state.predictor
        else:
            predictor = predictor_for(state.ensemble.first_rounds(self._round_count(n_rounds)))
        features, n_rows = self._encode(X)
        scores = self._start(n_rows, offset)
        predictor.add_scores(features, scores, self.n_jobs)
        return scores.T

    def _record_scores(self, record: Mapping[str, Any], offset: Any) -> list[float]:
        state = self._fitted
        if state.records and not (offset is None and state.has_offset):
            scores = state.records.score(record, offset)
            if scores is not None:
                return scores
        if not isinstance(offset, numbers.Real | None):
            offset = [offset]
        table = record_table(record, state.column_names)
        return self._scores(table, offset, None)[0].tolist()  # type: ignore[no-any-return]

    @collecting
    def _scored(self, X: Any, offset: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """Raw scores with the rows' targets and weights, all in this process."""
        return self._scores(X, offset, None), y, sample_weight

    def _staged_scores(self, X: Any, offset: Any) -> Iterator[NDArray[np.float64]]:
        """Raw scores after each round."""
        features, n_rows = self._encode(X)
        scores = self._start(n_rows, offset)
        for _ in self._fitted.predictor.add_in_turn(features, scores, self.n_jobs):
            yield scores.T.copy()

    def _staged(
        self, convert: Callable[[NDArray[Any]], NDArray[Any]], X: Any, offset: Any
    ) -> Iterator[NDArray[Any]]:
        """Converted scores after each round. For few rows, many rounds are converted at once."""
        stages = self._staged_scores(X, offset)
        for first in stages:
            more = list(islice(stages, _STAGED_CELLS // first.size))
            converted = np.asarray(convert(np.concatenate([first, *more]) if more else first))
            yield from converted.reshape(-1, len(first), *converted.shape[1:])

    def _link(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return apply_link(self._state.link, scores)


def as_offset(offset: Any, name: str, n_rows: int, n_outputs: int) -> NDArray[np.float64] | None:
    """A user's offset as (row, output)."""
    if offset is None:
        return None
    return as_numbers(offset, name, n_rows, n_outputs if n_outputs > 1 else None).reshape(
        n_rows, -1
    )


def unwrapped(X: Any, schema: Schema) -> Any:
    """X as an array, if it is no more than one; else as a table."""
    table = as_table(X)
    if isinstance(table, ArrayTable) and table.labels in (None, schema.names):
        return table.array
    return table


def is_small(X: Any, schema: Schema) -> bool:
    """Whether X is a few rows of numbers, with the right columns."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and 0 < len(X) <= _FEW_ROWS
        and X.shape[1] == schema.n_columns
        and X.dtype.kind in "fiub"
    )


def is_small_and_plain(X: Any, schema: Schema) -> bool:
    """Whether, besides, its columns are the features."""
    return is_small(X, schema) and schema.is_plain and schema.n_features == schema.n_columns
