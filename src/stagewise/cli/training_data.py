"""Read a training file and divide its columns by their roles."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stagewise.cli.labelled import counting_in_file, drop_unlabelled, with_events
from stagewise.cli.options import FileOptions
from stagewise.cli.record import TrainingRecord
from stagewise.cli.settings import ColumnRoles, Task
from stagewise.cli.tables.columns import Kind, Request, Source, find_columns, split_lists
from stagewise.cli.tables.reading import open_table
from stagewise.cli.terminal import listed, say
from stagewise.data import as_numbers, as_weights, encode_labels, group_codes
from stagewise.data.labels import MAX_CLASSES
from stagewise.wording import counted

Array = NDArray[Any]
_FEW_GRADES = 20
_TARGET_KINDS = {
    None: Kind.DETECT,
    Task.REGRESSION: Kind.NUMBER,
    Task.RANKING: Kind.NUMBER,
    Task.CLASSIFICATION: Kind.CATEGORY,
}


@dataclass(frozen=True)
class TrainingData:
    inputs: Any
    """An Arrow table, or a folder's table that has not been read."""
    places: Array
    """Each row's place in the file, where some may have had no target."""
    task: Task
    truth: Array
    """The target's values, times beside events, or each row's position in ``classes``."""
    classes: Array | None
    weights: Array | None
    groups: Array | None
    times: Array | None
    """Each row's rank in time."""
    categorical: list[str]
    unused: dict[str, str]
    """The role of each column that is not an input."""
    record: TrainingRecord
    on_cluster: bool = False
    originals: Array | None = None
    """If a class was oversampled, the first row that each is a copy of."""


def read_training_data(
    path: Path, roles: ColumnRoles, options: FileOptions, on_cluster: bool = False
) -> TrainingData:
    if roles.group is not None and roles.time is not None:
        raise ValueError("Give --group or --time, not both: each decides which rows are held out.")
    named = [
        roles.target,
        roles.weight,
        roles.group,
        roles.time,
        roles.event,
        *(roles.ignore or ()),
    ]
    folder = _open_folder(path) if on_cluster or path.is_dir() else None
    expected = [name for name in named if name]
    with nullcontext(folder) if folder else open_table(path, options, expected) as source:
        [target] = find_columns(source, [roles.target])
        weight, group, time, event = (
            None if name is None else find_columns(source, [name])[0]
            for name in (roles.weight, roles.group, roles.time, roles.event)
        )
        ignored, categorical, numeric = (
            find_columns(source, split_lists(source, names))
            for names in (roles.ignore, roles.categorical, roles.numeric)
        )
        unused = _unused_columns(ignored, target=target, weight=weight, group=group, event=event)
        inputs = [name for name in source.names if name not in unused]
        if not inputs:
            raise ValueError(f"The file has no column to learn from beside {listed(list(unused))}.")

        kinds = dict.fromkeys([*inputs, *filter(None, [time])], Kind.DETECT)
        kinds[target] = _TARGET_KINDS[roles.task]
        kinds |= {name: Kind.CATEGORY for name in categorical if name in kinds}
        kinds |= {name: Kind.NUMBER for name in numeric if name in kinds}
        kinds |= {name: Kind.NUMBER for name in (weight, event) if name}
        kinds |= {group: Kind.TEXT} if group else {}
        if folder:  # Only the columns with a role are read now.
            _refuse_nested(folder.schema.empty_table().select(inputs))
            kinds = {name: kinds[name] for name in (target, weight, group, time, event) if name}
        table = _read(source, kinds, numeric)

    table, places = drop_unlabelled(table, table[target], target)
    n_rows = len(table)
    say(f"Read {counted(n_rows, 'row')} and {counted(len(source.names), 'column')} from {path}.")
    if not source.has_header:
        say(f"The file has no header, so they are named column1 to {source.names[-1]}.")
    task = roles.task or (Task.CLASSIFICATION if target in categorical else None)
    with counting_in_file(places):
        task, classes, truth = _read_target(table[target], target, task)
        return TrainingData(
            folder.table(inputs, numeric).take(places) if folder else table.select(inputs),
            places,
            task,
            with_events(truth, table[event], event) if event else truth,
            classes,
            as_weights(table[weight], f"Column {weight!r}", n_rows) if weight else None,
            group_codes(table[group], f"Column {group!r}", n_rows) if group else None,
            _time_ranks(table[time], time) if time else None,
            [name for name in categorical if name not in unused],
            unused,
            TrainingRecord(
                target,
                weight,
                source.names,
                source.has_header,
                source.conventions,
                group=group,
                event=event,
            ),
            on_cluster,
        )


