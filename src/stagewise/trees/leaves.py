"""What happens to rows once a tree's splits are chosen: leaf labels, leaf totals, new scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.native.lanes import gather, load, store
from stagewise.native.team import Job
from stagewise.trees.fixed_point import CURVATURE, GRADIENT, IS_FLAT, Derivatives, current_rows
from stagewise.trees.partition import END, START, Partition, label_rows, restart

L1, L2, GAIN_UNIT = range(3)
_LANES = 4
LEAF_SUMS = np.dtype([("curvature", "f8"), ("count", "i8")])


class Totalling(Bundle):
    partition: Partition
    splitter: Job
    derivatives: Derivatives
    totals: NDArray[np.int64]  # (worker, leaf, channel and count), zero beforehand.


class Valuing(Bundle):
    """From the workers' totals to what a fitted tree keeps of each leaf."""

    totalling: Totalling
    terms: NDArray[np.float64]  # L1, L2 and GAIN_UNIT.
    values: NDArray[np.float64]  # (output, leaf)
    sums: NDArray[np.void]


class Routing(Bundle):
    partition: Partition
    splitter: Job


class Adding(Bundle):
    partition: Partition
    sources: NDArray[np.float64]  # (output, row)
    targets: NDArray[np.float64]  # Often the same array.
    values: NDArray[np.float64]  # By leaf.
    output: NDArray[np.int64]  # One cell.


@inlined
def _total_rows(work: Totalling, stretch: int, totals: Any, by_class: bool, is_flat: bool) -> None:
    partition, derivatives, labels = work.partition, work.derivatives, work.partition.leaf_of_row
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    (by_output, curvatures), scales = current_rows(derivatives), derivatives.exact_scales
    gradients, classes = by_output[0], derivatives.classes
    gradient_scale, curvature_scale = scales[GRADIENT], scales[CURVATURE]
    for row in range(first_row, end_row):
        sums, channel = totals[labels[row]], GRADIENT + (classes[row] if by_class else 0)
        curvature = 0 if is_flat else np.int64(curvatures[row] * curvature_scale)
        sums[channel] += np.int64(gradients[row] * gradient_scale)
        if not is_flat:
            sums[CURVATURE] += curvature
    for output in range(1, len(by_output)):
        gradients = by_output[output]
        for row in range(first_row, end_row):
            totals[labels[row], GRADIENT + output] += np.int64(gradients[row] * gradient_scale)


@entry
def total_leaves(work: Totalling, stretch: int, worker: int) -> None:
    """Label a stretch's rows, and sum the drawn ones by leaf with far more bits than histograms."""
    partition, derivatives, totals = work.partition, work.derivatives, work.totals[worker]
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    bounds, curvatures, n_drawn = partition.bounds[stretch], current_rows(derivatives)[1], 0
    curvature_scale, is_flat = derivatives.exact_scales[CURVATURE], derivatives.current[IS_FLAT] > 0
    label_rows(partition, work.splitter, stretch, worker)
    for leaf in range(partition.n_splits[0] + 1):
        count = bounds[leaf, END] - bounds[leaf, START]
        totals[leaf, GRADIENT + derivatives.width] += count
        if is_flat and count:
            totals[leaf, CURVATURE] += count * np.int64(curvatures[0] * curvature_scale)
        n_drawn += count

    # Each case gets a loop without tests.
    if len(derivatives.classes):
        _total_rows(work, stretch, totals, True, is_flat)
    elif is_flat:
        _total_rows(work, stretch, totals, False, True)
    else:
        _total_rows(work, stretch, totals, False, False)

    has_others, kept = n_drawn < end_row - first_row, partition.drawn_bounds[stretch]
    for leaf in range(partition.n_splits[0] + 1):
        kept[leaf, START] = bounds[leaf, START]
        kept[leaf, END] = bounds[leaf, END if has_others else START]
    if has_others:
        restart(partition, stretch, n_drawn, end_row - first_row)
        label_rows(partition, work.splitter, stretch, worker)


@entry
def value_leaves(work: Valuing) -> None:
    """Give each leaf −G/(H + λ) and each split its fall in loss, and clear the totals."""
    partition, totals = work.totalling.partition, work.totalling.totals
    scales, l1, l2 = work.totalling.derivatives.exact_scales, work.terms[L1], work.terms[L2]
    for split in range(partition.n_splits[0]):
        partition.splits[split].gain *= work.terms[GAIN_UNIT]
    for leaf in range(partition.n_splits[0] + 1):
        sums = totals[0, leaf]
        for worker in range(1, len(totals)):
            for channel in range(len(sums)):
                sums[channel] += totals[worker, leaf, channel]
                totals[worker, leaf, channel] = 0
        work.sums[leaf].curvature = curvature = sums[CURVATURE] / scales[CURVATURE]
        work.sums[leaf].count = sums[len(sums) - 1]
        for output in range(len(work.values)):
            pull = sums[GRADIENT + output] / -scales[GRADIENT]
            if l1:
                pull -= min(max(pull, -l1), l1)
            work.values[output, leaf] = pull / (curvature + l2 if l2 or curvature > 0 else np.inf)
        for channel in range(len(sums)):
            sums[channel] = 0


@entry
def route_rows(work: Routing, stretch: int, worker: int) -> None:
    """Label a stretch of held-out rows."""
    partition = work.partition
    order = partition.order[partition.first_rows[stretch] : partition.first_rows[stretch + 1]]
    for row in range(len(order)):
        order[row] = row
    restart(partition, stretch, 0, len(order))
    label_rows(partition, work.splitter, stretch, worker)


@entry
def add_leaf_values(work: Adding, stretch: int, worker: int) -> None:
    partition, values, labels = work.partition, work.values, work.partition.leaf_of_row
    sources, targets = work.sources[work.output[0]], work.targets[work.output[0]]
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    end_grouped = end_row - (end_row - first_row) % _LANES
    for row in range(first_row, end_grouped, _LANES):
        store(targets, row, load(sources, row, _LANES) + gather(values, labels, row, _LANES))
    for row in range(end_grouped, end_row):
        targets[row] = sources[row] + values[labels[row]]
