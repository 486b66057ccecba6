"""Extra peak memory and time per row at 1M and 10M rows of 28 float32 columns. Needs Linux."""

import ctypes
import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.cases import synthetic
from benchmarks.libraries import LIBRARIES
from benchmarks.timing import cell, print_header, print_row, seconds

ROWS = {"1Mx28": 1_000_000, "10Mx28": 10_000_000}
CASES = list(ROWS)
WARM_UP_ROWS = 200_000


def peak_bytes() -> int:
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return 1024 * int(kibibytes)


def reset_peak() -> None:
    # Freed memory that the allocator still holds would let the fit grow unseen.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def measure(name: str, rows: int, repeats: int) -> tuple[float, int, int]:
    """The best fit's seconds, the first fit's extra peak bytes, and the bytes of X."""
    case = synthetic(rows, 28, test_rows=0)
    X, y = case.X, case.y["log"]
    build = partial(LIBRARIES[name].build, X, "log")
    build(trees=2).fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    reset_peak()
    before = peak_bytes()
    first = seconds(partial(build().fit, X, y))
    extra = peak_bytes() - before
    later = [seconds(partial(build().fit, X, y)) for _ in range(repeats - 1)]
    return min([first, *later]), extra, X.nbytes


def run(names: list[str], cases: list[str], repeats: int) -> None:
    columns = ["seconds", "µs per row", "against 1M", "input MB", "extra peak MB", "against input"]
    print_header("Fitting at scale", "case", *columns)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_process:
        for name in names:
            per_row = {}
            for shape in cases:
                job = fresh_process.submit(measure, name, ROWS[shape], repeats)
                elapsed, extra, size = job.result()
                per_row[shape] = elapsed / ROWS[shape]
                print_row(
                    f"{name} {shape}",
                    f"{elapsed:.2f}",
                    f"{1e6 * per_row[shape]:.2f}",
                    cell(per_row[shape] / per_row.get("1Mx28", math.nan)),
                    f"{size / 1e6:.0f}",
                    f"{extra / 1e6:.0f}",
                    cell(extra / size),
                )
