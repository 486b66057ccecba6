"""Argument checks for the theory package. Each names the argument and returns its clean value."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


# The built-in types come first below, as a test against an abstract one is slow.
def whole_number(name: str, value: object, minimum: int) -> int:
    """A Python integer, so that counts such as 2**200 stay exact."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)


def failure_probability(delta: object) -> float:
    value = finite_number("delta", delta)
    if not 0 < value < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1, got {delta}")
    return value


def finite_array(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers: {error}") from error
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not hold missing or infinite values")
    return array


def finite_vector(name: str, values: ArrayLike) -> Floats:
    vector = finite_array(name, values)
    require_vector(name, vector.shape)
    return vector


def require_vector(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"{name} must be a flat, non-empty list of values, got shape {shape}")


def require_one_per_row(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"{name} has {length} values, but there are {n_rows} rows")


def class_codes(codes: ArrayLike, n_rows: int, n_classes: int) -> NDArray[np.intp]:
    """Each row's class as a position from 0 to ``n_classes - 1``."""
    if type(codes) is np.ndarray and codes.dtype.kind == "i" and codes.shape == (n_rows,):
        positions = codes.astype(np.intp)
        if n_rows and positions.view(np.uintp).max() < n_classes:  # Negative ones look huge.
            return positions
    values = finite_vector("codes", codes)
    require_one_per_row("codes", len(values), n_rows)
    invalid = (values < 0) | (values >= n_classes) | (values != np.floor(values))
    if invalid.any():
        raise ValueError(
            f"codes must be class positions from 0 to {n_classes - 1}, got {values[invalid][0]:g}"
        )
    return values.astype(np.intp)
