"""Sum the rows of a leaf by field and bin.

Histograms are cumulative: position b holds bins 0 to b, and the positions after the last bin hold
the leaf's total with missing values. They add and subtract like plain ones.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.codes import SparseCodes
from stagewise.binning.fields import LANE_PITCH, VECTOR, Fields
from stagewise.native.bundle import Bundle
from stagewise.native.jit import Entry, entry, inlined
from stagewise.native.lanes import last, load, repeat, running_sums, store
from stagewise.native.machine import atomic_add, call_task
from stagewise.native.team import Job
from stagewise.trees.constraints import Permissions, is_open
from stagewise.trees.partition import END, START, Partition
from stagewise.trees.tallies import (
    AHEAD,
    Tallying,
    complete_sparse_tally,
    complete_tally,
    empty_short_tally,
    tally_class_rows,
    tally_rows,
    tally_sparse_class_rows,
    tally_sparse_rows,
)

BATCH = 2048  # Rows taken together: they stay in cache from one group of lanes to the next.

# One leaf's histogram for one panel is a piece. A large piece is shared out in parts, by stretch;
# the first goes straight to the leaf's slot, and the others to spare buffers.
PART = np.dtype(
    [
        ("request", "i8"),
        ("panel", "i8"),
        ("first_stretch", "i8"),
        ("end_stretch", "i8"),
        ("index", "i8"),
        ("n_parts", "i8"),
        ("first_spare", "i8"),
    ]
)
REQUEST = np.dtype([("leaf", "i8"), ("slot", "i8"), ("sibling_slot", "i8"), ("n_rows", "i8")])


class Plan(Bundle):
    """The histograms that the grower wants next."""

    requests: NDArray[np.void]
    parts: NDArray[np.void]
    parts_done: NDArray[np.int64]  # By first spare buffer.


class Building(Bundle):
    plan: Plan
    fields: Fields
    partition: Partition
    tallying: Tallying
    histograms: NDArray[np.int64]  # (slot, position and word)
    permissions: Permissions
    spares: NDArray[np.int64]
    batches: NDArray[np.int64]
    when_built: Job  # Called on a piece's last part, while the piece is still in cache.
    is_partial: int  # Whether other processes have rows to add first, so that it is not called.

    def job(self) -> Job:
        is_sparse = isinstance(self.partition.codes, SparseCodes)
        return Job.of(_BUILDERS[is_sparse, len(self.tallying.classes) > 0], self)


@inlined
def _open_lanes(work: Building, panel: int, leaf: int) -> tuple[int, int]:
    """The stretch of lanes that a leaf or its descendants may split, in whole words."""
    fields = work.fields
    if len(work.permissions.members) == 1 or not fields.n_lanes:
        return 0, fields.n_lanes
    first, end = fields.n_lanes, 0
    for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
        field = fields.table[position]
        if is_open(work.permissions, leaf, field.feature):
            first, end = min(first, field.lane & -4), max(end, (field.lane | 3) + 1)
    return first, min(end, fields.n_lanes)


@inlined
def _accumulate(work: Tallying, bins: Any, sums: Any) -> None:
    """Write the running sums of a field's bins, and clear them."""
    n_words = work.n_words
    if n_words == 1:  # Only one output fits a word, and its bins are padded to whole vectors.
        before = zeros = repeat(bins, 0, VECTOR)
        for start in range(0, len(bins), VECTOR):
            own = running_sums(load(bins, start, VECTOR))
            store(sums, start, before + own)
            store(bins, start, zeros)
            before += last(own)
        return
    run = repeat(bins, 0, n_words)
    for start in range(0, len(bins), n_words):
        run += load(bins, start, n_words)
        store(sums, start, run)
    for word in range(len(bins)):
        bins[word] = 0


@entry
def _build_part(work: Building, task: int, worker: int) -> None:
    part, fields, partition = work.plan.parts[task], work.fields, work.partition
    request = work.plan.requests[part.request]
    tallying, batch, n_batched = work.tallying, work.batches[worker], 0
    wanted = _open_lanes(work, part.panel, request.leaf)
    for stretch in range(part.first_stretch, part.end_stretch):
        first_row, bounds = partition.first_rows[stretch], partition.bounds[stretch, request.leaf]
        rows = partition.order[first_row + bounds[START] : first_row + bounds[END]]
        while True:
            count = min(len(rows), BATCH + AHEAD - n_batched)
            for position in range(count):
                batch[n_batched + position] = first_row + rows[position]
            rows, n_batched = rows[count:], n_batched + count
            is_last = not len(rows) and stretch + 1 == part.end_stretch
            if not (len(rows) or is_last):
                break
            tally_rows(tallying, part.panel, wanted, batch, n_batched if is_last else BATCH, worker)
            if is_last:
                break
            for position in range(AHEAD):
                batch[position] = batch[BATCH + position]
            n_batched = AHEAD
    empty_short_tally(tallying, worker)

    first_field, end_field = fields.panel_starts[part.panel], fields.panel_starts[part.panel + 1]
    tally, n_words = tallying.tallies[worker], tallying.n_words
    origin = fields.table[first_field].start
    piece = work.histograms[request.slot][origin * n_words :]
    target = work.spares[part.first_spare + part.index - 1] if part.index else piece
    end = 0
    for position in range(first_field, end_field):
        field = fields.table[position]
        end = (field.start - origin + field.size) * n_words
        if fields.n_lanes and not wanted[0] <= field.lane < wanted[1]:
            continue  # Nothing will read its sums.
        complete_tally(tallying, position, tally)
        bins = tally[field.source * n_words : (field.source + field.size) * n_words]
        _accumulate(tallying, bins, target[end - len(bins) : end])
    # Lanes that only pad the row tallied everything in their first bin, as did a sparse total.
    for lane in range(fields.n_lanes + 1):
        store(tally, lane * LANE_PITCH * n_words, repeat(tally, 0, n_words))
    store(tally, fields.tally_size * n_words, repeat(tally, 0, n_words))

    if part.n_parts > 1:
        if atomic_add(work.plan.parts_done, part.first_spare, 1) + 1 < part.n_parts:
            return
        for spare in range(part.first_spare, part.first_spare + part.n_parts - 1):
            other = work.spares[spare]
            for word in range(end):
                piece[word] += other[word]
    if not work.is_partial:
        call_task(work.when_built.function, work.when_built.work, task, worker)


_sparse = partial(_build_part.using, complete_tally=complete_sparse_tally)
# By whether the codes are sparse, and whether rows have classes.
_BUILDERS: dict[tuple[bool, bool], Entry] = {
    (False, False): _build_part,
    (False, True): _build_part.using(tally_rows=tally_class_rows),
    (True, False): _sparse(tally_rows=tally_sparse_rows),
    (True, True): _sparse(tally_rows=tally_sparse_class_rows),
}
