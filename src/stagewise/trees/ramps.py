"""The bounded, standardised features that linear leaves have slopes in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.columns import locate_columns, read_column
from stagewise.data import Features
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, kernel

MOST_RAMPS = 7
# A ramp is (feature − centre) / scale, held between its limits, and 0 where the feature is missing.
RAMP = np.dtype(
    [("feature", "<i8"), ("centre", "<f8"), ("scale", "<f8"), ("least", "<f8"), ("greatest", "<f8")]
)
NO_RAMPS = np.zeros(0, RAMP)


class _Ramping(Bundle):
    ramps: NDArray[np.void]
    places: NDArray[np.int64]
    values: NDArray[np.float64]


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
