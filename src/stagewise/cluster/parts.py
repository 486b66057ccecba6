"""Dask collections as lists of parts, with every argument's rows cut like those of X."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from stagewise.data.readers import is_dask, is_instance


def parts_of(value: Any, name: str) -> list[Any]:
    """A collection's partitions as delayed values. Anything else is its own only part."""
    if not is_dask(value):
        is_foreign = hasattr(value, "__array__") and not hasattr(value, "iloc")
        return [np.asanyarray(value) if is_foreign else value]
    meta: Any = getattr(value, "_meta", None)
    if not (isinstance(meta, np.ndarray) or is_instance(meta, "pandas", "DataFrame", "Series")):
        raise TypeError(
            f"on a cluster, {name} must be a Dask array of dense NumPy blocks or a Dask dataframe "
            f"of pandas partitions, not {type(value if meta is None else meta).__name__}"
        )
    if meta.ndim not in ((2,) if name.startswith("X") else (1, 2)):
        raise ValueError(f"{name} cannot have {meta.ndim} dimension(s)")
    if isinstance(meta, np.ndarray) and meta.ndim == 2 and value.numblocks[1] > 1:
        value = value.rechunk({1: -1})
    # Optimised apart, X and y could each repeat a shuffle, and end in different orders.
    parts = value.to_delayed(optimize_graph=False)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def known_lengths(value: Any) -> list[int] | None:
    """The rows in each part, if that takes no computing."""
    if not is_dask(value):
        return [len(value)]
    lengths: Any = value.chunks[0] if isinstance(value._meta, np.ndarray) else [np.nan]
    return None if np.isnan(lengths).any() else list(lengths)


def recut(
    name: str, parts: list[Any], lengths: list[int], wanted: list[int], call: Callable[..., Any]
) -> list[Any]:
    """Parts of the `wanted` lengths. `call(function, *arguments)` makes a task."""
    if sum(lengths) != sum(wanted):
        raise ValueError(f"{name} has {sum(lengths):,} rows, but X has {sum(wanted):,}.")
    if lengths == wanted:
        return parts
    starts, found = np.cumsum([0, *lengths]).tolist(), []
    for start, end in pairwise(np.cumsum([0, *wanted]).tolist()):
        if not is_dask(parts[0]) and not is_instance(parts[0], "distributed", "Future"):
            found.append(rows_of(parts[0], start, end))
            continue
        first = min(int(np.searchsorted(starts, start, "right")), len(parts)) - 1
        sources = range(first, max(first + 1, int(np.searchsorted(starts, end))))
        cuts = [
            call(rows_of, parts[i], max(start - starts[i], 0), end - starts[i]) for i in sources
        ]
        found.append(call(joined, cuts))
    return found


def rows_of(part: Any, start: int, end: int) -> Any:
    return getattr(part, "iloc", part)[start:end]


def joined(parts: Sequence[Any]) -> Any:
    """The parts one after another, as computing their collection would give them."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list | tuple | range):
        return list(chain.from_iterable(parts))
    if isinstance(parts[0], np.ndarray):
        is_masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
        return (np.ma if is_masked else np).concatenate(parts)
    from dask.dataframe.dispatch import concat

    return concat(list(parts), uniform=True)
