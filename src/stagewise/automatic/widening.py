"""Move fitted quantiles outwards, until as many held-out rows lie beyond each as its level says.

A leaf's quantile fits the rows that chose the leaf, so for new rows it is too near the median.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.foreign import Committee
from stagewise.boosting.preparation import predictor_for
from stagewise.boosting.shard import Floats
from stagewise.data import Schema, as_table
from stagewise.data.stored import StoredTable
from stagewise.losses import Loss
from stagewise.sharing.selection import weighted_quantiles
from stagewise.trees.ensemble import Ensemble

Model = TypeVar("Model", bound=Ensemble | Committee)
_FEWEST_BEYOND = 2.5  # Rows. The most extreme ones alone must not decide a shift.
_FEWEST_ROWS = 10


def outward_shifts(
    loss: Loss, schema: Schema, ensemble: Ensemble | Committee, held: Dataset, n_jobs: int | None
) -> Floats:
    """What to add to each score: 0 for the median, and for any loss that is not of quantiles."""
    if loss.quantiles in (None, (0.5,)) or (n_rows := _effective_rows(held)) < _FEWEST_ROWS:
        return np.zeros(len(ensemble.base))
    levels, share = np.array(loss.quantiles), held.share
    tail = _FEWEST_BEYOND / n_rows
    residuals = held.targets - _scores(schema, ensemble, held, n_jobs)
    shifts = np.concatenate(
        [
            weighted_quantiles(own, held.weights, [level], share)
            for own, level in zip(residuals, np.clip(levels, tail, 1 - tail), strict=True)
        ]
    )
    return np.where(shifts * (levels - 0.5) > 0, shifts, 0.0)


def _effective_rows(rows: Dataset) -> float:
    """How many rows of equal weight would say as much."""
    if rows.weights is None:
        return rows.share.count(rows.table.n_rows)
    shares = rows.weights / rows.share.sum(rows.weights)
    return 1 / rows.share.sum(shares**2)


def _scores(
    schema: Schema, ensemble: Ensemble | Committee, rows: Dataset, n_jobs: int | None
) -> Floats:
    table, predictor = rows.table, predictor_for(ensemble)
    scores, start = starting_scores(ensemble.base, table.n_rows, rows.offset), 0
    for piece in map(as_table, table.pieces()) if isinstance(table, StoredTable) else [table]:
        own = scores[:, start : start + piece.n_rows].copy()
        if piece.n_rows:
            predictor.add_scores(schema.encode(piece), own, n_jobs)
        scores[:, start : start + piece.n_rows] = own
        start += piece.n_rows
    return scores


def shifted(ensemble: Model, shifts: Floats) -> Model:
    return replace(ensemble, base=ensemble.base + shifts) if shifts.any() else ensemble
