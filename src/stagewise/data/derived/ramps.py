"""The bounded, standardised features: what linear leaves and derived features are made of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.state import require
from stagewise.data.table import Features
from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns, read_column, read_value
from stagewise.native.jit import entry, kernel

MOST_RAMPS = 7
# A ramp is (feature − centre) / scale, held between its limits, and 0 where the feature is missing.
RAMP = np.dtype(
    [("feature", "<i8"), ("centre", "<f8"), ("scale", "<f8"), ("least", "<f8"), ("greatest", "<f8")]
)
NO_RAMPS = np.zeros(0, RAMP)
_TAIL = 0.005
_LARGEST = 1e300  # Differences of such values cannot overflow.


class _Ramping(Bundle):
    ramps: NDArray[np.void]
    places: NDArray[np.int64]
    values: NDArray[np.float64]


def fit_ramp(feature: int, sample: NDArray[np.float64], reach: float) -> tuple[Any, ...] | None:
    """A ramp that does not depend on the feature's origin or unit; None for a constant.

    Its limits lie beyond the bulk of the sample by at most `reach` times the bulk's width.
    """
    values = np.sort(sample).astype(np.float64)
    values = values[np.abs(values) < _LARGEST]
    if not len(values) or values[0] == values[-1]:
        return None
    n_outside = int(_TAIL * len(values))
    low, high = values[n_outside], values[-1 - n_outside]
    if low == high:  # A rare flag.
        low, high = values[0], values[-1]
    shares = np.clip(values, low - reach * (high - low), high + reach * (high - low)) - low
    shares /= high - low
    # A centre among the values keeps differences from it exact, however far the origin is.
    centre, spread = values[np.abs(shares - shares.mean() - 1e-9).argmin()], shares.std()
    centre = np.clip(centre, low, high)
    limits, scale = (
        (shares[[0, -1]] - (centre - low) / (high - low)) / spread,
        spread * (high - low),
    )
    return (feature, centre, scale, *limits) if scale > 0 else None


def check_ramps(ramps: NDArray[np.void], n_features: int) -> None:
    require(ramps.dtype == RAMP and ramps.ndim == 1, "ramps")
    require(np.all((ramps["feature"] >= 0) & (ramps["feature"] < n_features)), "ramps")
    require(all(np.all(np.abs(ramps[name]) < np.inf) for name in RAMP.names or ()), "ramps")
    require(np.all((ramps["scale"] > 0) & (ramps["least"] <= ramps["greatest"])), "ramps")


def ramp_values(ramps: NDArray[np.void], features: Features) -> NDArray[np.float64]:
    """A line of ones, then a line for each ramp."""
    blocks, used = features, ramps["feature"]
    if not isinstance(blocks, list):
        blocks, used = [blocks[:, used].toarray()], np.arange(len(ramps))
    values = np.ones((1 + len(ramps), len(blocks[0])))
    _read_ramps(_Ramping(np.ascontiguousarray(ramps), locate_columns(blocks)[used], values[1:]))
    return values


@kernel
def read_ramp(ramp: Any, place: Any, first_row: int, values: Any) -> None:
    if len(values) == 1:
        values[0] = read_value(place, first_row)
    else:
        read_column(place, first_row, values)
    centre, scale, least, greatest = ramp.centre, ramp.scale, ramp.least, ramp.greatest
    for row in range(len(values)):
        value = (values[row] - centre) / scale
        bounded = least if value < least else greatest if value > greatest else value
        values[row] = bounded if value == value else 0.0


@entry
def _read_ramps(work: _Ramping) -> None:
    for index in range(len(work.ramps)):
        read_ramp(work.ramps[index], work.places[index], 0, work.values[index])
