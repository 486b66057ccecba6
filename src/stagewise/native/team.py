"""Threads that share out tasks without returning to Python between them.

A team lives for one call, so forks and concurrent callers share nothing. The calling thread
works too and takes over any task that no helper has started: a helper that the system does not
schedule delays nobody.
"""

import ctypes
import functools
import os
import time
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stagewise.native import cores
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import Entry, entry, kernel
from stagewise.native.machine import (
    acquire,
    atomic_add,
    atomic_read,
    atomic_swap,
    call_task,
    free_lock,
    new_lock,
    pause,
    release,
    start_thread,
)

# Cells of `Board.job`. The gate counts the helpers inside a job, plus _OPEN while they may enter.
_SERIAL, _FUNCTION, _WORK, _IS_ALONE, _STARTED, _ARRIVED, _GATE = 0, 1, 2, 3, 4, 5, 8
_OPEN = 1 << 32
_DISMISSED = -1
# Cells of each worker's row in `Board.workers`.
_NEXT_TASK, _END_TASK, _ASLEEP, _LOCK, _EXIT_LOCK = 0, 1, 8, 9, 10
_SPINS = 8192  # About 0.2 ms, which spans the Python work between two rounds.
_TRIAL_SECONDS, _LONGEST_REST, _FEWEST_CORES = 0.012, 1.0, 1.35
_HOLDING_INTERPRETER = ctypes.PYFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Board(Bundle):
    """What a team's threads coordinate through."""

    job: NDArray[np.int64]
    workers: NDArray[np.int64]


# Helpers hold no references, so their board is kept here in case Ctrl-C prevents their dismissal.
_staffed: set[Board] = set()


class Job(Bundle):
    """An entry and its bundle by address, so that a kernel runs it without compiling it again."""

    function: int
    work: int

    @classmethod
    def of(cls, function: Entry, work: Bundle) -> "Job":
        job = cls(function.address(work), work.address)
        vars(job)["_keeps_alive"] = work
        return job


class Team:
    """Runs entries of the form `(work, task, worker)`; helpers exist inside a `with` block."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self.board = Board(aligned_zeros((16,), np.int64), aligned_zeros((size, 16), np.int64))
        self._lead = _lead.bind(self.board)
        self._process = os.getpid()
        self._trial: tuple[float, float] | None = None  # When it began: by the wall, and in CPU.
        self._next_review, self._rest = 0.0, _TRIAL_SECONDS

    def __enter__(self) -> Self:
        if self.size > 1:
            board, recruit = self.board, _HOLDING_INTERPRETER(_recruit.address(self.board))
            serve, self._dismiss = _serve.address(board), _dismiss.bind(board)
            _staffed.add(board)
            try:
                recruit(board.address, serve, board.address)
            except BaseException:  # Ctrl-C lands as the call returns.
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.size > 1 and os.getpid() == self._process:  # A fork's child has no helpers.
            self._dismiss()
            _staffed.discard(self.board)

    def review(self) -> None:
        """Call between jobs. While other programs take the cores, the helpers get a rest.

        A helper that loses its core in mid-task holds everyone up for a whole time slice.
        """
        if self.size == 1 or (now := time.perf_counter()) < self._next_review:
            return
        used, trial = time.process_time(), self._trial
        is_crowded = trial is not None and used - trial[1] < _FEWEST_CORES * (now - trial[0])
        if trial is not None:
            self._rest = min(3 * self._rest, _LONGEST_REST) if is_crowded else _TRIAL_SECONDS
        self.board.job[_IS_ALONE], self._trial = is_crowded, None if is_crowded else (now, used)
        self._next_review = now + (self._rest if is_crowded else _TRIAL_SECONDS)

    def run(self, function: Entry, work: Bundle, n_tasks: int) -> None:
        """Call `function(work, task, worker)` for every task, in any order."""
        self.prepare(function, work, n_tasks)()

    def prepare(self, function: Entry, work: Bundle, n_tasks: int) -> Callable[[], None]:
        """`run`, to be called many times."""
        call = functools.partial(self._lead, function.address(work), work.address, n_tasks)
        vars(call)["keeps_alive"] = work
        return call


def thread_count(n_jobs: int | None) -> int:
    """The threads to use: at most the cores that affinity and the container's quota allow."""
    if n_jobs == 1:
        return 1
    most = cores.available()
    if n_jobs is None:
        # Process pools set this variable to give each of their workers a share of the cores.
        share = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = int(share) if share.isdecimal() else most
    return max(1, min(most, n_jobs if n_jobs >= 0 else most + 1 + n_jobs))