def _open_folder(path: Path) -> Any:
    from stagewise.cli.tables.folder import FolderSource

    return FolderSource(path)


def _refuse_nested(table: pa.Table) -> None:
    for field in table.schema:
        if pa.types.is_nested(field.type):
            raise ValueError(f"Column {field.name!r} holds lists or records; give it to --ignore.")


def _unused_columns(ignored: list[str], **by_role: str | None) -> dict[str, str]:
    unused = dict.fromkeys(ignored, "ignored")
    for role, name in by_role.items():
        if name is not None:
            if unused.get(name, "ignored") != "ignored":
                raise ValueError(f"Column {name!r} cannot be both {unused[name]} and {role}.")
            unused[name] = role
    return unused


def _read(source: Source, kinds: dict[str, Kind], numeric: list[str]) -> pa.Table:
    table = pa.concat_tables(source.read([Request(name, kind) for name, kind in kinds.items()]))
    _refuse_nested(table)
    for name in set(numeric).intersection(kinds):
        if not pa.types.is_primitive(table[name].type):  # A Parquet column declared as text.
            numbers = _cast(table[name], pa.float64(), f"Column {name!r} is not all numbers")
            table = table.set_column(table.column_names.index(name), name, numbers)
    return table


def _cast(column: pa.ChunkedArray, to: pa.DataType, complaint: str) -> pa.ChunkedArray:
    try:
        return column.cast(to)
    except pa.ArrowException as error:
        raise ValueError(f"{complaint}: {error}.") from error


def _is_number(column: pa.ChunkedArray) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(column.type) for test in tests)


def _read_target(
    column: pa.ChunkedArray, name: str, task: Task | None
) -> tuple[Task, Array | None, Array]:
    """Choose the task, say why, and give it with the classes (if any) and each row's truth."""
    subject = f"Column {name!r}"
    n_values = len(pc.unique(column))
    if n_values == 1 and task is not Task.REGRESSION:
        raise ValueError(f"{subject} is {column[0].as_py()!r} in every row; it needs two values.")
    reason = "as asked"
    if task is None:
        if pa.types.is_temporal(column.type):
            raise ValueError(f"{subject} holds dates or times; make it a number to predict it.")
        task = Task.REGRESSION if _is_number(column) and n_values > 2 else Task.CLASSIFICATION
        noun = "number" if _is_number(column) else "label"
        reason = f"because {name!r} has {counted(n_values, f'distinct {noun}')}"
        reason += " (--task chooses otherwise)" if _is_number(column) else ""

    if task is not Task.CLASSIFICATION:
        values = as_numbers(column, subject, len(column))
        say(f"Task: {task}, {reason}.")
        return task, None, values
    if n_values > MAX_CLASSES:
        raise ValueError(
            f"{subject} has {n_values:,} distinct values, but the limit is {MAX_CLASSES:,} classes."
        )
    if _is_number(column) and not pa.types.is_integer(column.type):
        as_numbers(column, subject, len(column))  # Refuses infinity.
        try:
            column = column.cast(pa.int64())
        except pa.ArrowInvalid:  # Grades such as 2.5 are names of classes here.
            if n_values > max(_FEW_GRADES, len(column) / 2):
                raise ValueError(
                    f"{subject} is continuous, with {n_values:,} values in "
                    f"{counted(len(column), 'row')}; give --task regression."
                ) from None
            column = column.cast(pa.string())
    classes, codes = encode_labels(column)
    say(f"Task: classification, {reason}. The classes are {listed(classes.tolist())}.")
    return task, classes, codes


def _time_ranks(column: pa.ChunkedArray, name: str) -> Array:
    if not (_is_number(column) or pa.types.is_temporal(column.type)):
        column = _cast(column, pa.timestamp("ns"), f"--time needs dates or numbers in {name!r}")
    return np.asarray(group_codes(column, f"Column {name!r}", len(column)))
