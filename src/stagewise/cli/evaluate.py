"""``stagewise evaluate``."""

from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import (
    DataFile,
    FileOptions,
    ModelFile,
    Target,
    Weight,
    column_option,
    quantile_levels,
)
from stagewise.cli.terminal import say
from stagewise.wording import counted


def evaluate(
    model: ModelFile,
    data: DataFile,
    *,
    target: Target = None,
    weight: Weight = None,
    group: Annotated[
        str | None, column_option(help="A ranker's queries, if not in the column used in training.")
    ] = None,
    event: Annotated[
        str | None,
        column_option(help="A Cox model's events, if not in the column used in training."),
    ] = None,
    quantiles: Annotated[
        str | None,
        Option(metavar="LEVELS", help="The levels, if your own loss predicts quantiles."),
    ] = None,
    file_options: FileOptions,
) -> None:
    """Score a model on a file that has the true values, beside a trivial baseline."""
    import numpy as np

    from stagewise.cli.labelled import read_labelled
    from stagewise.cli.scoring import show_order_scores, show_scores
    from stagewise.cli.serving import ServedModel
    from stagewise.report.forecast import Forecast

    served = ServedModel(model)
    if quantiles is not None and (served.record.baseline or served.classes is not None):
        raise ValueError("--quantiles is only for a quantile model that was saved from Python.")
    state, record = served.model._fitted, served.record
    group = _needed("--group", group, record.group, "a ranker", state.is_ranking)
    event = _needed("--event", event, record.event, "a Cox model", state.is_survival)
    if (group or event) and (weight or quantiles):
        raise ValueError("The score of an order takes no --weight or --quantiles.")
    forecast = Forecast.of(served.model, quantile_levels(quantiles) or served.quantiles)
    inputs, truth, weights, queries = read_labelled(
        served, data, file_options, target, weight, group=group, event=event
    )
    prediction = served.predict(inputs)
    if group or event:
        say(f"Scores on {counted(len(truth), 'row')}:")
        show_order_scores(truth, prediction, queries)
        return
    baseline = np.array(served.record.baseline or forecast.best_constant(truth, weights))
    width = prediction.size // len(truth)
    if width != len(baseline):
        raise ValueError(
            f"The model predicts {counted(width, 'value')} for each row, which can be scored only "
            "as quantiles of one target; give a level for each with --quantiles."
        )

    say(f"Scores on {counted(len(truth), 'row')}:")
    show_scores(forecast, truth, prediction, weights, baseline)
    origin = "the training file" if served.record.baseline else "this file"
    say(f"The baseline gives every row the {forecast.guess} of {origin}.")


def _needed(
    flag: str, given: str | None, recorded: str | None, kind: str, is_kind: bool
) -> str | None:
    """The column that only this kind of model needs for its score."""
    if not is_kind and given:
        raise ValueError(f"{flag} is only for {kind}.")
    if is_kind and not (given or recorded):
        raise ValueError(f"The model is {kind} that was saved from Python, so give {flag}.")
    return (given or recorded) if is_kind else None
