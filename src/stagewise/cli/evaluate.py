"""``stagewise evaluate``."""

from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import DataFile, FileOptions, ModelFile, Target, Weight, quantile_levels
from stagewise.cli.terminal import say
from stagewise.wording import counted


def evaluate(
    model: ModelFile,
    data: DataFile,
    *,
    target: Target = None,
    weight: Weight = None,
    quantiles: Annotated[
        str | None,
        Option(metavar="LEVELS", help="The levels, if your own loss predicts quantiles."),
    ] = None,
    file_options: FileOptions,
) -> None:
    """Score a model on a file that has the true values, beside a trivial baseline."""
    import numpy as np

    from stagewise.cli.labelled import read_labelled
    from stagewise.cli.scoring import show_scores
    from stagewise.cli.serving import ServedModel
    from stagewise.report.forecast import Forecast

    served = ServedModel(model)
    if quantiles is not None and (served.record.baseline or served.classes is not None):
        raise ValueError("--quantiles is only for a quantile model that was saved from Python.")
    forecast = Forecast.of(served.model, quantile_levels(quantiles) or served.quantiles)
    inputs, truth, weights = read_labelled(served, data, file_options, target, weight)
    prediction = served.predict(inputs)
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
