"""What ten times the rows, columns, classes or levels costs, on one thread. Needs Linux."""

import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.scale import peak_bytes, reset_peak
from benchmarks.timing import cell, print_header, print_row

# For each case, the smaller table's shape. Ten times its first entry gives the larger.
SHAPES: dict[str, dict[str, int]] = {
    "rows": {"rows": 200_000, "columns": 20},
    "columns": {"columns": 200, "rows": 10_000},
    "sparse-columns": {"sparse_columns": 20_000, "rows": 20_000},
    "classes": {"classes": 30, "rows": 10_000, "columns": 10},
    "levels": {"levels": 20_000, "rows": 600_000, "columns": 2},
    "adaboost/rows": {"rows": 100_000, "columns": 20},
    "adaboost/columns": {"columns": 200, "rows": 10_000},
    "adaboost/classes": {"classes": 25, "rows": 50_000, "columns": 20},
    "automatic/rows": {"rows": 10_000, "columns": 10},
    "automatic/columns": {"columns": 20, "rows": 3_000},
    "automatic/classes": {"classes": 4, "rows": 3_000, "columns": 10},
}
CASES = list(SHAPES)


def table(
    rows: int, columns: int = 0, classes: int = 2, levels: int = 0, sparse_columns: int = 0
) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    if sparse_columns:
        from scipy import sparse

        X = sparse.random_array((rows, sparse_columns), density=2e-4, format="csr", rng=rng)
        signal = X @ rng.normal(size=sparse_columns)
    else:
        X = rng.standard_normal((rows, columns), np.float32)
        signal = X[:, 0] + np.sin(3 * X[:, 1])
    if levels:
        import pyarrow as pa

        codes = rng.integers(0, levels, rows)
        signal = signal + rng.normal(size=levels)[codes]
        X = pa.table({"a": X[:, 0], "b": X[:, 1], "level": np.char.add("L", codes.astype(str))})
    ranks = np.argsort(np.argsort(signal + rng.normal(0, 0.3, rows)))
    return X, ranks * classes // rows


def build(case: str) -> Any:
    from stagewise import AdaBoostClassifier, BoostClassifier

    if case.startswith("adaboost/"):
        return AdaBoostClassifier(n_estimators=20, max_depth=3, n_jobs=1)
    return BoostClassifier(n_estimators="auto" if case.startswith("automatic/") else 20, n_jobs=1)


def measure(case: str, shape: dict[str, int], repeats: int) -> tuple[float, int]:
    """The least CPU seconds to fit and predict, and the first run's extra peak bytes."""

    def work(X: Any, y: Any) -> float:
        start = time.process_time()
        build(case).fit(X, y).predict(X)
        return time.process_time() - start

    work(*table(**shape | {"rows": 1_000}))
    X, y = table(**shape)
    reset_peak()
    before, first = peak_bytes(), work(X, y)
    extra = peak_bytes() - before
    return min([first, *(work(X, y) for _ in range(repeats - 1))]), extra


def run(_: list[str], cases: list[str], repeats: int) -> None:
    columns = ["from", "CPU seconds", "time", "extra peak MB", "memory"]
    print_header("Ten times the size", "case", *columns)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_process:
        for case in cases:
            grown, size = next(iter(SHAPES[case].items()))
            (short, small), (long, large) = (
                fresh_process.submit(measure, case, SHAPES[case] | {grown: each}, repeats).result()
                for each in (size, 10 * size)
            )
            print_row(
                case,
                f"{size:,}",
                f"{short:.2f} → {long:.2f}",
                cell(long / short, "{:.1f}×"),
                f"{small / 1e6:.0f} → {large / 1e6:.0f}",
                cell(large / small, "{:.1f}×"),
            )
