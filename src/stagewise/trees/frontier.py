"""Decide which leaves to split next. One loop serves every growth order.

Leaves that can be split wait in a heap. Leaf-wise growth takes the one that gains most. The other
orders take the shallowest, as many at a time as there is room for. A large tree that will grow in
full, whatever the order, takes the deepest, whose histograms are still in cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import Fields
from stagewise.native.bundle import Bundle
from stagewise.native.hashing import mix
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.machine import call_task
from stagewise.native.team import Board, Job, spread
from stagewise.trees.constraints import Permissions, free_root, inherit, publish
from stagewise.trees.histogram import Plan
from stagewise.trees.partition import END, SPLIT, START

LEAF = np.dtype(
    [("depth", "i8"), ("slot", "i8"), ("n_rows", "i8"), ("middle", "f8"), ("split", SPLIT)]
)
N_WAITING, N_FREE, N_REQUESTS, KEY, IS_CUT_OFF = range(5)  # Cells of `Frontier.state`.
POOL_HISTOGRAMS, POOL_COUNTS = 0, 1
DEEPEST_FIRST, BY_GAIN, SHALLOWEST_FIRST = -1, 0, 1  # Values of `Frontier.depth_order`.
PARTS_PER_THREAD = 2
_SMALLEST_PART = 512  # Rows. Each part costs a pass over the whole panel's bins.
_SMALLEST_SHARED_SPLIT = 1024  # Rows worth waking the team for.


class Frontier(Bundle):
    board: Board
    splitter: Job
    builder: Job
    piece_searcher: Job
    level_searcher: Job
    pool: int  # The address of a function that adds other processes' rows, or 0.
    plan: Plan
    fields: Fields
    bounds: NDArray[np.int32]
    splits: NDArray[np.void]
    n_splits: NDArray[np.int64]
    candidates: NDArray[np.void]
    permissions: Permissions
    level_slots: NDArray[np.int64]
    leaves: NDArray[np.void]
    waiting: NDArray[np.int64]  # A binary heap of leaves.
    free_slots: NDArray[np.int64]
    state: NDArray[np.int64]
    depth_order: int
    symmetric: int
    most_at_once: int
    max_depth: int
    min_rows: int
    seed: int


@entry
def grow(frontier: Frontier, tree: int) -> None:
    """Choose a tree's splits. The last of them are left for the caller to apply to the rows."""
    state, leaves, n_slots = frontier.state, frontier.leaves, len(frontier.free_slots)
    for slot in range(n_slots):
        frontier.free_slots[slot] = n_slots - 1 - slot
    state[N_WAITING], state[N_FREE], state[N_REQUESTS] = 0, n_slots, 0
    state[KEY] = mix(frontier.seed, tree)
    frontier.n_splits[0] = n_splits = first_new = 0
    _count_rows(frontier, 0)
    leaves[0].depth = 0
    free_root(frontier.permissions)
    _request(frontier, 0, -1)
    while True:
        if state[N_REQUESTS]:
            _run(frontier, frontier.builder, _plan_parts(frontier, len(frontier.board.workers)))
            if frontier.pool:
                call_task(frontier.pool, POOL_HISTOGRAMS, 0, state[N_REQUESTS])
                if state[IS_CUT_OFF]:
                    return
                _run(frontier, frontier.piece_searcher, _plan_parts(frontier, 1))
            _queue_leaves(frontier, first_new, n_splits)
        first_new, n_rows, depth = n_splits, 0, leaves[frontier.waiting[0]].depth
        while (
            state[N_WAITING]
            and n_splits + 1 < len(leaves)
            and n_splits - first_new < frontier.most_at_once
            and leaves[frontier.waiting[0]].depth == depth
        ):
            leaf = leaves[_pop(frontier)]
            frontier.splits[n_splits] = leaf.split
            n_splits, n_rows = n_splits + 1, n_rows + leaf.n_rows
            leaves[n_splits].depth = leaf.depth = depth + 1
            leaves[n_splits].slot = -1
            feature = frontier.fields.table[leaf.split.field].feature
            inherit(frontier.permissions, leaf.split, feature, leaf.middle, n_splits)
        frontier.n_splits[0], state[N_REQUESTS] = n_splits, 0
        if n_splits == first_new or n_splits + 1 == len(leaves):
            return
        if depth + 1 < frontier.max_depth:
            shared = n_rows >= _SMALLEST_SHARED_SPLIT
            job = frontier.splitter
            spread(frontier.board, job.function, job.work, len(frontier.bounds), shared)
            for split in range(first_new, n_splits):
                _count_rows(frontier, frontier.splits[split].leaf)
                _count_rows(frontier, split + 1)
            if frontier.pool:
                call_task(frontier.pool, POOL_COUNTS, first_new, n_splits)
            for split in range(first_new, n_splits):
                _request_children(frontier, frontier.splits[split].leaf, split + 1)


