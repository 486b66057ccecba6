"""Fit one tree to the rows' derivatives."""

import struct
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import PASS_LANES, Fields
from stagewise.native.bundle import aligned_zeros
from stagewise.trees.gains import RULES
from stagewise.trees.leaves import LEAF_SUMS, Totalling, Valuing, total_leaves, value_leaves
from stagewise.trees.monotone import Clipping, clip_leaves
from stagewise.trees.partition import SPLIT
from stagewise.trees.settings import TreeSettings
from stagewise.trees.units import Choosing, choose_units
from stagewise.trees.workspace import Ground, prepare_growth

Magnitude = tuple[float, float]  # Of derivatives: their absolute sum, and a typical size.

_FEWEST_COARSE_ROWS = 32_768
_put_magnitudes = struct.Struct("4d").pack_into


class Shape:
    """A tree on codes, with the sums over each leaf's drawn rows.

    It keeps bytes: a small tree takes so little time that NumPy's copies would be much of it.
    """

    __slots__ = "leaf_bytes", "split_bytes"

    def __init__(self, split_bytes: bytes, leaf_bytes: bytes) -> None:
        self.split_bytes, self.leaf_bytes = split_bytes, leaf_bytes

    @classmethod
    def joined(cls, shapes: Sequence["Shape"]) -> "Shape":
        splits, leaves = [own.split_bytes for own in shapes], [own.leaf_bytes for own in shapes]
        return cls(b"".join(splits), b"".join(leaves))

    @property
    def splits(self) -> NDArray[np.void]:
        return np.frombuffer(self.split_bytes, SPLIT)

    @property
    def curvatures(self) -> NDArray[np.float64]:
        return np.frombuffer(self.leaf_bytes, LEAF_SUMS)["curvature"]

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.frombuffer(self.leaf_bytes, LEAF_SUMS)["count"]


class TreeLearner:
    """Holds the working memory for growing many trees on the same rows."""

    def __init__(self, ground: Ground, stiffnesses: Sequence[float]) -> None:
        settings, constraints, fields, partition, derivatives, team, share = ground
        self._share, rules = share, np.zeros(1, RULES)
        directions = constraints.directions[fields.table["feature"]]
        self._clipping = Clipping.of(partition.splits, directions) if directions.any() else None
        shape = team.size, len(partition.splits) + 3, derivatives.width + 2
        self._totals = aligned_zeros(shape, np.int64)
        totalling = Totalling(partition, partition.splitter(), derivatives, self._totals)
        self._total_leaves = team.prepare(total_leaves, totalling, partition.n_stretches)
        values, sums = np.zeros((derivatives.width, shape[1])), np.zeros(shape[1], LEAF_SUMS)
        valuing = Valuing(totalling, np.zeros(3), values, sums)
        self._value_leaves, self._n_splits = value_leaves.bind(valuing), partition.n_splits.data
        self._values = values[0] if derivatives.width == 1 else values
        self._split_bytes, self._leaf_bytes = (
            records.view(np.uint8).data for records in (partition.splits, sums)
        )
        n_rows = share.count(partition.codes.n_rows)
        choosing = Choosing(
            np.zeros((2, 2)),
            np.array(stiffnesses, np.float64),
            n_rows,
            may_be_coarse=_gains_from_coarse(settings, fields, n_rows, derivatives.width),
            exact=settings.exact,
            l1=float(settings.l1),
            l2=float(settings.l2),
            min_gain=float(settings.min_gain),
            min_curvature=float(settings.min_curvature),
            leaf_share=settings.leaf_share,
            seed=settings.seed,
            derivatives=derivatives,
            terms=valuing.terms,
            rules=rules,
            bits=np.zeros(1, np.int64),
        )
        self._choose_units = choose_units.bind(choosing)
        self._magnitudes, self._bits = choosing.magnitudes.data, choosing.bits.data
        self._prepare = partial(prepare_growth, ground, rules)
        self._growers: dict[int, Callable[[int], None]] = {}

    def fit(
        self, number: int, output: int, gradient: Magnitude, curvature: Magnitude
    ) -> tuple[Shape, NDArray[np.float64]]:
        """Grow tree `number`, label every row with its leaf, and give each leaf −G/(H + λ)."""
        _put_magnitudes(self._magnitudes, 0, *curvature, *gradient)
        self._choose_units(number, output)
        if (bits := self._bits[0]) not in self._growers:
            self._growers[bits] = self._prepare(bits)
        self._growers[bits](number)

        self._total_leaves()
        n_leaves = self._n_splits[0] + 1
        if self._share.peers:
            by_worker = self._totals[:, :n_leaves]
            totals = self._share.add(by_worker.sum(axis=0))
            by_worker[0], by_worker[1:] = totals, 0
        self._value_leaves()
        shape = Shape(
            self._split_bytes[: (n_leaves - 1) * SPLIT.itemsize].tobytes(),
            self._leaf_bytes[: n_leaves * LEAF_SUMS.itemsize].tobytes(),
        )
        return shape, self.constrain(shape, self._values[..., :n_leaves].copy())

    def constrain(self, shape: Shape, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Values for the latest tree's leaves, made to obey the monotone constraints."""
        if (work := self._clipping) is None:
            return values
        n_leaves = len(values)
        work.values[:n_leaves], work.weights[:n_leaves] = values, shape.curvatures
        clip_leaves(work, n_leaves)
        return work.values[:n_leaves].copy()


def _gains_from_coarse(settings: TreeSettings, fields: Fields, n_rows: int, width: int) -> bool:
    """Whether short tallies could pay. This must not depend on threads, as a panel's width does."""
    # Rounding gives a pure leaf's cuts a gain. A row's worth of l2 outweighs it; min_gain may not.
    if settings.l2 < 1 or settings.min_gain:
        return False
    n_lanes = np.count_nonzero(fields.table["stride"] == 1)
    has_two_channels = width == settings.min_samples_leaf == 1
    return bool(n_rows >= _FEWEST_COARSE_ROWS and n_lanes > PASS_LANES and has_two_channels)
