"""One library's model for one loss, given the rows in the form that it takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from benchmarks.cases import Array, Case, split
from benchmarks.libraries import LIBRARIES, OURS, Settings, categories
from benchmarks.objectives import OBJECTIVES, family
from benchmarks.timing import WARM_UP_ROWS


def arguments(name: str, loss: str, case: Case, rounds: int) -> Settings:
    """The settings of the `fit` benchmark, with this loss."""
    objective = OBJECTIVES[loss]
    nearest = "log" if objective.role == "Classifier" else "squared"
    common = LIBRARIES[name].arguments(case.X, nearest, rounds)
    return common | merged_params(common, objective.spellings[family(name)])


def merged_params(first: Settings, second: Settings) -> Settings:
    """hessboost and bonsai take their rarer settings in one dictionary."""
    both = "params" in first and "params" in second
    return second | ({"params": first["params"] | second["params"]} if both else {})


@dataclass(frozen=True)
class Entrant:
    name: str
    loss: str
    case: Case
    model: Any

    @classmethod
    def of(cls, name: str, loss: str, case: Case, settings: Settings) -> Self:
        library, objective = LIBRARIES[name], OBJECTIVES[loss]
        is_distribution = (family(name), loss) == ("hessboost", "gaussian")
        estimator = library.estimator(
            "DistributionRegressor" if is_distribution else objective.role
        )
        if categories(case.X):
            case = library.encode_categories(case, objective.target)
        return cls(name, loss, case, estimator(**settings))

    def fit_call(self, **options: Any) -> Callable[[], object]:
        """The call to time. Putting the targets in the library's form is no part of it."""
        columns = self.case.y
        y, extras = columns[OBJECTIVES[self.loss].target], {}
        if self.loss == "cox" and self.name != OURS:
            y = np.where(y[:, 1], y[:, 0], -y[:, 0])
        elif self.loss == "lambdamart":
            keyword = {OURS: "groups", "catboost": "group_id"}.get(self.name, "qid")
            extras = {keyword: columns["query"]}
            if family(self.name) == "lightgbm":
                extras = {"group": np.unique(columns["query"], return_counts=True)[1]}
        elif "exposure" in columns and self.name == OURS:
            extras = {"offset": np.log(columns["exposure"])}
        elif "exposure" in columns:
            # The same likelihood as with an offset, which some peers lack and others take in
            # place of their intercept.
            y, extras = y / columns["exposure"], {"sample_weight": columns["exposure"]}
        return partial(self.model.fit, self.case.X, y, **extras, **options)

    def warm_up(self) -> None:
        # Our kernels compile on first use, and which ones run depends on the whole table.
        case = self.case if self.name == OURS else split(self.case.X, self.case.y, WARM_UP_ROWS)
        replace(self, case=case).fit_call()()

    def predictions(self) -> Array:
        X, y = self.case.X_test, self.case.y_test
        if OBJECTIVES[self.loss].role == "Classifier":
            chances = self.model.predict_proba(X).astype(np.float64)
            return chances / chances.sum(axis=1, keepdims=True)
        if "exposure" in y and self.name == OURS:
            return self.model.predict(X, offset=np.log(y["exposure"]))
        if self.loss == "gaussian" and family(self.name) == "hessboost":
            normals = self.model.predict_distribution(X)
            return np.column_stack([normals.mean(), normals.std()])
        predictions = self.model.predict(X)
        if self.loss == "gaussian" and self.name == "catboost":
            predictions[:, 1] **= 0.5
        return predictions * y.get("exposure", 1)

    def test_loss(self) -> float:
        objective, y = OBJECTIVES[self.loss], self.case.y_test
        queries = [y["query"]] if objective.role == "Ranker" else []
        return float(objective.test_loss(y[objective.target], self.predictions(), *queries))
