"""Seconds to write a report on 100,000 rows, beside the time of the fit."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import synthetic
from benchmarks.libraries import THREADS
from benchmarks.timing import print_header, print_row, seconds
from stagewise import BoostClassifier

ROWS, COLUMNS = 100_000, 28
CASES = {"default": {}, "2000-trees": {"n_estimators": 2000, "learning_rate": 0.02}}


def run(names: list[str], cases: list[str], repeats: int) -> None:
    data = synthetic(ROWS, COLUMNS, test_rows=ROWS)
    y, y_test = data.y["log"], data.y_test["log"]
    print_header("Seconds for a report on 100,000 rows", "model", "trees", "fit", "report", "kB")
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for case in cases:
            model = BoostClassifier(n_jobs=THREADS, **CASES[case])
            fit = seconds(partial(model.fit, data.X, y))
            write = partial(model.report, path, data.X_test, y_test)
            best = min(seconds(write) for _ in range(repeats))
            trees, size = len(model.estimators_), path.stat().st_size // 1000
            print_row(case, f"{trees:,}", f"{fit:.1f}", f"{best:.1f}", f"{size:,}")
