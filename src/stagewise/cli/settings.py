"""The options of ``fit``: what each column is for, and the model's settings."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from stagewise.cli.options import column_option

Columns = list[str] | None


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


@dataclass(frozen=True)
class ColumnRoles:
    target: Annotated[str, column_option(help="The column to predict.")]
    task: Annotated[
        Task | None,
        typer.Option(
            metavar="TASK",
            help="classification or regression; by default, regression for more than two numbers.",
        ),
    ] = None
    ignore: Annotated[Columns, column_option(help="Not an input. Repeatable.")] = None
    weight: Annotated[str | None, column_option(help="Each row's weight.")] = None
    group: Annotated[
        str | None, column_option(help="Rows of one group stay on one side of every split.")
    ] = None
    time: Annotated[str | None, column_option(help="Validate on the latest rows.")] = None
    categorical: Annotated[
        Columns, column_option(help="Read as categories, even numbers. Repeatable.")
    ] = None
    numeric: Annotated[
        Columns, column_option(help="Read as numbers, even with leading zeros. Repeatable.")
    ] = None


def _setting(help: str, **more: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Model settings", **more)


def _rounds(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ValueError(f"--n-estimators takes 'auto' or a whole number, not {text!r}.")
    return text if text == "auto" else int(text)


@dataclass(frozen=True)
class ModelSettings:
    """The estimators' parameters, by the same names. The estimators check the values."""

    n_estimators: Annotated[
        str | None, _setting("The number of rounds, or 'auto' (the default).", metavar="N")
    ] = None
    learning_rate: Annotated[float | None, _setting("The shrinkage of each round.")] = None
    growth: Annotated[str | None, _setting("depthwise, leafwise or symmetric.")] = None
    max_depth: Annotated[int | None, _setting("The greatest depth of a tree.")] = None
    max_leaves: Annotated[int | None, _setting("The most leaves in a tree.")] = None
    min_samples_leaf: Annotated[int | None, _setting("The fewest rows in a leaf.")] = None
    min_gain: Annotated[float | None, _setting("The least gain that earns a split.")] = None
    l1: Annotated[float | None, _setting("The L1 penalty on leaf values.")] = None
    l2: Annotated[float | None, _setting("The L2 penalty on leaf values.")] = None
    subsample: Annotated[float | None, _setting("The share of rows for each tree.")] = None
    colsample: Annotated[float | None, _setting("The share of columns for each tree.")] = None
    max_bins: Annotated[int | None, _setting("The most bins for a column.")] = None
    metric: Annotated[str | None, _setting("What early stopping watches, such as auc.")] = None
    patience: Annotated[int | None, _setting("Stop after this many rounds without gain.")] = None
    class_weight: Annotated[str | None, _setting("'balanced' weighs all classes alike.")] = None
    n_jobs: Annotated[int | None, _setting("The number of threads.")] = None
    random_state: Annotated[int | None, _setting("The seed, for the held-out rows too.", min=0)] = (
        None
    )
    verbose: Annotated[int | None, _setting("0 hides the progress bar.")] = None

    def given(self) -> dict[str, Any]:
        """Give only what the user set, so that the estimator chooses the rest."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.n_estimators is not None:
            given["n_estimators"] = _rounds(self.n_estimators)
        return given
