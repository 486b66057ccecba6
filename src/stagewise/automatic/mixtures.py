"""Weighted sums of many features: a linear model's scores, and directions that part two classes."""

import numpy as np
from numpy.typing import NDArray

from stagewise.automatic.probe import Probe
from stagewise.boosting.shard import Floats
from stagewise.data.derived.formulas import Formulas
from stagewise.data.derived.ramps import RAMP, fit_ramp, ramp_values
from stagewise.losses.links import softmax
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.team import Team

REACH = 0.3  # How far beyond the bulk of its values a feature still counts as linear.
_ROWS, _MOST_FEATURES, _ROWS_PER_FEATURE = 16_000, 64, 20
_MOST_SCORES, _MOST_CONTRASTS = 8, 32
_WEIGHT_GRID = 4096.0  # Rounding keeps the linear algebra's last bits out of the model.


class _Moments(Bundle):
    values: Floats  # (row, line), with each class's rows together.
    weights: Floats
    starts: NDArray[np.int64]
    products: Floats  # (class, line, line)


def find_mixtures(probe: Probe, features: list[int], team: Team) -> Formulas:
    rows = probe.rows
    n_rows = min(_ROWS, rows.table.n_rows)
    features = features[: min(_MOST_FEATURES, n_rows // _ROWS_PER_FEATURE)]
    fitted = (fit_ramp(feature, probe.values(feature)[:_ROWS], REACH) for feature in features)
    ramps = np.array([ramp for ramp in fitted if ramp], RAMP)
    if len(ramps) < 3:
        return Formulas()
    lines = ramp_values(ramps, [block[:_ROWS] for block in probe.blocks])
    weights = np.ones(n_rows) if rows.weights is None else np.minimum(rows.weights[:_ROWS], 100.0)
    has_classes = rows.targets.dtype.kind == "i" and len(probe.scores) > 2
    classes = rows.targets[:_ROWS] if has_classes else np.zeros(n_rows, np.int64)
    order = np.argsort(classes, kind="stable")
    starts = np.searchsorted(
        classes[order], np.arange((len(probe.scores) if has_classes else 1) + 1)
    )
    products = np.zeros((len(starts) - 1, len(lines), len(lines)))
    moments = _Moments(np.ascontiguousarray(lines.T[order]), weights[order], starts, products)
    team.run(_multiply, moments, len(products))
    products += np.triu(products, 1).transpose(0, 2, 1)

    found = _ridge_scores(probe, lines, products.sum(axis=0))
    if has_classes:
        found = np.vstack([found, _contrasts(probe, products)])
    sizes = np.abs(found).max(axis=1, keepdims=True)
    useful = sizes[:, 0] > 1e-9
    return Formulas(ramps, np.rint(found[useful] / sizes[useful] * _WEIGHT_GRID) / _WEIGHT_GRID)


def _ridge_scores(probe: Probe, lines: Floats, products: Floats) -> Floats:
    pulls = -probe.first_gradients[:, :_ROWS]
    pulls = pulls[np.argsort(-np.round(np.abs(pulls).mean(1), 6), kind="stable")[:_MOST_SCORES]]
    ridge = (10 + products[0, 0] / 1000) * np.eye(len(lines))
    return np.linalg.solve(products + ridge, np.einsum("lr,kr->lk", lines, pulls))[1:].T


def _contrasts(probe: Probe, products: Floats) -> Floats:
    """Fisher's discriminants for the pairs of classes that the probe confuses most."""
    n_classes, sizes = len(products), np.maximum(products[:, 0, 0], 1e-9)
    means = products[:, 0, 1:] / sizes[:, None]
    covariances = products[:, 1:, 1:] / sizes[:, None, None] - means[:, :, None] * means[:, None]
    confusion = np.zeros((n_classes, n_classes))
    np.add.at(confusion, probe.rows.targets[:_ROWS], softmax(probe.scores[:, :_ROWS].T))
    firsts, seconds = np.triu_indices(n_classes, 1)
    confused = np.round(confusion + confusion.T, 6)[firsts, seconds]
    chosen = np.argsort(-confused, kind="stable")[: min(2 * n_classes, _MOST_CONTRASTS)]
    a, b = firsts[chosen], seconds[chosen]
    # A small class's covariance is mostly noise.
    ridge = 0.05 + len(means[0]) / np.maximum(np.minimum(sizes[a], sizes[b]), 1.0) ** 2
    within = covariances[a] + covariances[b] + ridge[:, None, None] * np.eye(len(means[0]))
    return np.linalg.solve(within, (means[a] - means[b])[:, :, None])[:, :, 0]


@entry
def _multiply(work: _Moments, group: int, worker: int) -> None:
    """The upper triangle of a class's weighted products."""
    for row in range(work.starts[group], work.starts[group + 1]):
        values = work.values[row]
        for line in range(len(values)):
            sums, rest = work.products[group, line][line:], values[line:]
            factor = values[line] * work.weights[row]
            for other in range(len(rest)):
                sums[other] += factor * rest[other]
