"""Keep each row's number in its file, although rows without a target are left out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stagewise.cli.serving import ServedModel
from stagewise.cli.tables.columns import Request, Source


class NumberingModel(ServedModel):
    """Reads a file as the model's inputs and then one more column, which counts rows from 1."""

    def read(
        self, source: Source, extra: Sequence[Request]
    ) -> Iterator[tuple[pa.Table, list[pa.ChunkedArray]]]:
        first = 1
        for inputs, columns in super().read(source, extra):
            yield inputs.append_column("", pa.array(first + np.arange(len(inputs)))), columns
            first += len(inputs)

    @staticmethod
    def split(table: pa.Table) -> tuple[pa.Table, NDArray[Any]]:
        return table.remove_column(table.num_columns - 1), np.asarray(table.columns[-1])
