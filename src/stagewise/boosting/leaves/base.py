"""What every kind of wide leaf provides."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Target
from stagewise.data import Features

Labels = NDArray[np.uint16]
_PART_ROWS, _MOST_PARTS = 1024, 16


class LeafModel(Protocol):
    """Newton steps for the leaves that rows are labelled with."""

    ramps: NDArray[np.void]

    @property
    def target(self) -> Target:
        """What a tree's splits are fitted to."""

    def aim(self, number: int) -> None:
        """Bring the target up to date for tree `number`."""

    def solver(self, labels: Labels, most_leaves: int) -> Callable[[int], Floats]:
        """A function from a tree's number of leaves to its values, as (leaf, width)."""

    def adder(
        self, labels: Labels, most_leaves: int, scores: Floats, features: "Features | None" = None
    ) -> Callable[[Floats], None]:
        """A function that adds leaves to scores: of the training rows, or of these `features`."""


def part_starts(n_rows: int) -> NDArray[np.int64]:
    """Sums are taken over these parts of the rows, so that threads cannot change them."""
    n_parts = min(_MOST_PARTS, 2 << (max(1, n_rows // _PART_ROWS).bit_length() - 1) // 2)
    return np.arange(n_parts + 1) * n_rows // n_parts
