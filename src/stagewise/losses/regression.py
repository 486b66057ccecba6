"""Losses of the residual y − f."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import Loss, read_columns
from stagewise.losses.objective import Objective
from stagewise.losses.rows import Floats, Results, row_by_row
from stagewise.losses.start import Sample
from stagewise.native.jit import inlined
from stagewise.native.maths import exp, log
from stagewise.sharing.selection import weighted_quantiles


@inlined
def _squared(target: float, score: float, _: float, parameters: Floats) -> Results:
    excess, weight = score - target, parameters[0]
    return 0.5 * excess * (weight * excess), weight * excess, weight


@dataclass(frozen=True)
class Squared(Loss):
    """½(y − f)², for the mean; summed if the target has several columns."""

    of_residual = is_flat = True
    evaluate = row_by_row.using(formula=_squared)
    _column_weights = 1.0  # Or one for each.

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        return read_columns(y, name, n_rows)

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return 1 if targets.ndim == 1 else int(targets.shape[1])

    @np.errstate(over="ignore", invalid="ignore")  # `fitted_to` will refuse such targets.
    def balanced(self, training: Sample, validation: Sample | None) -> Self:
        """Each column starts with the same loss.

        Every split of the rows keeps these weights. By its training rows alone, a column whose
        few large values are held out would seem tiny, and would then outweigh all the others.
        """
        if training.n_outputs == 1:
            return self
        base = self._constant(training)
        errors = _mean_squares(training, base)
        if validation:
            errors = np.maximum(errors, _mean_squares(validation, base))
        # What only rounding makes vary must not count as much as a real column.
        varies = errors > np.maximum((1e-12 * base) ** 2, 1e-100 * errors.max())
        weights = np.divide(errors.mean(), errors, out=np.ones(len(base)), where=varies)
        return self._with(_column_weights=weights)

    def column_losses(self, objective: Objective) -> Floats:
        squares = (objective.targets.T - objective.scores) ** 2
        means = [objective.share.mean(own, objective.weights) for own in squares]
        return np.multiply(self.stiffnesses, means) / 2

    def parameters(self, output: int) -> tuple[float, ...]:
        return (self._stand_in(output),)

    def _constant(self, sample: Sample) -> Floats:
        return np.array([sample.mean(sample.residuals(k)) for k in range(sample.n_outputs)])

    def _stiffnesses(self, sample: Sample, base: Floats) -> Floats:
        return np.full(len(base), self._column_weights)


def _mean_squares(sample: Sample, base: Floats) -> Floats:
    return np.array([sample.mean(own**2) for own in sample.errors(base)])


@inlined
def _pinball(target: float, score: float, _: float, parameters: Floats) -> Results:
    excess, below, above = score - target, parameters[0], parameters[1]
    gradient = (above if excess > 0.0 else 0.0) + (below if excess < 0.0 else 0.0)
    return gradient * excess, gradient, parameters[2]


class _Pinball(Loss):
    of_residual, smooth, is_flat = True, False, True
    evaluate = row_by_row.using(formula=_pinball)
    quantiles: tuple[float, ...]

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return len(self.quantiles)

    def parameters(self, output: int) -> tuple[float, ...]:
        level = self.quantiles[output]
        return -self.slope * level, self.slope * (1 - level), self._stand_in(output)

    def _constant(self, sample: Sample) -> Floats:
        return np.concatenate(
            [
                weighted_quantiles(sample.residuals(output), sample.weights, [level], sample.share)
                for output, level in enumerate(self.quantiles)
            ]
        )


@dataclass(frozen=True)
class Absolute(_Pinball):
    """|y − f|, for the median."""

    quantiles, slope = (0.5,), 2.0


@dataclass(frozen=True)
class Quantile(_Pinball):
    """The pinball loss at one level, or summed over rising levels whose predictions never cross."""

    levels: float | Sequence[float] = 0.5

    def __post_init__(self) -> None:
        given = np.atleast_1d(np.array(self.levels, object)).tolist()
        for level in given or [self.levels]:
            self._require("levels", level, "above 0 and below 1", lambda x: 0 < x < 1)
        levels = tuple(map(float, given))
        if any(low >= high for low, high in pairwise(levels)):
            raise ValueError(f"Quantile's levels must rise, not {self.levels!r}")
        several = len(levels) > 1
        vars(self).update(quantiles=levels, levels=levels if several else levels[0])
        vars(self).update(link="sorted" if several else "identity")


@inlined
def _huber(target: float, score: float, _: float, parameters: Floats) -> Results:
    excess, delta = score - target, parameters[0]
    share = delta / abs(excess) if abs(excess) > delta else 1.0
    gradient = share * excess
    return gradient * (excess - 0.5 * gradient), gradient, share


@dataclass(frozen=True)
class Huber(Loss):
    """Squared error within `delta` of the target, linear beyond. None takes the target's spread.

    Its curvature is ψ(r)/r, whose parabola lies above the loss, so no Newton step overshoots.
    """

    delta: float | None = None

    of_residual = True
    evaluate = row_by_row.using(formula=_huber)

    def __post_init__(self) -> None:
        if self.delta is not None:
            self._require("delta", self.delta, "a number above 0", lambda x: 0 < x < np.inf)

    def parameters(self, output: int) -> tuple[float, ...]:
        return (self.delta or np.nan,)

    def _settled(self, sample: Sample) -> Self:
        return replace(self, delta=self.delta or sample.spread)


@inlined
def _decay(target: float, score: float, parameters: Floats) -> float:
    return exp(-2.0 * abs(score - target) * parameters[1])


@inlined
def _log_cosh(target: float, score: float, decay: float, parameters: Floats) -> Results:
    excess, scale = score - target, parameters[0]
    z = abs(excess) * parameters[1]
    value, share = z + log(0.5 + 0.5 * decay), (1.0 - decay) / ((1.0 + decay) * z)
    if z < 0.01:  # The differences above lose their digits.
        z2 = z * z
        value, share = (
            z2 * (1 / 2 - z2 * (1 / 12 - z2 * (1 / 45))),
            1 - z2 * (1 / 3 - z2 * (2 / 15)),
        )
    return scale * scale * value, share * excess, share


@dataclass(frozen=True)
class LogCosh(Loss):
    """s²·ln cosh((y − f)/s) for s = `scale`, with curvature as in `Huber`."""

    scale: float | None = None

    of_residual = True
    evaluate = row_by_row.using(prepare=_decay, formula=_log_cosh)

    def __post_init__(self) -> None:
        if self.scale is not None:
            self._require("scale", self.scale, "a number above 0", lambda x: 0 < x < np.inf)

    def parameters(self, output: int) -> tuple[float, ...]:
        scale = self.scale or np.nan
        return scale, 1 / scale

    def _settled(self, sample: Sample) -> Self:
        return replace(self, scale=self.scale or sample.spread)
