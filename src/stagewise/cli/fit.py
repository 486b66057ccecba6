"""``stagewise fit``."""

from pathlib import Path
from typing import Annotated

import typer

from stagewise.cli.options import DataFile, FileOptions
from stagewise.cli.outputs import check_output
from stagewise.cli.settings import ColumnRoles, ModelSettings


def fit(
    data: DataFile,
    *,
    roles: ColumnRoles,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")] = Path(
        "model.stagewise"
    ),
    holdout: Annotated[
        float,
        typer.Option(min=0, max=0.9, help="The share of rows to score on; 0 skips the scoring."),
    ] = 0.2,
    settings: ModelSettings,
    file_options: FileOptions,
) -> None:
    """Train a model, score it on held-out rows, then refit it on all rows and save it."""
    check_output(output, data)
    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise ValueError(f"-o names the model file, so it should not end in {output.suffix}.")

    from stagewise.cli.training_data import read_training_data

    rows = read_training_data(data, roles, file_options)

    from stagewise.cli.training import train

    train(rows, settings, holdout, output)
