"""Automatic mode: choose the number of rounds on rows that the trees do not see."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Callback, Fit, Recipe, fit
from stagewise.boosting.holdout import hold_out

MOST_ROUNDS = 5000
_HELD_OUT_SHARE = 0.15
_FEWEST_HELD_OUT = 30  # Fewer rows say too little about when to stop.
_ROUNDS_WITHOUT_SPLIT = 100


def fit_automatically(
    recipe: Recipe, rows: Dataset, validation: Dataset | None, callbacks: Sequence[Callback]
) -> Fit:
    if validation is None:
        classes = rows.targets if rows.targets.dtype.kind == "i" else None
        seed, n_rows = recipe.trees.seed, rows.table.n_rows
        kept, held = hold_out(n_rows, _HELD_OUT_SHARE, seed, classes, rows.groups)
        if len(held) < _FEWEST_HELD_OUT or np.ptp(rows.targets[held]) == 0:
            return fit(replace(recipe, n_rounds=_ROUNDS_WITHOUT_SPLIT), rows, None, callbacks)
        rows, validation = rows.take(kept), rows.take(held)
    return fit(recipe, rows, validation, callbacks)
