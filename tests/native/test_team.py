import os
import threading
import time

import numpy as np
import pytest

from stagewise.native import cores
from stagewise.native import team as teams
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.machine import atomic_add, atomic_read, pause
from stagewise.native.team import _IS_ALONE, Team, thread_count

linux = pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="needs Linux")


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


def threads():
    return set(os.listdir("/proc/self/task"))


def assert_no_thread_is_left_but(before):
    while threads() - before:  # The system lists a thread for a moment after its last instruction.
        time.sleep(0.001)
    assert not teams._staffed


@linux
def test_helpers_end_with_the_block_even_after_an_error():
    before, team = threads(), Team(4)
    for _ in range(30):
        with pytest.raises(KeyError, match="3"), team:
            raise KeyError(len(threads() - before))
        assert_no_thread_is_left_but(before)


@linux
def test_a_start_that_is_interrupted_leaves_no_helper_behind(monkeypatch):
    before, prototype = threads(), teams._HOLDING_INTERPRETER

    def interrupted(address):
        def recruit(*words):
            prototype(address)(*words)
            raise KeyboardInterrupt

        return recruit

    monkeypatch.setattr(teams, "_HOLDING_INTERPRETER", interrupted)
    with pytest.raises(KeyboardInterrupt), Team(8):
        pass
    assert_no_thread_is_left_but(before)


@linux
def test_the_caller_does_all_the_work_when_the_system_refuses_threads():
    before, usual = threads(), threading.stack_size(2**60)
    try:
        with Team(3) as team:
            assert threads() <= before
            team.run(_count, work := tally(50, 3), 50)
    finally:
        threading.stack_size(usual)
    assert work.runs.tolist() == [1] * 50


@linux
def test_a_forked_child_can_leave_the_block(python):
    script = """
        import os
        from stagewise.native.team import Team
        with Team(3):
            child = os.fork()
        print(os.waitpid(child, 0)[1] if child else "left")
    """
    assert python(script).split() == ["left", "0"]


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


@linux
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
