"""Finding columns by name or position."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from stagewise.data.column import Array
from stagewise.data.table import Table

_NAMES_SHOWN = 10


def match_columns(names: list[str] | None, n_columns: int, table: Table) -> Array:
    """Where each training column is in a new table: by name if both have names."""
    labels = table.labels
    if labels is not None and labels != names:
        wanted = names or list(map(str, range(n_columns)))
        both_named = names is not None and table.names is not None
        # Numbered columns count as named only when they are the same numbers in another order.
        if both_named or sorted(wanted) == sorted(labels):
            return _match_names(wanted, labels)
    if table.n_columns != n_columns:
        raise ValueError(
            f"X has {table.n_columns} features, but stagewise is expecting {n_columns} features "
            "as input: the columns that the model was fitted on."
        )
    return np.arange(n_columns)


def categorical_positions(categorical: Any, table: Table) -> set[int]:
    """The columns that the `categorical` option lists."""
    if categorical is None:
        return set()
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        categorical = [categorical]
    by_name = _positions_by_name(table.labels or [])
    positions: set[int] = set()
    for key in categorical:
        if isinstance(key, str):
            if key not in by_name:
                raise ValueError(f"categorical lists {key!r}, but X has no column of that name.")
            positions.update(by_name[key])
        elif isinstance(key, int | np.integer) and not isinstance(key, bool):
            if not 0 <= key < table.n_columns:
                raise ValueError(
                    f"categorical lists position {key}, but the columns of X are numbered "
                    f"0 to {table.n_columns - 1}."
                )
            positions.add(int(key))
        else:
            raise TypeError(f"categorical must list column names or positions, not {key!r}.")
    return positions


def _positions_by_name(names: list[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def _match_names(wanted: list[str], offered: list[str]) -> Array:
    """Columns that share a name are matched in their order."""
    targets, sources = _positions_by_name(wanted), _positions_by_name(offered)
    if absent := [repr(name) for name in targets if name not in sources]:
        more = f" and {len(absent) - _NAMES_SHOWN} more" if len(absent) > _NAMES_SHOWN else ""
        listed = ", ".join(absent[:_NAMES_SHOWN]) + more
        raise ValueError(f"X is missing columns that the model was fitted on: {listed}.")
    positions = np.empty(len(wanted), np.intp)
    for name, places in targets.items():
        if len(sources[name]) != len(places):
            raise ValueError(
                f"X has {len(sources[name])} column(s) named {name!r}, "
                f"but the model was fitted on {len(places)}."
            )
        positions[places] = sources[name]
    return positions
