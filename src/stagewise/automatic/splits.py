"""The rows that automatic mode holds out, to stop and to weigh its runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.holdout import draw_held_out, hold_out
from stagewise.losses import Loss

Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]  # Those kept, and those held out.
_SHARE, _LARGEST_SHARE = 0.15, 0.25
_USUAL_HELD_OUT, _MOST_HELD_OUT = 100, 30_000
# Fewer rows say too little about when to stop. A blend averages several splits, so needs fewer.
_FEWEST_FOR_ONE_RUN, _FEWEST_FOR_A_BLEND = 30, 10


def split_for_one_run(rows: Dataset, loss: Loss, seed: int) -> Split | None:
    """None if the table is too small to split."""
    return _split(rows, loss.strata(rows.targets), _SHARE, seed, _FEWEST_FOR_ONE_RUN)


def splits_for_a_blend(rows: Dataset, loss: Loss, seed: int, count: int) -> list[Split]:
    """Up to `count` splits."""
    n_rows, classes = rows.table.n_rows, loss.strata(rows.targets)
    share = min(max(_SHARE, min(_LARGEST_SHARE, _USUAL_HELD_OUT / n_rows)), _MOST_HELD_OUT / n_rows)
    splits = (_split(rows, classes, share, seed + n, _FEWEST_FOR_A_BLEND) for n in range(count))
    return [split for split in splits if split]


def _split(
    rows: Dataset, classes: NDArray[Any] | None, held_share: float, seed: int, fewest: int
) -> Split | None:
    """A split, unless its held-out rows are too few or all have one outcome."""
    n_rows, share = rows.table.n_rows, rows.share
    if share.peers:
        kept, held = draw_held_out(n_rows, held_share, seed, classes, share)
    else:
        kept, held = hold_out(n_rows, held_share, seed, classes, rows.groups)
    outcomes = (rows.targets if classes is None else classes)[held]
    if share.add(len(held)) < fewest or share.min(outcomes) == share.max(outcomes):
        return None
    return kept, held