@inlined
def _run(frontier: Frontier, job: Job, n_tasks: int) -> None:
    spread(frontier.board, job.function, job.work, n_tasks, True)


@inlined
def _count_rows(frontier: Frontier, leaf: int) -> None:
    n_rows = 0
    for stretch in range(len(frontier.bounds)):
        n_rows += frontier.bounds[stretch, leaf, END] - frontier.bounds[stretch, leaf, START]
    frontier.leaves[leaf].n_rows = n_rows


@inlined
def _release(frontier: Frontier, leaf: Any) -> None:
    if leaf.slot >= 0:
        frontier.free_slots[frontier.state[N_FREE]] = leaf.slot
        frontier.state[N_FREE] += 1
        leaf.slot = -1


@kernel
def _request_children(frontier: Frontier, left: int, right: int) -> None:
    """Build the smaller child, and leave the larger to subtraction if the parent was kept."""
    leaves, slot = frontier.leaves, frontier.leaves[left].slot
    is_smaller = leaves[left].n_rows < leaves[right].n_rows
    small, large = (left, right) if is_smaller else (right, left)
    leaves[left].slot = -1
    leaves[large].slot = slot
    if leaves[large].n_rows < 2 * frontier.min_rows:
        _release(frontier, leaves[large])
        return
    _request(frontier, small, slot)
    if slot < 0:
        _request(frontier, large, -1)
    else:
        _publish(frontier, large)


@kernel
def _request(frontier: Frontier, leaf: int, sibling_slot: int) -> None:
    state, own = frontier.state, frontier.leaves[leaf]
    request = frontier.plan.requests[state[N_REQUESTS]]
    state[N_REQUESTS] += 1
    state[N_FREE] -= 1
    request.leaf, request.sibling_slot, request.n_rows = leaf, sibling_slot, own.n_rows
    request.slot = own.slot = frontier.free_slots[state[N_FREE]]
    _publish(frontier, leaf)


@kernel
def _publish(frontier: Frontier, leaf: int) -> None:
    own = frontier.leaves[leaf]
    key = mix(mix(frontier.state[KEY], 1 + own.depth), 0 if frontier.symmetric else leaf)
    publish(frontier.permissions, leaf, own.slot, key)


