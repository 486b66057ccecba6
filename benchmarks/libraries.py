"""Each library's fastest settings for the same work.

The work is 100 trees of depth 6 on 255 bins, at rate 0.1 with an L2 penalty of 1, on two threads,
with no sampling and no early stopping. A leaf needs a Hessian sum of 1, as in XGBoost.
The environment variable BENCHMARK_THREADS sets another number of threads.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import pandas as pd

from benchmarks.cases import Array, Case

Settings = dict[str, Any]

OURS = "stagewise"
THREADS = int(os.environ.get("BENCHMARK_THREADS", "2"))
TREES = 100
BINS = 255


@dataclass(frozen=True)
class Library:
    module: str
    class_prefix: str
    rounds_keyword: str
    settings: Settings
    # Settings for each kind of tree, "ordinary" or "symmetric". Fits are timed with the first.
    kinds: dict[str, Settings] = field(default_factory=lambda: {"ordinary": {}})
    settings_for: Callable[[Any, str], Settings] = lambda X, loss: {}
    encode_categories: Callable[[Case, str], Case] = lambda case, loss: case
    predict_options: Settings = field(default_factory=dict)

    def arguments(self, X: Any, loss: str, trees: int = TREES, kind: str | None = None) -> Settings:
        growth = self.kinds[kind or next(iter(self.kinds))]
        return self.settings | growth | self.settings_for(X, loss) | {self.rounds_keyword: trees}

    def build(self, X: Any, loss: str, trees: int = TREES, kind: str | None = None) -> Any:
        estimator = self.estimator("Classifier" if loss == "log" else "Regressor")
        return estimator(**self.arguments(X, loss, trees, kind))

    def estimator(self, role: str) -> Any:
        return getattr(import_module(self.module), self.class_prefix + role)

    def predict(self, model: Any, X: Any, loss: str) -> Array:
        method = model.predict_proba if loss == "log" else model.predict
        predictions: Array = method(X, **self.predict_options)
        return predictions


def categories(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def with_codes(case: Case, columns: list[str]) -> Case:
    X, X_test = (
        frame.assign(**{name: frame[name].cat.codes for name in columns})
        for frame in (case.X, case.X_test)
    )
    return replace(case, X=X, X_test=X_test)


def codes_for_many_levels(case: Case, loss: str) -> Case:
    """scikit-learn refuses a category column with more levels than bins."""
    return with_codes(case, [name for name in categories(case.X) if case.X[name].nunique() > BINS])


def ordered_target_means(case: Case, loss: str) -> Case:
    """bonsai takes only numbers, and has this encoder for categories."""
    names = categories(case.X)
    encoder = import_module("bonsai").OrderedTargetEncoder(
        case.X.columns.get_indexer(names), keep_codes=False
    )
    coded = with_codes(case, names)
    X = encoder.fit_transform(coded.X, case.y[loss])
    return replace(case, X=X.copy(order="C"), X_test=encoder.transform(coded.X_test))


def quantized(library: Library, switch: Settings) -> Library:
    return replace(library, settings=library.settings | switch)


COMMON = {"max_depth": 6, "learning_rate": 0.1}
XGBOOST_STYLE = COMMON | {
    "max_bin": BINS,
    "reg_lambda": 1,
    "min_child_weight": 1,
    "n_jobs": THREADS,
}

LIGHTGBM = Library(
    "lightgbm",
    "LGBM",
    "n_estimators",
    XGBOOST_STYLE | {"num_leaves": 64, "min_child_samples": 1, "verbose": -1},
    # Naming the histogram layout saves the trial of both that starts a fit.
    settings_for=lambda X, loss: {"force_col_wise" if X.shape[1] > 100 else "force_row_wise": True},
)
HESSBOOST = Library(
    "hessboost.sklearn",
    "Hessboost",
    "n_estimators",
    XGBOOST_STYLE | {"tree_method": "hist"},
    {"ordinary": {"grow_policy": "depthwise"}, "symmetric": {"grow_policy": "symmetric"}},
)

LIBRARIES = {
    OURS: Library(
        "stagewise",
        "Boost",
        "n_estimators",
        COMMON | {"max_bins": BINS, "n_jobs": THREADS},
        {"ordinary": {}, "symmetric": {"growth": "symmetric"}},
    ),
    "hessboost": HESSBOOST,
    "hessboost-quantized": quantized(HESSBOOST, {"params": {"use_quantized_grad": True}}),
    "bonsai": Library(
        "bonsai",
        "Bonsai",
        "n_iters",
        COMMON
        | {
            "max_bin": BINS,
            "n_threads": THREADS,
            "params": {"tree.lambda_l2": 1, "tree.min_child_hess": 1, "tree.min_data_in_leaf": 1},
        },
        {"ordinary": {"grower": "depthwise"}, "symmetric": {"grower": "levelwise"}},
        encode_categories=ordered_target_means,
    ),
    "lightgbm": LIGHTGBM,
    "lightgbm-quantized": quantized(LIGHTGBM, {"use_quantized_grad": True}),
    "xgboost": Library(
        "xgboost",
        "XGB",
        "n_estimators",
        XGBOOST_STYLE | {"tree_method": "hist", "enable_categorical": True},
    ),
    "catboost": Library(
        "catboost",
        "CatBoost",
        "iterations",
        COMMON
        | {
            "border_count": BINS - 1,
            "l2_leaf_reg": 1,
            "thread_count": THREADS,
            "verbose": False,
            "allow_writing_files": False,
            # The rest turn off work that the other libraries do not do.
            "boosting_type": "Plain",
            "bootstrap_type": "No",
            "random_strength": 0,
            "leaf_estimation_iterations": 1,
            "leaf_estimation_backtracking": "No",
            "max_ctr_complexity": 1,
            "simple_ctr": "Borders",
            "combinations_ctr": "Borders",
            "one_hot_max_size": BINS,
            "metric_period": 1000,
        },
        # It fits symmetric trees about twice as fast as depth-wise ones.
        {"symmetric": {}, "ordinary": {"grow_policy": "Depthwise"}},
        settings_for=lambda X, loss: {"cat_features": categories(X)},
        predict_options={"thread_count": THREADS},
    ),
    "scikit-learn": Library(
        "sklearn.ensemble",
        "HistGradientBoosting",
        "max_iter",
        COMMON
        | {"max_bins": BINS, "max_leaf_nodes": 64, "l2_regularization": 1, "early_stopping": False},
        # Its minimum counts rows, and a row's log-loss Hessian is at most 1/4.
        settings_for=lambda X, loss: {"min_samples_leaf": 5 if loss == "log" else 1},
        encode_categories=codes_for_many_levels,
    ),
}
