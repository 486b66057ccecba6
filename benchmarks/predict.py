"""Time in `predict_proba`, for a batch of 200k×28 and for one row."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.cases import synthetic
from benchmarks.libraries import LIBRARIES, OURS, TREES
from benchmarks.timing import cell, print_header, print_row, race, speedup, time_cells

BATCHES = {f"{kind}/{n}": (kind, n) for kind in ("ordinary", "symmetric") for n in (100, 1000)}
CASES = [*BATCHES, "one-row"]
ONE_ROW_RIVALS = (OURS, "lightgbm", "xgboost", "catboost")
SINGLE_ROWS = 500


def run(names: list[str], cases: list[str], repeats: int) -> None:
    # Quantized gradients change how a tree is found, not how it is walked.
    names = [name for name in names if not name.endswith("-quantized")]
    case = synthetic(50_000, 28, test_rows=200_000)
    rows = [row[None] for row in case.X_test[:SINGLE_ROWS]]

    @cache
    def predictor(name: str, kind: str, trees: int) -> Callable[[Any], object]:
        library = LIBRARIES[name]
        model = library.build(case.X, "log", trees, kind).fit(case.X, case.y["log"])
        predict = partial(model.predict_proba, **library.predict_options)
        predict(case.X_test[:20_000])
        return predict

    def row_by_row(name: str) -> Callable[[], object]:
        predict = predictor(name, next(iter(LIBRARIES[name].kinds)), TREES)
        predict(rows[0])
        return lambda: [predict(row) for row in rows]

    if batches := [label for label in BATCHES if label in cases]:
        print_header("Milliseconds to predict 200k×28", "trees", *names, "speed-up")
    for label in batches:
        kind, trees = BATCHES[label]
        rivals = [name for name in names if kind in LIBRARIES[name].kinds]
        calls = {name: partial(predictor(name, kind, trees), case.X_test) for name in rivals}
        times = {name: 1e3 * best for name, best in race(calls, repeats).items()}
        print_row(label, *time_cells(times, names, "{:.1f}"), cell(speedup(times)))

    if "one-row" in cases:
        title = "Microseconds to predict one row"
        print_header(title, "trees", *names, "speed-up over LightGBM, XGBoost and CatBoost")
        calls_by_row = {name: row_by_row(name) for name in names}
        times = {name: 1e6 * best / len(rows) for name, best in race(calls_by_row, repeats).items()}
        ratio = speedup({name: times[name] for name in names if name in ONE_ROW_RIVALS})
        print_row(str(TREES), *time_cells(times, names, "{:.1f}"), cell(ratio))
