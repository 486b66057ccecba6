import os
import threading
import time

import numpy as np
import pytest

from stagewise.native import cores
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.machine import atomic_add, atomic_read, pause
from stagewise.native.team import _IS_ALONE, Team, thread_count


class Tally(Bundle):
    runs: np.ndarray  # By task.
    busy: np.ndarray  # By worker.
    clashes: np.ndarray


@entry
def _count(work, task, worker):
    atomic_add(work.clashes, 0, atomic_add(work.busy, worker, 1))
    for _ in range(task % 7 * 20):
        pause()
    atomic_add(work.runs, task, 1)
    atomic_add(work.busy, worker, -1)


@entry
def _meet(work, task, worker):
    """Wait until every task has started, which takes as many threads as tasks."""
    atomic_add(work.busy, worker, 1)
    atomic_add(work.clashes, 0, 1)
    while atomic_read(work.clashes, 0) < len(work.runs):
        pause()


def tally(n_tasks, size):
    return Tally(*(np.zeros(length, np.int64) for length in (n_tasks, size, 1)))


@pytest.mark.parametrize("size", [1, 2, 3, 16])
def test_every_task_runs_once_and_no_worker_twice_at_a_time(size):
    with Team(size) as team:
        for n_tasks in [0, 1, 2, *np.random.default_rng(size).integers(0, 200, 300).tolist()]:
            team.run(_count, work := tally(n_tasks + 1, size), n_tasks)
            assert work.runs.tolist() == [1] * n_tasks + [0]
            assert work.clashes[0] == 0


@pytest.mark.parametrize("size", [2, 5])
def test_helpers_that_fell_asleep_come_back(size):
    with Team(size) as team:
        for _ in range(4):
            time.sleep(0.02)
            team.run(_meet, work := tally(size, size), size)
            assert work.busy.tolist() == [1] * size


def test_helpers_end_with_the_block_even_after_an_error():
    before = threading.active_count()
    for _ in range(30):
        with pytest.raises(KeyError), Team(4):
            raise KeyError(threading.active_count())
        assert threading.active_count() == before


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_start_that_fails_or_is_interrupted_leaves_no_helper_behind(monkeypatch, error):
    before, start = threading.active_count(), threading.Thread.start

    def fail(thread):
        if error is KeyboardInterrupt:
            start(thread)
            time.sleep(0.02)
        raise error

    monkeypatch.setattr(threading.Thread, "start", fail)
    with pytest.raises(error), Team(8):
        pass
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("n_jobs", "share", "expected"),
    [
        (None, "", 6),
        (None, "2", 2),
        (None, "0", 1),
        (None, "many", 6),
        (4, "2", 4),
        (99, "", 6),
        (-1, "2", 6),
        (-2, "", 5),
        (-99, "", 1),
    ],
)
def test_thread_count_follows_scikit_learns_conventions(monkeypatch, n_jobs, share, expected):
    monkeypatch.setattr(cores, "available", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    assert thread_count(n_jobs) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_thread_count_respects_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert thread_count(8) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_thread_count_respects_a_containers_quota(monkeypatch, tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CGROUP", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert thread_count(-1) == thread_count(100) == expected


@pytest.mark.parametrize(("share", "resting"), [(1.9, [0] * 6), (1.0, [0, 1, 1, 0, 1, 1])])
def test_helpers_rest_while_the_process_gets_only_one_core(monkeypatch, share, resting):
    team, seen = Team(2), []
    for now in np.arange(1, 7) * 0.02:
        monkeypatch.setattr("time.perf_counter", lambda now=now: now)
        monkeypatch.setattr("time.process_time", lambda now=now: share * now)
        team.review()
        seen.append(team.board.job[_IS_ALONE])
    assert seen == resting
