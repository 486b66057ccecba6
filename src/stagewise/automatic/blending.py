"""Several boosted models as one ensemble, whose scores are a weighted mean of theirs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats
from stagewise.losses import Objective
from stagewise.trees.ensemble import Ensemble

_VOTES = 4  # Each member starts with this many, and as many again are won on held-out rows.


def choose_weights(held_out: Objective, scores: Sequence[Floats]) -> Floats:
    """Weights that favour the members whose `scores` help most, but stay near to equal."""
    votes, total = np.full(len(scores), _VOTES), _VOTES * sum(scores)

    def loss_with(more: Floats) -> float:
        np.divide(total + more, votes.sum() + 1, out=held_out.scores)
        loss = held_out.update()
        return float(f"{loss:.9g}") if loss == loss else np.inf  # Rounding must not break ties.

    for _ in range(_VOTES * len(scores) if len(scores) > 1 else 0):
        winner = int(np.argmin([loss_with(own) for own in scores]))
        votes[winner] += 1
        total += scores[winner]
    return np.asarray(votes / votes.sum())


def blend(members: Sequence[Ensemble], weights: Floats) -> tuple[Ensemble, NDArray[np.intp]]:
    """The blend of models with one base, and where its trees stood among theirs.

    The shorter members' rounds are spread out over the longest's, so that all end together.
    """
    n_rounds = max(member.n_rounds for member in members)
    widest = max(members, key=lambda member: member.values.shape[1])
    trees = [member.scaled(weight).trees for member, weight in zip(members, weights, strict=True)]
    for own, member in zip(trees, members, strict=True):
        own["round"] = ((own["round"].astype(np.int64) + 1) * n_rounds - 1) // member.n_rounds
    joined = np.concatenate(trees)
    order = np.argsort(joined["round"], kind="stable")
    splits, leaves = (_runs(joined["n_splits"] + extra, order) for extra in (0, 1))
    width = widest.values.shape[1]
    values = [np.pad(own.values, ((0, 0), (0, width - own.values.shape[1]))) for own in members]
    ensemble = Ensemble(
        widest.base,
        joined[order],
        np.concatenate([member.splits for member in members])[splits],
        np.concatenate([member.leaves for member in members])[leaves],
        np.concatenate(values)[leaves],
        widest.ramps,
    )
    return ensemble, order


def _runs(sizes: NDArray[np.int32], order: NDArray[np.intp]) -> NDArray[np.intp]:
    """The positions of consecutive runs of these sizes, with the runs in this order."""
    shifts = np.cumsum(sizes)[order] - np.cumsum(sizes[order])
    return np.asarray(np.arange(sizes.sum()) + np.repeat(shifts, sizes[order]))
