"""A fitted model's methods on each partition of a Dask collection."""

import copy
import numbers
import uuid
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from stagewise.cluster.parts import joined, known_lengths, parts_of, recut
from stagewise.data.matching import match_columns
from stagewise.data.table import FrameTable

_BY_ROW = "X", "y", "offset", "sample_weight"


class _Call:
    """A method with its options. It is sent to each worker once, and not with every partition."""

    def __init__(self, model: Any, method: str, options: dict[str, Any]) -> None:
        self._model, self._method, self._options = copy.copy(model), method, options
        self._model.n_jobs = model.n_jobs or 1  # Dask runs partitions side by side.

    def run(self, rows: dict[str, Any], if_empty: Any = None) -> Any:
        if len({len(part) for part in rows.values()}) > 1:
            raise ValueError(f"the partitions of {' and '.join(rows)} differ in length")
        if not len(rows["X"]):
            return if_empty
        return getattr(self._model, self._method)(**rows, **self._options)


def lazily(model: Any, method: str, arguments: dict[str, Any]) -> Any:
    """A Dask array of the method's results, or a tuple of them if it gives a tuple."""
    call, rows = _prepare(model, method, arguments)
    # One made-up row checks the options, and shows the result's type.
    trial: dict[str, Any] = {"X": np.full((1, model.n_features_in_), np.nan)}
    if "y" in rows:
        trial["y"] = model.classes_[:1]
    if "offset" in rows:
        trial["offset"] = np.zeros((1, len(model._fitted.ensemble.base)))
    example = call.run(trial)
    is_tuple = isinstance(example, tuple)
    empties = tuple(array[:0] for array in (example if is_tuple else [example]))
    results = _tasks(call, rows, empties if is_tuple else empties[0])
    lengths: Sequence[float] = known_lengths(rows["X"]) or [np.nan] * len(results)
    arrays = []
    for position, empty in enumerate(empties):
        blocks = [
            da.from_delayed(
                result[position] if is_tuple else result, (length, *empty.shape[1:]), meta=empty
            )
            for result, length in zip(results, lengths, strict=True)
        ]
        arrays.append(da.concatenate(blocks))
    return tuple(arrays) if is_tuple else arrays[0]


def collected(model: Any, method: str, arguments: dict[str, Any]) -> tuple[Any, ...]:
    """The vectors that the method gives, for all rows. One that is None stays None."""
    results = dask.compute(*_tasks(*_prepare(model, method, arguments), None))
    by_vector = list(zip(*filter(None, results), strict=True))
    if not by_vector:
        raise ValueError("X has no rows.")
    return tuple(None if parts[0] is None else joined(parts) for parts in by_vector)


def _prepare(model: Any, method: str, arguments: dict[str, Any]) -> tuple[_Call, dict[str, Any]]:
    rows = {
        name: arguments.pop(name)
        for name in _BY_ROW
        if not isinstance(arguments.get(name), numbers.Real | None)
    }
    X, schema = rows["X"], model.schema_
    parts_of(X, "X")
    labels = list(X.columns) if hasattr(X, "columns") else None
    header = FrameTable((0, X.shape[1]), labels, lambda _: NotImplemented)
    match_columns(schema.names, schema.n_columns, header)
    return _Call(model, method, arguments), rows


def _task(function: Any, *arguments: Any) -> Any:
    return dask.delayed(function)(*arguments)


def _tasks(call: _Call, rows: dict[str, Any], if_empty: Any) -> list[Any]:
    parts = {name: parts_of(value, name) for name, value in rows.items()}
    lengths = {name: known_lengths(value) for name, value in rows.items()}
    # Partitions of unknown length are taken to match if they are as many, and checked when run.
    unmatched = [
        name
        for name in rows
        if len(parts[name]) != len(parts["X"]) or lengths[name] or lengths["X"]
    ]
    if unmatched:
        unknown = [name for name in {"X", *unmatched} if lengths[name] is None]
        counting = {name: list(map(dask.delayed(len), parts[name])) for name in unknown}
        lengths |= dask.compute(counting)[0] if counting else {}
    for name in unmatched:
        own, wanted = lengths[name] or [], lengths["X"] or []
        parts[name] = recut(name, parts[name], own, wanted, _task)
    sent = dask.delayed(call, name=f"stagewise-model-{uuid.uuid4().hex}", traverse=False)
    run = dask.delayed(_Call.run)
    together = zip(*parts.values(), strict=True)
    return [run(sent, dict(zip(parts, own, strict=True)), if_empty) for own in together]
