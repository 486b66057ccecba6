"""Gradient boosting for each kind of target, and `train`, which chooses among them."""

import inspect
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Table, as_numbers, as_weights, label_codes
from stagewise.losses import Loss, resolve
from stagewise.model import Classifier, Ranker, Regressor, model_of
from stagewise.sharing import Share
from stagewise.training.base import read_labels
from stagewise.training.gradient import Classes, GradientTrainer


class RegressorTrainer(Regressor, GradientTrainer):
    _task = "regression"


class RankerTrainer(Ranker, GradientTrainer):
    _task = "ranking"


class ClassifierTrainer(Classifier, GradientTrainer):
    _task = "classification"

    def _targets(
        self, y: Any, name: str, table: Table, classes: Classes
    ) -> tuple[NDArray[Any], Classes, Loss]:
        codes, classes = read_labels(y, name, table, classes)
        return codes, classes, resolve(vars(self)["loss"], self._task, len(classes))

    def _weights(
        self, targets: NDArray[Any], classes: Any, weights: NDArray[np.float64] | None, share: Share
    ) -> NDArray[np.float64] | None:
        class_weight = vars(self)["class_weight"]
        if class_weight is None:
            return weights
        if isinstance(class_weight, Mapping):
            factors = np.ones(len(classes))
            if class_weight:
                codes = label_codes(classes, list(class_weight), "class_weight")
                factors[codes] = as_numbers(list(class_weight.values()), "class_weight", len(codes))
        elif isinstance(class_weight, str) and class_weight == "balanced":
            totals = share.sum_by(targets, weights, len(classes))
            factors = totals.max() / np.where(totals > 0, totals, np.inf)
        else:
            raise ValueError(
                f"class_weight must be 'balanced' or a dict by label, not {class_weight!r}"
            )
        combined = factors[targets] * (1.0 if weights is None else weights)
        return as_weights(combined, "class_weight", len(targets), share)


_TRAINERS = {each._task: each for each in (ClassifierTrainer, RegressorTrainer, RankerTrainer)}


def train(
    X: Any, y: Any, *, task: Literal["classification", "regression", "ranking"], **options: Any
) -> Any:
    """Fit gradient boosting without importing scikit-learn, and give a model as `load` does.

    `task` is "classification", "regression" or "ranking". The `options` are the parameters of
    `BoostClassifier`, `BoostRegressor` or `BoostRanker`, and the arguments of their `fit`.
    """
    if not isinstance(task, str) or task not in _TRAINERS:
        raise ValueError(f"task must be one of {', '.join(map(repr, _TRAINERS))}, not {task!r}")
    of_fit = inspect.signature(GradientTrainer.fit).parameters
    arguments = {name: options.pop(name) for name in of_fit if name in options}
    if unknown := options.keys() - inspect.signature(GradientTrainer).parameters.keys():
        raise TypeError(f"train has no option {min(unknown)!r}")
    if options.get("warm_start"):
        raise ValueError("warm_start needs an estimator to continue, and train starts a new model")
    trainer = _TRAINERS[task](**options).fit(X, y, **arguments)
    model = model_of(trainer._state)
    model.n_jobs = trainer.n_jobs
    return model
