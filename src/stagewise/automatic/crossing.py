"""Choose the combinations of categories, and of few-valued numbers, that deserve a feature."""

import heapq
import itertools
import math
from typing import Any

import numpy as np

from stagewise.automatic.probe import Probe
from stagewise.automatic.statistics import Queue, means_ahead
from stagewise.boosting.shard import Floats
from stagewise.data.derived.cells import number_cells
from stagewise.data.derived.crosses import MOST_KEYS, Key, combine

Keys = tuple[Key, ...]
# In standard deviations of a useless cross's score. Small cells add noise, so triples need more.
_CHANCE, _TRIPLE = 4.0, 16.0
_NEARLY_EXPLAINED, _LARGE_SHARE = 0.8, 0.06
_SLACK = 0.25  # Scores this close are not worth measuring again.
_RIDGE = 5.0


def least_scores(probe: Probe, n_rows: int, is_sparse: bool) -> dict[int, float]:
    """By number of keys, the score that earns a cross its place in a fit on `n_rows`."""
    if is_sparse:  # Small levels carry the signal: it lies in many crosses, each too weak to prove.
        return dict.fromkeys([2, 3], -np.inf)
    n_probed, least = probe.rows.table.n_rows, _CHANCE
    if probe.explained > _NEARLY_EXPLAINED:  # The target's spread is then mostly noise to a cell.
        least = max(least, math.sqrt(_LARGE_SHARE * n_probed))
    return {2: least, 3: max(least, _TRIPLE * math.sqrt(n_probed / n_rows))}


def find_crosses(
    probe: Probe, levels: dict[Key, Any], most: int, seed: int, least: dict[int, float]
) -> list[Keys]:
    """Forward selection, in which a chosen cross offers itself with one more key."""
    screen, keys = _Screen(probe, levels, seed), list(levels)
    for key in keys if len(keys) > 1 else ():
        screen.explain(screen.score((key,))[1], 1.0)
    waiting: list[tuple[float, Keys]] = []
    offered: set[Keys] = set()
    chosen: list[Keys] = []

    def wait(members: Keys, score: float) -> None:
        if score > least[len(members)]:
            heapq.heappush(waiting, (-score, members))

    def offer(members: Keys) -> None:
        members = tuple(sorted(members))
        if members not in offered and math.prod(key.size for key in members) < 2**62:
            offered.add(members)
            wait(members, screen.score(members)[0])

    for pair in itertools.combinations(keys, 2):
        offer(pair)
    while waiting and len(chosen) < most:
        members = heapq.heappop(waiting)[1]
        score, means = screen.score(members)  # The crosses chosen since may have explained it.
        is_overtaken = waiting and score < -waiting[0][0] - _SLACK
        if is_overtaken or score <= least[len(members)]:
            wait(members, score)
            continue
        chosen.append(members)
        screen.explain(means, 0.7)
        for key in keys:
            if key not in members and len(members) < MOST_KEYS:
                offer((*members, key))
    return chosen


class _Screen:
    """Scores a cross by how well the residuals ahead of a row in its cell foretell its own."""

    def __init__(self, probe: Probe, levels: dict[Key, Any], seed: int) -> None:
        self._levels, (self._gradients, self._curvatures) = levels, probe.hardest()
        self._queue = Queue.of(probe.rows.table.n_rows, probe.rows.groups, seed, 100)

    def score(self, keys: Keys) -> tuple[float, Floats]:
        cells, codes, _ = number_cells(combine(keys, self._levels), math.prod(k.size for k in keys))
        outputs = zip(self._gradients, self._curvatures, strict=True)
        means = np.array([means_ahead(self._queue, cells, len(codes), *o, _RIDGE) for o in outputs])
        agreement = np.einsum("kr,kr->r", means, self._gradients)
        by_chance = math.sqrt(np.einsum("r,r->", agreement, agreement) + 1e-12)
        return round(float(agreement.sum()) / by_chance, 6), means

    def explain(self, means: Floats, share: float) -> None:
        explained = means * self._curvatures
        slope = np.einsum("kr,kr->", means, self._gradients)
        size = slope / (np.einsum("kr,kr->", means, explained) + 1e-12)
        self._gradients -= share * np.clip(size, 0.0, 1.0) * explained
