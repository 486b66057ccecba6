"""How a fit went, round by round."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stagewise.data import as_weights
from stagewise.data.column import Array
from stagewise.plots.display import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Display,
    few_ticks,
    in_percent,
    in_thousands,
    legend_above,
    panel_below,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_ROUNDS = 20


@dataclass(eq=False)
class LossDisplay(Display):
    """The loss after each round, and under it, on `lower_ax_`, the size of each step."""

    train_loss: Array
    validation_loss: Array | None = None
    step_sizes: Array | None = None

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Axes | None = None) -> Self:
        """Draw the figures that the fit recorded."""
        return cls(model.train_loss_, model.validation_loss_, model.step_sizes_).plot(ax)

    def _draw(self, ax: Axes) -> None:
        _by_round(ax, self.train_loss, color=BLUE, label="training rows")
        if self.validation_loss is not None:
            _by_round(ax, self.validation_loss, color=ORANGE, label="validation rows")
            kept = len(self.train_loss)
            ax.axvline(kept, color=GREY, linestyle=":", label=f"rounds kept: {kept:,}")
        ax.set_ylabel("Loss")
        in_thousands(ax.yaxis)
        ax.legend(frameon=False)
        if self.step_sizes is not None:
            ax = self.lower_ax_ = panel_below(ax)
            _by_round(ax, self.step_sizes, color=GREEN)
            ax.update_datalim([(1, 0)])
            ax.set_ylabel("Step size")
        _count_rounds(ax)


@dataclass(eq=False)
class AdaBoostDisplay(Display):
    """The vote's errors and the bound ΠZ, and on `lower_ax_` each rule's ε and α."""

    errors: Array
    alphas: Array
    bound: Array
    train_error: Array
    test_error: Array | None = None

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        X_test: Any = None,
        y_test: Any = None,
        *,
        sample_weight: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """`X`, `y` and `sample_weight` are those that `fit` had."""
        if model._fitted.adaboost is None or model._fitted.classes is None:
            raise ValueError("AdaBoostDisplay needs an AdaBoost classifier; see LossDisplay")
        if (X_test is None) != (y_test is None):
            raise ValueError("X_test and y_test go together")
        return cls(
            model.estimator_errors_,
            model.step_sizes_,
            model.training_error_bound_,
            _staged_errors(model, X, y, sample_weight),
            None if X_test is None else _staged_errors(model, X_test, y_test, None),
        ).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 6.4, 5.0

    def _draw(self, ax: Axes) -> None:
        _by_round(ax, self.bound, color=GREY, linestyle="--", label="ΠZ, bounds the training error")
        _by_round(ax, self.train_error, color=BLUE, label="training error")
        if self.test_error is not None:
            _by_round(ax, self.test_error, color=ORANGE, label="test error")
        ax.set_ylabel("Error of the vote")
        in_percent(ax.yaxis)
        ax.legend(frameon=False)
        ax = self.lower_ax_ = panel_below(ax)
        _by_round(ax, self.errors, color=GREEN, linewidth=1.1, label="ε, weighted error")
        _by_round(ax, self.alphas, color="#cc79a7", linewidth=1.1, label="α, coefficient")
        ax.update_datalim([(1, 0)])
        ax.set_ylabel("Each rule")
        legend_above(ax, ncols=2)
        _count_rounds(ax)


def _staged_errors(model: Any, X: Any, y: Any, sample_weight: Any) -> Array:
    n_rows = len(model.predict(X, n_rounds=0))
    labels = model.classes_[model._codes(y, n_rows)]
    weights = as_weights(sample_weight, "sample_weight", n_rows)
    return np.array(
        [np.average(each != labels, weights=weights) for each in model.staged_predict(X)]
    )


def _by_round(ax: Axes, values: Array, **style: Any) -> None:
    marker = "." if len(values) <= _FEW_ROUNDS else ""
    ax.plot(np.arange(1, len(values) + 1), values, marker=marker, **style)


def _count_rounds(ax: Axes) -> None:
    ax.set_xlabel("Round")
    few_ticks(ax.xaxis, whole=True)
    in_thousands(ax.xaxis)
