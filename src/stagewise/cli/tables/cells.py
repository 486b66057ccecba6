"""A delimited file's cells as text, in batches that can be read again."""

from collections.abc import Iterator
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.tables.characters import may_hold
from stagewise.cli.tables.layout import Layout
from stagewise.cli.tables.splitting import NotPlain, split_plain, split_strictly
from stagewise.cli.tables.text import Text
from stagewise.cli.terminal import note
from stagewise.wording import counted

BATCHES_IN_MEMORY = 2  # The others are kept on disk.
_TOTAL = r"(?i)^\s*(grand )?(totals?|sum|average|mean):?\s*$"


class Cells:
    def __init__(self, text: Text, layout: Layout, store: Path) -> None:
        self._store = store
        try:
            self._load(split_plain(text, layout), layout)
        except NotPlain:
            self._load(split_strictly(text, layout), layout)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Give at least one batch."""
        with pa.OSFile(str(self._store)) as file, pa.ipc.open_stream(file) as reader:
            start = 0
            for batch in chain(self._first, reader):
                if start < self.n_rows:
                    yield batch.slice(0, self.n_rows - start)
                start += len(batch)
            if not self.n_rows:
                yield pa.RecordBatch.from_pylist([], reader.schema)

    def is_blank(self, place: int) -> bool:
        return not any(_is_filled(batch.column(place)).true_count for batch in self.batches())

    def _load(self, batches: Iterator[pa.RecordBatch], layout: Layout) -> None:
        self._first: list[pa.RecordBatch] = []
        self.n_rows, n_empty, last_row, doubt = 0, 0, [], None
        with pa.ipc.new_stream(str(self._store), layout.schema) as writer:
            for batch in batches:
                doubt = doubt or _swallowed_rows(batch, layout, self.n_rows + n_empty)
                # In a file of one column, an empty line is the only way to write a gap.
                kept = _without_empty_rows(batch) if layout.width > 1 else batch
                n_empty += len(batch) - len(kept)
                self.n_rows += len(kept)
                if len(kept):
                    has_room = len(self._first) < BATCHES_IN_MEMORY
                    (self._first.append if has_room else writer.write_batch)(kept)
                    last_row = [column[-1].as_py() for column in kept.columns]
        if doubt:
            note(doubt)
        if n_empty:
            note(f"Passed over {counted(n_empty, 'empty row')}.")
        if layout.width > 1 and self.n_rows > 2:
            self._drop_total(last_row)

    def _drop_total(self, last_row: list[str | None]) -> None:
        cells = pa.array(last_row, pa.string())
        place = pc.index(_is_filled(cells), True).as_py()
        if pc.match_substring_regex(cells[place], _TOTAL).as_py():
            # The word is a real category if other rows have it too.
            uses = (pc.equal(batch.column(place), cells[place]) for batch in self.batches())
            if sum(each.true_count for each in uses) == 1:
                self.n_rows -= 1
                note(f"Passed over the last row, which is headed {last_row[place]!r}.")


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.ascii_trim(cells, " -"), "").fill_null(False)


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    for filled in accumulate(map(_is_filled, batch.columns), pc.or_):
        if not filled.false_count:
            return batch
    return batch.filter(filled)


def _swallowed_rows(batch: pa.RecordBatch, layout: Layout, start: int) -> str | None:
    """Two stray quotes make one valid cell of all the rows between them."""
    for column in batch.columns:
        if not may_hold(column, "\n"):
            continue
        breaks = pc.count_substring(column, "\n")
        expected = pc.multiply(breaks, layout.width - 1)
        is_rows = pc.greater_equal(pc.count_substring(column, layout.separator), expected)
        row = pc.index(pc.and_(is_rows, pc.greater(breaks, 0)), True).as_py()
        if row >= 0:
            return (
                f"Data row {start + row + 1} has a quoted cell of {breaks[row].as_py() + 1:,} "
                "lines that look like rows. They are read as one; remove the quote if it is stray."
            )
    return None