@kernel
def _plan_parts(frontier: Frontier, n_threads: int) -> int:
    """Cut the requested histograms into tasks that keep every thread busy."""
    plan = frontier.plan
    n_panels, n_stretches = len(frontier.fields.panel_starts) - 1, len(frontier.bounds)
    n_rows, n_tasks, n_spares = 1, 0, 0
    for request in range(frontier.state[N_REQUESTS]):
        n_rows += plan.requests[request].n_rows
    part_rows = max(_SMALLEST_PART, n_rows * n_panels // (PARTS_PER_THREAD * n_threads) + 1)
    most_parts = n_threads if n_panels % n_threads else 1
    for panel in range(n_panels):
        for request in range(frontier.state[N_REQUESTS]):
            n_parts = min(most_parts, 1 + plan.requests[request].n_rows // part_rows)
            plan.parts_done[n_spares] = 0
            for index in range(n_parts):
                part = plan.parts[n_tasks]
                part.request, part.panel, part.index = request, panel, index
                part.n_parts, part.first_spare = n_parts, n_spares
                part.first_stretch = n_stretches * index // n_parts
                part.end_stretch = n_stretches * (index + 1) // n_parts
                n_tasks += 1
            n_spares += n_parts - 1
    return n_tasks


@kernel
def _queue_leaves(frontier: Frontier, first_new: int, n_splits: int) -> None:
    """Queue the leaves that the splits from `first_new` on have made, or else the root."""
    leaves, level_slots = frontier.leaves, frontier.level_slots
    if frontier.symmetric:
        # A leaf that gained nothing from its level's cut still takes part in the next level.
        level_slots[0] = 0
        for leaf in range(n_splits + 1):
            leaves[leaf].depth = leaves[n_splits].depth
            if leaves[leaf].slot >= 0:
                _publish(frontier, leaf)
                level_slots[0] += 1
                level_slots[level_slots[0]] = leaves[leaf].slot
        _run(frontier, frontier.level_searcher, len(frontier.fields.panel_starts) - 1)
    everyone = frontier.symmetric or not n_splits
    for turn in range(n_splits + 1 if everyone else 2 * (n_splits - first_new)):
        split = first_new + turn // 2
        leaf = turn if everyone else split + 1 if turn % 2 else frontier.splits[split].leaf
        own = leaves[leaf]
        if own.slot < 0:
            continue
        panels, table = frontier.candidates[own.slot], frontier.fields.table
        best = panels[0]
        for panel in range(1, len(panels)):
            other = panels[panel]
            earlier = table[other.field].feature < table[best.field].feature
            if other.rank > best.rank or (other.rank == best.rank and earlier):
                best = other
        if best.gain > 0.0:
            chosen = own.split
            chosen.leaf, chosen.gain, chosen.field = leaf, best.gain, best.field
            chosen.last_bin, chosen.missing_left = best.last_bin, best.missing_left
            own.middle = best.middle
            _push(frontier, leaf)
        # Short of slots, a leaf gives up its histogram, and both its children will be built.
        crowded = frontier.state[N_FREE] < 2 * frontier.most_at_once
        needless = best.gain == 0.0 or own.depth + 1 == frontier.max_depth
        if not frontier.symmetric and (needless or crowded):
            _release(frontier, own)


@inlined
def _precedes(frontier: Frontier, first: int, second: int) -> bool:
    one, other = frontier.leaves[first], frontier.leaves[second]
    if frontier.depth_order and one.depth != other.depth:
        return frontier.depth_order * (other.depth - one.depth) > 0  # type: ignore[no-any-return]
    gain, other_gain = one.split.gain, other.split.gain
    return gain > other_gain or (gain == other_gain and first < second)


@inlined
def _push(frontier: Frontier, leaf: int) -> None:
    heap, position = frontier.waiting, frontier.state[N_WAITING]
    frontier.state[N_WAITING] += 1
    while position and _precedes(frontier, leaf, heap[(position - 1) >> 1]):
        heap[position] = heap[(position - 1) >> 1]
        position = (position - 1) >> 1
    heap[position] = leaf


@inlined
def _pop(frontier: Frontier) -> int:
    heap, size = frontier.waiting, frontier.state[N_WAITING] - 1
    frontier.state[N_WAITING] = size
    first: int = heap[0]
    moved, position = heap[size], 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        child += child + 1 < size and _precedes(frontier, heap[child + 1], heap[child])
        if not _precedes(frontier, heap[child], moved):
            break
        heap[position], position = heap[child], child
    heap[position] = moved
    return first
