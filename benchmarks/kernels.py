"""Cycles for a histogram update and for a row in a tree, beside the processor's own limits.

Everything runs on one thread. A chain of dependent one-cycle operations gives the clock rate, so
no performance counter is needed.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cases import Array, normal, synthetic
from benchmarks.timing import cell, print_header, print_row
from stagewise import BoostRegressor
from stagewise.binning.bins import fit_bins
from stagewise.binning.codes import encode
from stagewise.binning.fields import LANE_PITCH, arrange_dense
from stagewise.native.bundle import Bundle, Constant, aligned_zeros
from stagewise.native.jit import entry
from stagewise.native.machine import atomic_read
from stagewise.native.team import Team
from stagewise.trees.fixed_point import NO_CLASSES, Derivatives
from stagewise.trees.forest import BLOCK
from stagewise.trees.histogram import BATCH
from stagewise.trees.tallies import AHEAD, Tallying, tally_rows

CASES = ["histogram", "prediction"]
STEPS = 1_000_000
PROBE_LANES = 12
LANES = 28
# The table's rows, and one in how many of them the leaf holds.
LEAVES = [(BATCH, 1), (100_000, 1), (100_000, 8), (1_000_000, 1), (1_000_000, 8), (1_000_000, 32)]
UPDATES = 30_000_000
FEW_TREES, MANY_TREES, PREDICTED_ROWS = 100, 600, 20_000


class Probe(Bundle):
    cells: Array


class Listed(Bundle):
    tallying: Tallying
    rows: Array


@entry
def chain(probe: Probe) -> None:
    """Two cycles a step."""
    value, first, second = probe.cells[0], probe.cells[1], probe.cells[2]
    for _ in range(STEPS):
        value = (value + first) ^ second
    probe.cells[0] = value


@entry
def loads(probe: Probe) -> None:
    """Atomic reads are plain loads on x86, which the compiler may not merge or drop."""
    cells = probe.cells
    for _ in range(STEPS):
        for lane in range(PROBE_LANES):
            atomic_read(cells, 9 * lane)


@entry
def additions(probe: Probe) -> None:
    """Additions to first-level cache, with no codes or derivatives to fetch."""
    for step in range(STEPS):
        bins = probe.cells[step * 97 & 255 :]
        for lane in range(PROBE_LANES):
            bins[lane * LANE_PITCH] += step


@entry
def tally(work: Listed, n_passes: int) -> None:
    n_rows = len(work.rows) - AHEAD
    for _ in range(n_passes):
        for start in range(0, n_rows, BATCH):
            count = min(BATCH, n_rows - start)
            tally_rows(work.tallying, 0, (0, LANES), work.rows[start:], count, 0)


def cpu_seconds(call: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return min(once() for _ in range(repeats + 1))


def histogram_update(n_rows: int, one_in: int, is_coarse: bool, repeats: int) -> float:
    """Seconds for one, when the leaves of a level are taken in turn."""
    rng = np.random.default_rng(0)
    features = [normal(rng, (n_rows, LANES))]
    fields = arrange_dense(bins := fit_bins(features, 255), n_rows, 1)
    codes = encode(features, bins, fields, Team(), training=True)
    quanta = (rng.normal(0, 15, n_rows).astype(np.int64) << 32) + 12
    unused, current = np.zeros((1, 1)), np.array([0, 0, is_coarse])
    derivatives = Derivatives(unused, unused, 1, NO_CLASSES, current, *np.zeros((2, 2)))
    by_leaf = np.argsort(rng.integers(one_in, size=n_rows, dtype=np.uint8), kind="stable")
    work = Listed(
        Tallying.of(codes, fields, quanta, derivatives, Constant(1), Constant(False), 1),
        np.pad(by_leaf, (0, AHEAD)),
    )
    n_passes = max(1, UPDATES // (LANES * n_rows))
    return cpu_seconds(partial(tally, work, n_passes), repeats) / (n_passes * n_rows * LANES)


def row_in_a_tree(settings: dict[str, Any], repeats: int) -> tuple[float, float]:
    """Seconds that one more tree adds to a row, and such a tree's number of splits."""
    case, times, n_splits = synthetic(20_000, LANES, test_rows=PREDICTED_ROWS), [], []
    for n_trees in FEW_TREES, MANY_TREES:
        model = BoostRegressor(n_estimators=n_trees, n_jobs=1, **settings)
        model.fit(case.X, case.y["squared"])
        times.append(cpu_seconds(partial(model.predict, case.X_test), repeats))
        n_splits.append(model.trees_to_frame()["gain"].count())
    more = MANY_TREES - FEW_TREES
    return (times[1] - times[0]) / more / PREDICTED_ROWS, (n_splits[1] - n_splits[0]) / more


def run(_: list[str], cases: list[str], repeats: int) -> None:
    probe = Probe(aligned_zeros((PROBE_LANES * LANE_PITCH,), np.int64))
    cycle = cpu_seconds(partial(chain, probe), 5 * repeats) / (2 * STEPS)
    load, addition = (
        cpu_seconds(partial(kernel, probe), 5 * repeats) / (STEPS * PROBE_LANES) / cycle
        for kernel in (loads, additions)
    )
    print(f"At {1e-9 / cycle:.2f} GHz, a load takes {load:.2f} cycles at best, ", end="")
    print(f"and an addition to memory {addition:.2f}.")
    if "histogram" in cases:
        title = f"One histogram update, on {LANES} columns"
        print_header(title, "rows", "leaf's share", "cycles, fine", "cycles, coarse")
        for n_rows, one_in in LEAVES:
            times = (histogram_update(n_rows, one_in, coarse, repeats) for coarse in (False, True))
            print_row(f"{n_rows:,}", f"1/{one_in}", *(f"{own / cycle:.2f}" for own in times))
    if "prediction" in cases:
        print_header(
            "One row in one tree", "trees", "splits", "cycles", "against its loads and stores"
        )
        for growth, depth in ("depthwise", 1), ("symmetric", 6), ("depthwise", 6):
            seconds, n_splits = row_in_a_tree({"growth": growth, "max_depth": depth}, repeats)
            # A load for the leaf's value and one for four rows' leaves, and a store and a load of
            # the score for eight trees. A block's sets take some for each step, and to transpose.
            for_sets = 96 + (13 * depth if growth == "symmetric" else 22 * n_splits)
            n_loads = 1 + 1 / 4 + 2 / 8 + for_sets / BLOCK
            cycles = seconds / cycle
            ratio = cell(cycles / (n_loads * load))
            print_row(f"{growth}, depth {depth}", f"{n_splits:.0f}", f"{cycles:.2f}", ratio)
