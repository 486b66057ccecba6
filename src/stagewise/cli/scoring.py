"""Print a model's scores beside those of a guess that ignores the inputs."""

import numpy as np

from stagewise.cli.terminal import say, show_table
from stagewise.report.forecast import Array, Forecast


def show_scores(
    forecast: Forecast, truth: Array, prediction: Array, weights: Array | None, baseline: Array
) -> None:
    rows = [
        [name, _format(name, own), _format(name, guessed), "higher" if rises else "lower"]
        for name, own, guessed, rises in forecast.compare(truth, prediction, weights, baseline)
    ]
    show_table(["score", "model", "baseline", "better is"], rows)
    for level, column in zip(
        forecast.quantiles, prediction.reshape(len(truth), -1).T, strict=False
    ):
        share = np.average(truth <= column, weights=weights)
        say(f"{share:.1%} of the true values are at or below the {level:g} quantile.")


def _format(name: str, score: float) -> str:
    in_targets_unit = name in ("rmse", "mae", "pinball")
    return f"{score:.6g}" if in_targets_unit else f"{score:z.4f}"
