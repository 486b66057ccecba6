"""``stagewise predict``."""

import itertools
from pathlib import Path
from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import DataFile, FileOptions, ModelFile, column_option
from stagewise.cli.outputs import check_output


def predict(
    model: ModelFile,
    data: DataFile,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv or .parquet file, in place of standard output.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, column_option(help="Copy a column to the output. Repeatable.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the columns that moved each prediction most.")
    ] = False,
    file_options: FileOptions,
) -> None:
    """Write a prediction for each row, in the order of the input."""
    import pyarrow as pa

    from stagewise.cli.reasons import reason_columns
    from stagewise.cli.serving import ServedModel
    from stagewise.cli.tables.columns import Kind, Request, find_columns, split_lists
    from stagewise.cli.tables.writing import write_table

    if output is not None:
        check_output(output, model, data)
    served = ServedModel(model)
    with served.open(data, file_options, keep or ()) as source:
        kept = list(dict.fromkeys(find_columns(source, split_lists(source, keep))))

        def answer(inputs: pa.Table, copies: list[pa.ChunkedArray]) -> pa.Table:
            columns = served.prediction_columns(inputs)
            if explain:
                columns |= reason_columns(served.model, inputs, columns)
            if taken := [name for name in kept if name in columns]:
                raise ValueError(f"Cannot keep {taken[0]!r}, which is also an output's name.")
            return pa.table(dict(zip(kept, copies, strict=True)) | columns)

        batches = served.read(source, [Request(name, Kind.VERBATIM) for name in kept])
        write_table(itertools.starmap(answer, batches), output)
