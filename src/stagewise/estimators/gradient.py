"""Gradient boosting as an estimator: from a user's arguments to a recipe and checked rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.automatic import MOST_ROUNDS, fit_automatically
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Callback, Fit, Recipe, fit
from stagewise.boosting.progress_bar import ProgressBar
from stagewise.data import as_table, as_weights, group_codes
from stagewise.estimators.base import Estimator, as_vector
from stagewise.estimators.parameters import given, tree_settings
from stagewise.estimators.watching import resolve_metric
from stagewise.guarantees import record
from stagewise.losses import Loss
from stagewise.model.base import as_offset
from stagewise.model.state import State
from stagewise.trees.settings import Growth

Classes = NDArray[Any] | None


class GradientBooster(Estimator, ABC):
    def __init__(
        self,
        *,
        loss: Any = None,
        n_estimators: int | Literal["auto"] = "auto",
        learning_rate: float | None = None,
        growth: Growth | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_samples_leaf: int | None = None,
        min_gain: float | None = None,
        l1: float | None = None,
        l2: float | None = None,
        subsample: float | None = None,
        colsample: float | None = None,
        max_bins: int | None = None,
        categorical: Sequence[str | int] | None = None,
        metric: str | Callable[..., float] | None = None,
        patience: int | None = None,
        class_weight: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        vars(self).update((name, value) for name, value in locals().items() if name != "self")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
        offset_val: ArrayLike | None = None,
        groups_val: ArrayLike | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model, and return it.

        `offset` is a known part of each row's raw score. Rows that share one of `groups` stay on
        one side of every internal split. Validation rows switch on early stopping. Each callback
        gets a `Progress` after every round, and stops the fit by returning True.
        """
        chosen = given(self.get_params(deep=False))
        is_automatic = chosen.get("n_estimators", "auto") == "auto"
        earlier = self._earlier(chosen, is_automatic)
        _check_validation(X_val, y_val, offset, offset_val, sample_weight_val, groups_val)
        if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
            raise TypeError("callbacks must be a list of functions")
        if X_val is None and not is_automatic and (idle := {"metric", "patience"} & set(chosen)):
            raise ValueError(f"{min(idle)} needs X_val and y_val, or n_estimators='auto'")

        training, classes = self._rows("", X, y, sample_weight, offset, groups, earlier)
        loss, validation = self._loss(chosen.get("loss"), classes), None
        if X_val is not None:
            extras = sample_weight_val, offset_val, groups_val
            validation, _ = self._rows("_val", X_val, y_val, *extras, classes=classes)
        recipe = Recipe(
            loss,
            n_rounds=MOST_ROUNDS if is_automatic else int(chosen["n_estimators"]),
            learning_rate=float(chosen.get("learning_rate", 0.1)),
            trees=tree_settings(chosen),
            max_bins=int(chosen.get("max_bins", 255)),
            categorical=chosen.get("categorical"),
            metric=resolve_metric(chosen.get("metric"), training, classes),
            patience=int(chosen.get("patience", 50)),
            n_jobs=chosen.get("n_jobs"),
        )
        with ProgressBar(chosen.get("verbose"), None if is_automatic else recipe.n_rounds) as bar:
            watchers = [*callbacks, bar]
            if is_automatic:
                result = fit_automatically(recipe, training, validation, watchers)
            else:
                start = earlier and Fit(earlier.schema, earlier.ensemble, earlier.history)
                result = fit(recipe, training, validation, watchers, start)
        evidence = record(
            result.schema,
            training,
            validation,
            # Automatic mode adapts to the validation rows, so no K fixed beforehand covers it.
            family_size=None if is_automatic else recipe.n_rounds,
            stratified=False,
            earlier=earlier.evidence if earlier else None,
        )
        metadata = dict(earlier.metadata) if earlier else {}
        self._state = State(*result, loss.link, classes, metadata, evidence)
        return self

    def _earlier(self, chosen: dict[str, Any], is_automatic: bool) -> State | None:
        """The model that a warm start continues."""
        if not chosen.get("warm_start"):
            return None
        if is_automatic:
            raise ValueError("warm_start needs a whole number for n_estimators, not 'auto'")
        if not self.__sklearn_is_fitted__():
            return None
        if chosen["n_estimators"] < self.n_estimators_:
            raise ValueError(
                f"with warm_start, n_estimators counts all rounds, so it cannot be below the "
                f"{self.n_estimators_} already fitted"
            )
        return self._state

    def _rows(
        self,
        suffix: str,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        groups: Any,
        earlier: State | None = None,
        classes: Classes = None,
    ) -> tuple[Dataset, Classes]:
        table = as_table(X)
        n_rows, known = table.n_rows, earlier.classes if earlier else classes
        targets, classes = self._targets(as_vector(y), f"y{suffix}", n_rows, known)
        n_outputs = len(classes) if classes is not None and len(classes) > 2 else 1
        rows = Dataset(
            table,
            targets,
            offset=as_offset(offset, f"offset{suffix}", n_rows, n_outputs),
            groups=None if groups is None else group_codes(groups, f"groups{suffix}", n_rows),
        )
        weights = as_weights(sample_weight, f"sample_weight{suffix}", n_rows)
        return rows.weighted(self._weights(targets, classes, weights)), classes

    @abstractmethod
    def _targets(
        self, y: Any, name: str, n_rows: int, classes: Classes
    ) -> tuple[NDArray[Any], Classes]:
        """Checked targets, with their classes if they have any. Known `classes` are kept."""

    @abstractmethod
    def _weights(
        self, targets: NDArray[Any], classes: Classes, weights: NDArray[np.float64] | None
    ) -> NDArray[np.float64] | None:
        """The rows' weights with `class_weight` applied."""

    @abstractmethod
    def _loss(self, loss: Any, classes: Classes) -> Loss:
        """What the `loss` parameter stands for."""


def _check_validation(X_val: Any, y_val: Any, offset: Any, offset_val: Any, *others: Any) -> None:
    if X_val is None and any(part is not None for part in (y_val, offset_val, *others)):
        raise ValueError("y_val and the other validation arguments need X_val")
    if X_val is not None and y_val is None:
        raise ValueError("X_val needs y_val")
    if X_val is not None and (offset is None) != (offset_val is None):
        raise ValueError("offset and offset_val must be given together")
