"""Order statistics, found by counting so that no process needs another's values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stagewise.sharing.share import Array, Floats, Integers, Share

_SIGN = np.uint64(1 << 63)
_MOST_PROBES = 1 << 12  # In one message.


def whole_weights(weights: Floats, share: Share) -> tuple[Integers, float]:
    """Weights as positive integers, whose sums are exact, and how many of these make one."""
    scale = math.ldexp(1.0, 62 - math.frexp(share.sum(weights))[1])
    return np.ceil(weights * scale).astype(np.int64), scale


class Ranking:
    """Values in rising order, with their weights accumulated."""

    def __init__(self, values: Array, weights: Integers | None = None) -> None:
        self._passed = None
        if weights is None:
            self.values, self.total = np.sort(values), len(values)
        else:
            order = np.argsort(values)
            self.values, self._passed = values[order], np.append(0, np.cumsum(weights[order]))
            self.total = int(self._passed[-1])

    def weight_up_to(self, limits: Array, side: Any = "right") -> Integers:
        counts: Any = self.values.searchsorted(limits, side)
        return counts if self._passed is None else self._passed[counts]  # type: ignore[no-any-return]

    def reaching(self, wanted: Integers, share: Share) -> Array:
        """For each amount, the least value with that much weight at or below it."""
        if not share.peers:
            passed = self._passed
            return self.values[(wanted if passed is None else passed.searchsorted(wanted)) - 1]
        return least_where(
            lambda _, weights: weights >= wanted[:, None], [self] * len(wanted), share
        )


def least_where(
    holds: Callable[[Array, Integers], Array], rankings: Sequence[Ranking], share: Share
) -> Array:
    """For each ranking, the least number of its type that passes a test, or else the greatest.

    The test takes numbers and the weights up to them as (ranking, probe), and must go on holding
    as they rise. Numbers are found a few bits at a time, from the top.
    """
    dtype = rankings[0].values.dtype
    n_bits = 8 if len(rankings) << 8 <= _MOST_PROBES else 4
    keys, digits = np.zeros(len(rankings), np.uint64), np.arange(1, 2**n_bits, dtype=np.uint64)
    for shift in map(np.uint64, range(64 - n_bits, -1, -n_bits)):
        probes = _from_keys(keys[:, None] + (digits << shift) - np.uint64(1), dtype)
        own = [ranking.weight_up_to(row) for ranking, row in zip(rankings, probes, strict=True)]
        with np.errstate(all="ignore"):
            keys += (~holds(probes, share.add(own))).sum(axis=1, dtype=np.uint64) << shift
    return _from_keys(keys, dtype)


def _from_keys(keys: Array, dtype: np.dtype[Any]) -> Array:
    """The 64-bit numbers that stand at these places in their type's order."""
    if dtype.kind != "f":
        return keys if dtype.kind == "u" else (keys ^ _SIGN).view(np.int64)
    numbers, most = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(float), np.finfo(float).max
    return np.where(np.isfinite(numbers), numbers, np.where(keys & _SIGN, most, -most))


def value_at(values: Array, level: float, share: Share, rounding: Any = math.floor) -> Any:
    """The value that stands this share of the way from the least to the greatest."""
    rank = rounding(level * (share.add(len(values)) - 1))
    return Ranking(values).reaching(np.array([rank + 1]), share)[0]


def weighted_quantiles(
    values: Floats, weights: Floats | None, levels: Sequence[float], share: Share
) -> Floats:
    """The minimisers of the pinball loss; where a whole interval ties, its middle."""
    ranking = Ranking(values, None if weights is None else whole_weights(weights, share)[0])
    total = int(share.add(ranking.total))
    # The margins keep rounding in the weights from deciding a tie.
    wanted = np.ceil(np.outer([1 - 1e-12, 1 + 1e-12], levels) * total).astype(np.int64)
    found = ranking.reaching(np.clip(wanted, 1, total).ravel(), share)
    return (found.reshape(2, -1) / 2).sum(axis=0) + 0.0  # type: ignore[no-any-return]
