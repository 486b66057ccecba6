"""Read a file that has the true values, to judge a saved model on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stagewise import losses
from stagewise.cli.levels import Levels
from stagewise.cli.options import FileOptions
from stagewise.cli.serving import ServedModel
from stagewise.cli.tables.columns import Kind, Request, find_columns, has_column
from stagewise.cli.terminal import listed, note
from stagewise.data import as_numbers, as_weights, group_codes
from stagewise.wording import counted

_ROW = re.compile(r", (but|the first in) row (\d+)")


class LabelledRows(NamedTuple):
    inputs: pa.Table
    truth: NDArray[Any]
    """Values, or positions among the model's classes; one past the last is any other class."""
    weights: NDArray[np.float64] | None
    queries: NDArray[Any] | None


def with_events(times: NDArray[Any], events: pa.ChunkedArray, name: str) -> NDArray[Any]:
    """The target of a Cox model."""
    flags = as_numbers(events, f"Column {name!r}", len(times))
    if len(others := flags[(flags != 0) & (flags != 1)]):
        raise ValueError(
            f"Column {name!r} must be 1 for an event or 0 for none, not {others[0]:g}."
        )
    return np.column_stack([times, flags])


def drop_unlabelled(
    table: pa.Table, labels: pa.ChunkedArray, target: str
) -> tuple[pa.Table, NDArray[np.intp]]:
    """The rows that have a target, and their places in the file. A note counts the others."""
    has_target = pc.invert(pc.is_null(labels, nan_is_null=True))
    places = np.flatnonzero(has_target)
    count = len(table) - len(places)
    if count == len(table):
        cause = f"has no value in column {target!r}" if count else "has no rows of data"
        raise ValueError(f"The file {cause}.")
    if count:
        note(f"Left out {counted(count, 'row')} with no value for {target!r}.")
        table = table.filter(has_target)
    return table, places


@contextmanager
def counting_in_file(places: NDArray[np.intp]) -> Iterator[None]:
    """The library counts the rows that it is given from 0. Count the file's, as its reader does."""
    try:
        yield
    except ValueError as error:
        error.args = (_ROW.sub(lambda m: f", {m[1]} data row {places[int(m[2])] + 1}", str(error)),)
        raise


def read_labelled(
    served: ServedModel,
    path: Path,
    options: FileOptions,
    target: str | None,
    weight: str | None,
    *,
    group: str | None = None,
    event: str | None = None,
) -> LabelledRows:
    if served.model._fitted.has_offset:
        raise ValueError("The model was fitted with an offset, so it can be judged only in Python.")
    target = target or served.record.target
    if target is None:
        raise ValueError("The model was saved from Python, so name the true values with --target.")
    levels = None if served.classes is None else Levels(served.classes.tolist())

    with served.open(path, options, [target]) as source:
        if weight is None and served.record.weight is not None:
            if has_column(source, served.record.weight):
                weight = served.record.weight
            else:
                note(f"The file has no column {served.record.weight!r}, so rows weigh the same.")
        [target] = find_columns(source, [target])
        truths = levels.requests(target) if levels else [Request(target, Kind.NUMBER)]
        wanted = {"weight": weight, "group": group, "event": event}
        names = {
            role: find_columns(source, [name])[0]
            for role, name in wanted.items()
            if name is not None
        }
        others = [
            Request(name, Kind.TEXT if role == "group" else Kind.NUMBER)
            for role, name in names.items()
        ]

        batches = []
        for inputs, columns in served.read(source, [*truths, *others]):
            labels = levels.respell(*columns[:2]) if levels else columns[0]
            width, extras = inputs.num_columns, [labels, *columns[len(truths) :]]
            batches.append(
                pa.table([*inputs.columns, *extras], [*inputs.column_names, *[""] * len(extras)])
            )
    table = pa.concat_tables(batches)
    table, places = drop_unlabelled(table, table.column(width), target)
    labels, *rest = table.columns[width:]
    found, n_rows = dict(zip(names, rest, strict=True)), len(table)

    with counting_in_file(places):
        if levels:
            truth = _class_codes(labels, levels, target)
        else:
            read = losses.LambdaMART().read_targets if group else as_numbers
            truth = read(labels, f"Column {target!r}", n_rows)
        return LabelledRows(
            table.select(range(width)),
            with_events(truth, found["event"], names["event"]) if event else truth,
            as_weights(found["weight"], f"Column {names['weight']!r}", n_rows) if weight else None,
            group_codes(found["group"], f"Column {names['group']!r}", n_rows) if group else None,
        )


def _class_codes(labels: pa.ChunkedArray, levels: Levels, target: str) -> NDArray[Any]:
    codes = pc.index_in(labels, levels.texts)
    if codes.null_count:
        unknown = listed(pc.unique(labels.filter(codes.is_null())).to_pylist())
        if codes.null_count == len(codes):
            raise ValueError(
                f"Column {target!r} holds {unknown}, but the model's classes are "
                f"{listed(levels.texts.to_pylist())}."
            )
        note(
            f"The model never saw {unknown} in column {target!r}, so it is counted wrong on "
            f"{counted(codes.null_count, 'row')}."
        )
    return np.asarray(codes.fill_null(len(levels.texts)))