@kernel
def spread(board: Board, function: int, work: int, n_tasks: int, shared: bool) -> None:
    """Run every task of a job, given by addresses, and return when all are done."""
    job, size = board.job, len(board.workers)
    if size == 1 or n_tasks == 1 or not shared or job[_IS_ALONE]:
        for task in range(n_tasks):
            call_task(function, work, task, 0)
        return
    job[_FUNCTION], job[_WORK] = function, work
    for worker in range(size):
        board.workers[worker, _NEXT_TASK] = n_tasks * worker // size
        board.workers[worker, _END_TASK] = n_tasks * (worker + 1) // size
    atomic_add(job, _GATE, _OPEN)
    atomic_add(job, _SERIAL, 1)
    for worker in range(1, size):
        _wake(board.workers[worker])
    _take_tasks(board, 0)
    inside = atomic_add(job, _GATE, -_OPEN) - _OPEN
    while inside:
        inside = _await_change(job[_GATE:], inside, board.workers[0])


@entry
def _lead(board: Board, function: int, work: int, n_tasks: int) -> None:
    spread(board, function, work, n_tasks, True)


@entry
def _recruit(board: Board, serve: int, board_address: int) -> None:
    """Start as many helpers as the system allows, and wait for none of them."""
    for worker in range(len(board.workers)):
        for cell in range(_LOCK, _EXIT_LOCK + 1):
            board.workers[worker, cell] = new_lock()
            acquire(board.workers[worker, cell])
    board.job[_SERIAL] = board.job[_ARRIVED] = 0
    for _ in range(1, len(board.workers)):
        board.job[_STARTED] += start_thread(serve, board_address) != -1


@entry
def _dismiss(board: Board) -> None:
    atomic_swap(board.job, _SERIAL, _DISMISSED)
    for worker in range(1, len(board.workers)):
        _wake(board.workers[worker])
    for worker in range(1, 1 + atomic_swap(board.job, _STARTED, 0)):
        acquire(board.workers[worker, _EXIT_LOCK])
    for worker in range(len(board.workers)):
        for cell in range(_LOCK, _EXIT_LOCK + 1):
            free_lock(atomic_swap(board.workers[worker], cell, 0))


@entry
def _serve(board: Board) -> None:
    job, serial = board.job, 0
    worker = 1 + atomic_add(job, _ARRIVED, 1)
    while serial != _DISMISSED:
        serial = _await_change(job[_SERIAL:], serial, board.workers[worker])
        if atomic_add(job, _GATE, 1) >= _OPEN:
            _take_tasks(board, worker)
        atomic_add(job, _GATE, -1)
        _wake(board.workers[0])
    release(board.workers[worker, _EXIT_LOCK])  # From here on, the board may be gone.


@kernel
def _take_tasks(board: Board, worker: int) -> None:
    """Do this worker's own share first, whose rows are in its cache, then help the others."""
    size = len(board.workers)
    for turn in range(size):
        owner = board.workers[(worker + turn) % size]
        while True:
            task = atomic_add(owner, _NEXT_TASK, 1)
            if task >= owner[_END_TASK]:
                break
            call_task(board.job[_FUNCTION], board.job[_WORK], task, worker)


@kernel
def _await_change(cell: NDArray[np.int64], stale: int, own: NDArray[np.int64]) -> int:
    """Spin for a while, then sleep until woken. Returns the cell's value, which may be stale."""
    spins = 0
    while spins < _SPINS and atomic_read(cell, 0) == stale:
        pause()
        spins += 1
    if spins == _SPINS:
        atomic_swap(own, _ASLEEP, 1)
        # Whoever clears the flag in our place also releases the lock, and we must take it.
        if atomic_read(cell, 0) == stale or not atomic_swap(own, _ASLEEP, 0):
            acquire(own[_LOCK])
    value: int = atomic_read(cell, 0)
    return value


@kernel
def _wake(sleeper: NDArray[np.int64]) -> None:
    if atomic_read(sleeper, _ASLEEP) and atomic_swap(sleeper, _ASLEEP, 0):
        release(sleeper[_LOCK])
