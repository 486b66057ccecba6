"""A model's scores beside those of a guess that ignores the inputs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.metrics import METRICS, Metric
from stagewise.cli.terminal import say, show_table

Array = NDArray[Any]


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

    def show_scores(
        self, truth: Array, prediction: Array, weights: Array | None, baseline: Array
    ) -> None:
        prediction = prediction.reshape(len(truth), -1)
        guess = np.broadcast_to(baseline, prediction.shape)
        if truth.max() == self.n_classes:  # A class that the model does not know.
            prediction, guess = (np.pad(each, [(0, 0), (0, 1)]) for each in (prediction, guess))
        rows = []
        for name, metric in self._metrics(truth, weights).items():
            scores = (metric.score(truth, each, weights) for each in (prediction, guess))
            direction = "higher" if metric.higher_is_better else "lower"
            rows.append([name, *(_format(name, score) for score in scores), direction])
        show_table(["score", "model", "baseline", "better is"], rows)
        for level, column in zip(self.quantiles, prediction.T, strict=False):
            share = np.average(truth <= column, weights=weights)
            say(f"{share:.1%} of the true values are at or below the {level:g} quantile.")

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
        excess = truth[:, None] - prediction
        losses = excess * (np.array(self.quantiles) - (excess < 0))
        return float(np.average(losses.mean(axis=1), weights=weights))


def _on_first_column(metric: Metric) -> Metric:
    return replace(metric, score=lambda y, columns, w: metric.score(y, columns[:, 0], w))


def _normal_loss(truth: Array, prediction: Array, weights: Array | None) -> float:
    mean, scale = prediction.T
    with np.errstate(divide="ignore", invalid="ignore"):  # A constant target has no spread.
        losses = np.log(scale * np.sqrt(2 * np.pi)) + ((truth - mean) / scale) ** 2 / 2
    return float(np.average(losses, weights=weights))


def _format(name: str, score: float) -> str:
    in_targets_unit = name in ("rmse", "mae", "pinball")
    return f"{score:.6g}" if in_targets_unit else f"{score:z.4f}"
