"""Fit one tree to the rows' derivatives."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import Fields
from stagewise.native.bundle import aligned_zeros
from stagewise.native.team import Team
from stagewise.sharing import ALONE, Share
from stagewise.trees.constraints import Constraints, make_monotone
from stagewise.trees.fixed_point import CURVATURE, GRADIENT, Derivatives, Magnitude
from stagewise.trees.gains import RULES
from stagewise.trees.leaves import Totalling, total_leaves
from stagewise.trees.partition import Partition
from stagewise.trees.settings import TreeSettings
from stagewise.trees.workspace import prepare_growth

_ROUNDING_GAIN = 64.0  # In quanta. Rounding alone gives a pure leaf's cuts less.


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
        self._directions = constraints.directions[fields.table["feature"]]
        self._is_monotone = bool(self._directions.any())
        shape = team.size, len(partition.splits) + 3, derivatives.width + 2
        self._totals = aligned_zeros(shape, np.int64)
        totalling = Totalling(partition, partition.splitter(), derivatives, self._totals)
        self._total_leaves = team.prepare(total_leaves, totalling, partition.n_stretches)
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
        bits, exact = 32 if is_narrow else 64, (curvature.scale(), gradient.scale())
        per_curvature, per_gradient = (scale * 2.0 ** (bits - 64) for scale in exact)
        derivatives.current[:] = output, number
        derivatives.scales[:], derivatives.exact_scales[:] = (per_curvature, per_gradient), exact
        # A gain G²/H in quanta is twice the fall in loss, in these units.
        gain_unit = per_curvature / per_gradient / per_gradient / 2
        min_gain = settings.min_gain / gain_unit if settings.min_gain and gain_unit else 0.0
        min_curvature = min(
            settings.min_curvature * stiffness, curvature.total * settings.leaf_share
        )
        l2 = settings.l2 * stiffness
        self._rules[0] = (
            settings.l1 * per_gradient,
            min(l2 * per_curvature, 2.0 ** (2 * bits - 4)),
            max(min_gain, _ROUNDING_GAIN * settings.exact),
            max(1, math.ceil(min_curvature * per_curvature)),
            settings.seed ^ number << 32,
        )
        if bits not in self._growers:
            self._growers[bits] = prepare_growth(bits, *self._growth_parts)
        self._growers[bits](number)

        n_splits = self._partition.n_splits[0]
        by_worker = self._totals[:, : n_splits + 1]
        by_worker.fill(0)
        self._total_leaves()
        totals = self._share.add(np.add.reduce(by_worker)).T
        splits = self._partition.splits[:n_splits].copy()
        splits["gain"] *= gain_unit
        shape = Shape(splits, totals[CURVATURE] / exact[CURVATURE], totals[-1])
        gradients = totals[GRADIENT] if derivatives.width == 1 else totals[GRADIENT:-1]
        values = _best_values(gradients / -exact[GRADIENT], shape.curvatures, settings.l1, l2)
        return shape, self.constrain(shape, values)

    def constrain(self, shape: Shape, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Leaf values made to obey the monotone constraints."""
        if not self._is_monotone:
            return values
        directions = self._directions[shape.splits["field"]].tolist()
        return make_monotone(shape.splits["leaf"].tolist(), directions, values, shape.curvatures)


def _best_values(
    pulls: NDArray[np.float64], curvatures: NDArray[np.float64], l1: float, l2: float
) -> NDArray[np.float64]:
    if l1:
        pulls -= np.clip(pulls, -l1, l1)
    return pulls / (curvatures + l2 if l2 else np.where(curvatures > 0, curvatures, np.inf))
