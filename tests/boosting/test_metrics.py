import numpy as np
import pytest
from sklearn import metrics

from stagewise.boosting.metrics import METRICS

ORACLES = {
    "log_loss": metrics.log_loss,
    "accuracy": lambda y, p, **options: metrics.accuracy_score(y, p.argmax(axis=1), **options),
    "auc": lambda y, p, **options: metrics.roc_auc_score(y, p[:, 1], **options),
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ORACLES)
def test_metrics_match_scikit_learns_and_prefer_the_truth(name, weighted):
    rng, metric = np.random.default_rng(0), METRICS[name]
    weights = rng.lognormal(size=300) if weighted else None
    if metric.for_classes:
        n_classes = 2 if name == "auc" else 4
        targets, counts = rng.integers(0, n_classes, 300), rng.integers(1, 6, (300, n_classes))
        truth, guesses = np.eye(n_classes)[targets], counts / counts.sum(axis=1, keepdims=True)
    else:
        truth = targets = rng.normal(size=300)
        guesses = rng.normal(size=300)
    score = metric.score(targets, guesses, weights)
    assert score == pytest.approx(ORACLES[name](targets, guesses, sample_weight=weights))
    assert (metric.score(targets, truth, weights) > score) == metric.higher_is_better


def test_undefined_scores_are_nan_and_certain_mistakes_are_finite():
    zeros, certain = np.zeros(3, int), np.tile([0.0, 1.0], (3, 1))
    assert np.isnan(METRICS["auc"].score(zeros, certain, None))
    assert np.isnan(METRICS["r2"].score(zeros, np.ones(3), None))
    assert 30 < METRICS["log_loss"].score(zeros, certain, None) < np.inf
