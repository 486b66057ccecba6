"""What each column contributes: to the model as a whole, and to one row's score."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stagewise.boosting.metrics import likeliest
from stagewise.data import Table, as_table
from stagewise.data.column import Array
from stagewise.plots import reading
from stagewise.plots.display import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Display,
    few_ticks,
    in_thousands,
    list_size,
    name_rows,
)
from stagewise.theory.checks import whole_number
from stagewise.wording import counted, percent, plain, rounded, shortened, signed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class ImportanceDisplay(Display):
    """Each column's share of the `measure`. Columns beyond `max_columns` share one bar."""

    names: list[str]
    importances: Array
    measure: str = "gain"
    max_columns: int = 12

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any = None, *, max_columns: int = 12, ax: Axes | None = None
    ) -> Self:
        """By the gain of splits or, given `X`, by the mean size of `explain`'s contributions."""
        names = reading.column_names(model)
        if X is None:
            return cls(names, model.feature_importances_, "gain", max_columns).plot(ax)
        return cls(names, influence(model.explain(X).values), "influence", max_columns).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return list_size(min(len(self.names), self.max_columns + 1))

    def _draw(self, ax: Axes) -> None:
        names = [plain(name) for name in self.names]
        names, shares, has_rest = _largest(names, self.importances, self.max_columns)
        colours = [BLUE] * (len(names) - has_rest) + [GREY] * has_rest
        bars = ax.barh(range(len(names)), shares, height=0.68, color=colours)
        ax.bar_label(bars, list(map(percent, shares)), padding=4, fontsize="small")
        name_rows(ax, names)
        ax.set(xlabel=f"Share of the {self.measure}", xticks=[], xlim=(0, 1.15 * shares.max() or 1))
        ax.spines["bottom"].set_visible(False)


@dataclass(eq=False)
class ExplanationDisplay(Display):
    """A waterfall from the `base` score to one row's, with a step for each column."""

    names: list[str]
    contributions: Array
    base: float
    cells: dict[int, str] | None = None  # By column, those of the row's values that are shown.
    score_name: str = "score"
    max_columns: int = 8

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        row: int = 0,
        *,
        output: Any = None,
        show_values: bool = True,
        max_columns: int = 8,
        offset: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """`row` is a position in `X`. A classifier's `output` is by default the predicted class."""
        table = as_table(X)
        alone = table.take(np.array([reading.position("row", row, table.n_rows)]))
        offset = reading.offset_at(model, offset, table.n_rows, np.array([row]))
        explanation, names = model.explain(alone, offset=offset), reading.column_names(model)
        values, base = explanation.values[0].reshape(len(names), -1), np.ravel(explanation.base)
        place = reading.main_output(model)
        if output is not None:
            place = reading.output_position(model, output)
        elif reading.is_classifier(model):
            place = int(likeliest(reading.predictions(model, alone, offset))[0])
        meaning = reading.score_name(model, place)
        if reading.is_classifier(model) and len(base) == 1:  # One score serves both classes.
            values, base = np.hstack([-values, values]), np.r_[-base, base]
        shown = largest_first(values[:, place])[: whole_number("max_columns", max_columns, 1) + 1]
        cells = row_cells(model, alone, 0, shown) if show_values else None
        return cls(names, values[:, place], float(base[place]), cells, meaning, max_columns).plot(
            ax
        )

    @property
    def size(self) -> tuple[float, float]:
        return list_size(min(len(self.names), self.max_columns + 1) + 2)

    def _draw(self, ax: Axes) -> None:
        names = [plain(name, 26) for name in self.names]
        for at, cell in (self.cells or {}).items():
            names[at] += f" = {plain(cell, 20)}"
        names, steps, _ = _largest(names, self.contributions, self.max_columns)
        levels, places = self.base + np.r_[0, np.cumsum(steps)], np.arange(len(steps) + 1)
        colours = [ORANGE if step > 0 else BLUE for step in steps]
        ax.use_sticky_edges = False
        ax.barh(places[1:], steps, 0.68, levels[:-1], color=colours)
        ax.vlines(levels, places, places + 1, color=GREY, linewidth=0.8, zorder=0.9)
        ax.plot(levels[[0, -1]], [0, len(levels)], "o", color=INK)
        texts = [rounded(levels[0]), *map(signed, steps), rounded(levels[-1])]
        rights = np.maximum(np.r_[levels[0], levels], np.r_[levels, levels[-1]])
        for place, (right, text) in enumerate(zip(rights, texts, strict=True)):
            beside: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
            ax.annotate(text, (right, place), (6, 0), fontsize="small", **beside)
        ax.margins(x=0.18)
        name_rows(ax, ["On average", *names, "This row"])
        for end in 0, -1:
            ax.get_yticklabels()[end].set_fontweight("bold")
        ax.set_xlabel(plain(self.score_name[:1].upper() + self.score_name[1:], 56))
        few_ticks(ax.xaxis, 4)
        in_thousands(ax.xaxis)


def influence(contributions: Array) -> Array:
    """Each column's share of the sizes of contributions, given as (row, column[, score])."""
    sizes = abs(contributions).reshape(*contributions.shape[:2], -1).sum(axis=(0, 2))
    return np.asarray(sizes / (sizes.sum() or 1.0))


def row_cells(model: Any, table: Table, row: int, columns: Iterable[int]) -> dict[int, str]:
    """A row's values as text, in these of the model's columns."""
    alone, sources = table.take(np.array([row])), reading.sources(model, table)
    cells = {int(at): reading.column_at(alone, sources[at]) for at in columns}
    return {at: shortened(reading.cell_text(cell, 0), 60) for at, cell in cells.items()}


def largest_first(values: Array) -> Array:
    return np.argsort(-abs(values), kind="stable")


def _largest(names: list[str], values: Array, most: int) -> tuple[list[str], Array, bool]:
    """The largest in size, then the sum of the rest, and whether there is a rest."""
    order = largest_first(values)
    top, rest = np.split(order, [whole_number("max_columns", most, 1)])
    if len(rest) <= 1:
        return [names[at] for at in order], values[order], False
    others = counted(len(rest), "other column")
    return [*(names[at] for at in top), others], np.r_[values[top], values[rest].sum()], True
