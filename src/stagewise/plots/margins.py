"""Margins, the row weights that follow from them, and the bound that rests on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stagewise.data.column import Array
from stagewise.plots.display import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    Display,
    few_ticks,
    in_percent,
    legend_above,
)
from stagewise.plots.reading import position, require_classifier
from stagewise.theory import finite_family_bound
from stagewise.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 1000


@dataclass(eq=False)
class MarginDisplay(Display):
    """The share of rows at or below each margin. `margins` holds the rows' margins by round."""

    margins: dict[int, Array]
    normalize: bool = True

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        rounds: Iterable[int] | None = None,
        normalize: bool = True,
        ax: Axes | None = None,
    ) -> Self:
        """Draw these rows' margins after each of `rounds`."""
        require_classifier(model, "MarginDisplay")
        margins = {count: model.margins(X, y, normalize, count) for count in _rounds(model, rounds)}
        return cls(margins, normalize).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for (count, margins), colour in zip(self.margins.items(), cycle(COLOURS)):
            ranks = _some_ranks(len(margins))
            steps = np.sort(margins)[np.r_[0, ranks]], np.r_[0, ranks + 1] / len(margins)
            ax.step(*steps, where="post", color=colour, label=f"after {counted(count, 'round')}")
        ax.axvline(0, color=GREY, linewidth=1)
        name = "Normalised margin" if self.normalize else "Margin"
        ax.set(xlabel=f"{name} (below 0 is a mistake)", ylabel="Rows at or below it")
        few_ticks(ax.xaxis)
        in_percent(ax.yaxis)
        ax.legend(frameon=False, loc="upper left")


@dataclass(eq=False)
class WeightDisplay(Display):
    """The share of AdaBoost's weight on the heaviest rows. `weights` holds the rows' by round."""

    weights: dict[int, Array]

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        rounds: Iterable[int] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """`X`, `y` and `sample_weight` are those that `fit` had."""
        if model._fitted.adaboost is None:
            raise ValueError("WeightDisplay needs AdaBoost: gradient boosting reweights no rows")
        counts = _rounds(model, rounds)
        return cls({n: model.row_weights(X, y, sample_weight, n) for n in counts}).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for (count, weights), colour in zip(self.weights.items(), cycle(COLOURS)):
            held = np.cumsum(np.sort(weights)[::-1]) / weights.sum()
            half = counted(int(np.searchsorted(held, 0.5 - 1e-9)) + 1, "row")
            ranks = _some_ranks(len(weights))
            curve = np.r_[0, ranks + 1] / len(weights), np.r_[0, held[ranks]]
            ax.plot(*curve, color=colour, label=f"after {counted(count, 'round')}: half on {half}")
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="equal weights")
        ax.set(xlabel="Heaviest rows", ylabel="Their share of the weight")
        in_percent(ax.xaxis, ax.yaxis)
        ax.legend(frameon=False, loc="lower right")


@dataclass(eq=False)
class BoundDisplay(Display):
    """The hold-out bound on the error at each margin γ, as empirical term plus penalty."""

    levels: Array
    empirical: Array
    bounds: Array
    delta: float = 0.05
    n_classes: int = 2

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        levels: Iterable[float] | None = None,
        delta: float = 0.05,
        method: str = "binomial",
        family_size: int = 1,
        ax: Axes | None = None,
    ) -> Self:
        """The arguments are those of `certify`, which refuses training rows."""
        require_classifier(model, "BoundDisplay")
        terms = model.certify(X, y, delta, 0.0, method, family_size)
        margins = model.margin_distribution(X, y, normalize=True)
        if levels is None:  # Up to a little past where the bound is no better than a guess.
            levels = np.linspace(0, max(margins.quantile(0.6), 0) or 1, 61)
        gammas = np.sort(np.fromiter(levels, float))
        if not len(gammas) or not np.all((gammas >= 0) & (gammas <= 1)):
            raise ValueError(f"levels must be normalised margins from 0 to 1, not {levels!r}")
        shares = margins.share_at_or_below(gammas)
        bounds = [
            finite_family_bound(
                round(share * terms.n), terms.n, terms.family_size, delta, terms.method
            )
            for share in shares
        ]
        return cls(gammas, shares, np.array(bounds), delta, terms.n_classes).plot(ax)

    def _draw(self, ax: Axes) -> None:
        levels, confidence = self.levels, f"{100 * (1 - self.delta):.10g}%"
        ax.plot(levels, self.bounds, color=INK, label=f"bound, with probability {confidence}")
        area: dict[str, Any] = {"linewidth": 0, "alpha": 0.45}
        ax.fill_between(levels, self.empirical, self.bounds, color=ORANGE, label="penalty", **area)
        ax.fill_between(levels, self.empirical, color=BLUE, label="rows with margin ≤ γ", **area)
        if self.bounds.max() >= (guess := 1 - 1 / self.n_classes):
            ax.axhline(guess, color=GREY, linestyle="--", linewidth=1, label="guessing")
        ax.set(xlabel="Normalised margin γ", ylabel="Error on new rows", ylim=(0, None), xmargin=0)
        in_percent(ax.yaxis)
        legend_above(ax, ncols=2)


def _rounds(model: Any, rounds: Iterable[int] | None) -> list[int]:
    total = model.n_estimators_
    if rounds is None:
        return sorted({-(-total // part) for part in (20, 4, 1)})
    return [position("each of rounds", count, total + 1) for count in rounds]


def _some_ranks(n_rows: int) -> Array:
    """Enough of the sorted rows to draw their curve, with both ends."""
    return np.linspace(0, n_rows - 1, min(n_rows, _MOST_POINTS)).round().astype(np.intp)
