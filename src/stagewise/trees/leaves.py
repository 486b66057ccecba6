"""What happens to rows once a tree's splits are chosen: leaf labels, leaf totals, new scores."""

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.team import Job
from stagewise.trees.fixed_point import COUNT, CURVATURE, GRADIENT, OUTPUT, Derivatives
from stagewise.trees.partition import END, START, Partition, label_rows, restart


class Totalling(Bundle):
    partition: Partition
    splitter: Job
    derivatives: Derivatives
    totals: NDArray[np.int64]  # (worker, leaf, channel), zero beforehand.


class Routing(Bundle):
    partition: Partition
    splitter: Job


class Scoring(Bundle):
    partition: Partition
    scores: NDArray[np.float64]  # (output, row)
    values: NDArray[np.float64]  # By leaf.
    output: NDArray[np.int64]  # One cell.


@entry
def total_leaves(work: Totalling, stretch: int, worker: int) -> None:
    """Label a stretch's rows, and sum the drawn ones by leaf with far more bits than histograms."""
    partition, derivatives, totals = work.partition, work.derivatives, work.totals[worker]
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    bounds, n_drawn = partition.bounds[stretch], 0
    label_rows(partition, work.splitter, stretch, worker)
    for leaf in range(partition.n_splits[0] + 1):
        totals[leaf, COUNT] += bounds[leaf, END] - bounds[leaf, START]
        n_drawn += bounds[leaf, END] - bounds[leaf, START]
    if n_drawn < end_row - first_row:
        restart(partition, stretch, n_drawn, end_row - first_row)
        label_rows(partition, work.splitter, stretch, worker)

    output, labels = derivatives.current[OUTPUT], partition.leaf_of_row
    gradients, curvatures = derivatives.gradients[output], derivatives.curvatures[output]
    curvature_scale = derivatives.exact_scales[CURVATURE]
    gradient_scale = derivatives.exact_scales[GRADIENT]
    for row in range(first_row, end_row):  # Rows that were not drawn have been set to zero.
        sums = totals[labels[row]]
        sums[CURVATURE] += np.int64(curvatures[row] * curvature_scale)
        sums[GRADIENT] += np.int64(gradients[row] * gradient_scale)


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
def add_leaf_values(work: Scoring, stretch: int, worker: int) -> None:
    partition, scores, values = work.partition, work.scores[work.output[0]], work.values
    labels = partition.leaf_of_row
    for row in range(partition.first_rows[stretch], partition.first_rows[stretch + 1]):
        scores[row] += values[labels[row]]
