"""Test error and time of every library at its default settings, on real tables.

The defaults were developed on the "developed" tables, with splits other than these. The "unseen"
tables had no part in that.
"""

import json
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.cases import TABLES
from benchmarks.timing import (
    TURN_SECONDS,
    print_header,
    print_row,
    seconds,
    take_turn,
    wait_for_idle_threads,
)

Problem = tuple[pd.DataFrame, pd.Series, bool]  # Features, target, and whether it has classes.
FIRST_SEED, SMALL_ROWS, TEST_SHARE = 100, 10_000, 0.25
DEVELOPED = (
    *("adult", "amazon", "bank", "spambase", "magic", "higgs_7k", "letter", "satimage"),
    *("covertype_15k", "california", "diamonds", "ames", "flights", "bike"),
)


def table(
    name: str, dropped: tuple[str, ...] = (), target: str = "", is_event: bool = False
) -> Problem:
    facts = json.loads((TABLES / "datasets.json").read_text())[name]
    X = pd.read_parquet(TABLES / facts["file"]).drop(columns=list(dropped))
    y = X.pop(target or facts["target"])
    return X, y > 0 if is_event else y, is_event or facts["task"] in ("binary", "multiclass")


def csv(name: str, target: int, has_classes: bool, dropped: list[int], **options: Any) -> Problem:
    X = pd.read_csv(TABLES.parent / "csv" / f"{name}.csv", na_values="?", **options)
    return X.drop(columns=X.columns[[target, *dropped]]), X.iloc[:, target], has_classes


def bundled(name: str) -> Problem:
    return *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True), name != "diabetes"


CASES: dict[str, Callable[[], Problem]] = {
    **{f"developed/{name}": partial(table, name) for name in DEVELOPED},
    "unseen/titanic": partial(csv, "titanic", 1, True, [0, 3]),
    "unseen/horse-colic": partial(
        csv, "horse-colic", 23, True, [2, 22, 24, 25, 26, 27], header=None
    ),
    "unseen/winequality": partial(csv, "winequality-red", 11, False, [], sep=None, engine="python"),
    **{
        f"unseen/{name}": partial(bundled, name) for name in ("breast_cancer", "diabetes", "digits")
    },
    "unseen/flchain": partial(table, "flchain", ("futime",), "death", True),
    "unseen/datacar": partial(table, "datacar", is_event=True),
}


def entrant(library: str, X: pd.DataFrame, has_classes: bool) -> tuple[Callable[[], Any], Any]:
    """A maker of default models, and the features in the form that the library asks for."""
    kind, (name, _, effort) = "Classifier" if has_classes else "Regressor", library.partition("-")
    module, text = __import__(name), list(X.select_dtypes(exclude=["number", "bool"]))
    prefix, settings = {
        "stagewise": ("Boost", {"effort": effort or None}),
        "catboost": (
            "CatBoost",
            {"cat_features": text, "verbose": 0, "allow_writing_files": False},
        ),
        "chimeraboost": (
            "ChimeraBoost",
            {"cat_features": list(map(X.columns.get_loc, text)) or None},
        ),
        "lightgbm": ("LGBM", {"verbose": -1}),
        "xgboost": ("XGB", {"enable_categorical": True}),
    }[name]
    if name == "catboost":
        X = X.fillna(dict.fromkeys(text, "missing"))
    elif name in ("lightgbm", "xgboost"):
        X = X.astype(dict.fromkeys(text, "category"))
    return partial(getattr(module, prefix + kind), random_state=0, **settings), X


def measure(library: str, problem: Problem, n_splits: int) -> list[float]:
    """The mean error, and the least seconds to fit and to predict."""
    X, y, has_classes = problem
    make, X = entrant(
        library, X.set_axis([f"f{i}" for i in range(X.shape[1])], axis=1), has_classes
    )
    y = pd.factorize(y, sort=True)[0] if has_classes else y.to_numpy(float)
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + n_splits):
        X_fit, X_test, y_fit, y_test = train_test_split(
            X, y, test_size=TEST_SHARE, random_state=seed, stratify=y if has_classes else None
        )
        model = make()
        wait_for_idle_threads()
        fitting = seconds(partial(model.fit, X_fit, y_fit))
        predict = partial(model.predict_proba if has_classes else model.predict, X_test)
        error = (log_loss if has_classes else root_mean_squared_error)(y_test, predict())
        results.append(
            [error, fitting, take_turn(predict, TURN_SECONDS) if seed == FIRST_SEED else np.inf]
        )
    errors, *times = np.transpose(results)
    return [errors.mean(), *map(min, times)]


def warm_up(library: str) -> None:
    """Compile, or load what was compiled, for each kind of target."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 5))).assign(text=random.choice([*"abcdef"], 3000))
    y = X[0] * X[1] + X[2] + (X["text"] < "c") * X[3]
    for target, has_classes in (y, False), (y > 0, True), (y.clip(-1, 1).round(), True):
        measure(library, (X, target, has_classes), 1)


def summarise(libraries: list[str], results: np.ndarray) -> None:
    """`results` are (table, library, figure)."""
    ours = [index for index, name in enumerate(libraries) if name.startswith("stagewise")]
    print_header("Geometric means", "ours", "against", "won", "error", "worst", "fit", "predict")
    for index in ours:
        for other in (other for other in range(len(libraries)) if other not in ours[index:]):
            ratios = results[:, index] / results[:, other]
            error, *times = np.exp(np.log(ratios).mean(axis=0))
            won, worst = np.sum(ratios[:, 0] < 1), ratios[:, 0].max()
            cells = f"{won} of {len(ratios)}", f"{error:.3f}×", f"{worst:.3f}×"
            print_row(libraries[index], libraries[other], *cells, *(f"{1 / t:.2f}×" for t in times))


def run(libraries: list[str], cases: list[str], repeats: int) -> None:
    warnings.simplefilter("ignore")
    for library in libraries:
        warm_up(library)
    for group in "developed", "unseen":
        if not (names := [name for name in cases if name.startswith(group)]):
            continue
        print_header(f"Error, seconds to fit and ms to predict: {group}", "table", *libraries)
        results = []
        for name in names:
            problem = CASES[name]()
            n_splits = repeats if len(problem[0]) < SMALL_ROWS else 1
            results.append([measure(library, problem, n_splits) for library in libraries])
            cells = (f"{e:.5g}, {fit:.2f}, {1e3 * use:.1f}" for e, fit, use in results[-1])
            print_row(name.partition("/")[2], *cells)
        summarise(libraries, np.array(results))
