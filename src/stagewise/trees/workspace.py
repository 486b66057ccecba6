"""Allocate a grower's memory, and connect its kernels."""

from collections.abc import Callable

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


def prepare_growth(
    settings: TreeSettings,
    constraints: Constraints,
    fields: Fields,
    partition: Partition,
    derivatives: Derivatives,
    rules: NDArray[np.void],
    team: Team,
    share: Share,
    bits: int,
) -> Callable[[int], None]:
    """A function that chooses the splits of the tree with a given number, on sums of `bits`."""
    n_rows, width, max_leaves = partition.codes.n_rows, derivatives.width, len(partition.splits)
    integer, counted = np.dtype(f"i{bits // 8}"), Constant(settings.min_samples_leaf > 1)
    n_needed = GRADIENT + width + counted
    n_channels = Constant(n_needed if n_needed == 2 else n_needed + -n_needed % 4)
    n_words = Constant(n_channels * bits // 64)
    histogram_bytes = 8 * n_words * fields.histogram_size
    at_once, n_slots = _budget(settings, max_leaves, histogram_bytes)
    if (needed := histogram_bytes * n_slots) > _MOST_HISTOGRAM_BYTES:
        raise ValueError(
            f"one tree needs {needed / 2**30:,.0f} GiB of histograms, but the limit is "
            f"{_MOST_HISTOGRAM_BYTES >> 30} GiB; use fewer columns or bins, or a lower max_depth"
        )
    depth_order = int(settings.growth != "leafwise")
    is_large = settings.growth == "depthwise" and histogram_bytes >= _LARGE_HISTOGRAM_BYTES
    if max_leaves < settings.max_leaves and (width > 1 or is_large):
        depth_order, at_once = -1, min(at_once, 4 if width > 1 else 1)
    # A row of one class keeps only its two channels that are not zero.
    by_row = (Constant(2), Constant(False)) if len(derivatives.classes) else (n_channels, counted)
    quanta = aligned_zeros((n_rows * by_row[0] * bits // 64,), np.int64)
    histograms = aligned_zeros((n_slots, (fields.histogram_size + gains.STEP) * n_words), np.int64)
    permissions = _permissions(constraints, fields, float(settings.colsample), max_leaves, n_slots)
    n_spares = frontier.PARTS_PER_THREAD * team.size
    plan = histogram.Plan(
        requests=np.zeros(2 * at_once, histogram.REQUEST),
        parts=np.zeros(2 * at_once * fields.n_panels + n_spares, histogram.PART),
        parts_done=np.zeros(n_spares + 1, np.int64),
    )
    scoring = gains.Scoring(
        fields,
        histograms.view(integer),
        n_channels,
        vector_size=Constant(gains.STEP * n_channels),
        rules=rules,
        counted=counted,
        min_rows=min(settings.min_samples_leaf, share.count(n_rows)),
        monotone=Constant(permissions.directions.any()),
        directions=permissions.directions,
        limits=permissions.limits,
        is_cut=np.repeat(np.int32([1, 0]), gains.CUTS),
        criterion=gains.CRITERIA.index(settings.criterion),
        is_output=np.isin(range(n_channels), GRADIENT + np.arange(width)).astype(np.float64),
    )
    real = np.float32 if bits == 32 and width == 1 else np.float64
    searching = search.Searching(
        plan,
        scoring,
        permissions.allowed,
        candidates=aligned_zeros((n_slots, fields.n_panels), search.CANDIDATE),
        level_slots=np.zeros(n_slots + 1, np.int64),
        gains=aligned_zeros((team.size, 2, 2 * (gains.CUTS + gains.STEP * n_channels)), real),
    )
    symmetric = settings.growth == "symmetric"
    search_piece = search.search_piece if width == 1 else search.search_class_piece
    when_built = Job.of(search.subtract_piece if symmetric else search_piece, searching)
    panel_size = np.add.reduceat(fields.table["size"], fields.panel_starts[:-1]).max()
    building = histogram.Building(
        plan,
        fields,
        partition,
        Tallying.of(partition.codes, fields, quanta, derivatives, n_words, counted, team.size),
        histograms,
        permissions,
        spares=aligned_zeros((n_spares, panel_size * n_words), np.int64),
        batches=aligned_zeros((team.size, histogram.BATCH + 2 * AHEAD), np.int64),
        when_built=when_built,
        is_partial=bool(share.peers),
    )
    leaves, state = np.zeros(max_leaves, frontier.LEAF), np.zeros(5, np.int64)
    pooled = histograms, plan.requests, partition.splits, leaves, state
    pool = Pool(share, *pooled) if share.peers else None
    growing = frontier.Frontier(
        team.board,
        splitter=partition.splitter(),
        builder=building.job(),
        piece_searcher=when_built,
        pool=pool.address if pool else 0,
        level_searcher=Job.of(search.search_level, searching) if symmetric else when_built,
        plan=plan,
        fields=fields,
        bounds=partition.bounds,
        splits=partition.splits,
        n_splits=partition.n_splits,
        candidates=searching.candidates,
        permissions=permissions,
        level_slots=searching.level_slots,
        leaves=leaves,
        waiting=np.zeros(max_leaves, np.int64),
        free_slots=np.zeros(n_slots, np.int64),
        state=state,
        depth_order=depth_order,
        symmetric=symmetric,
        most_at_once=at_once,
        max_depth=settings.max_depth,
        min_rows=scoring.min_rows,
        seed=settings.seed,
    )
    sampling = float(settings.subsample), settings.seed
    rows = Quantising(derivatives, partition, quanta.view(integer), *by_row, *sampling)
    start, grow = team.prepare(quantise, rows, partition.n_stretches), frontier.grow.bind(growing)

    def grow_together(number: int, pool: Pool) -> NDArray[np.void]:
        grow(number)
        pool.check()
        return partition.splits[: partition.n_splits[0]].copy()

    def grow_tree(number: int) -> None:
        start()
        if pool and share.peers:
            partition.adopt(share.peers.once(lambda: grow_together(number, pool)))
        else:
            grow(number)

    return grow_tree


def _budget(settings: TreeSettings, max_leaves: int, histogram_bytes: int) -> tuple[int, int]:
    """How many leaves to split in one step, and how many histograms to keep room for."""
    if settings.growth == "symmetric":
        return max_leaves, max_leaves
    at_once = 1 if settings.growth == "leafwise" else _STEP_BYTES // histogram_bytes
    at_once = max(1, min(at_once, max_leaves // 2, 256))
    return at_once, 2 * at_once + min(max_leaves, _HISTOGRAM_BYTES // histogram_bytes)


def _permissions(
    constraints: Constraints, fields: Fields, colsample: float, max_leaves: int, n_slots: int
) -> Permissions:
    features, members = fields.table["feature"], np.zeros(constraints.groups.shape, np.uint8)
    members[:, features] = constraints.groups[:, features]
    return Permissions(
        members,
        open_groups=np.zeros((max_leaves, len(members)), np.uint8),
        leaf_limits=np.zeros((max_leaves, 2)),
        directions=constraints.directions[features],
        colsample=colsample,
        allowed=np.repeat(members[:1], n_slots, axis=0),
        limits=np.zeros((n_slots, 2)),
    )
