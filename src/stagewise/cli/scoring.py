"""Print a model's scores beside those of a guess that ignores the inputs."""

import numpy as np

from stagewise import losses
from stagewise.cli.terminal import say, show_table
from stagewise.report.forecast import Array, Forecast

_HEADER = ["score", "model", "baseline", "better is"]
_SHUFFLE_SEED = 0x5AFF_1E07  # Unlike any with which a user may have simulated the rows.


def show_scores(
    forecast: Forecast, truth: Array, prediction: Array, weights: Array | None, baseline: Array
) -> None:
    rows = [
        [name, _format(name, own), _format(name, guessed), "higher" if rises else "lower"]
        for name, own, guessed, rises in forecast.compare(truth, prediction, weights, baseline)
    ]
    show_table(_HEADER, rows)
    for level, column in zip(
        forecast.quantiles, prediction.reshape(len(truth), -1).T, strict=False
    ):
        share = np.average(truth <= column, weights=weights)
        say(f"{share:.1%} of the true values are at or below the {level:g} quantile.")


def show_order_scores(truth: Array, scores: Array, queries: Array | None) -> None:
    """For a ranker, which has ``queries``, or a Cox model, which has times beside events."""
    if queries is None:
        name, guessed = "concordance", 0.5
        own = losses.concordance(truth[:, 0], truth[:, 1], scores)
    else:
        shuffled = np.random.default_rng(_SHUFFLE_SEED).random(len(truth))
        name, guessed = "ndcg@10", losses.ndcg(truth, shuffled, queries)
        own = losses.ndcg(truth, scores, queries)
    show_table(_HEADER, [[name, _format(name, own), _format(name, guessed), "higher"]])
    if np.isnan(own):
        say("No row outlasts another's event, so there are no pairs to compare.")
    say("The baseline puts the rows in a random order. Neither score is weighted.")


def _format(name: str, score: float) -> str:
    in_targets_unit = name in ("rmse", "mae", "pinball")
    return f"{score:.6g}" if in_targets_unit else f"{score:z.4f}"
