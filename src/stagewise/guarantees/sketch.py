"""A small memory of a set of rows, and a test of whether other rows were taken from it.

Equal rows prove nothing, since a table of few values repeats itself. But if n remembered rows and
m offered ones are independent draws from one source, the t copies of any one value fall among the
offered rows as Binomial(t, p), with p = m/(n + m). Rows that were copied from one side to the other
spread more evenly than that: in the plainest case, every value that occurs twice is on both sides.
"""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.data.state import require, saved_array, saved_field
from stagewise.sharing import ALONE, Share

Hashes = NDArray[np.uint32]

SAMPLE_SIZE = 2048
_HASH_RANGE = 1 << 32
_FALSE_ALARMS = 1e-6
# Values more common than this are left out: a stratified split spreads them evenly, too.
_MOST_COPIES = 100
_TILTS = 2.0 ** np.arange(-8, 8, 0.5)


@dataclass(frozen=True, eq=False)
class Sketch:
    """The hashes below `limit` with their counts, and one digest of all the rows in any order."""

    n_rows: int
    digest: int
    limit: int
    hashes: Hashes
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, hashes: Hashes, share: Share = ALONE) -> Self:
        def merge(first: Hashes, second: Hashes) -> Hashes:
            return np.repeat(*_sample(np.append(first, second), limit))

        n_rows = share.count(len(hashes))
        limit = _limit(SAMPLE_SIZE, n_rows)
        digest = share.combine(_digest(hashes), operator.add) % 2**64
        sampled = share.combine(np.repeat(*_sample(hashes, limit)), merge)
        return cls(n_rows, digest, limit, *_sample(sampled, limit))

    def thinned(self, size: int) -> "Sketch":
        """The sketch with about `size` hashes at most."""
        limit = min(self.limit, _limit(size, self.n_rows))
        kept = self.hashes <= limit - 1
        return Sketch(self.n_rows, self.digest, limit, self.hashes[kept], self.counts[kept])

    def equals(self, hashes: Hashes) -> bool:
        """Whether these are the same rows, in any order."""
        return len(hashes) == self.n_rows and _digest(hashes) == self.digest

    def overlaps(self, hashes: Hashes) -> bool:
        """Whether these rows share more with the remembered ones than a fresh sample could."""
        if self.equals(hashes):
            return True
        if not len(_matches(self.hashes, np.sort(hashes))[0]):
            return False  # No value is on both sides, so none is spread too evenly.
        values, counts = _sample(hashes, self.limit)
        own, theirs = _matches(self.hashes, values)
        totals = np.concatenate([counts, np.delete(self.counts, own)], dtype=np.intp)
        totals[theirs] += self.counts[own]
        offered = np.zeros_like(totals)
        offered[: len(counts)] = counts
        telling = (totals >= 2) & (totals <= _MOST_COPIES)
        share = len(hashes) / (len(hashes) + self.n_rows)
        return _log_chance(offered[telling], totals[telling], share) < math.log(_FALSE_ALARMS)

    def to_state(self, name: str) -> tuple[dict[str, int], dict[str, NDArray[Any]]]:
        header = {"n_rows": self.n_rows, "digest": self.digest, "limit": self.limit}
        return header, {f"{name}_hashes": self.hashes, f"{name}_counts": self.counts}

    @classmethod
    def from_state(cls, name: str, header: Any, arrays: Mapping[str, NDArray[Any]]) -> Self:
        n_rows, digest, limit = (saved_field(header, k, int) for k in ("n_rows", "digest", "limit"))
        hashes = saved_array(arrays, f"{name}_hashes", np.uint32, 1)
        counts = saved_array(arrays, f"{name}_counts", np.uint8, 1)
        require(0 < n_rows < 2**63 and 0 < limit <= _HASH_RANGE, "record of rows")
        require(len(hashes) == len(counts) and (hashes[1:] > hashes[:-1]).all(), "record of rows")
        return cls(n_rows, digest, limit, hashes, counts)


def _limit(size: int, n_rows: int) -> int:
    # Sampling by hash, not by position, keeps all the copies of a value or none of them.
    return max(1, _HASH_RANGE * min(size, n_rows) // n_rows)


def _digest(hashes: Hashes) -> int:
    # Hashes are sums over columns: unless they are mixed, swapping cells would keep their total.
    mixed = hashes >> 15
    mixed ^= hashes
    mixed *= 0x85EBCA6B
    return int(mixed.sum(dtype=np.uint64))


def _sample(hashes: Hashes, limit: int) -> tuple[Hashes, NDArray[np.uint8]]:
    values, counts = np.unique(hashes.compress(hashes <= limit - 1), return_counts=True)
    return values, np.minimum(counts, _MOST_COPIES + 1).astype(np.uint8)


def _matches(first: Hashes, second: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places, in each of two sorted arrays, of the hashes that both hold."""
    if len(first) > len(second):
        return _matches(second, first)[::-1]
    places = second.searchsorted(first)
    (found,) = (second.take(places, mode="clip") == first).nonzero()
    return found, places[found]


def _evenness(offered: NDArray[np.intp], total: Any, share: float) -> NDArray[np.float64]:
    """By how much a value's copies are split more evenly than chance expects; its mean is 0."""
    excess, variance = offered - total * share, total * share * (1 - share)
    return np.asarray(1 - (excess**2 - (1 - 2 * share) * excess) / variance)


def _log_chance(offered: NDArray[np.intp], totals: NDArray[np.intp], share: float) -> float:
    """Chernoff's bound on the chance that honest rows are split this evenly."""
    exponents = -_TILTS * _evenness(offered, totals, share).sum()
    for total, n_values in zip(*np.unique(totals, return_counts=True), strict=True):
        outcomes = np.arange(total + 1)
        log_ways = np.log([float(math.comb(total, k)) for k in outcomes])
        log_masses = log_ways + outcomes * math.log(share) + (total - outcomes) * math.log1p(-share)
        tilted = log_masses + _TILTS[:, None] * _evenness(outcomes, total, share)
        exponents += n_values * np.logaddexp.reduce(tilted, axis=1)
    return float(exponents.min())
