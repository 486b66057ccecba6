"""Choose each feature's bin edges from a sample of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.data.stored import in_memory
from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns, read_column
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import largest, load, mask_bits, repeat, where
from stagewise.sharing import ALONE, Share

MAX_BINS = 255
_SAMPLE_ROWS = 32_768, 262_144  # Between these, one row in sixteen.
_GROUP = 16  # Features sampled together: one cache line of a float32 row.
_CHUNK, _LANES = 256, 8
_SAMPLING = 0
_SHARED_CELLS = 100_000  # Fewer do not repay starting threads.
_Sampled = tuple[NDArray[Any], NDArray[np.uint8]]  # A survey's samples and `has_missing`.


@dataclass(frozen=True)
class Bins:
    """A value's bin is the number of its feature's edges that are below it."""

    edges: NDArray[np.float64]
    starts: NDArray[np.int64]  # Feature f has edges[starts[f] : starts[f + 1]].
    median_bins: NDArray[np.int64]
    has_missing: NDArray[np.uint8]

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.starts) + 1

    def thresholds(self, features: NDArray[Any], bins: NDArray[Any]) -> NDArray[np.float64]:
        """The largest value of each given bin; the last bin's is infinite."""
        positions = self.starts[features] + bins
        inside = positions < self.starts[features + 1]
        values = np.full(len(positions), np.inf)
        values[inside] = self.edges[positions[inside]]
        return values


class _Survey(Bundle):
    places: NDArray[np.int64]
    n_rows: int
    sampled_rows: NDArray[np.int64]
    samples: NDArray[Any]  # A row per feature: its sampled values, then its least and greatest.
    has_missing: NDArray[np.uint8]
    chunk: NDArray[np.float64]


class _Cutting(Bundle):
    values: NDArray[np.float64]  # Each feature's sample in order, missing values last.
    starts: NDArray[np.int64]
    unlisted_zeros: NDArray[np.int64]
    max_bins: int
    edges: NDArray[np.float64]  # Each feature's in turn.
    n_edges: NDArray[np.int64]
    median_bins: NDArray[np.int64]
    distinct: NDArray[np.float64]
    counts: NDArray[np.int32]


