"""Likelihoods whose scores are logarithms: of a positive mean, or of a Gaussian's scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import LOG_STEP, Loss
from stagewise.losses.rows import BLOCK, Floats, LossRows, Results, row_by_row
from stagewise.losses.start import Sample
from stagewise.native.jit import entry, inlined
from stagewise.native.maths import exp

_LEAST = 1e-12  # Stands in for a mean or a scale of zero, which has no logarithm.


class _LogMean(Loss):
    """Half the deviance of a family whose variance is the mean to a `power`."""

    link, may_overshoot, max_step = "exp", True, LOG_STEP
    power: float

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        targets = super().read_targets(y, name, n_rows)
        if self.power == 2:
            self._refuse_rows(targets <= 0, targets, f"{name} must be above 0")
        self._refuse_rows(targets < 0, targets, f"{name} must not be negative")
        return targets

    def _constant(self, sample: Sample) -> Floats:
        if sample.offset is None:
            return np.log([sample.mean(sample.targets) or _LEAST])
        middle = sample.mean(sample.offset[:, 0])
        offset = sample.offset[:, 0] - middle
        observed = sample.mean(sample.targets * np.exp((1 - self.power) * offset)) or _LEAST
        return np.log([observed / sample.mean(np.exp((2 - self.power) * offset))]) - middle


@inlined
def _mean(target: float, score: float, parameters: Floats) -> float:
    return exp(score)


@inlined
def _poisson(target: float, score: float, mean: float, parameters: Floats) -> Results:
    return mean - target * score, mean - target, mean


@dataclass(frozen=True)
class Poisson(_LogMean):
    """For counts. Exposure goes in as `offset=np.log(exposure)`."""

    power = 1.0
    evaluate = row_by_row.using(prepare=_mean, formula=_poisson)

    def target_terms(self, targets: NDArray[Any]) -> Floats:
        return targets * (np.log(np.where(targets > 0, targets, 1.0)) - 1)  # type: ignore[no-any-return]


@inlined
def _ratio(target: float, score: float, parameters: Floats) -> float:
    return target * exp(-score)


@inlined
def _gamma(target: float, score: float, ratio: float, parameters: Floats) -> Results:
    return ratio + score, 1.0 - ratio, ratio


@dataclass(frozen=True)
class Gamma(_LogMean):
    """For positive amounts whose spread grows with their mean."""

    power = 2.0
    evaluate = row_by_row.using(prepare=_ratio, formula=_gamma)

    def target_terms(self, targets: NDArray[Any]) -> Floats:
        return -1 - np.log(targets)  # type: ignore[no-any-return]


@inlined
def _observed(target: float, score: float, parameters: Floats) -> float:
    return target * exp(-parameters[0] * score)


@inlined
def _tweedie(target: float, score: float, observed: float, parameters: Floats) -> Results:
    expected = exp(parameters[1] * score)
    value = observed * parameters[2] + expected * parameters[3]
    return value, expected - observed, observed * parameters[0] + expected * parameters[1]


@dataclass(frozen=True)
class Tweedie(_LogMean):
    """For amounts that are often exactly zero, such as claims; `power` lies between 1 and 2."""

    power: float = 1.5

    evaluate = row_by_row.using(prepare=_observed, formula=_tweedie)

    def __post_init__(self) -> None:
        self._require("power", self.power, "above 1 and below 2", lambda x: 1 < x < 2)

    def parameters(self, output: int) -> tuple[float, ...]:
        return self.power - 1, 2 - self.power, 1 / (self.power - 1), 1 / (2 - self.power)

    def target_terms(self, targets: NDArray[Any]) -> Floats:
        return targets ** (2 - self.power) / ((1 - self.power) * (2 - self.power))  # type: ignore[no-any-return]


@entry
def _gaussian(rows: LossRows, block: int, worker: int) -> None:
    start, values = block * BLOCK, rows.values[worker]
    targets = rows.targets[0][start : min(start + BLOCK, len(rows.targets[0]))]
    means, log_scales = rows.scores[0][start:], rows.scores[1][start:]
    by_mean, by_scale = rows.gradients[0][start:], rows.gradients[1][start:]
    precisions, information = rows.curvatures[0][start:], rows.curvatures[1][start:]
    for row in range(len(targets)):
        precisions[row], information[row] = exp(-2.0 * log_scales[row]), 2.0
    for row in range(len(targets)):
        excess = means[row] - targets[row]
        gradient = excess * precisions[row]
        values[row] = log_scales[row] + 0.5 * excess * gradient + 0.9189385332046727  # ½ ln 2π
        by_mean[row], by_scale[row] = gradient, 1.0 - excess * gradient


@dataclass(frozen=True)
class Gaussian(Loss):
    """The normal density's negative logarithm. The scores are the mean and the log of the scale.

    Its curvature is the Fisher information, which is never zero.
    """

    link, may_overshoot = "mean_and_scale", True
    evaluate = _gaussian

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return 2

    def _constant(self, sample: Sample) -> Floats:
        residuals = sample.residuals()
        precisions = np.ones(len(residuals))
        if sample.offset is not None:
            precisions = np.exp(-2 * sample.offset[:, 1])
        mean = sample.mean(precisions * residuals) / sample.mean(precisions)
        scale = np.sqrt(sample.mean(precisions * (residuals - mean) ** 2))
        return np.array([mean, np.log(max(scale, _LEAST * abs(mean)) or _LEAST)])
