"""Set rows aside."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.sharing import Share

_HOLDING_OUT = 1


def hold_out(
    n_rows: int,
    share: float,
    seed: int,
    classes: NDArray[Any] | None = None,
    groups: NDArray[Any] | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Training rows and about `share` held-out rows, which may be none on a tiny table.

    Groups stay whole, and each class is split in proportion and stays among the training rows.
    """
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    strata = np.zeros(len(sizes), np.int16)
    if classes is not None:
        # A group counts under its rarest class, which is the one at risk of being held out whole.
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable")).astype(np.int16)
        np.maximum.at(strata, units, rarity[classes])
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    held = np.zeros(len(sizes), bool)
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        ends = np.cumsum(sizes[members])
        held[members[:-1]] = (ends - sizes[members] / 2 <= share * ends[-1])[:-1]
    if classes is not None:
        lost = np.setdiff1d(classes, classes[~held[units]])
        held[units[np.isin(classes, lost)]] = False
    return np.flatnonzero(~held[units]), np.flatnonzero(held[units])


def draw_held_out(
    n_rows: int, chance: float, seed: int, classes: NDArray[Any] | None, share: Share
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `hold_out`, for a table in several processes: each row is drawn by itself."""
    held = share.uniforms(seed, _HOLDING_OUT, n_rows) < chance
    if classes is not None:
        n_kept = share.sum_by(classes[~held], None, int(share.max(classes)) + 1)
        held &= n_kept[classes] > 0
    return np.flatnonzero(~held), np.flatnonzero(held)
