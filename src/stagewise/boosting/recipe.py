"""The settings of one run of boosting, and its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.foreign import Committee, WeakLearner
from stagewise.data import Schema
from stagewise.losses.links import Link
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.settings import TreeSettings

if TYPE_CHECKING:  # A process that only predicts imports none of the training code.
    from stagewise.boosting.stopping import Progress
    from stagewise.boosting.wide_shard import WideLeaves
    from stagewise.losses import Loss

Callback = Callable[["Progress"], Any]
History = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Recipe:
    """What gradient boosting and AdaBoost both need, with nothing left to choose."""

    n_rounds: int
    learning_rate: float
    trees: TreeSettings = field(default_factory=TreeSettings)
    learner: WeakLearner | None = None  # In place of the trees.
    max_bins: int = 255
    categorical: Any = None
    monotone: Mapping[Any, int] = field(default_factory=dict)
    interactions: Sequence[Sequence[Any]] = ()
    # If given, only these rows shape the encodings and bins, so the possible splits can be counted.
    reserved_rows: NDArray[np.intp] | None = None
    n_jobs: int | None = None
    wide_leaves: "WideLeaves | None" = None  # For Newton steps without constraints on values.

    @property
    def uses_tree_shard(self) -> bool:
        """Any other shard gets line searches, no blend and no certificate from training rows."""
        return self.learner is None


class Fit(NamedTuple):
    schema: Schema
    ensemble: Ensemble | Committee
    history: History  # Figures by round.
    link: str | Link
    n_possible_splits: int = 0
    stop_reason: str | None = None
    choices: dict[str, Any] | None = None  # What automatic mode chose.
    loss: "Loss | None" = None  # Of one run of gradient boosting, as settled on its rows.
