"""Time to find each row's exact TreeSHAP values, on 28 columns."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from benchmarks.cases import all_targets, synthetic
from benchmarks.libraries import LIBRARIES, OURS, THREADS
from benchmarks.timing import cell, print_header, print_row, race, speedup, time_cells

# The kind of tree, its depth, the rounds, the target and the largest batch. Peers take too long
# for larger ones.
MODELS = {
    "ordinary/3": ("ordinary", 3, 100, "log", 5_000),
    "ordinary/6": ("ordinary", 6, 100, "log", 500),
    "ordinary/10": ("ordinary", 10, 20, "log", 300),
    "ordinary/6/5-classes": ("ordinary", 6, 20, "classes", 500),
    "symmetric/4": ("symmetric", 4, 100, "log", 50_000),
    "symmetric/6": ("symmetric", 6, 100, "log", 50_000),
    "symmetric/8": ("symmetric", 8, 50, "log", 50_000),
    "symmetric/6/5-classes": ("symmetric", 6, 50, "classes", 20_000),
}
CASES = list(MODELS)


def _lightgbm(model: Any, X: Any) -> Any:
    return model.booster_.predict(X, pred_contrib=True, num_threads=THREADS)


def _xgboost(model: Any, X: Any) -> Any:
    rows = import_module("xgboost").DMatrix(X, nthread=THREADS)
    return model.get_booster().predict(rows, pred_contribs=True)


def _catboost(model: Any, X: Any) -> Any:
    rows = import_module("catboost").Pool(X, thread_count=THREADS)
    # Its table for each leaf needs symmetric trees, and pays with more rows than leaves.
    settings = model.get_params()
    pays = "grow_policy" not in settings and len(X) > 2 ** settings["max_depth"]
    mode = "UsePreCalc" if pays else "NoPreCalc"
    return model.get_feature_importance(
        rows, type="ShapValues", shap_mode=mode, thread_count=THREADS
    )


EXPLAINERS: dict[str, Callable[[Any, Any], Any]] = {
    OURS: lambda model, X: model.explain(X),
    "hessboost": lambda model, X: model.get_booster().predict(X, pred_contribs=True),
    "bonsai": lambda model, X: model.pred_contribs(X),
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "catboost": _catboost,
}


def run(names: list[str], cases: list[str], repeats: int) -> None:
    names = [name for name in names if name in EXPLAINERS]
    case = synthetic(20_000, 28, targets=all_targets)
    print_header("Milliseconds to explain", "trees/depth", "rows", *names, "speed-up")
    for label in cases:
        kind, depth, rounds, target, most_rows = MODELS[label]
        rivals = [name for name in names if kind in LIBRARIES[name].kinds]
        models = {name: _build(name, case.X, kind, depth, rounds) for name in rivals}
        for name, model in models.items():
            model.fit(case.X, case.y[target])
            EXPLAINERS[name](model, case.X_test[:20])  # Compiles, and prepares the trees.
        for n_rows in 1, 100, most_rows:
            calls = {
                name: partial(EXPLAINERS[name], model, case.X_test[:n_rows])
                for name, model in models.items()
            }
            times = {name: 1e3 * best for name, best in race(calls, repeats).items()}
            cells = time_cells(times, names, "{:.2f}")
            print_row(label, f"{n_rows:,}", *cells, cell(speedup(times), "{:.1f}×"))


def _build(name: str, X: Any, kind: str, depth: int, rounds: int) -> Any:
    library = LIBRARIES[name]
    size = {"max_depth": depth} | ({"num_leaves": 2**depth} if name == "lightgbm" else {})
    return library.estimator("Classifier")(**library.arguments(X, "log", rounds, kind) | size)
