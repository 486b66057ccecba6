"""Combine a value from every process, by exchanges in pairs."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_LARGE_BYTES = 1 << 14


class Line(Protocol):
    """Carries messages between processes, in order for each pair.

    Sending does not wait, and may not copy: a vector must stay as it is once it has been sent.
    """

    def send(self, rank: int, value: Any) -> None: ...

    def receive(self, rank: int) -> Any: ...


class Butterfly:
    """The `Peers` of process number `rank`. `journal` holds the results of `once` so far.

    At step k, processes whose ranks differ in bit k exchange what they have. Those past the last
    power of two hand their value to a partner first, and get the result from it.
    """

    def __init__(self, line: Line, rank: int, size: int, journal: list[Any]) -> None:
        self._line, self._rank, self._size = line, rank, size
        self._n_paired = 1 << size.bit_length() - 1
        self._journal, self._n_results = journal, 0

    def combine(self, value: T, merge: Callable[[T, T], T]) -> T:
        return self._folded(value, merge, lambda own: self._double(own, merge, 1))

    def add(self, integers: NDArray[Any]) -> NDArray[Any]:
        return self._folded(integers.ravel(), np.add, self._halve).reshape(integers.shape)

    def once(self, compute: Callable[[], T]) -> T:
        if self._n_results == len(self._journal):
            self._journal.append(compute())
        self._n_results += 1
        result: T = self._journal[self._n_results - 1]
        return result

    def _folded(self, value: T, merge: Callable[[T, T], T], reduce: Callable[[T], T]) -> T:
        partner = self._rank ^ self._n_paired
        if self._rank >= self._n_paired:
            return self._exchange(partner, value)  # type: ignore[no-any-return]
        if partner >= self._size:
            return reduce(value)
        result = reduce(merge(value, self._line.receive(partner)))
        self._line.send(partner, result)
        return result

    def _exchange(self, partner: int, value: Any) -> Any:
        self._line.send(partner, value)
        return self._line.receive(partner)

    def _double(self, value: T, merge: Callable[[T, T], T], bit: int) -> T:
        while bit < self._n_paired:
            other = self._exchange(self._rank ^ bit, value)
            value, bit = merge(other, value) if self._rank & bit else merge(value, other), 2 * bit
        return value

    def _halve(self, integers: NDArray[Any], bit: int = 1) -> NDArray[Any]:
        """Each partner sums one half, so none receives twice the array however many take part."""
        if 2 * bit >= self._n_paired or integers.nbytes < _LARGE_BYTES:
            return self._double(integers, np.add, bit)
        halves, own = np.array_split(integers, 2), bool(self._rank & bit)
        partner = self._rank ^ bit
        halves[own] = self._halve(halves[own] + self._exchange(partner, halves[not own]), 2 * bit)
        halves[not own] = self._exchange(partner, halves[own])
        return np.concatenate(halves)
