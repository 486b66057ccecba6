"""Gradient boosting: from a user's arguments to a recipe and checked rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.automatic import MOST_ROUNDS, EffortName
from stagewise.automatic.clock import Clock
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent, fit
from stagewise.boosting.foreign import Committee
from stagewise.boosting.progress_bar import ProgressBar
from stagewise.boosting.recipe import Callback, Fit, Recipe
from stagewise.boosting.stopping import Watch
from stagewise.data import Table, as_table, as_weights, group_codes
from stagewise.guarantees import certify_if_reserved, record, with_reserve
from stagewise.losses import Loss, resolve
from stagewise.model.base import as_offset
from stagewise.model.state import State
from stagewise.sharing import Share
from stagewise.training.base import Trainer, as_vector, check_callbacks
from stagewise.training.distributed import on_cluster
from stagewise.training.parameters import given, tree_settings
from stagewise.training.watching import resolve_metric
from stagewise.trees.settings import Growth
from stagewise.warning import warn

if TYPE_CHECKING:
    from stagewise.automatic.plan import Freedom

Classes = NDArray[Any] | None


class GradientTrainer(Trainer):
    _task: ClassVar[str]

    def __init__(
        self,
        *,
        loss: Any = None,
        n_estimators: int | Literal["auto"] = "auto",
        learning_rate: float | None = None,
        step: str = "auto",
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
        estimator: Any = None,
        categorical: Sequence[str | int] | None = None,
        monotone: Mapping[Any, int] | None = None,
        interactions: Sequence[Sequence[Any]] | None = None,
        metric: str | Callable[..., float] | None = None,
        patience: int | None = None,
        effort: EffortName | None = None,
        time_limit: float | None = None,
        class_weight: Any = None,
        certifiable: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._store(locals())

    @on_cluster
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
        chosen = given(self._parameters())
        is_automatic = chosen.get("n_estimators", "auto") == "auto"
        clock = Clock(chosen.get("time_limit"))
        _check_idle(chosen, is_automatic, has_validation=X_val is not None or y_val is not None)
        earlier = self._earlier(chosen, is_automatic)
        _check_validation(X_val, y_val, offset, offset_val, sample_weight_val, groups_val)
        check_callbacks(callbacks)

        table, classes, validation = as_table(X), earlier.classes if earlier else None, None
        training, classes, loss = self._rows("", table, y, sample_weight, offset, groups, classes)
        if X_val is not None:
            extras = sample_weight_val, offset_val, groups_val
            validation, *_ = self._rows("_val", as_table(X_val), y_val, *extras, classes)
        recipe = _recipe(chosen, is_automatic)
        if chosen.get("certifiable"):
            n_rows = table.share.count(table.n_rows)
            recipe = with_reserve(recipe, training, n_rows, classes, bool(chosen.get("warm_start")))
        metric = resolve_metric(chosen.get("metric"), training, classes, loss)
        watch = Watch(metric, int(chosen.get("patience", Watch.patience)))
        descent = Descent(loss, chosen.get("step", "auto"), watch)
        with ProgressBar(chosen.get("verbose"), None if is_automatic else recipe.n_rounds) as bar:
            if is_automatic:
                from stagewise.automatic.fitting import fit_automatically  # Slow to import.

                freedom = _freedom(chosen, recipe, clock)
                result = fit_automatically(freedom, descent, training, validation, callbacks, bar)
            else:
                start = None if earlier is None else earlier.as_fit()
                result = fit(recipe, descent, training, validation, bar.after(callbacks), start)
        _warn_of_failure(result, loss)

        # Automatic mode adapts to the validation rows, so no K fixed beforehand covers it.
        family_size = None if is_automatic else recipe.n_rounds
        state = _state_of(result, loss, classes, training, validation, family_size, earlier)
        certify_if_reserved(state, recipe, training, result)
        self._state = state
        return self

    def _beyond_a_cluster(self, arguments: dict[str, Any]) -> dict[str, bool]:
        """Check a fit's options, and say which of those that a cluster lacks it asks for."""
        chosen = given(self._parameters())
        tree_settings(chosen)
        names = "X_val", "y_val", "offset", "offset_val", "sample_weight_val", "groups_val"
        _check_validation(*map(arguments.get, names))
        loss = resolve(chosen.get("loss"), self._task)
        return {
            "estimator": "estimator" in chosen,
            "time_limit": "time_limit" in chosen,
            f"the loss {loss!r}, which ties rows to each other,": not loss.separable,
            "groups": "groups" in arguments or "groups_val" in arguments,
        }

    def _earlier(self, chosen: dict[str, Any], is_automatic: bool) -> State | None:
        """The model that a warm start continues."""
        if not chosen.get("warm_start"):
            return None
        if is_automatic:
            raise ValueError("warm_start needs a whole number for n_estimators, not 'auto'")
        if not self._is_fitted:
            return None
        if chosen["n_estimators"] < self.n_estimators_:
            raise ValueError(
                f"with warm_start, n_estimators counts all rounds, so it cannot be below the "
                f"{self.n_estimators_} already fitted"
            )
        if self._state.choices:
            raise ValueError("warm_start cannot continue a model of n_estimators='auto'")
        if isinstance(self._state.ensemble, Committee) != ("estimator" in chosen):
            raise ValueError("warm_start cannot mix the built-in trees with an estimator")
        return self._state

    def _rows(
        self,
        suffix: str,
        table: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        groups: Any,
        classes: Classes,
    ) -> tuple[Dataset, Classes, Loss]:
        n_rows = table.n_rows
        if groups is None and self._task == "ranking":
            raise ValueError(f"a ranker needs groups{suffix}: the query of each row")
        targets, classes, loss = self._targets(as_vector(y), f"y{suffix}", table, classes)
        rows = Dataset(
            table,
            targets,
            offset=as_offset(offset, f"offset{suffix}", n_rows, loss.n_outputs(targets)),
            groups=None if groups is None else group_codes(groups, f"groups{suffix}", n_rows),
        )
        weights = as_weights(sample_weight, f"sample_weight{suffix}", n_rows, table.share)
        return rows.weighted(self._weights(targets, classes, weights, table.share)), classes, loss

    def _targets(
        self, y: Any, name: str, table: Table, classes: Classes
    ) -> tuple[NDArray[Any], Classes, Loss]:
        """Checked targets, their classes if they have any, and the loss."""
        loss = resolve(vars(self)["loss"], self._task)
        return loss.read_targets(y, name, table.n_rows), None, loss

    def _weights(
        self,
        targets: NDArray[Any],
        classes: Classes,
        weights: NDArray[np.float64] | None,
        share: Share,
    ) -> NDArray[np.float64] | None:
        """The rows' weights with `class_weight` applied."""
        if vars(self)["class_weight"] is not None:
            raise ValueError("class_weight is for classifiers; use sample_weight")
        return weights


