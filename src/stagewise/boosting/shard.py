"""What the loop and the steps ask of rows, whichever weak learner is fitted to them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features

Floats = NDArray[np.float64]
Adder = Callable[[int, Floats], None]


class Rule(NamedTuple):
    """A fitted weak learner, which gives each row the value of its cell.

    A tree's cells are its leaves. With any other learner each row is its own cell.
    """

    model: Any
    values: Floats
    output: int | NDArray[Any]  # The score that the values add to, or each cell's own.


class Stage(NamedTuple):
    """A rule as it was added to the model."""

    round: int
    rule: Rule
    coefficient: float


class Target(Protocol):
    """What the next weak learner is fitted to."""

    gradients: Floats  # (output, row), weighted.
    curvatures: Floats  # The same, or one row for all outputs.
    is_flat: bool  # Whether all rows always have the same curvature.

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        """For gradients and for curvatures: the absolute sum, and a typical size."""


class Cells(Protocol):
    """Which cell of the latest rule each row is in."""

    is_wide: bool  # Whether a cell has several values, and one rule makes a round.

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values for the latest rule's cells, looked up for each row."""

    def adder(self, sources: Floats, targets: Floats) -> Adder:
        """A function of an output and cell values, which sets `targets` to `sources` plus them."""


class Shard(Cells, Protocol):
    """Rows in one process, and the weak learner that is fitted to them."""

    def fit(self, number: int, output: int) -> Rule:
        """Fit the model's rule `number` to the target as it stands."""

    def follower(self, features: Features, scores: Floats) -> Callable[[Stage], None]:
        """A function that adds a stage to the scores of other rows."""

    def keep(self, rule: Rule) -> Rule:
        """The rule without whatever only its own round needed."""

    def assemble(self, stages: list[Stage], base: Floats) -> Any:
        """The stages as a model of feature values."""
