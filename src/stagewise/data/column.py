"""One column of values, in a form that no longer depends on its container."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["number", "boolean", "date", "duration", "time", "text", "mixed", "empty"]

EXACT_INTEGERS = 2**53  # float64 tells all integers apart up to here.
_FEW_VALUES = 1024
_CHUNK_ROWS = 1 << 16
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Column:
    """Values of one kind: dates are datetime64 in UTC, durations and times are timedelta64.

    With `codes`, `values` holds levels and row i is `values[codes[i]]`, or missing for -1. Text
    and mixed columns are always coded. Without, a row is missing if NaN, NaT or set in `mask`.
    """

    kind: Kind
    values: Array
    mask: Array | None = None
    codes: Array | None = None

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def missing(self) -> Array:
        """Flag the rows without a value."""
        if self.codes is not None:
            return self.codes < 0
        gaps = np.zeros(len(self), bool) if self.mask is None else self.mask
        return gaps | np.isnan(self.values) if self.values.dtype.kind in "fmM" else gaps

    def take(self, rows: Array) -> Column:
        if self.codes is not None:
            return replace(self, codes=self.codes[rows])
        mask = None if self.mask is None else self.mask[rows]
        return Column(self.kind, self.values[rows], mask)

    def as_levels_of(self, codes: Array) -> Column:
        """The coded column whose row i is row `codes[i]` of this one."""
        if self.codes is not None:
            return replace(self, codes=recode(codes, self.codes))
        gaps = self.missing()
        if gaps.any():
            codes = recode(codes, np.where(gaps, -1, np.cumsum(~gaps) - 1))
        return Column(self.kind, self.values[~gaps], codes=codes)

    def coded(self) -> tuple[Array, Array]:
        """The levels that occur, and each row's position among them (-1 if missing)."""
        if self.codes is not None:
            used = np.zeros(len(self.values) + 1, bool)
            used[self.codes.astype(np.intp, copy=False)] = True
            used = used[:-1]
            if used.all():
                return self.values, self.codes
            return self.values[used], recode(self.codes, np.cumsum(used) - 1)
        gaps = self.missing()
        if not gaps.any():
            return _factorize(self.values)
        levels, present = _factorize(self.values[~gaps])
        codes = np.full(len(self), -1, present.dtype)
        codes[~gaps] = present
        return levels, codes

    def spread(self) -> Column:
        """The same rows without codes."""
        if self.codes is None:
            return self
        if not len(self.values):
            return empty_column(len(self))
        return Column(self.kind, self.values[self.codes], self.codes < 0)


def empty_column(n_rows: int) -> Column:
    return Column("empty", np.full(n_rows, np.nan))


def recode(codes: Array, replacements: Array, missing: int = -1) -> Array:
    """`replacements[codes]`, with `missing` where the code is -1."""
    table = np.empty(len(replacements) + 1, replacements.dtype)
    table[:-1], table[-1] = replacements, missing
    return table.take(codes)


class naming:
    """A context that says which column or argument an error is about."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, TypeError):
            raise TypeError(f"{self._subject}: {error}") from None
        if isinstance(error, (ValueError, OverflowError)):
            raise ValueError(f"{self._subject}: {error}") from None


def as_floats(values: Array, mask: Array | None = None) -> Array:
    """Native, aligned float32 or float64 with NaN under the mask, copied only if need be."""
    fits_float32 = values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2)
    floats = values.astype(np.float32 if fits_float32 else np.float64, copy=False)
    if mask is not None and mask.any():
        return np.where(mask, np.nan, floats)
    return floats if floats.flags.aligned else floats.copy()


def exceeds_float64(values: Array) -> Array:
    """For each column, whether it holds integers that float64 could confuse."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return np.zeros(values.shape[1:], bool)
    return np.asarray((values.max(0) > EXACT_INTEGERS) | (values.min(0) < -EXACT_INTEGERS))


def split_seconds(values: Array) -> tuple[Array, Array]:
    """Whole seconds and their fraction (NaN for NaT), the same whatever the time unit."""
    unit = np.datetime_data(values.dtype)[0]
    unit = unit if unit in _TICKS_PER_SECOND else "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    # In integers, because NumPy's own conversion overflows on the earliest timestamps.
    seconds, rest = np.divmod(ticks, _TICKS_PER_SECOND[unit])
    return seconds, np.where(np.isnat(values), np.nan, rest / _TICKS_PER_SECOND[unit])


def _distinct(values: Array) -> Array:
    return np.unique(values, return_counts=True)[0]  # Without counts, it imports all of numpy.ma.


def _factorize(values: Array) -> tuple[Array, Array]:
    """Sorted distinct values and codes. Few values are found without sorting the rows."""
    levels = _distinct(values[:: 1 + len(values) // _FEW_VALUES])
    codes = np.empty(len(values), np.int16)
    settled = False
    while not settled:  # A second pass is needed only if the sample missed a value.
        settled = True
        for start in range(0, len(values), _CHUNK_ROWS):
            chunk, found = values[start : start + _CHUNK_ROWS], codes[start : start + _CHUNK_ROWS]
            if len(levels) > _FEW_VALUES:
                return np.unique(values, return_inverse=True)
            if len(levels) <= 16:
                found[:] = 0
                for level in levels[1:]:
                    found += chunk >= level
            else:
                found[:] = np.searchsorted(levels[:-1], chunk)
            unknown = levels.take(found) != chunk
            if unknown.any():
                levels, settled = _distinct(np.append(levels, chunk[unknown])), False
    return levels, codes
