"""A model's scores beside those of a guess that ignores the inputs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.metrics import METRICS, Metric

Array = NDArray[Any]


class Score(NamedTuple):
    name: str
    model: float
    baseline: float
    higher_is_better: bool


@dataclass(frozen=True)
class Forecast:
    """What the columns of a prediction stand for. With none of these, it is one plain value."""

    n_classes: int | None = None
    quantiles: tuple[float, ...] = ()
    has_scale: bool = False

    @classmethod
    def of(cls, model: Any, quantiles: list[float]) -> Self:
        if hasattr(model, "classes_"):
            return cls(len(model.classes_))
        return cls(None, tuple(quantiles), model._fitted.link == "mean_and_scale")

    @property
    def guess(self) -> str:
        """What `best_constant` gives, in words."""
        if self.n_classes:
            return "class shares"
        if self.quantiles:
            return "quantile" + "s" * (len(self.quantiles) > 1)
        return "mean and standard deviation" if self.has_scale else "mean"

    def best_constant(self, truth: Array, weights: Array | None) -> Array:
        if self.n_classes:
            totals = np.bincount(truth, weights, minlength=self.n_classes)[: self.n_classes]
            return np.asarray(totals / totals.sum())
        if self.quantiles:
            return np.quantile(truth, self.quantiles, weights=weights, method="inverted_cdf")
        mean = np.average(truth, weights=weights)
        spread = np.sqrt(np.average((truth - mean) ** 2, weights=weights))
        return np.array([mean, spread] if self.has_scale else [mean])

    def compare(
        self, truth: Array, prediction: Array, weights: Array | None, baseline: Array
    ) -> list[Score]:
        prediction = prediction.reshape(len(truth), -1)
        guess = np.broadcast_to(baseline, prediction.shape)
        if truth.max() == self.n_classes:  # A class that the model does not know.
            prediction, guess = (np.pad(each, [(0, 0), (0, 1)]) for each in (prediction, guess))
        return [
            Score(
                name,
                metric.score(truth, prediction, weights),
                metric.score(truth, guess, weights),
                metric.higher_is_better,
            )
            for name, metric in self._metrics(truth, weights).items()
        ]

    def pinball_losses(self, truth: Array, prediction: Array) -> Array:
        """Each row's loss, averaged over the levels."""
        excess = truth[:, None] - prediction
        return np.asarray((excess * (np.array(self.quantiles) - (excess < 0))).mean(axis=1))

    def _metrics(self, truth: Array, weights: Array | None) -> dict[str, Metric]:
        if self.n_classes:
            has_both = np.bincount(truth, weights, minlength=2).all() and truth.max() == 1
            names = ["accuracy", "log_loss", *["auc"] * bool(self.n_classes == 2 and has_both)]
            return {name: METRICS[name] for name in names}
        if self.quantiles:
            return {"pinball": Metric(self._pinball, higher_is_better=False, for_classes=False)}
        metrics = {name: _on_first_column(METRICS[name]) for name in ("rmse", "mae", "r2")}
        if self.has_scale:
            metrics["log_loss"] = Metric(_normal_loss, higher_is_better=False, for_classes=False)
        return metrics

    def _pinball(self, truth: Array, prediction: Array, weights: Array | None) -> float:
        return float(np.average(self.pinball_losses(truth, prediction), weights=weights))


def _on_first_column(metric: Metric) -> Metric:
    return replace(metric, score=lambda y, columns, w: metric.score(y, columns[:, 0], w))


def _normal_loss(truth: Array, prediction: Array, weights: Array | None) -> float:
    mean, scale = prediction.T
    with np.errstate(divide="ignore", invalid="ignore"):  # A constant target has no spread.
        losses = np.log(scale * np.sqrt(2 * np.pi)) + ((truth - mean) / scale) ** 2 / 2
    return float(np.average(losses, weights=weights))
