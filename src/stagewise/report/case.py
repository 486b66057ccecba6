"""A model, the rows that it is judged on, and its predictions for them."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

import numpy as np

from stagewise import losses
from stagewise.data import Table, as_numbers, as_table, as_weights
from stagewise.data.column import Array
from stagewise.plots import reading
from stagewise.report.forecast import Forecast


class Task(Enum):
    CLASSES = auto()
    NUMBERS = auto()
    QUANTILES = auto()
    SURVIVAL = auto()


class Seen(Enum):
    """What the rows had to do with the fit, as far as the model can tell."""

    NEVER = auto()
    IN_STOPPING = auto()
    IN_TRAINING = auto()


@dataclass(frozen=True, eq=False)
class Case:
    model: Any
    task: Task
    table: Table
    y: Any  # As it was given.
    truth: Array  # Class codes, values, or times and events.
    prediction: Array  # As (row, output), without the outputs of other targets.
    output: int | None  # Which of several targets.
    target: str | None
    weights: Array | None
    offset: Any
    seen: Seen
    row_numbers: Array

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        target: str | None,
        output: int | None,
        sample_weight: Any,
        offset: Any,
    ) -> Self:
        state, table = model._fitted, as_table(X)
        if offset is None and state.has_offset:
            raise ValueError("the model was fitted with an offset, so a report needs offset too")
        task, prediction = _task(state), reading.predictions(model, table, offset)
        n_rows, width = prediction.shape
        has_targets = task is Task.NUMBERS and width > 1 and state.link != "mean_and_scale"
        if has_targets and output is None:
            raise ValueError(
                f"a report is on one target, but the model predicts {width} values for each row; "
                "choose one with output="
            )
        if output is not None and not has_targets:
            raise ValueError("output chooses among several targets, but the model has one")
        if task is Task.CLASSES:
            truth = model._codes(y, n_rows)
        elif task is Task.SURVIVAL:
            if sample_weight is not None:
                raise ValueError("the concordance of a Cox model takes no sample_weight")
            truth = losses.Cox().read_targets(y, "y", n_rows)
        else:
            truth = as_numbers(y, "y", n_rows, width if has_targets else None)
        seen = _seen(state.evidence, model._hashes(table, truth))
        if has_targets:
            output = reading.position("output", output, width)
            truth, prediction = truth[:, output], prediction[:, [output]]
        if target is None and isinstance(name := getattr(y, "name", None), str):
            target = name or None
        weights = as_weights(sample_weight, "sample_weight", n_rows)
        numbers = np.arange(1, n_rows + 1)
        return cls(
            model, task, table, y, truth, prediction, output, target, weights, offset, seen, numbers
        )

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def forecast(self) -> Forecast:
        levels = self.model._fitted.quantiles if self.task is Task.QUANTILES else ()
        return Forecast.of(self.model, list(levels))

    @property
    def labels(self) -> list[str]:
        """The classes by code. A file's other labels share the last."""
        return [*reading.output_names(self.model), "(unknown to the model)"]

    @property
    def centre(self) -> Array:
        """One predicted number for each row."""
        return self.prediction[:, reading.main_output(self.model)]

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def offset_at(self, rows: Array) -> Any:
        return reading.offset_at(self.model, self.offset, self.n_rows, rows)


def _task(state: Any) -> Task:
    if state.is_ranking:
        raise ValueError(
            "a ranker has no report, because its scores mean something only within a query; "
            "use score(X, y, groups) and stagewise.plots"
        )
    if state.classes is not None:
        return Task.CLASSES
    if state.is_survival:
        return Task.SURVIVAL
    if state.link == "sorted" and len(state.quantiles) != len(state.ensemble.base):
        raise ValueError("a report needs the levels of the quantiles; fit with losses.Quantile")
    return Task.NUMBERS if state.quantiles in ((), (0.5,)) else Task.QUANTILES


def _seen(evidence: Any, hashes: Array) -> Seen:
    try:
        return Seen.IN_STOPPING if evidence.admit(hashes, "report") else Seen.NEVER
    except ValueError:
        return Seen.IN_TRAINING
