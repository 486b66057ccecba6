"""Watch held-out rows, and say when more rounds have stopped helping."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.metrics import Metric
from stagewise.losses import Objective
from stagewise.losses.links import apply_link


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round. It stops the fit by returning True."""

    n_rounds: int
    train_loss: float
    step_size: float = 1.0
    validation_loss: float | None = None
    validation_metric: float | None = None


def tell(callbacks: Iterable[Callable[[Progress], object]], progress: Progress) -> bool:
    """Call every callback, and say whether any of them asks to stop."""
    wishes = [callback(progress) for callback in callbacks]
    return any(wishes)


@dataclass(frozen=True)
class Watch:
    metric: Metric | None = None  # If None, the loss.
    patience: int = 50
    patience_share: float = 0.0  # Or, if that is more, this share of the rounds so far.
    tolerance: float = 0.0  # Smaller falls in the loss, as shares of its whole fall, buy no time.
    overrun: float = 1.0  # Rounds are kept up to this multiple of the best, if they were tried.
    by_column: bool = False  # Whether each target column ends at its own best round.


class EarlyStopping:
    def __init__(self, objective: Objective, watch: Watch) -> None:
        objective.skip_magnitudes()
        self._objective, self._watch, self._start = objective, watch, objective.update()
        self._best = self._milestone = math.inf, math.inf
        self.best_round = self._milestone_round = 0
        self._column_bests = np.full(len(objective.scores), math.inf)
        self._column_rounds = np.ones(len(objective.scores), np.int64)

    def observe(self, n_rounds: int) -> dict[str, float]:
        """The held-out figures after this many rounds."""
        objective, metric = self._objective, self._watch.metric
        loss = objective.update()
        figures = {"validation_loss": loss}
        if self._watch.by_column:
            loss = self._best_of_columns(n_rounds)
        rank = 0.0, math.inf if math.isnan(loss) else loss
        if metric:
            predictions = apply_link(objective.loss.link, objective.scores.T.copy())
            score = metric.over(objective.share, objective.targets, predictions, objective.weights)
            if math.isnan(score):
                raise ValueError("the metric is undefined (NaN) on the validation rows")
            figures["validation_metric"] = score
            # A coarse metric such as accuracy stands still for many rounds; the loss breaks ties.
            rank = -score if metric.higher_is_better else score, rank[1]
        if rank < self._best:
            self._best, self.best_round = rank, n_rounds
        slack = self._watch.tolerance * (self._start - loss) if loss < self._start < math.inf else 0
        if (rank[0], rank[1] + slack) < self._milestone:
            self._milestone, self._milestone_round = rank, n_rounds
        return figures

    def _best_of_columns(self, n_rounds: int) -> float:
        """The loss if every column had stopped at its best round so far."""
        losses = self._objective.loss.column_losses(self._objective)
        is_better = losses < self._column_bests
        self._column_bests[is_better], self._column_rounds[is_better] = losses[is_better], n_rounds
        return float(self._column_bests.sum())

    def rounds_by_column(self) -> NDArray[np.int64]:
        return (self._column_rounds * self._watch.overrun).astype(np.int64)

    def is_exhausted(self, n_rounds: int) -> bool:
        patience = max(self._watch.patience, self._watch.patience_share * self._milestone_round)
        return n_rounds - self._milestone_round >= patience
