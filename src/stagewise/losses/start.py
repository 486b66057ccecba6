"""What is measured before the first round: the best constant, and the curvature around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.objective import Objective
from stagewise.losses.rows import Floats
from stagewise.native.team import Team

if TYPE_CHECKING:
    from stagewise.losses.base import Loss

_MOST_SWEEPS = 100
_MOST_PROBES = 120


def weighted_quantiles(values: Floats, weights: Floats | None, levels: Sequence[float]) -> Floats:
    """The minimisers of the pinball loss; where a whole interval ties, its middle."""
    if weights is None:
        ranked, below = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ranked, below = values[order], np.cumsum(weights[order])
    # The margins keep rounding in the sums from deciding a tie.
    shares = np.minimum(np.outer([1 - 1e-12, 1 + 1e-12], levels), 1.0)
    return (ranked[np.searchsorted(below, shares * below[-1])] / 2).sum(axis=0)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Sample:
    """The training rows, as a loss sees them."""

    targets: NDArray[Any]
    weights: Floats | None
    offset: Floats | None  # (row, output)
    n_outputs: int

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind in "iu"

    def residuals(self, output: int = 0) -> Floats:
        """An output's targets less its offsets."""
        columns = self.targets.reshape(len(self.targets), -1)
        column = columns[:, min(output, columns.shape[1] - 1)].astype(np.float64, copy=False)
        return column if self.offset is None else column - self.offset[:, output]

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights))

    @cached_property
    def centre(self) -> float:
        return float(weighted_quantiles(self.residuals(), self.weights, [0.5])[0])

    @cached_property
    def spread(self) -> float:
        """The median distance from the median; the mean distance if most rows tie; else 1."""
        residuals, weights = self.residuals(), self.weights
        if weights is not None and weights.max() > weights.sum() / 4:
            weights = None  # One enormous weight would leave no spread at all.
        centre = self.centre if weights is self.weights else np.median(residuals)
        distances = np.abs(residuals - centre)
        median = float(weighted_quantiles(distances, weights, [0.5])[0])
        return median or float(np.average(distances, weights=weights)) or 1.0


class Probe:
    """The mean loss and its derivatives where all rows share their scores, offsets aside."""

    def __init__(self, loss: "Loss", sample: Sample) -> None:
        n_rows, self._offset = len(sample.targets), sample.offset
        scores = np.zeros((sample.n_outputs, n_rows))
        self.objective = Objective(loss, sample.targets, sample.weights, scores, Team())
        # A sizeable change of score.
        self.unit = sample.spread if loss.of_residual or loss.in_target_units else 1.0

    def value(self, base: Floats) -> float:
        self.objective.scores[:] = base[:, None]
        if self._offset is not None:
            self.objective.scores += self._offset.T
        return self.objective.update()

    def slope(self, base: Floats, output: int, score: float) -> float:
        """The mean gradient with one output's score replaced; NaN where the loss is not finite."""
        if not np.isfinite(self.value(np.where(np.arange(len(base)) == output, score, base))):
            return np.nan
        return float(self._means(self.objective.gradients[output]))

    def curvatures(self, base: Floats) -> Floats:
        self.value(base)
        return self._means(self.objective.curvatures)

    def secants(self, base: Floats) -> Floats:
        """The curvatures as averaged over one unit to either side, kinks included."""
        rises = [
            self.slope(base, output, score + self.unit)
            - self.slope(base, output, score - self.unit)
            for output, score in enumerate(base)
        ]
        return np.array(rises) / (2 * self.unit)  # type: ignore[no-any-return]

    def _means(self, weighted: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return weighted.sum(axis=-1) / self.objective.total_weight  # type: ignore[no-any-return]


def minimise(loss: "Loss", sample: Sample, start: Floats) -> Floats:
    """The constant scores with the least loss, found one output at a time, downhill of `start`."""
    probe, base = Probe(loss, sample), start.copy()
    for _ in range(_MOST_SWEEPS if len(base) > 1 else 1):
        before = base.copy()
        for output in range(len(base)):
            base[output] = _turning_point(
                lambda score, output=output: probe.slope(base, output, score),  # type: ignore[misc]
                base[output],
                probe.unit,
            )
        if np.allclose(base, before, rtol=1e-11, atol=1e-9 * probe.unit):
            break
    return base


def _turning_point(slope: Callable[[float], float], near: float, unit: float) -> float:
    """Where the slope turns from negative to positive, whether it passes zero or jumps it."""
    from scipy.optimize import brentq

    downhill, step = -np.sign(slope(near)), unit
    if not downhill:
        return near
    for _ in range(_MOST_PROBES):
        far = near + downhill * step
        rise = slope(far) * downhill
        if not np.isfinite(rise):
            step /= 8
        elif rise < 0:
            near, step = far, step * 2
        else:
            return float(brentq(slope, near, far, xtol=1e-14 * unit, maxiter=500, disp=False))
    raise ValueError(
        f"the loss is unbounded below, or least where it stops being finite: it is still falling "
        f"at a score of {near:.3g}"
    )


def average_curvatures(loss: "Loss", sample: Sample, base: Floats) -> Floats:
    """Each output's curvature per row, which makes l2 independent of the loss's units."""
    probe = Probe(loss, sample)
    curvatures = probe.curvatures(base) if loss.smooth else probe.secants(base)
    if loss.smooth and not loss.of_residual and len(base) == 1:
        # Under a log link it is events that inform a leaf, so rare ones must not weaken l2.
        curvatures /= sample.mean(sample.targets.reshape(len(sample.targets), -1)[:, 0] != 0) or 1
    return np.where(np.isfinite(curvatures) & (curvatures > 0), curvatures, 1.0)
