"""How a loss's formula is run over blocks of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.native.machine import interleave
from stagewise.native.team import Job

BLOCK = 1024  # Rows in one task.

Floats = NDArray[np.float64]
Results = tuple[float, float, float]  # A row's value, gradient and curvature.


class LossRows(Bundle):
    """A loss's inputs, and the unweighted results that it writes for a block of rows."""

    targets: NDArray[Any]  # (column, row)
    scores: Floats  # (output, row), as are the derivatives.
    parameters: Floats  # (output, parameter)
    gradients: Floats
    curvatures: Floats
    values: Floats  # (worker, row within the block), as is the next.
    spare: Floats
    knows_curvatures: NDArray[np.int64]  # One cell. If set, they are left as they are.


class Evaluation(NamedTuple):
    """A task for each block of rows, and any work on all rows that must come first."""

    by_block: Job
    first: Callable[[], None] | None = None


@inlined
def prepare(target: float, score: float, parameters: Floats) -> float:
    """The costly function of the score that a formula needs, if any, such as its exponential."""
    return score


def formula(target: float, score: float, prepared: float, parameters: Floats) -> Results:
    """Each loss puts its own in this place."""
    raise NotImplementedError


@entry
def row_by_row(rows: LossRows, block: int, worker: int) -> None:
    """Add up a formula over the outputs, which share a target or have a column each."""
    start, values = block * BLOCK, rows.values[worker]
    for output in range(len(rows.scores)):
        column = rows.targets[min(output, len(rows.targets) - 1)]
        targets = column[start : min(start + BLOCK, len(column))]
        scores, parameters = rows.scores[output][start:], rows.parameters[output]
        gradients, curvatures = rows.gradients[output][start:], rows.curvatures[output][start:]
        if rows.knows_curvatures[0]:
            curvatures = rows.spare[worker]
        # Two short loops keep the processor fuller than one long chain of dependent steps.
        for row in range(len(targets)):
            curvatures[row] = prepare(targets[row], scores[row], parameters)
            interleave()
        for row in range(len(targets)):
            results = formula(targets[row], scores[row], curvatures[row], parameters)
            value, gradients[row], curvatures[row] = results
            values[row] = values[row] + value if output else value
            interleave()


class Stored(Bundle):
    """Values that were worked out for all rows at once."""

    rows: LossRows
    values: Floats

    def job(self) -> Job:
        return Job.of(_hand_over, self)


@entry
def _hand_over(stored: Stored, block: int, worker: int) -> None:
    start, values = block * BLOCK, stored.rows.values[worker]
    own = stored.values[start : min(start + BLOCK, len(stored.values))]
    for row in range(len(own)):
        values[row] = own[row]
