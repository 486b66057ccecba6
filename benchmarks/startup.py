"""Wall time of a whole script that imports a library and fits 1,000 rows."""

import math
import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.libraries import LIBRARIES, OURS
from benchmarks.timing import cell, print_header, print_row, seconds

CASES = ["1kx20"]
SHAPE = (1000, 20)
SCRIPT = """
import numpy as np
from {module} import {estimator}

rng = np.random.default_rng(0)
X = rng.normal(size={shape})
y = (X[:, 0] * X[:, 1] + np.sin(X[:, 2]) > rng.normal(size=len(X))).astype(int)
{estimator}(**{arguments!r}).fit(X, y)
"""


def script(name: str, shape: tuple[int, int] = SHAPE) -> str:
    library = LIBRARIES[name]
    return SCRIPT.format(
        module=library.module,
        estimator=f"{library.class_prefix}Classifier",
        shape=shape,
        arguments=library.arguments(np.empty(shape), "log"),
    )


def time_script(name: str, cache: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-c", script(name)]
    return seconds(partial(subprocess.run, command, env=environment, check=True))


def run(names: list[str], cases: list[str], repeats: int) -> None:
    with TemporaryDirectory() as cache:
        first = {name: time_script(name, cache) for name in names}
        turns = [{name: time_script(name, cache) for name in names} for _ in range(repeats)]
    best = {name: min(turn[name] for turn in turns) for name in names}
    title = "Seconds for a script that fits 1,000 rows"
    print_header(title, "library", "first run", "later runs", "against LightGBM")
    for name in names:
        ratio = best[name] / best.get("lightgbm", math.nan)
        print_row(name, f"{first[name]:.2f}", f"{best[name]:.2f}", cell(ratio))
    if OURS in names:
        print(f"\nCompiling into an empty cache took {first[OURS] - best[OURS]:.1f} s.")
