"""What all displays share. matplotlib is imported only when something is drawn."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from stagewise.wording import with_minus

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#7a8490"
COLOURS = BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9"
INK, FAINT = "#1f2933", "#e4e7eb"


class Display(ABC):
    """The figures behind one plot. Drawing them sets `ax_` and `figure_`."""

    ax_: Axes
    figure_: Any

    @property
    def size(self) -> tuple[float, float]:
        """The width and height in inches that suit the plot."""
        return 6.4, 4.2

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=self.size, layout="constrained")[1]
        self.ax_, self.figure_ = _tidied(ax), ax.figure
        self._draw(ax)
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


def _tidied(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.grid(color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def panel_below(ax: Axes) -> Axes:
    """Give the lowest third of the space of `ax` to new axes with the same x."""
    from matplotlib.gridspec import GridSpec

    box = ax.get_position()
    space = ax.get_subplotspec() or GridSpec(1, 1, None, box.x0, box.y0, box.x1, box.y1)[0]
    rows = space.subgridspec(2, 1, height_ratios=[2, 1])
    ax.set_subplotspec(rows[0])
    ax.tick_params(labelbottom=False)
    return _tidied(ax.figure.add_subplot(rows[1], sharex=ax))


def in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")


def in_thousands(*axes: Any) -> None:
    """Numbers in full, which need no multiplier or offset in the corner."""
    for axis in axes:
        axis.set_major_formatter(lambda value, _: with_minus(f"{value:z,.12g}"))


def few_ticks(axis: Any, most: int = 6, *, whole: bool = False) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))


def legend_above(ax: Axes, *entries: Any, **style: Any) -> None:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    ax.legend(*entries, frameon=False, columnspacing=1.2, **place, **style)


def name_rows(ax: Axes, names: list[str]) -> None:
    """Label y = 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)


def list_size(n_rows: int) -> tuple[float, float]:
    return 6.4, 1.0 + 0.3 * max(n_rows, 3)
