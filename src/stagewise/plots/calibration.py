"""Whether predictions come true as often, or as large, as they say."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from stagewise.boosting.metrics import likeliest
from stagewise.data import as_numbers, as_weights
from stagewise.data.column import Array
from stagewise.plots.display import BLUE, GREY, Display, few_ticks, in_percent, in_thousands
from stagewise.plots.reading import is_classifier, output_names, output_position, predictions
from stagewise.theory.checks import whole_number
from stagewise.wording import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_BIN = 20


@dataclass(eq=False)
class CalibrationDisplay(Display):
    """What happened against what was predicted, in groups of rows with similar predictions."""

    predicted: Array
    observed: Array
    kind: Literal["probability", "mean", "quantile"] = "probability"
    label: str | None = None  # The class, or None for whichever is predicted.

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        output: Any = None,
        n_bins: int | None = None,
        sample_weight: Any = None,
        offset: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """`output` is a class's label, or the position of one of several targets."""
        state = model._fitted
        if state.is_survival or state.is_ranking:
            raise ValueError(f"a {state.loss} model only orders rows, so it has no calibration")
        values = predictions(model, X, offset)
        n_rows, width = values.shape
        weights = as_weights(sample_weight, "sample_weight", n_rows)
        place = None if output is None else output_position(model, output)
        if is_classifier(model):
            place = 1 if place is None and width == 2 else place
            chosen = likeliest(values) if place is None else np.full(n_rows, place)
            chances, hits = values[np.arange(n_rows), chosen], model._codes(y, n_rows) == chosen
            label = None if place is None else output_names(model)[place]
            return cls(*binned(chances, hits, weights, n_bins), "probability", label).plot(ax)
        if state.quantiles:
            below = np.average(as_numbers(y, "y", n_rows)[:, None] <= values, 0, weights)
            return cls(np.array(state.quantiles), below, "quantile").plot(ax)
        if width == 1 or state.link == "mean_and_scale":
            place, truth = 0, as_numbers(y, "y", n_rows)
        elif place is None:
            raise ValueError(f"the model predicts {width} values; choose one with output=")
        else:
            truth = as_numbers(y, "y", n_rows, width)[:, place]
        return cls(*binned(values[:, place], truth, weights, n_bins), "mean").plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 4.8, 4.2

    def _draw(self, ax: Axes) -> None:
        both = np.r_[self.predicted, self.observed]
        ends = [both.min(), both.max()] if self.kind == "mean" else [0, 1]
        ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=1, label="ideal")
        ax.plot(self.predicted, self.observed, color=BLUE, marker="o", label="model")
        few_ticks(ax.xaxis)
        few_ticks(ax.yaxis)
        (in_thousands if self.kind == "mean" else in_percent)(ax.xaxis, ax.yaxis)
        if self.kind == "mean":
            ax.set(xlabel="Average prediction", ylabel="Average true value")
        elif self.kind == "quantile":
            ax.set(xlabel="Level of the quantile", ylabel="True values at or below it")
        elif self.label is None:
            ax.set(xlabel="Chance given to the predicted class", ylabel="Rows predicted rightly")
        else:
            label = plain(self.label, 24)
            ax.set(xlabel=f"Predicted chance of {label}", ylabel=f"Rows that were {label}")
        ax.legend(frameon=False, loc="upper left")


def binned(
    predicted: Array, observed: Array, weights: Array | None, n_bins: int | None
) -> tuple[Array, Array]:
    """Both means in groups of about equal size. Equal predictions stay in one group."""
    if n_bins is None:
        n_bins = min(10, max(2, len(predicted) // _ROWS_PER_BIN))
    shares = np.arange(1, whole_number("n_bins", n_bins, 1)) / n_bins
    groups = np.searchsorted(np.quantile(predicted, shares), predicted)
    weights = np.ones(len(groups)) if weights is None else weights
    totals, *sums = (np.bincount(groups, weights * each) for each in (1, predicted, observed))
    return sums[0][totals > 0] / totals[totals > 0], sums[1][totals > 0] / totals[totals > 0]
