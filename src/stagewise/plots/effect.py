"""How the prediction moves with one column."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from stagewise.data import Table, as_table
from stagewise.data.column import Array, Column, exceeds_float64, naming, split_seconds
from stagewise.data.readers import read_as
from stagewise.data.table import FrameTable, SparseTable
from stagewise.plots import reading
from stagewise.plots.display import (
    COLOURS,
    FAINT,
    GREY,
    Display,
    few_ticks,
    in_percent,
    in_thousands,
    legend_above,
    name_rows,
)
from stagewise.wording import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAMPLE_ROWS = 200
_GRID = np.linspace(0.02, 0.98, 33)
_MOST_LEVELS = 10
_FEW_VALUES = 16
_OF_MANY_OUTPUTS = 4
_QUANTITIES = {"Cox": "risk score", "LambdaMART": "ranking score"}
_HOUR = 3600


@dataclass(eq=False)
class EffectDisplay(Display):
    """Partial dependence: the average prediction with one column set to each value of `grid`.

    `effects` holds a curve for each output by name, and `if_missing` its value for a gap.
    """

    column: str
    kind: str
    grid: Array
    effects: dict[str, Array]
    if_missing: dict[str, float]
    quantity: str = "prediction"

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        column: str | int,
        *,
        output: Any = None,
        min_rows: int = 1,
        ax: Axes | None = None,
    ) -> Self:
        """`column` is a name or position. Categories of fewer than `min_rows` rows are left out."""
        table, names = as_table(X), reading.column_names(model)
        if isinstance(column, str) and column not in names:
            raise ValueError(f"the model has no column {column!r}")
        place = names.index(column) if isinstance(column, str) else column
        described = model.schema_.describe()[reading.position("column", place, len(names))]
        source, values, rows, grid = grid_of(model, table, place, min_rows)
        gap = np.flatnonzero(values.missing())[:1]
        curves = _average_predictions(model, table, source, values.take(np.r_[rows, gap]))
        labels = reading.output_names(model)
        shown = {labels[at]: curves[:, at] for at in _outputs(model, curves, output)}
        effects = {label: curve[: len(rows)] for label, curve in shown.items()}
        if_missing = {label: float(curve[-1]) for label, curve in shown.items() if len(gap)}
        quantity = _QUANTITIES.get(model._fitted.loss, "prediction")
        quantity = "chance" if reading.is_classifier(model) else quantity
        return cls(described.name, described.kind, grid, effects, if_missing, quantity).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 4.8, 3.4

    def _draw(self, ax: Axes) -> None:
        has_levels = self.kind in ("category", "boolean")
        lines = self._draw_levels(ax) if has_levels else self._draw_curves(ax)
        inputs, outputs = (ax.yaxis, ax.xaxis) if has_levels else (ax.xaxis, ax.yaxis)
        unit = " (hours)" * (self.kind in ("duration", "time"))
        unit = f" (above {self.grid[0]})" if exceeds_float64(self.grid) else unit
        inputs.set_label_text(plain(self.column, 40) + unit)
        labels = [plain(label, 18) for label in self.effects]
        is_chance = self.quantity == "chance"
        of_class = f" of {labels[0]}" * (is_chance and len(labels) == 1)
        outputs.set_label_text(f"Average {self.quantity}{of_class}")
        few_ticks(outputs, 4 if has_levels else 6)
        (in_percent if is_chance else in_thousands)(outputs)
        if len(lines) > 1:
            per_line = max(2, 44 // (3 + max(map(len, labels))))
            legend_above(ax, lines, labels, ncols=per_line, fontsize="small", handlelength=1)

    def _draw_levels(self, ax: Axes) -> list[Any]:
        names = np.array([*self.grid, *["(missing)"] * bool(self.if_missing)], object)
        curves = np.array(list(self.effects.values()))
        if self.if_missing:
            curves = np.column_stack([curves, list(self.if_missing.values())])
        order = np.argsort(-curves[0], kind="stable")
        name_rows(ax, [plain(name, 22) for name in names[order]])
        ax.grid(True, axis="y", color=FAINT, alpha=1)
        ax.margins(x=0.08)
        return [
            ax.plot(curve[order], np.arange(len(order)), "o", color=colour)[0]
            for curve, colour in zip(curves, cycle(COLOURS))
        ]

    def _draw_curves(self, ax: Axes) -> list[Any]:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        lines, marker = [], "o" if len(self.grid) <= _FEW_VALUES else ""
        grid = self.grid - self.grid[0] if exceeds_float64(self.grid) else self.grid
        for (label, curve), colour in zip(self.effects.items(), cycle(COLOURS)):
            lines += ax.plot(grid, curve, color=colour, marker=marker, markersize=4)
            if label in self.if_missing:
                ax.axhline(self.if_missing[label], color=colour, linestyle=":", linewidth=1.2)
        if self.if_missing:
            at = 1, max(self.if_missing.values())
            words: dict[str, Any] = {"ha": "right", "va": "bottom", "fontsize": "small"}
            ax.text(*at, "if missing", transform=ax.get_yaxis_transform(), color=GREY, **words)
        if self.kind == "date":
            locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            few_ticks(ax.xaxis, whole=bool(np.all(self.grid % 1 == 0)))
            in_thousands(ax.xaxis)
        return lines


class Grid(NamedTuple):
    source: int  # The column's position in the table.
    values: Column
    rows: Array  # Those that hold the values to try.
    shown: Array


def grid_of(model: Any, table: Table, column: int, min_rows: int) -> Grid:
    source = reading.sources(model, table)[column]
    values, kind = reading.column_at(table, source), model.schema_.describe()[column].kind
    with naming(table.subject(source)):
        return Grid(source, values, *_grid(values, kind, min_rows))


def _grid(column: Column, kind: Any, min_rows: int) -> tuple[Array, Array]:
    if kind in ("category", "boolean"):
        codes, firsts, counts = np.unique(column.coded()[1], return_index=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")
        rows = firsts[commonest[((codes >= 0) & (counts >= min_rows))[commonest]][:_MOST_LEVELS]]
        return rows, np.array([reading.cell_text(column, row) for row in rows], object)
    column = read_as(column, kind)
    usable = np.flatnonzero(~column.missing() & np.isfinite(column.values))
    distinct, firsts, counts = np.unique(
        column.values[usable], return_index=True, return_counts=True
    )
    if len(distinct) > _FEW_VALUES:
        chosen = np.unique(np.searchsorted(np.cumsum(counts), _GRID * len(usable)))
        if (
            len(chosen) <= _FEW_VALUES // 2
        ):  # Most rows share a value, so spread over the others too.
            chosen = np.union1d(chosen, (_GRID * len(distinct)).astype(np.intp))
        distinct, firsts = distinct[chosen], firsts[chosen]
    if distinct.dtype.kind == "m":
        distinct = np.add(*split_seconds(distinct)) / _HOUR
    return usable[firsts], distinct


def _average_predictions(model: Any, table: Table, source: int, values: Column) -> Array:
    """As (value, output), over a sample of the rows."""
    if not len(values):
        return np.zeros((0, len(reading.output_names(model))))
    sample = reading.sample_rows(table.n_rows, _SAMPLE_ROWS)
    copies = table.take(np.tile(sample, len(values)))
    swapped = values.take(np.repeat(np.arange(len(values)), len(sample)))
    varied: Table
    if isinstance(copies, SparseTable):
        from scipy.sparse import csr_array, hstack

        parts = copies.matrix[:, :source], csr_array(swapped.values[:, None])
        varied = SparseTable(hstack([*parts, copies.matrix[:, source + 1 :]]), table.names)
    else:
        varied = FrameTable(
            (copies.n_rows, copies.n_columns),
            table.names,
            lambda at: swapped if at == source else reading.column_at(copies, at),
        )
    predicted = reading.predictions(model, varied, 0 if model._fitted.has_offset else None)
    return np.asarray(predicted.reshape(len(values), len(sample), -1).mean(axis=1))


def _outputs(model: Any, curves: Array, output: Any) -> list[int]:
    """The output that was asked for, or else those that move most."""
    if output is not None:
        return [reading.output_position(model, output)]
    if reading.is_classifier(model) and curves.shape[1] == 2:
        return [1]
    if model._fitted.link == "mean_and_scale" or not len(curves):
        return [0]
    count = len(COLOURS) if curves.shape[1] <= len(COLOURS) else _OF_MANY_OUTPUTS
    return sorted(np.argsort(-np.ptp(curves, axis=0), kind="stable")[:count].tolist())
