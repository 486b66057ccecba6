"""Find the sums, ratios and products of two numbers that trees can only follow by stairs.

A candidate is cut into bins, and is good if the probe's residuals differ between those bins.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.automatic.probe import Probe
from stagewise.boosting.shard import Floats
from stagewise.data.derived.formulas import FLOOR, PAIR, Formulas
from stagewise.data.derived.ramps import RAMP, fit_ramp, ramp_values
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry
from stagewise.native.lanes import load, store
from stagewise.native.team import Team

_ROWS, _BINS = 12_000, 20
_SLOPES = [sign * size for sign in (1, -1) for size in (1 / 6, 0.4, 1.0, 2.5, 6.0)]
_LEAST_SCORE = 4.0  # In standard deviations of the score of a useless candidate.
_REACH = 3.0
# Lines are the ramps and then the logarithms of their heights, whose sums stand for products.
_CANDIDATE = np.dtype([("first", "i8"), ("second", "i8"), ("slope", "f8"), ("spread", "f8")])
_GRADIENT, _SQUARE, _CURVATURE, _CHANNELS = 0, 1, 2, 4


class _Binning(Bundle):
    lines: Floats
    candidates: NDArray[np.void]
    derivatives: Floats  # (output, row and channel)
    bins: NDArray[np.uint8]  # (candidate, row)
    sums: Floats  # (candidate, output, bin and channel)


def find_pairs(probe: Probe, features: list[int], most: int, team: Team) -> Formulas:
    """Up to `most` formulas, each of two of the `features`."""
    fitted = (fit_ramp(feature, probe.values(feature)[:_ROWS], _REACH) for feature in features)
    ramps = np.array([ramp for ramp in fitted if ramp], RAMP)
    if (n_ramps := len(ramps)) < 2:
        return Formulas()
    lines = ramp_values(ramps, [block[:_ROWS] for block in probe.blocks])[1:]
    logs = np.log(lines - ramps["least"][:, None] + FLOOR)
    gradients, curvatures = (part[:, :_ROWS] for part in probe.hardest())
    screen = _Screen(np.vstack([lines, logs]), gradients, curvatures, team)
    for ramp in range(n_ramps):  # What one feature can explain alone is no credit to a pair.
        screen.explain((ramp, ramp, 0.0), -np.inf, 1.0)

    by_pair = [
        [(a, b, slope) for slope in _SLOPES] + [(n_ramps + a, n_ramps + b, s) for s in (1.0, -1.0)]
        for a, b in itertools.combinations(range(n_ramps), 2)
    ]
    scores = screen.score([*itertools.chain(*by_pair)])[0].reshape(len(by_pair), -1)
    weights: list[Any] = []
    pairs: list[tuple[int, int, bool]] = []
    for pair in np.argsort(-scores.max(axis=1), kind="stable")[: 2 * most]:
        first, second, slope = candidate = by_pair[pair][scores[pair].argmax()]
        if len(weights) + len(pairs) < most and screen.explain(candidate, _LEAST_SCORE, 0.7):
            if first < n_ramps:
                weights.append(np.bincount([first, second], [1.0, slope], n_ramps))
            else:
                pairs.append((first - n_ramps, second - n_ramps, slope < 0))
    return Formulas(ramps, np.reshape(weights, (-1, n_ramps)), np.array(pairs, PAIR))


class _Screen:
    def __init__(self, lines: Floats, gradients: Floats, curvatures: Floats, team: Team) -> None:
        self._lines, self._team = lines - lines.mean(axis=1, keepdims=True), team
        self._covariances = np.einsum("ar,br->ab", self._lines, self._lines) / lines.shape[1]
        self._derivatives = aligned_zeros((*gradients.shape, _CHANNELS), np.float64)
        self._derivatives[..., _CURVATURE] = curvatures
        self._set(gradients)

    def score(self, formulas: list[tuple[int, int, float]]) -> tuple[Floats, Floats, NDArray[Any]]:
        """Each candidate's score, its Newton step in each bin, and the rows' bins."""
        candidates = np.array([(*formula, 0.0) for formula in formulas], _CANDIDATE)
        a, b, slope, of = (
            candidates["first"],
            candidates["second"],
            candidates["slope"],
            self._covariances,
        )
        variances = of[a, a] + 2 * slope * of[a, b] + slope * slope * of[b, b]
        candidates["spread"] = np.sqrt(np.maximum(variances, 1e-12))
        n_outputs, n_rows, _ = self._derivatives.shape
        bins = np.empty((len(formulas), n_rows), np.uint8)
        sums = aligned_zeros((len(formulas), n_outputs, _BINS * _CHANNELS), np.float64)
        work = _Binning(
            self._lines, candidates, self._derivatives.reshape(n_outputs, -1), bins, sums
        )
        self._team.run(_sum_by_bin, work, len(formulas))
        totals, squares, curvatures = (sums[..., channel::_CHANNELS] for channel in range(3))
        steps, by_chance = totals / (curvatures + 4), squares / (curvatures + 4)
        excess = (totals * steps - by_chance).sum(axis=(1, 2))
        scores = excess / np.sqrt(2 * np.square(by_chance).sum(axis=(1, 2)) + 1e-12)
        return np.round(scores, 6), steps, bins

    def explain(self, formula: tuple[int, int, float], least_score: float, share: float) -> bool:
        """If the candidate scores enough, take a share of what it explains off the residuals."""
        (score,), (steps,), (bins,) = self.score([formula])
        if score > least_score:
            explained = (share * steps).take(bins, axis=1) * self._derivatives[..., _CURVATURE]
            self._set(self._derivatives[..., _GRADIENT] - explained)
        return bool(score > least_score)

    def _set(self, gradients: Floats) -> None:
        self._derivatives[..., _GRADIENT] = gradients
        self._derivatives[..., _SQUARE] = np.square(gradients)


@entry
def _sum_by_bin(work: _Binning, task: int, worker: int) -> None:
    own, bins = work.candidates[task], work.bins[task]
    firsts, seconds, slope, spread = (
        work.lines[own.first],
        work.lines[own.second],
        own.slope,
        own.spread,
    )
    for row in range(len(bins)):
        value = firsts[row] + slope * seconds[row]
        # Squashing gives bins of similar sizes without sorting.
        bins[row] = np.int32((_BINS / 2 - 1e-9) * (1.0 + value / (abs(value) + 0.7 * spread)))
    for output in range(len(work.derivatives)):
        sums, derivatives = work.sums[task, output], work.derivatives[output]
        for row in range(len(bins)):
            at = _CHANNELS * bins[row]
            added = load(derivatives, _CHANNELS * row, _CHANNELS)
            store(sums, at, load(sums, at, _CHANNELS) + added)
