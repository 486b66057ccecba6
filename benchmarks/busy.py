"""A fit on two threads against one, while another process keeps one of two cores busy.

Needs Linux, and a machine that is otherwise idle.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.cases import synthetic
from benchmarks.timing import cell, print_header, print_row, seconds

SHAPES = {"10kx28": (10_000, 28), "100kx28": (100_000, 28), "1Mx28": (1_000_000, 28)}
SHAPES |= {"10kx500": (10_000, 500)}
CASES = list(SHAPES)


@contextmanager
def one_of_two_cores_busy() -> Iterator[None]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, cores[:1])
            yield
        finally:
            rival.kill()


def run(_: list[str], cases: list[str], repeats: int) -> None:
    from stagewise import BoostClassifier

    print_header("With one core busy", "case", "1 thread, s", "2 threads, s", "2 against 1")
    for name in cases:
        case = synthetic(*SHAPES[name], test_rows=0)
        models = [BoostClassifier(n_estimators=100, n_jobs=n, verbose=False) for n in (1, 2)]
        fits = [partial(model.fit, case.X, case.y["log"]) for model in models]
        fits[1]()
        with one_of_two_cores_busy():
            turns = [list(map(seconds, fits)) for _ in range(repeats)]
        # The best turn would hide the stalls that this looks for.
        one, two = map(statistics.median, zip(*turns, strict=True))
        print_row(name, f"{one:.2f}", f"{two:.2f}", cell(two / one))
