"""What every loss provides."""

import copy
import numbers
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.data import as_numbers
from stagewise.losses.links import Link
from stagewise.losses.objective import Objective
from stagewise.losses.rows import Evaluation, Floats, LossRows
from stagewise.losses.start import Sample, average_curvatures, minimise
from stagewise.native.jit import Entry
from stagewise.native.team import Job, Team
from stagewise.sharing import ALONE, Share

LOG_STEP = 10.0  # The largest searched step in a logarithm.
LARGEST_TARGET = 1e100


class Loss:
    """A function of a row's target and raw scores that boosting minimises.

    Subclasses are frozen dataclasses. The attributes below hold once `fitted_to` has settled them.
    """

    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    evaluate: ClassVar[Entry]

    link: str | Link = "identity"
    link_rises = True
    # Whether Newton steps are sound. If not, rows report the stiffness as their curvature.
    smooth = True
    is_flat = False  # Whether all rows report one curvature, at any scores.
    may_overshoot = False  # Whether a Newton round can raise the loss.
    # The levels, if this is the pinball loss of the residual times `slope`.
    quantiles: tuple[float, ...] | None = None
    slope = 1.0
    of_residual = False  # Whether it depends on y − f alone.
    in_target_units = False  # Whether the score estimates the target itself all the same.
    separable = True  # Whether a row's loss depends on that row alone.
    searchable = True  # Whether the gradients are those of the reported value.
    # One row's worth of l2, by output, as outputs can have different units (a mean, a log scale).
    stiffnesses: tuple[float, ...] = ()
    class_stiffness = 1.0
    max_step = np.inf
    # Derivatives below this, at unit weight, need not be told apart in histograms.
    negligible = 0.0

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        """The targets as float64, rows first, once checked for this loss."""
        return as_numbers(y, name, n_rows)

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return 1

    def strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        """Codes that a split of the rows should keep in proportion."""
        return targets if targets.dtype.kind == "i" else None

    def fitted_to(
        self,
        targets: NDArray[Any],
        weights: Floats | None = None,
        offset: Floats | None = None,
        share: Share = ALONE,
    ) -> tuple["Loss", Floats]:
        """The loss as settled on these rows, and the constant scores that minimise it there."""
        size = max(share.max(targets), -share.min(targets))
        if size and not 1 / LARGEST_TARGET <= size <= LARGEST_TARGET:
            raise ValueError(
                f"the largest value of y has size {size:.3g}, and beyond the limits of "
                f"{1 / LARGEST_TARGET:g} and {LARGEST_TARGET:g} a loss can overflow or vanish; "
                "change the target's unit"
            )
        sample = Sample(targets, weights, offset, self.n_outputs(targets), share)
        loss, base = self._fitted(sample)
        return loss._with(stiffnesses=tuple(loss._stiffnesses(sample, base).tolist())), base

    def balanced(self, training: Sample, validation: Sample | None) -> "Loss":
        """The loss with the same best scores, in which no target column's unit matters."""
        return self

    def column_losses(self, objective: Objective) -> Floats:
        """The mean loss of each target column, for a loss that `balanced` has changed."""
        raise NotImplementedError

    def parameters(self, output: int) -> tuple[float, ...]:
        """The numbers that the formula reads."""
        return ()

    def evaluation(
        self, rows: LossRows, weights: Floats | None, groups: NDArray[np.int64] | None, team: Team
    ) -> Evaluation:
        return Evaluation(Job.of(type(self).evaluate, rows))

    def target_terms(self, targets: NDArray[Any]) -> Floats | None:
        """The part of each row's loss that the formula leaves out, as no score changes it."""
        return None

    def _fitted(self, sample: Sample) -> tuple["Loss", Floats]:
        loss = self._settled(sample)
        return loss, loss._constant(sample)

    def _settled(self, sample: Sample) -> Self:
        return self

    def _constant(self, sample: Sample) -> Floats:
        start = sample.centre if self.of_residual else 0.0
        return minimise(self, sample, np.full(sample.n_outputs, start))

    def _stiffnesses(self, sample: Sample, base: Floats) -> Floats:
        if sample.has_classes:
            return np.full(len(base), self.class_stiffness)
        return average_curvatures(self, sample, base)

    def _stand_in(self, output: int) -> float:
        """The curvature that rows report where the loss has none to trust."""
        return self.stiffnesses[output] if self.stiffnesses else 1.0

    def _with(self, **attributes: Any) -> Self:
        loss = copy.copy(self)
        vars(loss).update(attributes)
        return loss

    def _require(self, name: str, value: Any, wanted: str, holds: Callable[[Any], bool]) -> None:
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or not holds(value):
            raise ValueError(f"{type(self).__name__}'s {name} must be {wanted}, not {value!r}")

    def _refuse_rows(self, wrong: NDArray[np.bool_], values: Floats, rule: str) -> None:
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(
                f"{rule} for the {type(self).__name__} loss, but row {row} has {values[row]:g}"
            )


def read_columns(y: Any, name: str, n_rows: int) -> Floats:
    """Numbers as (row, column) if there are several columns, and otherwise as a vector."""
    shape = (n_rows, *np.shape(y[0])) if isinstance(y, list | tuple) and y else np.shape(y)
    return as_numbers(y, name, n_rows, shape[1] if len(shape) == 2 and shape[1] > 1 else None)
