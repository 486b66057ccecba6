"""Allocate a grower's memory, and connect its kernels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import Fields
from stagewise.native.bundle import Constant, aligned_zeros
from stagewise.native.team import Job, Team
from stagewise.sharing import Share
from stagewise.trees import frontier, gains, histogram, search
from stagewise.trees.constraints import Constraints, Permissions
from stagewise.trees.fixed_point import GRADIENT, Derivatives, Quantising, quantise
from stagewise.trees.partition import Partition
from stagewise.trees.pooling import Pool
from stagewise.trees.settings import TreeSettings
from stagewise.trees.tallies import AHEAD, Tallying

_HISTOGRAM_BYTES = 512 << 20  # Past this, children are built and not found by subtraction.
_MOST_HISTOGRAM_BYTES = 16 << 30
_STEP_BYTES = 4 << 20  # Histograms built in one step, which should stay in cache.
_LARGE_HISTOGRAM_BYTES = 512 << 10  # A level's worth of these outgrows the cache.


class Ground(NamedTuple):
    """What all the trees of one fit are grown on, and by whom."""

    settings: TreeSettings
    constraints: Constraints
    fields: Fields
    partition: Partition
    derivatives: Derivatives
    team: Team
    share: Share


class _Channels(NamedTuple):
    """What a histogram holds for one bin."""

    integer: np.dtype[np.integer]
    number: Constant
    n_words: Constant
    counted: Constant  # Whether the last one counts rows.


class _Budget(NamedTuple):
    at_once: int  # Leaves that are split in one step.
    n_slots: int  # Histograms that there is room for.
    depth_order: int


def prepare_growth(ground: Ground, rules: NDArray[np.void], bits: int) -> Callable[[int], None]:
    """A function that chooses the splits of the tree with a given number, on sums of `bits`."""
    settings, _, fields, partition, derivatives, team, share = ground
    counted = Constant(settings.min_samples_leaf > 1)
    n_needed = GRADIENT + derivatives.width + counted
    number = Constant(n_needed if n_needed == 2 else n_needed + -n_needed % 4)
    channels = _Channels(np.dtype(f"i{bits // 8}"), number, Constant(number * bits // 64), counted)
    budget = _budget(ground, 8 * channels.n_words * fields.histogram_size)

    # A row of one class keeps only its two channels that are not zero.
    by_row = (Constant(2), Constant(False)) if len(derivatives.classes) else (number, counted)
    quanta = aligned_zeros((partition.codes.n_rows * by_row[0] * bits // 64,), np.int64)
    sampling = float(settings.subsample), settings.seed
    rows = Quantising(derivatives, partition, quanta.view(channels.integer), *by_row, *sampling)
    start = team.prepare(quantise, rows, partition.n_stretches)

    permissions = _permissions(ground, budget.n_slots)
    searching = _searching(ground, channels, budget, permissions, rules)
    building = _building(ground, channels, quanta, permissions, searching)
    growing, pool = _frontier(ground, budget, building, searching)
    grow = frontier.grow.bind(growing)

    def grow_together(tree: int, pool: Pool) -> NDArray[np.void]:
        grow(tree)
        pool.check()
        return partition.splits[: partition.n_splits[0]].copy()

    def grow_tree(tree: int) -> None:
        start()
        if pool and share.peers:
            partition.adopt(share.peers.once(lambda: grow_together(tree, pool)))
        else:
            grow(tree)

    return grow_tree


def _budget(ground: Ground, histogram_bytes: int) -> _Budget:
    growth, max_leaves = ground.settings.growth, len(ground.partition.splits)
    at_once = n_slots = max_leaves
    if growth != "symmetric":
        at_once = 1 if growth == "leafwise" else _STEP_BYTES // histogram_bytes
        at_once = max(1, min(at_once, max_leaves // 2, 256))
        n_slots = 2 * at_once + min(max_leaves, _HISTOGRAM_BYTES // histogram_bytes)
    if (needed := histogram_bytes * n_slots) > _MOST_HISTOGRAM_BYTES:
        raise ValueError(
            f"one tree needs {needed / 2**30:,.0f} GiB of histograms, but the limit is "
            f"{_MOST_HISTOGRAM_BYTES >> 30} GiB; use fewer columns or bins, or a lower max_depth"
        )
    if max_leaves < ground.settings.max_leaves:  # The tree will grow in full, in any order.
        if ground.derivatives.width > 1:
            return _Budget(min(at_once, 4), n_slots, frontier.DEEPEST_FIRST)
        if growth == "depthwise" and histogram_bytes >= _LARGE_HISTOGRAM_BYTES:
            return _Budget(1, n_slots, frontier.DEEPEST_FIRST)
    order = frontier.BY_GAIN if growth == "leafwise" else frontier.SHALLOWEST_FIRST
    return _Budget(at_once, n_slots, order)


def _searching(
    ground: Ground,
    channels: _Channels,
    budget: _Budget,
    permissions: Permissions,
    rules: NDArray[np.void],
) -> search.Searching:
    settings, _, fields, partition, derivatives, team, share = ground
    n_requests, n_spares = 2 * budget.at_once, frontier.PARTS_PER_THREAD * team.size
    plan = histogram.Plan(
        requests=np.zeros(n_requests, histogram.REQUEST),
        parts=np.zeros(n_requests * fields.n_panels + n_spares, histogram.PART),
        parts_done=np.zeros(n_spares + 1, np.int64),
    )
    shape = budget.n_slots, (fields.histogram_size + gains.STEP) * channels.number
    outputs = GRADIENT + np.arange(derivatives.width)
    scoring = gains.Scoring(
        fields,
        histograms=aligned_zeros(shape, channels.integer),
        n_channels=channels.number,
        vector_size=Constant(gains.STEP * channels.number),
        rules=rules,
        counted=channels.counted,
        min_rows=min(settings.min_samples_leaf, share.count(partition.codes.n_rows)),
        monotone=Constant(permissions.directions.any()),
        directions=permissions.directions,
        limits=permissions.limits,
        is_cut=(np.arange(2 * gains.CUTS) < gains.CUTS).astype(np.int32),
        criterion=gains.CRITERIA.index(settings.criterion),
        is_output=np.isin(range(channels.number), outputs).astype(np.float64),
    )
    real = np.float32 if channels.integer == np.int32 and derivatives.width == 1 else np.float64
    return search.Searching(
        plan,
        scoring,
        permissions.allowed,
        candidates=aligned_zeros((budget.n_slots, fields.n_panels), search.CANDIDATE),
        level_slots=np.zeros(budget.n_slots + 1, np.int64),
        gains=aligned_zeros((team.size, 2, 2 * (gains.CUTS + scoring.vector_size)), real),
    )


def _building(
    ground: Ground,
    channels: _Channels,
    quanta: NDArray[np.int64],
    permissions: Permissions,
    searching: search.Searching,
) -> histogram.Building:
    settings, _, fields, partition, derivatives, team, share = ground
    search_piece = search.search_piece if derivatives.width == 1 else search.search_class_piece
    when_built = search.subtract_piece if settings.growth == "symmetric" else search_piece
    panel_size = np.add.reduceat(fields.table["size"], fields.panel_starts[:-1]).max()
    n_words, n_spares = channels.n_words, frontier.PARTS_PER_THREAD * team.size
    return histogram.Building(
        searching.plan,
        fields,
        partition,
        Tallying.of(
            partition.codes, fields, quanta, derivatives, n_words, channels.counted, team.size
        ),
        searching.scoring.histograms.view(np.int64),
        permissions,
        spares=aligned_zeros((n_spares, panel_size * n_words), np.int64),
        batches=aligned_zeros((team.size, histogram.BATCH + 2 * AHEAD), np.int64),
        when_built=Job.of(when_built, searching),
        is_partial=bool(share.peers),
    )


def _frontier(
    ground: Ground, budget: _Budget, building: histogram.Building, searching: search.Searching
) -> tuple[frontier.Frontier, Pool | None]:
    settings, _, fields, partition, _, team, share = ground
    leaves, state = np.zeros(len(partition.splits), frontier.LEAF), np.zeros(5, np.int64)
    pooled = building.histograms, building.plan.requests, partition.splits, leaves, state
    pool = Pool(share, *pooled) if share.peers else None
    symmetric = settings.growth == "symmetric"
    growing = frontier.Frontier(
        team.board,
        splitter=partition.splitter(),
        builder=building.job(),
        piece_searcher=building.when_built,
        pool=pool.address if pool else 0,
        level_searcher=Job.of(search.search_level, searching) if symmetric else building.when_built,
        plan=building.plan,
        fields=fields,
        bounds=partition.bounds,
        splits=partition.splits,
        n_splits=partition.n_splits,
        candidates=searching.candidates,
        permissions=building.permissions,
        level_slots=searching.level_slots,
        leaves=leaves,
        waiting=np.zeros(len(leaves), np.int64),
        free_slots=np.zeros(budget.n_slots, np.int64),
        state=state,
        depth_order=budget.depth_order,
        symmetric=symmetric,
        most_at_once=budget.at_once,
        max_depth=settings.max_depth,
        min_rows=searching.scoring.min_rows,
        seed=settings.seed,
    )
    return growing, pool


def _permissions(ground: Ground, n_slots: int) -> Permissions:
    constraints, max_leaves = ground.constraints, len(ground.partition.splits)
    features, members = ground.fields.table["feature"], np.zeros(constraints.groups.shape, np.uint8)
    members[:, features] = constraints.groups[:, features]
    return Permissions(
        members,
        open_groups=np.zeros((max_leaves, len(members)), np.uint8),
        leaf_limits=np.zeros((max_leaves, 2)),
        directions=constraints.directions[features],
        colsample=float(ground.settings.colsample),
        allowed=np.repeat(members[:1], n_slots, axis=0),
        limits=np.zeros((n_slots, 2)),
    )
