"""A scikit-learn estimator as the weak learner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from stagewise.boosting.foreign import WeakLearner
from stagewise.training.parameters import MOST_DEPTH

_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy", "squared_error": "gini"}


def weak_learner(
    estimator: Any, for_classes: bool, seed: int, subsample: float = 1.0
) -> WeakLearner:
    kind, is_kind = ("classifier", is_classifier) if for_classes else ("regressor", is_regressor)
    if (
        isinstance(estimator, type)
        or not hasattr(estimator, "__sklearn_tags__")
        or not is_kind(estimator)
    ):
        raise TypeError(f"estimator must be a scikit-learn {kind}, not {estimator!r}")
    weight_name = _weight_argument(estimator)
    seeded = sorted(name for name in estimator.get_params() if name.endswith("random_state"))

    def fit(matrix: Any, targets: NDArray[Any], weights: Any, number: int) -> Any:
        random, n_rows = np.random.default_rng([seed, number]), len(targets)
        member = clone(estimator).set_params(
            **{name: int(random.integers(2**31)) for name in seeded}
        )
        rows = None
        if weights is not None and weights.dtype.kind == "i":  # How often each row was drawn.
            rows, weights = np.repeat(np.arange(n_rows), weights), None
        elif weights is not None and weight_name is None:
            rows, weights = random.choice(n_rows, n_rows, p=weights / weights.sum()), None
        if subsample < 1:
            drawn = np.sort(random.choice(n_rows, max(1, round(subsample * n_rows)), replace=False))
            rows = drawn if rows is None else rows[drawn]
            weights = None if weights is None else weights[rows]
        if rows is not None:
            matrix, targets = matrix[rows], targets[rows]
        return member.fit(
            matrix, targets, **({} if weights is None else {str(weight_name): weights.copy()})
        )

    is_pipeline = _is_pipeline(estimator)
    first = estimator.steps[0][1] if is_pipeline else estimator
    # A pipeline's first step may only pass gaps on, so all but an imputer get them filled.
    handles_gaps = type(first).__name__.endswith("Imputer") or not is_pipeline
    return WeakLearner(fit, handles_gaps and get_tags(first).input_tags.allow_nan)


def _is_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    return isinstance(estimator, Pipeline)


def _weight_argument(estimator: Any) -> str | None:
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def as_tree_parameters(estimator: Any, for_classes: bool) -> dict[str, Any] | None:
    """Our parameters for a scikit-learn decision tree of the same model class, if it is one."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeClassifier if for_classes else DecisionTreeRegressor
    if type(estimator) is not kind:
        return None
    own, plain = estimator.get_params(), kind().get_params()
    depth, leaf, criterion = (own[name] for name in ("max_depth", "min_samples_leaf", "criterion"))
    others = own.keys() - {"max_depth", "min_samples_leaf", "criterion", "random_state"}
    is_plain = all(np.ndim(own[name]) == 0 and own[name] == plain[name] for name in others)
    is_whole = all(isinstance(value, int | np.integer) for value in (depth, leaf))
    if not (is_plain and is_whole and depth <= MOST_DEPTH and criterion in _CRITERIA):
        return None
    return {"max_depth": depth, "min_samples_leaf": leaf, "criterion": _CRITERIA[criterion]}
