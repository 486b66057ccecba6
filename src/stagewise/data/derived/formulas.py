"""Features that are arithmetic on ramps: weighted sums, ratios and products."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.column import Array
from stagewise.data.derived.ramps import NO_RAMPS, check_ramps, read_ramp
from stagewise.data.state import require, saved_array
from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns
from stagewise.native.jit import entry, inlined

# Ratios and products are of the ramps' heights: their distances from just below their least.
PAIR = np.dtype([("first", "<i8"), ("second", "<i8"), ("is_ratio", "<i8")])
FLOOR = 0.01
GRID = 2.0**16  # Results are rounded, so that values that should be equal are equal.
_CHUNK = 128


class Evaluating(Bundle):
    ramps: NDArray[np.void]
    weights: NDArray[np.float64]
    pairs: NDArray[np.void]
    places: NDArray[np.int64]
    chunks: NDArray[np.float64]  # For each ramp, and one for the result.
    lines: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Formulas:
    ramps: NDArray[np.void] = field(default_factory=NO_RAMPS.copy)
    weights: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 0)))  # (sum, ramp)
    pairs: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, PAIR))

    def __len__(self) -> int:
        return len(self.weights) + len(self.pairs)

    def joined(self, more: "Formulas") -> "Formulas":
        """These sums, then those of `more`, then the pairs, with only the ramps that are used."""
        ramps, n_own = np.concatenate([self.ramps, more.ramps]), len(self.ramps)
        weights = np.zeros((len(self.weights) + len(more.weights), len(ramps)))
        weights[: len(self.weights), :n_own] = self.weights
        weights[len(self.weights) :, n_own:] = more.weights
        pairs, is_used = np.concatenate([self.pairs, more.pairs]), np.asarray(weights.any(axis=0))
        for side in "first", "second":
            pairs[side][len(self.pairs) :] += n_own
            is_used[pairs[side]] = True
        for side in "first", "second":
            pairs[side] = (np.cumsum(is_used) - 1)[pairs[side]]
        return Formulas(ramps[is_used], np.ascontiguousarray(weights[:, is_used]), pairs)

    def evaluate(self, blocks: list[Array]) -> NDArray[np.float32]:
        """The sums and then the pairs, as (feature, row)."""
        lines = np.empty((len(self), len(blocks[0])), np.float32)
        if len(self):
            evaluate(self.evaluating(locate_columns(blocks), lines), lines.shape[1], 0)
        return lines

    def evaluating(self, places: NDArray[np.int64], lines: NDArray[np.float32]) -> Evaluating:
        """The work of filling `lines` from the features at `places`."""
        places, chunks = places[self.ramps["feature"]], np.empty((len(self.ramps) + 1, _CHUNK))
        return Evaluating(self.ramps, self.weights, self.pairs, places, chunks, lines)

    @property
    def shares(self) -> NDArray[np.float64]:
        """How much of each result is each ramp's doing, as (feature, ramp)."""
        sizes = np.vstack([np.abs(self.weights), np.zeros((len(self.pairs), len(self.ramps)))])
        for side in "first", "second":
            sizes[len(self.weights) + np.arange(len(self.pairs)), self.pairs[side]] += 1
        return np.asarray(sizes / sizes.sum(axis=1, keepdims=True))

    def names(self, feature_names: list[str]) -> list[str]:
        ramps, names = [feature_names[feature] for feature in self.ramps["feature"]], []
        for number, weights in enumerate(self.weights):
            used = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
            text = " ".join(f"{weights[ramp]:+.2g}·{ramps[ramp]}" for ramp in used[:2])
            names.append(text if len(used) <= 2 else f"mixture {number + 1} ({text} ...)")
        pairs = self.pairs.tolist()
        return names + [f"{ramps[a]} {'×/'[is_ratio]} {ramps[b]}" for a, b, is_ratio in pairs]

    @classmethod
    def from_state(cls, arrays: Mapping[str, Array], n_features: int) -> "Formulas":
        ramps, weights, pairs = (
            np.ascontiguousarray(arrays["ramps"]),
            np.ascontiguousarray(saved_array(arrays, "weights", np.float64, 2)),
            np.ascontiguousarray(saved_array(arrays, "pairs", PAIR, 1)),
        )
        check_ramps(ramps, n_features)
        require(weights.shape[1] == len(ramps) and np.all(np.abs(weights) < 1e100), "sums")
        require(weights.any(axis=1).all(), "sums")
        for name, end in ("first", len(ramps)), ("second", len(ramps)), ("is_ratio", 2):
            require(np.all((pairs[name] >= 0) & (pairs[name] < end)), "pairs")
        return cls(ramps, weights, pairs)


@entry
def evaluate(work: Evaluating, n_rows: int, _: int) -> None:
    """Takes two integers, as a task does, so that kernels can call it by address."""
    if n_rows == 1:  # With a constant count, the compiler drops the loops over rows.
        _evaluate_chunk(work, 0, 1)
        return
    for start in range(0, n_rows, _CHUNK):
        _evaluate_chunk(work, start, min(_CHUNK, n_rows - start))


@inlined
def _evaluate_chunk(work: Evaluating, start: int, n_rows: int) -> None:
    ramps, chunks, n_sums = work.ramps, work.chunks, len(work.weights)
    result: Any = chunks[len(ramps)][:n_rows]
    for ramp in range(len(ramps)):
        read_ramp(ramps[ramp], work.places[ramp], start, chunks[ramp][:n_rows])
    for number in range(len(work.lines)):
        if number < n_sums:
            for row in range(n_rows):
                result[row] = 0.0
            for ramp in range(len(ramps)):
                weight, values = work.weights[number, ramp], chunks[ramp]
                for row in range(n_rows if weight else 0):
                    result[row] += weight * values[row]
        else:
            pair = work.pairs[number - n_sums]
            firsts, first_floor = chunks[pair.first], ramps[pair.first].least - FLOOR
            seconds, second_floor = chunks[pair.second], ramps[pair.second].least - FLOOR
            for row in range(n_rows):
                first, second = firsts[row] - first_floor, seconds[row] - second_floor
                result[row] = first / second if pair.is_ratio else first * second
        line = work.lines[number][start:]
        for row in range(n_rows):
            line[row] = np.rint(result[row] * GRID) / GRID
