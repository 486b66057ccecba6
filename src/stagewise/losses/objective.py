"""A loss on particular rows: their scores, weighted derivatives and totals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.rows import BLOCK, LossRows
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry, kernel
from stagewise.native.lanes import bits, load, repeat, store, total
from stagewise.native.machine import call_task
from stagewise.native.sums import Sums, add_one, add_run
from stagewise.native.team import Job, Team
from stagewise.sharing import ALONE, Share

if TYPE_CHECKING:
    from stagewise.losses.base import Loss

_LANES = 8


class _Weighing(Bundle):
    formula: Job
    rows: LossRows
    weights: NDArray[np.float64]  # Empty if all are 1.
    # For the loss, then each output's gradients and curvatures: the sum (of absolute values, for
    # derivatives), the sum of binary exponents and the number that are not zero.
    sums: Sums
    n_measured: NDArray[np.int64]  # One cell: how many of those quantities are wanted.


class Objective:
    """Call `update` after changing `scores`. Totals are over all processes' rows."""

    def __init__(
        self,
        loss: "Loss",
        targets: NDArray[Any],
        weights: NDArray[np.float64] | None,
        scores: NDArray[np.float64],
        team: Team,
        groups: NDArray[np.int64] | None = None,
        share: Share = ALONE,
    ) -> None:
        self.loss, self.targets, self.weights, self.scores = loss, targets, weights, scores
        n_outputs, n_rows = scores.shape
        padding, n_blocks = -n_rows % _LANES, -(-n_rows // BLOCK)
        self.gradients = aligned_zeros((n_outputs, n_rows + padding), np.float64)
        self.curvatures = aligned_zeros(self.gradients.shape, np.float64)
        values, spare = aligned_zeros((2, team.size, BLOCK), np.float64)
        columns = np.require(np.atleast_2d(targets.T), None, ["C", "A"])
        parameters = np.array([loss.parameters(output) for output in range(n_outputs)], np.float64)
        self.is_flat, self._knows_curvatures = (
            loss.is_flat and weights is None,
            np.zeros(1, np.int64),
        )
        results = self.gradients, self.curvatures, values, spare, self._knows_curvatures
        rows = LossRows(columns, scores, parameters, *results)
        formula, self._first = loss.evaluation(rows, weights, groups, team)
        padded_weights = np.zeros(0) if weights is None else np.pad(weights, (0, padding))
        sums = Sums.of(3 * (1 + 2 * n_outputs), team.size)
        self._read, self._n_sums = share.reader(sums), len(sums.values)
        self._n_measured = np.array([1 + 2 * n_outputs])
        work = _Weighing(formula, rows, padded_weights, sums, self._n_measured)
        self._evaluate = team.prepare(_evaluate, work, n_blocks)
        self.groups, self.share, self.n_all_rows = groups, share, share.count(n_rows)
        self.total_weight: float = self.n_all_rows if weights is None else share.sum(weights)
        terms = loss.target_terms(targets)
        self._target_term: float = 0.0 if terms is None else share.mean(terms, weights)
        self._totals: list[float] = []
        self._curvature_totals: list[float] = []

    def update(self) -> float:
        """Recompute the derivatives, and return the mean loss, which overflow makes NaN or inf."""
        if self._first:
            with np.errstate(all="ignore"):
                self._first()
        self._evaluate()
        self._totals = self._read(self._n_sums).tolist()
        if not (self.loss.is_flat and self._curvature_totals):
            self._curvature_totals, self._knows_curvatures[0] = self._totals, self.loss.is_flat
        return float(self._totals[0] / self.total_weight + self._target_term)

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        """For an output's gradients and curvatures: the absolute sum, and a typical size."""
        return [
            self._magnitude(*self._totals[3 + 6 * output : 6 + 6 * output]),
            self._magnitude(*self._curvature_totals[6 + 6 * output : 9 + 6 * output]),
        ]

    def _magnitude(self, size: float, exponents: float, count: float) -> tuple[float, float]:
        return size, max(2.0 ** min(exponents / (count or 1) - 1023, 1023), self.loss.negligible)

    def skip_magnitudes(self) -> None:
        """Save the work of measuring derivatives, where no tree will be grown on them."""
        self._n_measured[0], self._n_sums = 1, 3

    def residuals(self) -> NDArray[np.float64]:
        """The negative gradients without weights, as (row, output)."""
        weighted = -self.gradients[:, : len(self.targets)]
        return (weighted if self.weights is None else weighted / self.weights).T


@entry
def _evaluate(work: _Weighing, block: int, worker: int) -> None:
    rows, sums, start = work.rows, work.sums.cells[worker], block * BLOCK
    end = min(start + BLOCK, len(rows.gradients[0]))
    weights = work.weights[start:end] if len(work.weights) else work.weights
    values = rows.values[worker][: end - start]
    store(values, len(values) - _LANES, repeat(values, 0.0, _LANES))
    call_task(work.formula.function, work.formula.work, block, worker)
    for quantity in range(len(sums) // 3):
        if quantity and not quantity % 2 and rows.knows_curvatures[0]:
            continue
        derivatives = rows.gradients if quantity % 2 else rows.curvatures
        numbers = derivatives[(quantity - 1) // 2][start:end] if quantity else values
        for row in range(0, len(weights), _LANES):
            store(numbers, row, load(numbers, row, _LANES) * load(weights, row, _LANES))
        if quantity < work.n_measured[0]:
            _measure(numbers, sums[3 * quantity :], quantity == 0)


@kernel
def _measure(numbers: Any, sums: Any, is_loss: bool) -> None:
    exponents = n_nonzero = bits(repeat(numbers, 0.0, _LANES))
    for start in range(0, 0 if is_loss else len(numbers), _LANES):
        exponent = bits(abs(load(numbers, start, _LANES))) >> 52
        exponents += exponent
        n_nonzero += (exponent + 2047) >> 11
    add_run(sums[0], numbers, not is_loss)
    add_one(sums[1], 1.0 * total(exponents))
    add_one(sums[2], 1.0 * total(n_nonzero))
