"""A table that stays on disk, and whose features are made one column at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from stagewise.data.column import Array
from stagewise.data.table import DenseTable


class Deferred:
    """Stands for a block of features, which is made again each time that it is needed."""

    def __init__(self, shape: tuple[int, ...], make: Callable[[], Array]) -> None:
        self.shape, self._make = shape, make

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> Array:
        return self._make()


class StoredTable(DenseTable):
    is_at_hand = False

    @abstractmethod
    def pieces(self) -> Iterator[Any]:
        """The rows in order, as tables that each fit in memory."""

    def numbers(self, positions: Array) -> list[Any]:
        def read(position: int) -> Array:
            return DenseTable.numbers(self, np.array([position]))[0]

        return [Deferred((self.n_rows, 1), partial(read, each)) for each in positions.tolist()]

    def keep(self, make: Callable[[], Array], block: Array) -> Any:
        return Deferred(block.shape, make)


def in_memory(blocks: list[Array]) -> Iterator[tuple[int, list[Array]]]:
    """Blocks as arrays, with the number of their first feature: all at once, unless deferred."""
    if not any(isinstance(block, Deferred) for block in blocks):
        yield 0, blocks
        return
    first = 0
    for block in blocks:
        yield first, [np.asarray(block)]
        first += block.shape[1]
