"""AdaBoost: from a user's arguments, which are scikit-learn's, to a recipe and checked rows."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stagewise.boosting.adaboost import Variant
from stagewise.boosting.adaboost.fitting import fit_classes, fit_numbers
from stagewise.boosting.adaboost.r2 import LOSSES
from stagewise.boosting.adaboost.votes import CONFIDENCE_RATED, NO_BETTER_THAN_CHANCE, Voting
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.progress_bar import ProgressBar
from stagewise.boosting.recipe import Callback, Fit, Recipe
from stagewise.data import as_numbers, as_table, as_weights
from stagewise.guarantees import certify_if_reserved, record, with_reserve
from stagewise.model.adaboost import MedianRegressor, VoteClassifier
from stagewise.model.state import AdaBoostRun, State
from stagewise.training.base import Trainer, as_vector, check_callbacks, read_labels
from stagewise.training.distributed import on_cluster
from stagewise.training.parameters import given, seed_of
from stagewise.trees.settings import TreeSettings
from stagewise.warning import warn

MOST_TREE_CLASSES = 256
_TREE_PARAMETERS = "max_depth", "min_samples_leaf", "criterion"


class _AdaBoostTrainer(Trainer):
    def _recipe(self, for_classes: bool) -> tuple[Recipe, dict[str, Any]]:
        chosen = given(self._parameters())
        if chosen.get("n_estimators") == "auto":
            raise ValueError("n_estimators must be a whole number for AdaBoost, not 'auto'")
        estimator, seed, learner = chosen.get("estimator"), seed_of(chosen), None
        if estimator is not None:
            from stagewise.training.foreign import as_tree_parameters, weak_learner

            defaults = type(self)()._parameters()
            for name in _TREE_PARAMETERS:
                if chosen.get(name) != defaults.get(name):
                    raise ValueError(f"{name} is for the built-in trees; set it on the estimator")
            if parameters := as_tree_parameters(estimator, for_classes):
                chosen |= given(parameters)
            else:
                learner = weak_learner(estimator, for_classes, seed)
        trees = TreeSettings(
            max_depth=int(chosen.get("max_depth", TreeSettings.max_leaves)),
            min_samples_leaf=int(chosen.get("min_samples_leaf", 1)),
            criterion=chosen.get("criterion", "gini"),
            seed=seed,
            exact=True,
        )
        rounds, rate = int(chosen.get("n_estimators", 50)), float(chosen.get("learning_rate", 1))
        extras: dict[str, Any] = {name: chosen.get(name) for name in ("categorical", "n_jobs")}
        return Recipe(rounds, rate, trees, learner, **extras), chosen

    def _beyond_a_cluster(self, arguments: dict[str, Any]) -> dict[str, bool]:
        recipe, _ = self._recipe(for_classes=isinstance(self, VoteClassifier))
        return {"an estimator other than a plain decision tree": recipe.learner is not None}

    def _keep(
        self, result: Fit, recipe: Recipe, rows: Dataset, classes: Any, variant: str
    ) -> State:
        if result.stop_reason == NO_BETTER_THAN_CHANCE and not result.history["alpha"].any():
            warn(f"AdaBoost learned nothing: {result.stop_reason}")
        is_cross_fitted = recipe.reserved_rows is None
        facts = recipe.learning_rate, recipe.trees.seed, is_cross_fitted, result.stop_reason
        evidence = record(result.schema, rows, None, family_size=None, earlier=None)
        return State(*result[:4], classes, {}, evidence, AdaBoostRun(variant, *facts))


class VoteTrainer(VoteClassifier, _AdaBoostTrainer):
    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        variant: Variant = "discrete",
        precision: float | None = None,
        max_depth: int | None = 1,
        min_samples_leaf: int = 1,
        criterion: str = "gini",
        categorical: Sequence[str | int] | None = None,
        certifiable: bool = False,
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
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model, and return it. `sample_weight` gives the first round's weights."""
        (recipe, chosen), table = self._recipe(for_classes=True), as_table(X)
        check_callbacks(callbacks)
        codes, classes = read_labels(as_vector(y), "y", table)
        weights = as_weights(sample_weight, "sample_weight", table.n_rows, table.share)
        rows = Dataset(table, codes).weighted(weights)
        voting = _voting(chosen, recipe, classes, rows.share.count(rows.table.n_rows))
        if chosen.get("certifiable"):
            recipe = with_reserve(recipe, rows, table.share.count(table.n_rows), classes)
        with ProgressBar(chosen.get("verbose"), recipe.n_rounds) as bar:
            result = fit_classes(recipe, voting, rows, bar.after(callbacks))
        state = self._keep(result, recipe, rows, classes, voting.variant)
        certify_if_reserved(state, recipe, rows, result)
        self._state = state
        if not state.schema.is_plain:
            self._measure_error_bound(rows)
        return self


def _voting(chosen: dict[str, Any], recipe: Recipe, classes: Any, n_rows: int) -> Voting:
    n_classes = len(classes)
    variant, estimator = chosen.get("variant", "discrete"), chosen.get("estimator")
    obstacles = {
        f"variant={variant!r} needs two classes, but y has {n_classes}": (
            n_classes > 2 and variant not in ("discrete", "m1")
        ),
        f"variant={variant!r} needs an estimator that has predict_proba": (
            recipe.learner
            and variant in CONFIDENCE_RATED
            and not hasattr(estimator, "predict_proba")
        ),
        "variant='max_margin' sets its own steps, so learning_rate must be 1": (
            variant == "max_margin" and recipe.learning_rate != 1
        ),
        "precision is for variant='max_margin'": "precision" in chosen and variant != "max_margin",
        f"y has {n_classes} classes, and the limit for AdaBoost's trees is {MOST_TREE_CLASSES}": (
            n_classes > MOST_TREE_CLASSES and not recipe.learner
        ),
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise ValueError(obstacle)
    # By default, the precision that AdaBoost* is sure to reach in the rounds it has.
    reachable = min(0.5, math.sqrt(2 * math.log(n_rows) / recipe.n_rounds))
    precision = float(chosen.get("precision", reachable))
    # An estimator sees the user's labels, unless they are of a type that scikit-learn refuses.
    is_plain = classes.dtype.kind in "biufU" or all(isinstance(label, str) for label in classes)
    labels = classes if is_plain else np.arange(n_classes)
    return Voting(variant, labels, recipe.learning_rate, 1 / n_rows, precision)


class MedianTrainer(MedianRegressor, _AdaBoostTrainer):
    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        max_depth: int | None = 3,
        min_samples_leaf: int = 1,
        categorical: Sequence[str | int] | None = None,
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
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model, and return it. `sample_weight` gives the first round's weights."""
        (recipe, chosen), table = self._recipe(for_classes=False), as_table(X)
        check_callbacks(callbacks)
        if not isinstance(loss := chosen.get("loss", "linear"), str) or loss not in LOSSES:
            raise ValueError(f"loss must be one of {', '.join(map(repr, LOSSES))}, not {loss!r}")
        weights = as_weights(sample_weight, "sample_weight", table.n_rows, table.share)
        rows = Dataset(table, as_numbers(as_vector(y), "y", table.n_rows)).weighted(weights)
        with ProgressBar(chosen.get("verbose"), recipe.n_rounds) as bar:
            result = fit_numbers(recipe, loss, rows, bar.after(callbacks))
        self._state = self._keep(result, recipe, rows, None, loss)
        return self
