"""Wall time of a whole script that imports a library and fits 1,000 rows."""

import compileall
import math
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import stagewise
from benchmarks.libraries import LIBRARIES, OURS
from benchmarks.timing import cell, print_header, print_row, seconds

Route = Callable[[str, int], str]
CASES = ["1kx20"]
SHAPE = (1000, 20)
BONSAI_KEYS = {
    "max_depth": "tree.max_depth",
    "learning_rate": "booster.learning_rate",
    "max_bin": "bin_mapper.max_bin",
    "n_threads": "parallel.n_threads",
    "grower": "dispatch.grower_name",
}
ROWS = """
import numpy as np

rng = np.random.default_rng(0)
X = rng.normal(size={shape})
y = (X[:, 0] * X[:, 1] + np.sin(X[:, 2]) > rng.normal(size=len(X))).astype(int)
"""


def by_estimator(name: str, n_columns: int) -> str:
    """The lines that fit `model` to `X` and `y`."""
    library = LIBRARIES[name]
    estimator = f"{library.class_prefix}Classifier"
    arguments = library.arguments(np.empty((1, n_columns)), "log")
    return (
        f"from {library.module} import {estimator}\nmodel = {estimator}(**{arguments}).fit(X, y)\n"
    )


def by_function(name: str, n_columns: int) -> str:
    """The same by the library's `train`. CatBoost and scikit-learn have no quicker way."""
    library = LIBRARIES[name]
    settings = library.arguments(np.empty((1, n_columns)), "log")
    n_rounds = settings.pop(library.rounds_keyword)
    if name == OURS:
        call = f"X, y, task='classification', n_estimators={n_rounds}, **{settings}"
    elif name == "bonsai":
        dotted = {key: settings[argument] for argument, key in BONSAI_KEYS.items()}
        dotted |= {"booster.n_iters": n_rounds, "dispatch.objective_name": "logloss"}
        call = f"{dotted | settings['params']}, X, y"
    elif name == "lightgbm":
        call = f"{settings | {'objective': 'binary'}}, lightgbm.Dataset(X, y), {n_rounds}"
    elif name in ("hessboost", "xgboost"):
        settings.pop("enable_categorical", None)
        settings |= {"objective": "binary:logistic", "nthread": settings.pop("n_jobs")}
        call = f"{settings}, {name}.DMatrix(X, y), {n_rounds}"
    else:
        return by_estimator(name, n_columns)
    return f"import {name}\nmodel = {name}.train({call})\n"


def script(name: str, shape: tuple[int, int] = SHAPE, route: Route = by_estimator) -> str:
    if name == OURS:
        compile_to_bytecode()
    return ROWS.format(shape=shape) + route(name, shape[1])


@cache
def compile_to_bytecode() -> None:
    """pip does this for every library that it installs, but not for an editable checkout."""
    compileall.compile_dir(Path(stagewise.__file__).parent, quiet=1)


def time_script(name: str, folder: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    command = [sys.executable, "-c", script(name)]
    return seconds(partial(subprocess.run, command, env=environment, check=True))


def run(names: list[str], cases: list[str], repeats: int) -> None:
    with TemporaryDirectory() as folder:
        first = {name: time_script(name, folder) for name in names}
        turns = [{name: time_script(name, folder) for name in names} for _ in range(repeats)]
    best = {name: min(turn[name] for turn in turns) for name in names}
    title = "Seconds for a script that fits 1,000 rows"
    print_header(title, "library", "first run", "later runs", "against LightGBM")
    for name in names:
        ratio = best[name] / best.get("lightgbm", math.nan)
        print_row(name, f"{first[name]:.2f}", f"{best[name]:.2f}", cell(ratio))
    if OURS in names:
        print(f"\nCompiling into an empty cache took {first[OURS] - best[OURS]:.1f} s.")