def _recipe(chosen: dict[str, Any], is_automatic: bool) -> Recipe:
    trees, learner = tree_settings(chosen), None
    if "estimator" in chosen:
        from stagewise.training.foreign import weak_learner

        learner = weak_learner(chosen["estimator"], False, trees.seed, trees.subsample)
    return Recipe(
        n_rounds=MOST_ROUNDS if is_automatic else int(chosen["n_estimators"]),
        learning_rate=float(chosen.get("learning_rate", 0.1)),
        trees=trees,
        learner=learner,
        max_bins=int(chosen.get("max_bins", 255)),
        categorical=chosen.get("categorical"),
        monotone=chosen.get("monotone", {}),
        interactions=chosen.get("interactions", ()),
        n_jobs=chosen.get("n_jobs"),
    )


def _freedom(chosen: dict[str, Any], recipe: Recipe, clock: Clock) -> "Freedom":
    from stagewise.automatic.effort import EFFORTS
    from stagewise.automatic.plan import Freedom

    def recipe_of(settings: dict[str, Any]) -> Recipe:
        # The seed is drawn once, as it may come from a generator.
        made = _recipe(settings | {"random_state": recipe.trees.seed}, True)
        return replace(made, reserved_rows=recipe.reserved_rows)

    return Freedom(chosen, recipe_of, EFFORTS[chosen.get("effort", "balanced")], clock)


def _state_of(
    result: Fit,
    loss: Loss,
    classes: Classes,
    training: Dataset,
    validation: Dataset | None,
    family_size: int | None,
    earlier: State | None,
) -> State:
    known = earlier.evidence if earlier else None
    return State(
        *result[:4],
        classes,
        metadata=dict(earlier.metadata) if earlier else {},
        evidence=record(
            result.schema, training, validation, family_size=family_size, earlier=known
        ),
        loss=type(loss).__name__,
        quantiles=loss.quantiles or (),
        has_offset=training.offset is not None,
        choices=result.choices,
    )


def _warn_of_failure(result: Fit, loss: Loss) -> None:
    losses, sizes = result.history["train_loss"], np.abs(result.history["step_size"])
    if loss.searchable and losses[-1] > losses[0] + abs(losses[0]) * 0.1:
        warn("the training loss rose: lower learning_rate or raise l2")
    is_stalled = np.mean(sizes[len(sizes) // 2 :] < 1e-4 * sizes.max()) > 0.5
    if is_stalled and not isinstance(result.ensemble, Committee):
        warn(
            "the steps shrank to nothing, as they do at a kink that many rows share or at the edge "
            "of the loss's domain; try step='leaf_search', or a score that may take any value"
        )


def _check_idle(chosen: dict[str, Any], is_automatic: bool, has_validation: bool) -> None:
    """Refuse parameters that would have no effect."""
    if is_automatic:
        return
    if idle := {"effort", "time_limit"} & set(chosen):
        raise ValueError(f"{min(idle)} is for n_estimators='auto', not for a set number")
    if not has_validation and (idle := {"metric", "patience"} & set(chosen)):
        raise ValueError(f"{min(idle)} needs X_val and y_val, or n_estimators='auto'")


def _check_validation(X_val: Any, y_val: Any, offset: Any, offset_val: Any, *others: Any) -> None:
    if X_val is None and any(part is not None for part in (y_val, offset_val, *others)):
        raise ValueError("y_val and the other validation arguments need X_val")
    if X_val is not None and y_val is None:
        raise ValueError("X_val needs y_val")
    if X_val is not None and (offset is None) != (offset_val is None):
        raise ValueError("offset and offset_val must be given together")
