"""One process's part of a table, and the operations that reach the other parts.

Every process runs the same fit on its own rows, so all must call these operations in the same
order, and must never branch on what only their own rows show. No result depends on how the rows
are divided.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from stagewise.native.hashing import uniforms
from stagewise.native.sums import Sums, Terms, add_terms, settle

T = TypeVar("T")
Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_NONE: Integers = np.zeros(0, np.int64)


class Peers(Protocol):
    """The processes of one fit."""

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        """Everyone's values merged in pairs, in some order."""

    def add(self, integers: Array) -> Array:
        """The sum of everyone's arrays. Neither it nor the argument may be changed afterwards."""

    def once(self, compute: Callable[[], T]) -> T:
        """A result that is the same everywhere, and that a resumed fit need not compute again."""


@dataclass(frozen=True, eq=False)
class Share:
    """The table is a row of pieces with these `sizes`, of which this process holds `own`, in order.

    Without peers, it holds the whole table.
    """

    peers: Peers | None = None
    sizes: Integers = field(default_factory=_NONE.copy)
    own: Integers = field(default_factory=_NONE.copy)

    def count(self, n_own: int) -> int:
        """The number of rows in the whole table."""
        return int(self.sizes.sum()) if self.peers else n_own

    def pieces(self, n_own: int) -> Iterator[tuple[slice, int]]:
        """For each piece held here, its rows and the number of the first in the whole table."""
        if not self.peers:
            yield slice(0, n_own), 0
        start, firsts = 0, np.cumsum(self.sizes) - self.sizes
        for size, first in zip(self.sizes[self.own], firsts[self.own], strict=True):
            yield slice(start, start + int(size)), int(first)
            start += int(size)

    def numbers(self, n_own: int) -> Integers:
        """Each row's number in the whole table."""
        pieces = self.pieces(n_own)
        return _joined([np.arange(first, first + own.stop - own.start) for own, first in pieces])

    def uniforms(self, seed: int, purpose: int, n_own: int) -> Floats:
        """A draw in [0, 1) for each row."""
        pieces = self.pieces(n_own)
        return _joined([uniforms(seed, purpose, own.stop - own.start, at) for own, at in pieces])

    def locate(self, numbers: Integers) -> Integers:
        """The rows here that have these rising numbers in the whole table."""
        if not self.peers:
            return numbers
        found = []
        for own, first in self.pieces(0):
            start, end = np.searchsorted(numbers, [first, first + own.stop - own.start])
            found.append(numbers[start:end] - first + own.start)
        return _joined(found)

    def of(self, rows: Integers) -> "Share":
        """The share of the smaller table in which this process keeps these rising rows."""
        if not self.peers:
            return self
        kept = np.diff(np.searchsorted(rows, np.cumsum(self.sizes[self.own])), prepend=0)
        return Share(self.peers, self.by_piece(kept), self.own)

    def by_piece(self, amounts: Any) -> Integers:
        """From an integer for each piece held here, one for each piece of the table."""
        if not self.peers:
            return np.array(amounts, np.int64)
        spread = np.zeros(len(self.sizes), np.int64)
        spread[self.own] = amounts
        return np.asarray(self.add(spread))

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        return self.peers.combine(value, merge) if self.peers else value

    def add(self, integers: Any) -> Any:
        return self.peers.add(np.asarray(integers)) if self.peers else integers

    def any(self, flags: Any) -> bool:
        return self.combine(bool(np.any(flags)), operator.or_)

    def max(self, values: Array) -> float:
        return float(self.combine(values.max() if values.size else -np.inf, np.maximum))

    def min(self, values: Array) -> float:
        return float(self.combine(values.min() if values.size else np.inf, np.minimum))

    def gather(self, values: Array) -> Array:
        """The values of all the table's rows, in order. Every process gets a copy."""
        if not self.peers:
            return values
        held = {
            piece: values[own] for piece, (own, _) in zip(self.own, self.pieces(0), strict=True)
        }
        whole = self.combine(held, operator.or_)
        return np.concatenate([whole[piece] for piece in sorted(whole)])

    def pick(self, values: Array, numbers: Integers) -> Array:
        """The values of the rows with these rising numbers."""
        rows = self.locate(numbers)
        return self.of(rows).gather(values[rows])

    def reader(self, sums: Sums) -> Callable[[int], Floats]:
        """A function that gives the first so many sums over all processes, and starts them anew."""
        run, peers = settle.bind(sums), self.peers

        def read(count: int) -> Floats:
            if peers:
                run(count, False)
                sums.cells[0, :count] = peers.combine(sums.cells[0, :count], _merge_cells)
            run(count, True)
            return sums.values[:count]

        return read

    def summer(self, values: Floats) -> Callable[[], float]:
        """A function that gives the sum of whatever this array then holds."""
        sums = Sums.of(1)
        add, read = add_terms.bind(Terms(_as_terms(values), _NONE, sums)), self.reader(sums)

        def total() -> float:
            add()
            return float(read(1)[0])

        return total

    def sum(self, values: Array) -> float:
        return self.summer(values)()

    def sum_by(self, owners: Array, values: Array | None, count: int) -> Array:
        """As `np.bincount`, for owners from 0 to `count - 1`."""
        if values is None:
            return np.asarray(self.add(np.bincount(owners, minlength=count)))
        sums = Sums.of(count)
        add_terms(Terms(_as_terms(values), np.require(owners, np.int64, ["C", "A"]), sums))
        return self.reader(sums)(count)

    def mean(self, values: Array, weights: Floats | None = None) -> float:
        if weights is None:
            return self.sum(values) / self.count(len(values))
        return self.sum(values * weights) / self.sum(weights)

    def column_means(self, values: Array, weights: Floats | None = None) -> Floats:
        return np.array([self.mean(column, weights) for column in np.atleast_2d(values.T)])


ALONE = Share()


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _as_terms(values: Array) -> Floats:
    return np.require(values, np.float64, ["C", "A"])


def _merge_cells(first: Integers, second: Integers) -> Integers:
    both = Sums(np.stack([first, second]), np.zeros(0))
    settle(both, len(first), False)
    merged: Integers = both.cells[0]
    return merged
