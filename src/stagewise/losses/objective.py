"""A loss on particular rows: their scores, weighted derivatives and totals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.rows import BLOCK, LossRows
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry, kernel
from stagewise.native.lanes import bits, load, repeat, store, total, where
from stagewise.native.machine import call_task
from stagewise.native.team import Job, Team

if TYPE_CHECKING:
    from stagewise.losses.base import Loss

_LANES = 8


class _Weighing(Bundle):
    formula: Job
    rows: LossRows
    weights: NDArray[np.float64]  # Empty if all are 1.
    # For each block, the loss, then each output's gradients and curvatures. For each of these,
    # the sum (of absolute values, for derivatives), the sum of binary exponents and the number
    # that are not zero.
    sums: NDArray[np.float64]


class Objective:
    """Call `update` after changing `scores`. Sums are by fixed blocks, whatever the threads."""

    def __init__(
        self,
        loss: "Loss",
        targets: NDArray[Any],
        weights: NDArray[np.float64] | None,
        scores: NDArray[np.float64],
        team: Team,
        groups: NDArray[np.int64] | None = None,
    ) -> None:
        self.loss, self.targets, self.weights, self.scores = loss, targets, weights, scores
        n_outputs, n_rows = scores.shape
        padding, n_blocks = -n_rows % _LANES, -(-n_rows // BLOCK)
        self.gradients = aligned_zeros((n_outputs, n_rows + padding), np.float64)
        self.curvatures = aligned_zeros(self.gradients.shape, np.float64)
        values = aligned_zeros((team.size, BLOCK), np.float64)
        columns = np.require(targets.reshape(n_rows, -1).T, None, ["C", "A"])
        parameters = np.array([loss.parameters(output) for output in range(n_outputs)], np.float64)
        rows = LossRows(columns, scores, parameters, self.gradients, self.curvatures, values)
        formula, self._first = loss.evaluation(rows, weights, groups, team)
        padded_weights = np.zeros(0) if weights is None else np.pad(weights, (0, padding))
        self._sums = np.zeros((n_blocks, 1 + 2 * n_outputs, 3))
        work = _Weighing(formula, rows, padded_weights, self._sums)
        self._evaluate = team.prepare(_evaluate, work, n_blocks)
        self.groups = groups
        self.total_weight: float = n_rows if weights is None else float(weights.sum())
        terms = loss.target_terms(targets)
        self._target_term: float = (
            0.0 if terms is None else float(np.average(terms, weights=weights))
        )
        self._totals: list[list[float]] = []

    def update(self) -> float:
        """Recompute the derivatives, and return the mean loss, which overflow makes NaN or inf."""
        with np.errstate(all="ignore"):
            if self._first:
                self._first()
            self._evaluate()
            self._totals = np.add.reduce(self._sums).tolist()
        return float(self._totals[0][0] / self.total_weight + self._target_term)

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        """For an output's gradients and curvatures: the absolute sum, and a typical size."""
        return [
            (size, max(2.0 ** min(exponents / max(count, 1) - 1023, 1023), self.loss.negligible))
            for size, exponents, count in self._totals[1 + 2 * output : 3 + 2 * output]
        ]

    def all_magnitudes(self) -> NDArray[np.float64]:
        """`magnitudes` as (output, gradient or curvature, sum or typical size)."""
        return np.array([self.magnitudes(output) for output in range(len(self.scores))])

    def residuals(self) -> NDArray[np.float64]:
        """The negative gradients without weights, as (row, output)."""
        weighted = -self.gradients[:, : len(self.targets)]
        return (weighted if self.weights is None else weighted / self.weights).T


@entry
def _evaluate(work: _Weighing, block: int, worker: int) -> None:
    rows, sums, start = work.rows, work.sums[block], block * BLOCK
    end = min(start + BLOCK, len(rows.gradients[0]))
    weights = work.weights[start:end] if len(work.weights) else work.weights
    values = rows.values[worker][: end - start]
    store(values, len(values) - _LANES, repeat(values, 0.0, _LANES))
    call_task(work.formula.function, work.formula.work, block, worker)
    for quantity in range(len(sums)):
        derivatives = rows.gradients if quantity % 2 else rows.curvatures
        numbers = derivatives[(quantity - 1) // 2][start:end] if quantity else values
        _weigh_and_measure(numbers, weights, sums[quantity], quantity == 0)


@kernel
def _weigh_and_measure(numbers: Any, weights: Any, sums: Any, signed: bool) -> None:
    sizes = repeat(numbers, 0.0, _LANES)
    exponents = n_nonzero = bits(sizes)
    for start in range(0, len(numbers), _LANES):
        lanes = load(numbers, start, _LANES)
        if len(weights):
            lanes *= load(weights, start, _LANES)
            store(numbers, start, lanes)
        sizes += lanes if signed else abs(lanes)
        exponent = bits(abs(lanes)) >> 52
        exponents += exponent
        n_nonzero = where(exponent > 0, n_nonzero + 1, n_nonzero)
    sums[0], sums[1], sums[2] = total(sizes), total(exponents), total(n_nonzero)