def fit_bins(features: Features, max_bins: int, n_threads: int = 1, share: Share = ALONE) -> Bins:
    """Give every distinct value its own bin or, if they are too many, bins of equal size."""
    n_rows = len(features[0]) if isinstance(features, list) else features.shape[0]
    rows = _draw_rows(n_rows, share)
    if isinstance(features, list):
        parts: list[tuple[NDArray[Any], ...]] = []

        def cut(group: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
            return _cut_dense(group, n_rows, rows, max_bins, share)

        for _, blocks in in_memory(features):
            places = locate_columns(blocks)
            # Processes must keep in step.
            n_used = 1 if share.peers or n_rows * len(places) < _SHARED_CELLS else n_threads
            n_groups = min(len(places), n_used * -(-len(places) // (n_used * _GROUP)))
            parts += _map(cut, np.array_split(places, n_groups), n_used)
        edges, n_edges, median_bins, has_missing = map(np.concatenate, zip(*parts, strict=True))
    else:
        edges, n_edges, median_bins, has_missing = _cut_sparse(features, rows, max_bins)
    return Bins(edges, np.concatenate([[0], np.cumsum(n_edges)]), median_bins, has_missing)


def _map(function: Callable[[Any], Any], items: list[Any], n_threads: int) -> list[Any]:
    if n_threads == 1:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


def _draw_rows(n_rows: int, share: Share) -> NDArray[np.int64]:
    n_all = share.count(n_rows)
    wanted = np.clip(n_all // 16, *_SAMPLE_ROWS)
    if n_all <= wanted:
        return np.arange(n_rows)
    return np.flatnonzero(share.uniforms(0, _SAMPLING, n_rows) < wanted / n_all)


def _cut_dense(
    places: NDArray[np.int64], n_rows: int, rows: NDArray[np.int64], max_bins: int, share: Share
) -> tuple[NDArray[Any], ...]:
    width, size = len(places), len(rows) + 2
    samples = np.full((width, size), np.nan)
    survey = _Survey(places, n_rows, rows, samples, np.zeros(width, np.uint8), np.empty(_CHUNK))
    _survey(survey)
    own = samples.astype(np.float32) if places[:, -1].max() == 4 else samples  # It sorts faster.
    whole, has_missing = share.combine((own, survey.has_missing), _merge_samples)
    whole.sort()
    samples = samples if whole.shape == samples.shape else np.empty(whole.shape)
    samples[:] = whole
    starts, no_zeros = np.arange(width + 1) * whole.shape[1], np.zeros(width, np.int64)
    return *_cut(samples.ravel(), starts, no_zeros, max_bins), has_missing


def _merge_samples(first: _Sampled, second: _Sampled) -> _Sampled:
    one, other = first[0], second[0]
    extremes = np.fmin(one[:, -2], other[:, -2]), np.fmax(one[:, -1], other[:, -1])
    return np.column_stack([one[:, :-2], other[:, :-2], *extremes]), first[1] | second[1]


def _cut_sparse(matrix: Any, rows: NDArray[np.int64], max_bins: int) -> tuple[NDArray[Any], ...]:
    whole = matrix.tocsc()
    sample = whole if len(rows) == whole.shape[0] else matrix[rows].tocsc()
    is_filled = np.diff(whole.indptr) > 0
    extremes = [ends.toarray().ravel()[is_filled] for ends in (whole.nanmin(0), whole.nanmax(0))]
    places = np.repeat(sample.indptr[1:][is_filled], 2)
    values = np.insert(sample.data, places, np.column_stack(extremes).ravel())
    starts = np.append(0, np.cumsum(np.diff(sample.indptr) + 2 * is_filled, dtype=np.int64))
    for start, end in zip(starts[:-1][is_filled], starts[1:][is_filled], strict=True):
        values[start:end].sort()  # Many times as fast as one sort on two keys.
    has_missing = np.zeros(matrix.shape[1], np.uint8)
    has_missing[matrix.indices[np.isnan(matrix.data)]] = 1
    zeros = len(rows) + 2 - np.diff(starts)
    return *_cut(values.astype(np.float64), starts, zeros, max_bins), has_missing


def _cut(
    values: NDArray[np.float64], starts: NDArray[np.int64], zeros: NDArray[np.int64], max_bins: int
) -> tuple[NDArray[Any], ...]:
    edges = np.empty(min(len(values), len(zeros) * (max_bins - 1)))
    n_edges, medians = np.zeros((2, len(zeros)), np.int64)
    room = int(np.diff(starts).max()) + 1
    distinct, counts = np.empty(room), np.empty(room, np.int32)
    work = _Cutting(values, starts, zeros, max_bins, edges, n_edges, medians, distinct, counts)
    _place_edges(work)
    return edges[: n_edges.sum()], n_edges, medians


@inlined
def _widen(extremes: Any, chunk: Any, n_values: int) -> bool:
    """Take a chunk's values into a least and a greatest, or NaNs; say if any value is missing."""
    for row in range(n_values, n_values + -n_values % _LANES):
        chunk[row] = chunk[0]
    lows = highs = repeat(chunk, -np.inf, _LANES)  # The first are negated.
    present = lows == lows
    for start in range(0, n_values, _LANES):
        values = load(chunk, start, _LANES)
        lows, highs = (
            where(0.0 - values > lows, 0.0 - values, lows),
            where(values > highs, values, highs),
        )
        present &= values == values
    least, greatest = -largest(lows), largest(highs)
    if least <= greatest:
        extremes[0] = extremes[0] if extremes[0] < least else least
        extremes[1] = extremes[1] if extremes[1] > greatest else greatest
    return bool(mask_bits(present) + 1 < 1 << _LANES)


@entry
def _survey(survey: _Survey) -> None:
    """Copy out the sample, with each feature's extremes: a rare flag then keeps its own bin."""
    rows, first = survey.sampled_rows, 0
    for start in range(0, survey.n_rows, _CHUNK):
        chunk = survey.chunk[: min(_CHUNK, survey.n_rows - start)]
        last = first
        while last < len(rows) and rows[last] < start + _CHUNK:
            last += 1
        for feature in range(len(survey.places)):
            read_column(survey.places[feature], start, chunk)
            sample = survey.samples[feature]
            for position in range(first, last):
                sample[position] = chunk[rows[position] - start]
            survey.has_missing[feature] |= _widen(sample[len(rows) :], survey.chunk, len(chunk))
        first = last


@entry
def _place_edges(work: _Cutting) -> None:
    distinct, counts, edges = work.distinct, work.counts, work.edges
    for feature in range(len(work.n_edges)):
        sample = work.values[work.starts[feature] : work.starts[feature + 1]]
        n_distinct = _tally(sample, work.unlisted_zeros[feature], distinct, counts)
        # A frequent value counts as one full bin, which leaves the other bins to the rest.
        n_values = 0
        for position in range(n_distinct):
            n_values += counts[position]
        full, mass = n_values, n_values
        for _ in range(4):
            full = max(1, mass // work.max_bins, n_values // (8 * work.max_bins))
            mass = 0
            for position in range(n_distinct):
                mass += min(counts[position], full)
        n_edges, filled, seen = 0, 0, 0
        for position in range(n_distinct - 1):
            filled += min(counts[position], full)
            seen += counts[position]
            bins_left = work.max_bins - n_edges
            if bins_left > 1 and (
                n_distinct - position <= bins_left
                or max(counts[position], counts[position + 1]) > full
                or (filled >= full and filled * bins_left >= mass)
            ):
                below, above = distinct[position], distinct[position + 1]
                middle = below / 2 + above / 2
                edges[n_edges] = (middle if below <= middle < above else below) + 0.0  # Not −0.
                n_edges, mass, filled = n_edges + 1, mass - filled, 0
                if 2 * seen < n_values:
                    work.median_bins[feature] = n_edges
        work.n_edges[feature], edges = n_edges, edges[n_edges:]


@kernel
def _tally(
    sample: NDArray[np.float64], zeros: int, distinct: NDArray[np.float64], counts: NDArray[Any]
) -> int:
    """List a sorted sample's distinct values with their counts, and return how many there are."""
    n_distinct, position = 0, 0
    while True:
        value = sample[position] if position < len(sample) else np.nan
        if zeros and not value < 0.0:
            value, count, zeros = 0.0, zeros, 0
        elif value == value:
            count, position = 1, position + 1
        else:
            return n_distinct
        if n_distinct and distinct[n_distinct - 1] == value:
            counts[n_distinct - 1] += count
        else:
            distinct[n_distinct], counts[n_distinct] = value, count
            n_distinct += 1
