"""``stagewise fit``."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import DataFile, Delta, FileOptions
from stagewise.cli.outputs import check_output
from stagewise.cli.scheduler import connected
from stagewise.cli.settings import ColumnRoles, ModelSettings, Task


def fit(
    data: DataFile,
    *,
    roles: ColumnRoles,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to save the model.")
    ] = Path("model.stagewise"),
    holdout: Annotated[
        float,
        Option(
            metavar="SHARE",
            min=0,
            max=0.9,
            help="The share of rows to score on; 0 skips the scoring.",
        ),
    ] = 0.2,
    certify: Annotated[
        bool,
        Option("--certify", help="Bound the error on the held-out rows, and do not refit."),
    ] = False,
    delta: Delta = 0.05,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit on this Dask cluster. DATA must be Parquet."),
    ] = None,
    settings: ModelSettings,
    file_options: FileOptions,
) -> None:
    """Train a model, score it on held-out rows, then refit it on all rows and save it."""
    check_output(output, data)
    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise ValueError(f"-o names the model file, so it should not end in {output.suffix}.")
    roles = replace(roles, task=settings.task(roles.task))
    if roles.task is Task.RANKING and roles.group is None:
        raise ValueError("Ranking needs --group, the column that holds each row's query.")
    if (settings.loss == "cox") != (roles.event is not None):
        raise ValueError("--loss cox and --event go together; the target is then the time.")
    if (certify or settings.certifiable) and (roles.group is not None or roles.time is not None):
        raise ValueError(
            "A certificate needs independent rows, so it rules out --group and --time."
        )
    if certify:
        _check_certify(holdout, delta)
    elif delta != 0.05:
        raise ValueError("--delta needs --certify.")
    if scheduler is not None and roles.group is not None:
        raise ValueError("--group is not supported with --scheduler.")
    if scheduler is None and settings.certifiable and data.is_dir():
        raise ValueError("--certifiable is not supported for a folder; use --certify.")

    if data.is_dir():  # Arrow's allocator would reserve a gigabyte, which a memory cap counts.
        os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")

    from stagewise.cli.training_data import read_training_data

    with connected(scheduler):
        rows = read_training_data(data, roles, file_options, on_cluster=scheduler is not None)

        from stagewise.cli.training import train

        train(rows, settings, holdout, output, delta if certify else None)


def _check_certify(holdout: float, delta: float) -> None:
    if not holdout:
        raise ValueError("--certify needs held-out rows, so --holdout cannot be 0.")
    if not 0 < delta < 1:
        raise ValueError(f"--delta must lie strictly between 0 and 1, not {delta:g}.")
