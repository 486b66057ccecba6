"""What each level of effort buys."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Member:
    """One boosted model of the blend. `trees` are named as the estimator's parameters."""

    learning_rate: float
    trees: dict[str, Any] = field(default_factory=dict)
    slope_ridge: float = 0.0  # If not 0, leaves are linear.
    with_mixtures: bool = False


@dataclass(frozen=True)
class Effort:
    members: tuple[Member, ...]
    class_members: tuple[Member, ...]  # For vector leaves.
    class_rounds: int  # The most rounds of such a member.
    n_splits: int  # Every member is fitted once for each set of held-out rows.
    split_rows: int  # A table that fits into this more often gets more splits.
    patience: int
    probe_rows: int
    most_pairs: int
    most_crosses: int
    plain_rate: float  # Where only the rounds can be chosen.


_SYMMETRIC = {"growth": "symmetric", "max_depth": 6}
_LEAFWISE = {"growth": "leafwise", "max_leaves": 48, "colsample": 0.4}

EFFORTS: dict[str, Effort] = {
    "fast": Effort(
        members=(Member(0.2, _SYMMETRIC, 50.0, True),),
        class_members=(Member(0.3, _SYMMETRIC | {"max_depth": 7}),),
        class_rounds=300,
        n_splits=1,
        split_rows=0,
        patience=10,
        probe_rows=10_000,
        most_pairs=3,
        most_crosses=4,
        plain_rate=0.3,
    ),
    "balanced": Effort(
        members=(Member(0.1, _SYMMETRIC, 50.0, True), Member(0.1, _LEAFWISE)),
        class_members=(Member(0.15, _SYMMETRIC, 0, True), Member(0.15, _LEAFWISE)),
        class_rounds=1000,
        n_splits=1,
        split_rows=3000,
        patience=40,
        probe_rows=60_000,
        most_pairs=6,
        most_crosses=64,
        plain_rate=0.1,
    ),
    "best": Effort(
        members=(
            Member(0.1, _SYMMETRIC, 50.0, True),
            Member(0.07, _LEAFWISE),
            Member(0.1, _SYMMETRIC | {"max_depth": 7, "colsample": 0.5}, 150.0),
        ),
        class_members=(Member(0.1, _SYMMETRIC, 0, True), Member(0.1, _LEAFWISE)),
        class_rounds=2000,
        n_splits=4,
        split_rows=0,
        patience=60,
        probe_rows=200_000,
        most_pairs=10,
        most_crosses=96,
        plain_rate=0.03,
    ),
}
