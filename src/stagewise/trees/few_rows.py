"""Score a few rows in one compiled call, in memory that is kept for the next call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.few import Derivation, Deriving, derive
from stagewise.losses.links import Shares
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.native.machine import call_task
from stagewise.native.team import Job
from stagewise.trees.forest import BLOCK
from stagewise.trees.lone_walk import LoneWalk, walk_alone
from stagewise.trees.predictor import Predictor
from stagewise.trees.walk import Walk, walk_rows

_MOST_CELLS = 1 << 12
_MOST_ALONE = 24  # More rows are quicker as a block.


class _Scoring(Bundle):
    deriving: Deriving
    walk: Walk
    lone: LoneWalk
    base: NDArray[np.float64]
    offset: NDArray[np.float64]  # One cell, for every score.
    link: Job  # Turns the scores into shares, if it is given.


class Kit(dict[int, tuple[Any, ...]]):
    """One thread's memory.

    Under a count of rows are their cells, the call that scores them, and its scores and shares.
    """

    def __init__(self, work: _Scoring, shares: NDArray[np.float64]) -> None:
        self.work = work
        self.cells, self.scores, self.shares = work.deriving.cells, work.walk.scores.T, shares.T

    def __missing__(self, n_rows: int) -> tuple[Any, ...]:
        if n_rows <= _MOST_ALONE:
            call = _score_rows.bind(self.work, n_rows, 0)
        else:
            walk = self.work.walk
            call = _score_block.bind(self.work, walk_rows.address(walk), walk.address, n_rows)
        self[n_rows] = self.cells[:n_rows], call, self.scores[:n_rows], self.shares[:n_rows]
        return self[n_rows]

    def job(self) -> Job:
        """The scoring of lone rows, for a kernel to call."""
        return Job.of(_score_rows, self.work)


class FewRows:
    """Safe to share between threads, each of which takes a kit from `idle` and puts it back.

    Popping and appending are single steps, so no lock can be left held. With a `link`, kits
    also hold the classes' probabilities.
    """

    def __init__(
        self,
        predictor: Predictor,
        derivation: Derivation,
        link: Shares | None = None,
        n_rows: int = 0,
    ) -> None:
        self._predictor, self._derivation, self._link = predictor, derivation, link
        self.most_rows = n_rows or min(BLOCK // 2, 1 + _MOST_CELLS // derivation.n_cells)
        self.most_shares = self.most_rows if link else 0
        self.idle: list[Kit] = []
        self._lone: LoneWalk | None = None

    def new_kit(self) -> Kit:
        deriving, base = self._derivation.for_rows(self.most_rows), self._predictor.base
        walk = Walk.of(self._predictor.route, np.zeros((len(base), self.most_rows)))
        walk.places[:] = deriving.places[walk.route.features]
        self._lone = self._lone or LoneWalk.of(walk.route)
        lone, job, shares = self._lone.for_another_thread(), Job(0, 0), walk.scores
        if self._link:
            sharing = self._link.sharing(walk.scores)
            job, shares = Job.of(self._link.share_out, sharing), sharing.shares
        return Kit(_Scoring(deriving, walk, lone, base, np.zeros(1), job), shares)

    def score(self, rows: NDArray[Any], as_shares: bool = False) -> NDArray[np.float64]:
        """The scores of at most `most_rows`, as (row, output), or the shares of `most_shares`."""
        try:
            kit = self.idle.pop()
        except IndexError:
            kit = self.new_kit()
        cells, call, scores, shares = kit[len(rows)]
        cells[...] = rows
        call()
        result: NDArray[np.float64] = (shares if as_shares else scores).copy()
        self.idle.append(kit)
        return result


@inlined
def _start(work: _Scoring, n_rows: int) -> None:
    derive(work.deriving, n_rows)
    for output in range(len(work.base)):
        for row in range(n_rows):
            work.walk.scores[output, row] = work.base[output] + work.offset[0]


@inlined
def _finish(work: _Scoring, n_rows: int) -> None:
    if work.link.function:
        call_task(work.link.function, work.link.work, n_rows, 0)


@entry
def _score_block(work: _Scoring, function: int, walk: int, n_rows: int) -> None:
    """Takes `walk_rows` and its work by address, so that single rows need not compile it."""
    _start(work, n_rows)
    work.walk.row_range[1] = n_rows
    call_task(function, walk, 0, 0)
    _finish(work, n_rows)


@entry
def _score_rows(work: _Scoring, n_rows: int, _: int) -> None:
    _start(work, n_rows)
    for row in range(n_rows):
        walk_alone(work.lone, work.walk, row)
    _finish(work, n_rows)
