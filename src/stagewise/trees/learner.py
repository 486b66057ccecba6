"""Fit one tree to the rows' derivatives."""

import math
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import PASS_LANES, Fields
from stagewise.native.bundle import aligned_zeros
from stagewise.native.team import Team
from stagewise.sharing import ALONE, Share
from stagewise.trees.constraints import Constraints
from stagewise.trees.fixed_point import Derivatives, Magnitude
from stagewise.trees.gains import RULES
from stagewise.trees.leaves import Totalling, Valuing, total_leaves, value_leaves
from stagewise.trees.monotone import Clipping, clip_leaves
from stagewise.trees.partition import Partition
from stagewise.trees.settings import TreeSettings
from stagewise.trees.workspace import prepare_growth

_ROUNDING_GAIN = 64.0  # In quanta. Rounding alone gives a pure leaf's cuts less.
_FEWEST_COARSE_ROWS = 32_768
# A small tree takes so little time that NumPy's assignments would be much of it.
_put_integers, _put_scales, _put_terms, _put_rules = (
    struct.Struct(layout).pack_into for layout in ("3q", "2d", "3d", "3d2q")
)


class Shape(NamedTuple):
    """A tree on codes, with the sums over each leaf's drawn rows."""

    splits: NDArray[np.void]
    curvatures: NDArray[np.float64]
    counts: NDArray[np.int64]


class TreeLearner:
    """Holds the working memory for growing many trees on the same rows."""

    def __init__(
        self,
        settings: TreeSettings,
        constraints: Constraints,
        fields: Fields,
        partition: Partition,
        derivatives: Derivatives,
        team: Team,
        share: Share = ALONE,
    ) -> None:
        self._settings, self._partition, self._derivatives = settings, partition, derivatives
        self._rules, self._share = np.zeros(1, RULES), share
        self._n_rows = share.count(partition.codes.n_rows)
        # Only large, wide tables gain. The choice must not depend on threads, as lanes do.
        self._may_be_coarse = (
            self._n_rows >= _FEWEST_COARSE_ROWS
            and fields.n_lanes > 0
            and np.count_nonzero(fields.table["stride"] == 1) > PASS_LANES
            and derivatives.width == settings.min_samples_leaf == 1
        )
        self._rule_bytes = self._rules.view(np.uint8).data
        directions = constraints.directions[fields.table["feature"]]
        self._clipping = Clipping.of(partition.splits, directions) if directions.any() else None
        shape = team.size, len(partition.splits) + 3, derivatives.width + 2
        self._totals = aligned_zeros(shape, np.int64)
        totalling = Totalling(partition, partition.splitter(), derivatives, self._totals)
        self._total_leaves = team.prepare(total_leaves, totalling, partition.n_stretches)
        self._leaves = leaves = Valuing(
            totalling,
            terms=np.zeros(3),
            values=np.zeros((derivatives.width, shape[1])),
            curvatures=np.zeros(shape[1]),
            counts=np.zeros(shape[1], np.int64),
        )
        self._value_leaves, self._n_splits = value_leaves.bind(leaves), partition.n_splits.data
        self._values = leaves.values[0] if derivatives.width == 1 else leaves.values
        self._growth_parts = (
            settings,
            constraints,
            fields,
            partition,
            derivatives,
            self._rules,
            team,
            share,
        )
        self._growers: dict[int, Callable[[int], None]] = {}

    def fit(
        self, number: int, output: int, gradient: Magnitude, curvature: Magnitude, stiffness: float
    ) -> tuple[Shape, NDArray[np.float64]]:
        """Grow tree `number`, label every row with its leaf, and give each leaf −G/(H + λ)."""
        settings, derivatives = self._settings, self._derivatives
        is_narrow = not settings.exact and gradient.fits_narrow and curvature.fits_narrow
        bits, shrink = (32, 2.0**-32) if is_narrow else (64, 1.0)
        per_curvature, per_gradient = curvature.scale * shrink, gradient.scale * shrink
        is_coarse = False
        if is_narrow and self._may_be_coarse:
            coarse = curvature.coarse_scale(self._n_rows), gradient.coarse_scale(self._n_rows)
            if is_coarse := 0 < coarse[0] <= per_curvature and 0 < coarse[1] <= per_gradient:
                per_curvature, per_gradient = coarse
        _put_integers(derivatives.current.data, 0, output, number, is_coarse)
        _put_scales(derivatives.scales.data, 0, per_curvature, per_gradient)
        _put_scales(derivatives.exact_scales.data, 0, curvature.scale, gradient.scale)
        # A gain G²/H in quanta is twice the fall in loss, in these units.
        gain_unit = per_curvature / per_gradient / per_gradient / 2
        min_gain = settings.min_gain / gain_unit if settings.min_gain and gain_unit else 0.0
        min_curvature = min(
            settings.min_curvature * stiffness, curvature.total * settings.leaf_share
        )
        l2 = settings.l2 * stiffness
        _put_terms(self._leaves.terms.data, 0, settings.l1, l2, gain_unit)
        _put_rules(
            self._rule_bytes,
            0,
            settings.l1 * per_gradient,
            min(l2 * per_curvature, 2.0 ** (2 * bits - 4)),
            max(min_gain, _ROUNDING_GAIN * settings.exact),
            max(1, math.ceil(min_curvature * per_curvature)),
            settings.seed ^ number << 32,
        )
        if bits not in self._growers:
            self._growers[bits] = prepare_growth(bits, *self._growth_parts)
        self._growers[bits](number)

        self._total_leaves()
        leaves, n_leaves = self._leaves, self._n_splits[0] + 1
        if self._share.peers:
            by_worker = self._totals[:, :n_leaves]
            totals = self._share.add(by_worker.sum(axis=0))
            by_worker[0], by_worker[1:] = totals, 0
        self._value_leaves()
        shape = Shape(
            self._partition.splits[: n_leaves - 1].copy(),
            leaves.curvatures[:n_leaves].copy(),
            leaves.counts[:n_leaves].copy(),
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
