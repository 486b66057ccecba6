"""The feature table's whole processes: start-up, and the command line.

No peer installs a command, so each gets the script that its user would write.
"""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import features_rows as rows
from benchmarks import startup
from benchmarks.features_fitting import FAMILIES, ROWS
from benchmarks.features_rows import SMALL, Contest, Entry, Feature, shape
from benchmarks.features_serving import FILES, SCRATCH
from benchmarks.libraries import OURS, THREADS, TREES

# The other peers take longer both to import and to work.
RIVALS = OURS, "hessboost", "bonsai"
READ = "import numpy as np, polars as pl\ntable = pl.read_csv({table!r})\n"
COLUMNS = "X, y = table.drop('y').to_numpy(), table['y'].to_numpy()\n"
SAVE = {"hessboost": "model.save_model({model!r})", "bonsai": "model.save({model!r})"}
PREDICT = {
    "hessboost": "import hessboost\nshares = hessboost.Booster({model!r}).predict(X)",
    "bonsai": "import bonsai\nshares = bonsai.load({model!r}).predict(X)",
}
WRITE = (
    "\npl.DataFrame(dict(y=1 * (shares > 0.5), no=1 - shares, yes=shares)).write_csv({output!r})"
)


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


@cache
def table_file(size: str) -> str:
    case, path = rows.numbers(ROWS[size]), f"{SCRATCH.name}/{size}.csv"
    table = rows.INTERFACES["polars"](case.X).with_columns(y=case.y["log"])
    table.write_csv(path, float_precision=4)
    return path


def commands(name: str, size: str) -> tuple[list[str], list[str], str]:
    """Python's arguments for fitting and for predicting, and the file of predictions."""
    table, output = table_file(size), f"{SCRATCH.name}/{name}.csv"
    model = f"{SCRATCH.name}/command-{size}.{FILES[name][0]}"
    if name == OURS:
        startup.compile_to_bytecode()
        work = f"--target y --n-estimators {TREES} --holdout 0 --n-jobs {THREADS}".split()
        fit, predict = ["fit", table, *work, "-o", model], ["predict", model, table, "-o", output]
        return ["-m", OURS, *fit], ["-m", OURS, *predict], output
    read = READ.format(table=table)
    fitting = (
        read + COLUMNS + startup.by_function(name, rows.WIDTH) + SAVE[name].format(model=model)
    )
    predicting = (PREDICT[name] + WRITE).format(model=model, output=output)
    return ["-c", fitting], ["-c", f"{read}X = table.drop('y').to_numpy()\n{predicting}"], output


@cache
def rehearse(name: str, size: str) -> float:
    """Run both commands once. The figure is the mean confidence of the predictions."""
    fit, predict, output = commands(name, size)
    python(*fit)
    python(*predict)
    return float(pd.read_csv(output).iloc[:, -2:].max(axis=1).mean())


def command(is_predicting: bool, size: str) -> Contest:
    def enter(name: str) -> Entry:
        figure = rehearse(name, size)
        return Entry(partial(python, *commands(name, size)[is_predicting]), lambda: figure)

    return Contest(f"{shape(rows.numbers(ROWS[size]).X)} CSV, {TREES} rounds", RIVALS, enter)


def start_up(route: startup.Route, size: str) -> Contest:
    """A whole script that imports a library and fits. It has no result to check."""
    table = startup.SHAPE if size == SMALL else (50_000, 20)

    def enter(name: str) -> Entry:
        return Entry(partial(python, "-c", startup.script(name, table, route)), lambda: np.nan)

    rivals = FAMILIES if size == SMALL else RIVALS
    return Contest(f"{shape(np.empty(table))}, {TREES} rounds", rivals, enter)


FEATURES: dict[str, Feature] = {
    "command/fit": partial(command, False),
    "command/predict": partial(command, True),
    "start-up/estimator": partial(start_up, startup.by_estimator),
    "start-up/train": partial(start_up, startup.by_function),
}
