"""Derivatives as integers, whose sums are exact in any order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle, Constant
from stagewise.native.hashing import mix, uniform
from stagewise.native.jit import entry, inlined
from stagewise.trees.partition import Partition, restart

CURVATURE, GRADIENT = 0, 1  # Channels. More gradients may follow, and last a count of rows.
OUTPUT, TREE, IS_COARSE, IS_FLAT = range(4)  # Cells of `Derivatives.current`.
NO_CLASSES = np.zeros(0, np.int16)
_GOLDEN = 0.6180339887498949


class Derivatives(Bundle):
    """The weighted derivatives that the next trees are fitted to."""

    gradients: NDArray[np.float64]  # (output, row)
    curvatures: NDArray[np.float64]  # The same, or one row for all outputs.
    width: int  # Outputs in one tree.
    # If given, a row has one gradient, which is for this output. For all others it has 0.
    classes: NDArray[np.int16]
    current: NDArray[np.int64]  # Which output the tree in hand is for, and the tree's number.
    scales: NDArray[np.float64]  # For histograms: quanta per unit, by channel.
    exact_scales: NDArray[np.float64]  # The same for leaf totals, which have 64 bits.


class Quantising(Bundle):
    derivatives: Derivatives
    partition: Partition
    quanta: NDArray[Any]  # Each row's channels in turn, as int32 or int64.
    n_channels: Constant
    counted: Constant
    subsample: float
    seed: int


@inlined
def current_rows(derivatives: Derivatives) -> tuple[Any, Any]:
    """The gradients, by output, and the curvatures for the tree in hand."""
    output, curvatures = derivatives.current[OUTPUT], derivatives.curvatures
    own = curvatures[output if len(curvatures) > 1 else 0]
    n_outputs = 1 if len(derivatives.classes) else derivatives.width
    return derivatives.gradients[output : output + n_outputs], own


@entry
def quantise(work: Quantising, stretch: int, worker: int) -> None:
    """Start a tree on a stretch: draw its rows, and round their derivatives without bias."""
    derivatives, partition = work.derivatives, work.partition
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    order, n_drawn = partition.order[first_row:end_row], end_row - first_row
    tree, first_number = derivatives.current[TREE], partition.first_numbers[stretch]
    if work.subsample < 1.0:
        key, n_drawn, left_out = mix(mix(work.seed, tree), 0), 0, len(order) - 1
        for row in range(len(order)):
            drawn = uniform(key, first_number + row) < work.subsample
            order[n_drawn] = order[left_out] = row
            n_drawn += drawn
            left_out -= 1 - drawn
            # Rows left out are totalled in a leaf that no tree has.
            partition.leaf_of_row[first_row + row] = len(partition.splits)
    else:
        for row in range(len(order)):
            order[row] = row
    restart(partition, stretch, 0, n_drawn)

    quanta, phase = work.quanta[first_row * work.n_channels :], uniform(0, tree)
    curvature_scale, gradient_scale = derivatives.scales[CURVATURE], derivatives.scales[GRADIENT]
    by_output, curvatures = current_rows(derivatives)
    gradients, curvatures = by_output[0][first_row:], curvatures[first_row:]
    is_flat = derivatives.current[IS_FLAT]
    usual = curvatures[0] if len(order) else 0.0
    for row in range(len(order)):
        curvature = usual if is_flat else curvatures[row]
        turn = (np.float64(first_number) + np.int32(row)) * _GOLDEN + phase
        dither, first = turn - np.floor(turn), row * work.n_channels
        quanta[first + CURVATURE] = np.floor(curvature * curvature_scale + dither)
        quanta[first + GRADIENT] = np.floor(gradients[row] * gradient_scale + dither)
        for output in range(1, len(by_output) if work.n_channels > 2 else 1):
            gradient = by_output[output, first_row + row]
            quanta[first + GRADIENT + output] = np.floor(gradient * gradient_scale + dither)
        if work.counted:
            quanta[first + work.n_channels - 1] = 1
