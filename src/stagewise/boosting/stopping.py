"""Watch held-out rows, and say when more rounds have stopped helping."""

import math
from dataclasses import dataclass

from stagewise.boosting.metrics import Metric
from stagewise.losses.links import LINKS
from stagewise.losses.objective import Objective


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each round. It stops the fit by returning True."""

    n_rounds: int
    train_loss: float
    validation_loss: float | None = None
    validation_metric: float | None = None


class EarlyStopping:
    def __init__(self, objective: Objective, metric: Metric | None, patience: int) -> None:
        self._objective, self._metric, self._patience = objective, metric, patience
        self._best = math.inf, math.inf
        self.best_round = 0

    def observe(self, n_rounds: int) -> tuple[float, float | None]:
        """The held-out loss and metric after this many rounds."""
        objective, metric = self._objective, self._metric
        loss, score = objective.update(), None
        rank = loss, loss
        if metric:
            predictions = LINKS[objective.loss.link](objective.scores.T.copy())
            score = metric.score(objective.targets, predictions, objective.weights)
            if math.isnan(score):
                raise ValueError("the metric is undefined (NaN) on the validation rows")
            # A coarse metric such as accuracy stands still for many rounds; the loss breaks ties.
            rank = -score if metric.higher_is_better else score, loss
        if rank < self._best or not self.best_round:
            self._best, self.best_round = rank, n_rounds
        return loss, score

    def is_exhausted(self, n_rounds: int) -> bool:
        return n_rounds - self.best_round >= self._patience
