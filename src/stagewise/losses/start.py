"""What is measured before the first round: the best constant, and the curvature around it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.objective import Objective
from stagewise.losses.rows import Floats
from stagewise.native.team import Team
from stagewise.sharing import ALONE, Share
from stagewise.sharing.caching import cached_property
from stagewise.sharing.selection import weighted_quantiles

if TYPE_CHECKING:
    from stagewise.losses.base import Loss

_MOST_SWEEPS = 100
_MOST_PROBES = 120


@dataclass(frozen=True)
class Sample:
    """The training rows, as a loss sees them."""

    targets: NDArray[Any]
    weights: Floats | None
    offset: Floats | None  # (row, output)
    n_outputs: int
    share: Share = ALONE

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind in "iu"

    @property
    def columns(self) -> NDArray[Any]:
        """The targets as (column, row)."""
        return np.atleast_2d(self.targets.T)

    def residuals(self, output: int = 0) -> Floats:
        """An output's targets less its offsets."""
        column: Floats = self.columns[min(output, len(self.columns) - 1)].astype(
            np.float64, copy=False
        )
        return column if self.offset is None else column - self.offset[:, output]

    def errors(self, base: Floats) -> Floats:
        """What constant scores leave of the targets, as (output, row)."""
        return np.array([self.residuals(output) - score for output, score in enumerate(base)])

    def mean(self, values: NDArray[Any]) -> float:
        return self.share.mean(values, self.weights)

    @cached_property
    def centre(self) -> float:
        return self._median(self.residuals(), self.weights)

    @cached_property
    def spread(self) -> float:
        """The median distance from the median; the mean distance if most rows tie; else 1."""
        residuals, weights = self.residuals(), self.weights
        if weights is not None and self.share.max(weights) > self.share.sum(weights) / 4:
            weights = None  # One enormous weight would leave no spread at all.
        centre = self.centre if weights is self.weights else self._median(residuals, None)
        distances = np.abs(residuals - centre)
        return self._median(distances, weights) or self.share.mean(distances, weights) or 1.0

    def _median(self, values: Floats, weights: Floats | None) -> float:
        return float(weighted_quantiles(values, weights, [0.5], self.share)[0])


class Probe:
    """The mean loss and its derivatives where all rows share their scores, offsets aside."""

    def __init__(self, loss: "Loss", sample: Sample) -> None:
        n_rows, self._offset = len(sample.targets), sample.offset
        scores = np.zeros((sample.n_outputs, n_rows))
        self.objective = Objective(
            loss, sample.targets, sample.weights, scores, Team(), share=sample.share
        )
        derivatives = self.objective.gradients, self.objective.curvatures
        self._gradients, self._curvatures = (list(map(sample.share.summer, d)) for d in derivatives)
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
        return self._gradients[output]() / self.objective.total_weight

    def curvatures(self, base: Floats) -> Floats:
        self.value(base)
        return np.array([total() / self.objective.total_weight for total in self._curvatures])

    def secants(self, base: Floats) -> Floats:
        """The curvatures as averaged over one unit to either side, kinks included."""
        rises = [
            self.slope(base, output, score + self.unit)
            - self.slope(base, output, score - self.unit)
            for output, score in enumerate(base)
        ]
        return np.array(rises) / (2 * self.unit)  # type: ignore[no-any-return]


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
        curvatures /= sample.mean(sample.columns[0] != 0) or 1
    return np.where(np.isfinite(curvatures) & (curvatures > 0), curvatures, 1.0)
