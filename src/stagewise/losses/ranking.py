"""LambdaMART, and the NDCG that it raises."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.data import as_numbers, group_codes
from stagewise.losses.base import Loss
from stagewise.losses.rows import BLOCK, Evaluation, Floats, LossRows, Stored
from stagewise.losses.start import Sample
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, kernel
from stagewise.native.lanes import load, repeat, store, total, where
from stagewise.native.maths import exp, log
from stagewise.native.team import Team

_MOST_RELEVANT = 31
_LANES = 4
_SCORE, _GAIN, _ODDS, _UNPLACED, _DISCOUNT, _GRADIENT, _CURVATURE = range(7)  # Rows of scratch.


class _Queries(NamedTuple):
    """Rows sorted by query, the least relevant first so that tied scores earn nothing."""

    order: NDArray[np.int64]
    edges: NDArray[np.int64]  # Where each query starts, then the end.
    numbers: NDArray[np.int64]  # Each sorted row's query.
    discounts: Floats  # By position in the sorted rows; 0 beyond the first k of a query.
    gains: Floats  # As shares of the query's best possible DCG.

    @classmethod
    def of(cls, relevance: Floats, groups: NDArray[np.int64], k: int) -> "_Queries":
        order = np.lexsort((relevance, groups))
        edges = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
        numbers = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        rows, gains = np.arange(len(order)), 2.0 ** relevance[order] - 1
        by_place = np.append(1 / np.log2(np.arange(min(k, len(order))) + 2), 0.0)
        best = np.bincount(
            numbers, gains * by_place.take(edges[numbers + 1] - 1 - rows, mode="clip")
        )
        discounts = by_place.take(rows - edges[numbers], mode="clip")
        return cls(order, edges, numbers, discounts, gains / np.where(best, best, 1.0)[numbers])


def ndcg(relevance: ArrayLike, scores: ArrayLike, groups: ArrayLike, k: int = 10) -> float:
    """The mean NDCG@k over queries, with gains 2^relevance − 1.

    Tied scores rank the least relevant first. A query with nothing relevant counts as 1.
    """
    n_rows = np.size(relevance)
    grades = LambdaMART(k).read_targets(relevance, "relevance", n_rows)
    queries = _Queries.of(grades, group_codes(groups, "groups", n_rows), k)
    ranked = np.lexsort((-as_numbers(scores, "scores", n_rows)[queries.order], queries.numbers))
    earned = np.bincount(queries.numbers, queries.gains[ranked] * queries.discounts)
    return float(np.where(np.bincount(queries.numbers, queries.gains), earned, 1.0).mean())


class _Ranking(Bundle):
    stored: Stored
    order: NDArray[np.int64]
    edges: NDArray[np.int64]
    discounts: Floats
    gains: Floats
    first_queries: NDArray[np.int64]  # Of each task, then the end.
    scratch: Floats  # (worker, quantity, row within the query)
    leaders: NDArray[np.int64]  # (worker, place): a query's first k rows by score.
    share: float  # Turns the mean over rows into a mean over queries.


@kernel
def _find_leaders(scores: Floats, leaders: NDArray[np.int64]) -> None:
    last = len(leaders) - 1
    for row in range(len(scores)):
        if row <= last or scores[row] > scores[leaders[last]]:
            place = min(row, last)
            while place and scores[row] > scores[leaders[place - 1]]:
                leaders[place] = leaders[place - 1]
                place -= 1
            leaders[place] = row


@kernel
def _pair_with_rest(own: Any, leader: int, size: int) -> float:
    """Add the lambdas between a leader and each row placed after it, and return their size."""
    own[_UNPLACED, leader] = 0.0
    score, gain = own[_SCORE, leader], own[_GAIN, leader]
    odds, discount = own[_ODDS, leader], own[_DISCOUNT, leader]
    pulls = bends = sizes = repeat(own[_SCORE], 0.0, _LANES)
    for start in range(0, size, _LANES):
        gap, other = load(own[_GAIN], start, _LANES) - gain, load(own[_ODDS], start, _LANES)
        swap = abs(gap * (load(own[_DISCOUNT], start, _LANES) - discount))
        # Close pairs count for more, as a small step can reorder them.
        distance = abs(load(own[_SCORE], start, _LANES) - score) + 0.01
        stake, upset = swap * load(own[_UNPLACED], start, _LANES) / distance, other / (other + odds)
        pull, bend = stake * where(gap > 0.0, upset - 1.0, upset), stake * (upset - upset * upset)
        store(own[_GRADIENT], start, load(own[_GRADIENT], start, _LANES) + pull)
        store(own[_CURVATURE], start, load(own[_CURVATURE], start, _LANES) + bend)
        pulls, bends, sizes = pulls + pull, bends + bend, sizes + abs(pull)
    own[_GRADIENT, leader] -= total(pulls)
    own[_CURVATURE, leader] += total(bends)
    return 2.0 * total(sizes)  # type: ignore[no-any-return]


@entry
def _lambdas(work: _Ranking, task: int, worker: int) -> None:
    rows, own = work.stored.rows, work.scratch[worker]
    for query in range(work.first_queries[task], work.first_queries[task + 1]):
        start, end = work.edges[query], work.edges[query + 1]
        order, size = work.order[start:end], end - start
        for row in range(size):
            own[_SCORE, row], own[_GAIN, row] = rows.scores[0, order[row]], work.gains[start + row]
        for row in range(size, size + _LANES):
            own[_SCORE, row] = own[_GAIN, row] = 0.0
        leaders = work.leaders[worker][: min(size, len(work.leaders[worker]))]
        _find_leaders(own[_SCORE][:size], leaders)
        top, earned, pull = own[_SCORE, leaders[0]], 0.0, 0.0
        for row in range(size + _LANES):
            own[_ODDS, row] = exp(own[_SCORE, row] - top)
        for row in range(size + _LANES):
            own[_DISCOUNT, row] = own[_GRADIENT, row] = own[_CURVATURE, row] = 0.0
            own[_UNPLACED, row] = 1.0 if row < size else 0.0
        for place in range(len(leaders)):
            own[_DISCOUNT, leaders[place]] = work.discounts[start + place]
            earned += work.discounts[start + place] * own[_GAIN, leaders[place]]
        for place in range(len(leaders)):
            pull += _pair_with_rest(own, leaders[place], size)
        # A query's say grows only with the logarithm of its lambdas.
        damping = log(1.0 + pull) / (pull * np.log(2.0)) if pull > 1e-12 else 1.0
        value = (1.0 - earned) * work.share / size if own[_GAIN, size - 1] else 0.0
        for row in range(size):
            work.stored.values[order[row]] = value
            rows.gradients[0, order[row]] = damping * own[_GRADIENT, row]
            rows.curvatures[0, order[row]] = damping * own[_CURVATURE, row]


@dataclass(frozen=True)
class LambdaMART(Loss):
    """Pairwise log loss weighted by what a swap does to NDCG@k. It reports 1 − NDCG@k."""

    k: int = 10

    tasks = ("ranking",)
    separable, searchable, negligible = False, False, 0.001

    def __post_init__(self) -> None:
        self._require("k", self.k, "a whole number of at least 1", lambda x: x >= 1 and x % 1 == 0)
        vars(self).update(k=int(self.k))

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        grades = super().read_targets(y, name, n_rows)
        rule = f"{name} must be a grade from 0 to {_MOST_RELEVANT}"
        self._refuse_rows((grades < 0) | (grades > _MOST_RELEVANT), grades, rule)
        return grades

    def evaluation(
        self, rows: LossRows, weights: Floats | None, groups: NDArray[np.int64] | None, team: Team
    ) -> Evaluation:
        if groups is None:
            raise ValueError("ranking needs groups, which say which query each row belongs to")
        order, edges, numbers, discounts, gains = _Queries.of(rows.targets[0], groups, self.k)
        sizes = np.diff(edges)
        totals = sizes if weights is None else np.bincount(numbers, weights[order])
        first_queries = np.append(np.unique(numbers[::BLOCK]), len(sizes))
        # The spare columns hold padding, and keep workers off each other's cache lines.
        scratch = np.zeros((team.size, _CURVATURE + 1, sizes.max() + 4 * _LANES))
        leaders = np.zeros((team.size, min(self.k, sizes.max())), np.int64)
        stored, share = Stored(rows, np.zeros(len(order))), totals.sum() / (totals / sizes).sum()
        work = _Ranking(
            stored, order, edges, discounts, gains, first_queries, scratch, leaders, float(share)
        )
        return Evaluation(stored.job(), team.prepare(_lambdas, work, len(first_queries) - 1))

    def _constant(self, sample: Sample) -> Floats:
        return np.zeros(1)

    def _stiffnesses(self, sample: Sample, base: Floats) -> Floats:
        return np.ones(1)
