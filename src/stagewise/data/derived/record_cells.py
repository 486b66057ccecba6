"""Copy a record's values to a row of cells, in a kernel that holds the interpreter lock."""

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.machine import call_task, read_at
from stagewise.native.python import (
    TYPE_OFFSET,
    bytes_address,
    from_float,
    from_int,
    get_item,
    has_failed,
    let_go,
    list_item,
    stored_item,
)
from stagewise.native.team import Job

# `name` and `reader` are addresses of objects. `reader[value]` is the bytes of `width` cells.
FIELD = np.dtype([(name, "i8") for name in ("name", "reader", "width", "is_number", "is_dict")])


class RecordScoring(Bundle):
    fields: NDArray[np.void]
    holder: int  # The address of a list, whose first item is the record.
    cells: NDArray[np.float64]
    then: Job  # Scores that one row.
    float_type: int = id(float)
    int_type: int = id(int)


@entry
def score_record(work: RecordScoring) -> None:
    """Stops at the first value that cannot be read, with an exception set."""
    record, cells = list_item(work.holder, 0), work.cells
    for index in range(len(work.fields)):
        field = work.fields[index]
        value = get_item(record, field.name)
        if not value:
            return
        kind = read_at(value + TYPE_OFFSET, np.int64) if field.is_number else 0
        if kind == work.float_type or kind == work.int_type:
            cells[0] = from_float(value) if kind == work.float_type else from_int(value)
            is_read = cells[0] != -1.0 or not has_failed()
        else:
            stored = stored_item(field.reader, value) if field.is_dict else 0
            packed = stored if stored or has_failed() else get_item(field.reader, value)
            is_read = packed != 0
            if is_read:
                address = bytes_address(packed)
                for cell in range(field.width):
                    cells[cell] = read_at(address + 8 * cell, np.float64)
                if not stored:
                    let_go(packed)
        let_go(value)
        if not is_read:
            return
        cells = cells[field.width :]
    call_task(work.then.function, work.then.work, 1, 0)
