"""Where each feature's codes and histogram bins live.

A field is a feature that can be split. Fields are stored and searched in panels, which are the
pieces that threads share out.
"""

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.bins import Bins
from stagewise.native.bundle import Bundle

VECTOR = 8  # Histograms are padded to this many bins, so that loops over them have no remainder.
LANE_PITCH = 256 + VECTOR  # At 256, the first bins of all lanes would compete for one cache set.
PASS_LANES = 16  # Their tallies fill the first-level cache.
_MOST_LANES, _SHORT_LANES = 32, 28  # The second number's short tallies fill it.
_FEW_ROWS = 8192  # Up to here, handing rows to another core costs less than handing histograms.
_FEWEST_LANES = 4  # That repay reading a row.
_FEWEST_SPARSE_PANELS = 8
_SPARSE_PANEL_BINS = (
    12_000  # With its tally and its sibling, a piece stays in the second-level cache.
)

FIELD = np.dtype(
    [
        ("feature", "i8"),
        ("n_bins", "i8"),  # Missing values come after these.
        ("median_bin", "i8"),
        ("start", "i8"),  # Of its bins in a node's histogram.
        ("size", "i8"),
        ("source", "i8"),  # Of its bins in a worker's tally of the panel.
        ("lane", "i8"),  # The byte of the panel's row that holds it,
        ("stride", "i8"),  # as the digit of this place value
        ("radix", "i8"),  # and base.
        ("shared", "i8"),  # How many values the byte takes, or 0 if the field has it alone.
    ]
)


class Fields(Bundle):
    """The layout that all shards of a table have in common."""

    table: NDArray[np.void]
    panel_starts: NDArray[np.int64]
    n_lanes: int  # Bytes in a panel's row; 0 for sparse data.
    histogram_size: int
    tally_size: int

    @property
    def n_panels(self) -> int:
        return len(self.panel_starts) - 1


def arrange_sparse(bins: Bins, values_per_row: int = 0, padding: int = VECTOR) -> Fields:
    """Each panel costs a visit to every row, so a row should have a few values in each."""
    table = _splittable(bins, padding)
    ends = _place(table)
    n_panels = max(_FEWEST_SPARSE_PANELS, min(ends // _SPARSE_PANEL_BINS, values_per_row // 2))
    panels = table["start"] * n_panels // max(ends, 1)
    starts = np.append(np.flatnonzero(np.diff(panels, prepend=-1)), len(table))
    table["source"] = table["start"] - np.repeat(table["start"][starts[:-1]], np.diff(starts))
    return Fields(table, starts, 0, ends, int((table["source"] + table["size"]).max()))


def arrange_dense(
    bins: Bins, n_rows: int, n_threads: int, max_leaves: int = 64, padding: int = VECTOR
) -> Fields:
    """Few-valued fields share a byte, so that one histogram update serves them all."""
    table = _splittable(bins, padding)
    # Taking a shared byte's tally apart costs its size at every node: small leaves share less.
    lanes, sizes = _share_lanes(table, capacity=min(256, n_rows // max(max_leaves, 48)))
    table["shared"] = np.where(sizes[lanes] > table["radix"], sizes[lanes], 0)
    n_panels = -(-len(sizes) // (_SHORT_LANES if len(sizes) > 2 * _MOST_LANES else _MOST_LANES))
    if n_panels > n_threads or (n_rows <= _FEW_ROWS and len(sizes) >= _FEWEST_LANES * n_threads):
        # Threads that keep to their own panels never hand a histogram to another core.
        n_panels += -n_panels % n_threads
    n_lanes = -(-len(sizes) // n_panels)
    table["lane"] = lanes % n_lanes
    table = table[np.lexsort((table["stride"], lanes))]
    starts = np.append(np.searchsorted(np.sort(lanes), range(0, len(sizes), n_lanes)), len(table))
    # A field that shares its lane is taken apart in a spare lane, past the row's padding.
    table["source"] = np.where(table["shared"], n_lanes + 1, table["lane"]) * LANE_PITCH
    return Fields(table, starts, n_lanes, _place(table), (n_lanes + 2) * LANE_PITCH)


def _splittable(bins: Bins, padding: int) -> NDArray[np.void]:
    radix = bins.counts + bins.has_missing
    # With nothing to split on, one constant field lets trees be grown as usual: as single leaves.
    features = np.flatnonzero(radix > 1) if radix.max() > 1 else np.zeros(1, np.int64)
    table = np.zeros(len(features), FIELD)
    table["feature"], table["radix"] = features, radix[features]
    table["n_bins"], table["median_bin"] = bins.counts[features], bins.median_bins[features]
    table["size"] = (table["n_bins"] // padding + 1) * padding
    return table


def _place(table: NDArray[np.void]) -> int:
    table["start"] = np.cumsum(table["size"]) - table["size"]
    return int(table["size"].sum())


def _share_lanes(table: NDArray[np.void], capacity: int) -> tuple[NDArray[np.int64], ...]:
    """Fill in strides; return each field's lane and each lane's number of values."""
    lanes, sizes, radixes = np.empty(len(table), np.int64), [0], table["radix"].tolist()
    strides = table["stride"]
    for field in np.argsort(radixes, kind="stable").tolist():
        if not 0 < sizes[-1] * radixes[field] <= capacity:
            sizes.append(1)
        lanes[field], strides[field] = len(sizes) - 2, sizes[-1]
        sizes[-1] *= radixes[field]
    return lanes, np.array(sizes[1:])
