"""Checked access to saved state, which may be damaged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from stagewise.data.column import Array

State: TypeAlias = tuple[dict[str, Any], dict[str, Array]]
T = TypeVar("T")


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"damaged state: invalid {what}")


def saved_field(header: Any, key: str, cls: type[T]) -> T:
    require(isinstance(header, dict) and type(header.get(key)) is cls, key)
    value: T = header[key]
    return value


def saved_list(header: Any, key: str, cls: type[T]) -> list[T]:
    items = saved_field(header, key, list)
    require(set(map(type, items)) <= {cls}, key)
    return items


def saved_array(arrays: Mapping[str, Array], key: str, dtype: Any, ndim: int) -> Array:
    array = arrays.get(key)
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == ndim, key)
    return arrays[key]
