"""The options of ``fit``: what each column is for, and the model's settings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Annotated, Any

from stagewise.boosting.steps import STEP_NAMES
from stagewise.cli.commands import Option
from stagewise.cli.options import column_option, quantile_levels
from stagewise.losses.names import NAMES

Columns = list[str] | None


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    RANKING = "ranking"


_LOSS_TASKS = {name: task for task in Task for name in NAMES[task]}


@dataclass(frozen=True)
class ColumnRoles:
    target: Annotated[str, column_option(help="The column to predict.")]
    task: Annotated[
        Task | None,
        Option(
            metavar="TASK",
            help="classification, regression or ranking; by default, regression for more than "
            "two numbers.",
        ),
    ] = None
    ignore: Annotated[Columns, column_option(help="Not an input. Repeatable.")] = None
    weight: Annotated[str | None, column_option(help="Each row's weight.")] = None
    group: Annotated[
        str | None,
        column_option(
            help="Rows of one group stay on one side of every split; a ranker's queries."
        ),
    ] = None
    time: Annotated[str | None, column_option(help="Validate on the latest rows.")] = None
    event: Annotated[
        str | None, column_option(help="For --loss cox: 1 for an event, 0 for censoring.")
    ] = None
    categorical: Annotated[
        Columns, column_option(help="Read as categories, even numbers. Repeatable.")
    ] = None
    numeric: Annotated[
        Columns, column_option(help="Read as numbers, even with leading zeros. Repeatable.")
    ] = None


def _setting(help: str, flags: Sequence[str] = (), **more: Any) -> Any:
    return Option(*flags, help=help, heading="Model settings", **more)


def _rounds(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ValueError(f"--n-estimators takes 'auto' or a whole number, not {text!r}.")
    return text if text == "auto" else int(text)


@dataclass(frozen=True)
class ModelSettings:
    """The estimators' parameters, by the same names. The estimators check the values."""

    loss: Annotated[str | None, _setting(f"One of {', '.join(_LOSS_TASKS)}.", metavar="NAME")] = (
        None
    )
    quantiles: Annotated[
        str | None, _setting("The quantile loss's levels, such as 0.1,0.5,0.9.", metavar="LEVELS")
    ] = None
    n_estimators: Annotated[
        str | None, _setting("The number of rounds, or 'auto' (the default).", metavar="N")
    ] = None
    learning_rate: Annotated[float | None, _setting("The shrinkage of each round.")] = None
    step: Annotated[str | None, _setting(f"One of {', '.join(STEP_NAMES)}.")] = None
    growth: Annotated[str | None, _setting("depthwise, leafwise or symmetric.")] = None
    max_depth: Annotated[int | None, _setting("The greatest depth of a tree.")] = None
    max_leaves: Annotated[int | None, _setting("The most leaves in a tree.")] = None
    min_samples_leaf: Annotated[int | None, _setting("The fewest rows in a leaf.")] = None
    min_gain: Annotated[float | None, _setting("The least gain that earns a split.")] = None
    l1: Annotated[float | None, _setting("The L1 penalty on leaf values.")] = None
    l2: Annotated[float | None, _setting("The L2 penalty on leaf values.")] = None
    subsample: Annotated[float | None, _setting("The share of rows for each tree.")] = None
    colsample: Annotated[float | None, _setting("The share of columns for each split.")] = None
    max_bins: Annotated[int | None, _setting("The most bins for a column.")] = None
    metric: Annotated[str | None, _setting("What early stopping watches, such as auc.")] = None
    patience: Annotated[int | None, _setting("Stop after this many rounds without gain.")] = None
    effort: Annotated[str | None, _setting("fast, balanced (the default) or best.")] = None
    time_limit: Annotated[float | None, _setting("Seconds for each automatic fit.")] = None
    class_weight: Annotated[str | None, _setting("'balanced' weighs all classes alike.")] = None
    certifiable: Annotated[
        bool | None, _setting("Bound the error from the training rows.", flags=["--certifiable"])
    ] = None
    n_jobs: Annotated[int | None, _setting("The number of threads.")] = None
    random_state: Annotated[int | None, _setting("The seed, for the held-out rows too.", min=0)] = (
        None
    )
    verbose: Annotated[int | None, _setting("0 hides the progress bar.")] = None

    @property
    def levels(self) -> list[float]:
        """The quantiles that the model is to predict, if any."""
        if self.quantiles is not None and self.loss not in (None, "quantile"):
            raise ValueError(f"--quantiles is for the quantile loss, not for {self.loss!r}.")
        return quantile_levels(self.quantiles) or ([0.5] if self.loss == "quantile" else [])

    def task(self, asked: Task | None) -> Task | None:
        """The task that was asked for, by name or by the choice of a loss."""
        loss = "quantile" if self.levels else self.loss
        if loss is None:
            return asked
        if loss not in _LOSS_TASKS:
            raise ValueError(f"--loss takes one of {', '.join(_LOSS_TASKS)}, not {loss!r}.")
        if asked not in (None, _LOSS_TASKS[loss]):
            raise ValueError(f"The {loss} loss is for {_LOSS_TASKS[loss]}, but --task is {asked}.")
        return _LOSS_TASKS[loss]

    def given(self) -> dict[str, Any]:
        """Give only what the user set, so that the estimator chooses the rest."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.n_estimators is not None:
            given["n_estimators"] = _rounds(self.n_estimators)
        if self.levels:
            from stagewise.losses import Quantile

            given.pop("quantiles", None)
            given["loss"] = Quantile(self.levels)
        return given
