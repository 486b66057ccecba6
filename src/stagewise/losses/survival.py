"""Cox's proportional hazards, for times that may be censored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.data import as_numbers
from stagewise.losses.base import LOG_STEP, Loss
from stagewise.losses.rows import BLOCK, Evaluation, Floats, LossRows
from stagewise.losses.start import Sample
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.maths import exp, log
from stagewise.native.team import Job, Team


class _RiskSets(Bundle):
    """Period k runs from the kth distinct event time to the next; period 0 precedes them all."""

    rows: LossRows
    weights: Floats  # Empty if all are 1.
    periods: NDArray[np.int32]  # The last one in which each row is at risk.
    events: Floats  # Their weight, by period.
    totals: Floats  # By period: the log of the risk at its start, and the cumulative hazard.
    top: Floats  # The largest score, taken from all so that none overflows.


@entry
def _relative_risks(work: _RiskSets, block: int, worker: int) -> None:
    start, top = block * BLOCK, work.top[0]
    scores = work.rows.scores[0][start : min(start + BLOCK, len(work.periods))]
    risks = work.rows.curvatures[0][start:]
    for row in range(len(scores)):
        risks[row] = exp(scores[row] - top)


@entry
def _accumulate(work: _RiskSets) -> None:
    risks, totals, n_periods = work.rows.curvatures[0], work.totals, len(work.events)
    for period in range(n_periods):
        totals[period, 0] = 0.0
    for row in range(len(work.periods)):
        weight = work.weights[row] if len(work.weights) else 1.0
        totals[work.periods[row], 0] += weight * risks[row]
    at_risk = hazard = 0.0
    for period in range(n_periods - 1, -1, -1):
        at_risk += totals[period, 0]
        totals[period, 0] = at_risk
    for period in range(n_periods):
        at_risk = totals[period, 0]
        totals[period, 0], totals[period, 1] = log(at_risk), work.events[period] / at_risk
    for period in range(n_periods):
        hazard += totals[period, 1]
        totals[period, 1] = hazard


@entry
def _partial_likelihood(work: _RiskSets, block: int, worker: int) -> None:
    rows, start, top = work.rows, block * BLOCK, work.top[0]
    periods = work.periods[start : min(start + BLOCK, len(work.periods))]
    events, scores, values = rows.targets[1][start:], rows.scores[0][start:], rows.values[worker]
    gradients, curvatures = rows.gradients[0][start:], rows.curvatures[0][start:]
    for row in range(len(periods)):
        totals = work.totals[periods[row]]
        expected = curvatures[row] * totals[1]
        values[row] = events[row] * (totals[0] - (scores[row] - top))
        gradients[row], curvatures[row] = expected - events[row], expected


@dataclass(frozen=True)
class Cox(Loss):
    """The negative partial log likelihood, with Breslow's ties. The score is the log hazard ratio.

    The target has two columns: the time, and 1 for an event or 0 for censoring.
    """

    separable, may_overshoot, max_step, negligible = False, True, LOG_STEP, 0.01

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        if isinstance(y, np.ndarray) and y.dtype.names:
            # Such arrays usually hold the event first, as the one boolean field.
            fields = sorted(y.dtype.names, key=lambda field: y[field].dtype == bool)
            y = np.column_stack([y[field] for field in fields])
        targets = as_numbers(y, f"{name} (time and event)", n_rows, 2)
        events = targets[:, 1]
        rule = f"{name}'s second column, the event, must be 0 or 1"
        self._refuse_rows((events != 0) & (events != 1), events, rule)
        return targets

    def strata(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets[:, 1].astype(np.int16)

    def evaluation(
        self, rows: LossRows, weights: Floats | None, groups: NDArray[np.int64] | None, team: Team
    ) -> Evaluation:
        times, events = rows.targets
        distinct, ranks = np.unique(times, return_inverse=True)
        periods = np.cumsum(np.bincount(ranks, events, len(distinct)) > 0, dtype=np.int32)[ranks]
        by_period: Any = np.bincount(periods, events if weights is None else events * weights)
        weights = np.zeros(0) if weights is None else np.require(weights, None, ["C", "A"])
        totals = np.zeros((len(by_period), 2))
        work = _RiskSets(rows, weights, periods, by_period, totals, np.zeros(1))
        relative_risks = team.prepare(_relative_risks, work, -(-len(times) // BLOCK))

        def first() -> None:
            work.top[0] = rows.scores.max()
            relative_risks()
            _accumulate(work)

        return Evaluation(Job.of(_partial_likelihood, work), first)

    def _constant(self, sample: Sample) -> Floats:
        if not sample.targets[:, 1].any():
            raise ValueError("the Cox loss needs at least one event, but every row is censored")
        return np.zeros(1)

    def _stiffnesses(self, sample: Sample, base: Floats) -> Floats:
        return np.ones(1)


def concordance(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Harrell's C: how often a row with an event has a higher risk than one that outlasted it.

    Tied risks count as half. NaN if no pair can be compared.
    """
    n_rows = np.size(time)
    times, risks = as_numbers(time, "time", n_rows), as_numbers(risk, "risk", n_rows)
    censored = as_numbers(event, "event", n_rows) == 0
    # A row censored at an event's time outlasted it.
    moments = 2 * np.unique(times, return_inverse=True)[1] + censored
    order = np.argsort(-moments)
    n_later = np.searchsorted(-moments[order], -moments[~censored])
    ranks = np.unique(risks, return_inverse=True)[1]
    own = ranks[~censored]
    halves = _count_below(ranks[order], np.tile(n_later, 2), np.concatenate([own, own + 1]))
    return halves / (2 * int(n_later.sum())) if n_later.any() else np.nan


def _count_below(values: NDArray[Any], ends: NDArray[Any], limits: NDArray[Any]) -> int:
    """Σ over k of how many of `values[:ends[k]]` are below `limits[k]`, by a wavelet matrix."""
    count, spans = 0, np.stack([np.zeros_like(ends), ends])
    for bit in reversed(range(int(values.max() + 1).bit_length())):
        clear, is_set = (values >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        n_clear = np.concatenate([[0], np.cumsum(clear)])
        before = n_clear[spans]
        count += int((before[1] - before[0])[is_set].sum())
        spans = np.where(is_set, n_clear[-1] + spans - before, before)
        values = np.concatenate([values[clear], values[~clear]])
    return count
