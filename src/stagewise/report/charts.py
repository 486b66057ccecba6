"""Plots as pictures inside the page, and the two plots that only the page has."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stagewise.data.column import Array
from stagewise.plots.display import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    Display,
    few_ticks,
    in_percent,
    in_thousands,
)
from stagewise.report.parts import Chart

_WIDTH = 5.0
_STYLE = {
    "svg.fonttype": "none",  # The browser sets the text, so every script has its glyphs.
    "svg.hashsalt": "stagewise",  # The same report gives the same bytes.
    "font.size": 9.5,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
}


def chart(title: str, caption: str, draw: Callable[..., Display], height: float = 0) -> Chart:
    """`draw` takes `ax`. Neither pyplot nor the user's own style has any part in this."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained")
        display = draw(ax=figure.add_subplot())
        figure.set_size_inches(_WIDTH, height or display.size[1])
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(picture := io.BytesIO(), format="svg", metadata=blank)
    # As an image of its own, the picture can neither run a script nor restyle the page.
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return Chart(title, caption, source)


@dataclass(eq=False)
class Scatter(Display):
    predicted: Array
    truth: Array

    def _draw(self, ax: Axes) -> None:
        ends = [self.predicted.min(), self.predicted.max()]
        opacity = float(np.clip(8 / np.sqrt(len(self.truth)), 0.25, 0.8))
        ax.plot(self.predicted, self.truth, ".", color=BLUE, alpha=opacity, markeredgewidth=0)
        ax.plot(ends, ends, color=INK, linestyle="--", linewidth=1)
        ax.set(xlabel="Predicted", ylabel="True value")
        few_ticks(ax.xaxis)
        few_ticks(ax.yaxis)
        in_thousands(ax.xaxis, ax.yaxis)


@dataclass(eq=False)
class Survival(Display):
    """Kaplan-Meier curves for each third of the rows by predicted risk."""

    time: Array
    event: Array
    risk: Array

    def curves(self) -> dict[str, tuple[Array, Array]]:
        thirds = np.searchsorted(np.quantile(self.risk, [1 / 3, 2 / 3]), self.risk)
        curves = {}
        for third in np.unique(thirds):
            times, codes = np.unique(self.time[thirds == third], return_inverse=True)
            at_risk = np.cumsum(np.bincount(codes)[::-1])[::-1]
            left = np.cumprod(1 - np.bincount(codes, self.event[thirds == third]) / at_risk)
            curves[["lowest", "middle", "highest"][third]] = np.r_[0, times], np.r_[1, left]
        return curves

    def _draw(self, ax: Axes) -> None:
        colours: dict[str, Any] = {"lowest": BLUE, "middle": GREY, "highest": COLOURS[1]}
        for name, curve in self.curves().items():
            ax.step(*curve, where="post", color=colours[name], label=f"{name} risk")
        ax.set(xlabel="Time", ylabel="Rows still without the event", ylim=(0, 1.03))
        in_percent(ax.yaxis)
        in_thousands(ax.xaxis)
        ax.legend(frameon=False, loc="best")
