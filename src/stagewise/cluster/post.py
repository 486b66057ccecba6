"""A worker's messages during one attempt at a fit, carried by Dask's own remote calls."""

import asyncio
import pickle
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

_CHECK_SECONDS = 0.2


class CutOff(Exception):
    """The attempt cannot go on: a worker was lost, or the client has given it up."""


@dataclass
class Record:
    """How far a fit has come. The client keeps it from one attempt to the next."""

    trees: list[Any] = field(default_factory=list)
    n_rounds: int = 0  # That the callbacks have been told of.
    stops: set[int] = field(default_factory=set)  # Those after which they asked to stop.


class Mailbox:
    """The fit's thread sends and waits, and the worker's event loop delivers."""

    def __init__(self, worker: Any, attempt: str, members: list[str], record: Record) -> None:
        self.worker, self.attempt, self.members = worker, attempt, members
        self.rank = members.index(worker.address)
        self.record = record
        self.rounds: dict[int, Any] = {}  # On the first worker, each new round's progress.
        self.n_bytes = self.n_messages = 0
        self._letters: dict[tuple[int, int], bytes] = {}
        self._n_sent, self._n_received = Counter[int](), Counter[int]()
        self._changed, self._is_urgent = threading.Condition(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._failure: str | None = None

    @property
    def task_key(self) -> str:
        return f"{self.attempt}-{self.rank}"

    @property
    def is_abandoned(self) -> bool:
        """Whether the scheduler has dropped the task, as it does when the client goes away."""
        task = self.worker.state.tasks.get(self.task_key)
        return task is None or task.state == "cancelled"

    def send(self, rank: int, value: Any) -> None:
        self._n_sent[rank] += 1
        letter = self._post(rank, self._n_sent[rank], pickle.dumps(value, 5))
        asyncio.run_coroutine_threadsafe(letter, self._loop)

    def receive(self, rank: int) -> Any:
        self._n_received[rank] += 1
        label = rank, self._n_received[rank]
        self.wait_until(lambda: label in self._letters)
        letter = self._letters.pop(label)
        self.n_bytes, self.n_messages = self.n_bytes + len(letter), self.n_messages + 1
        return pickle.loads(letter)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        with self._changed:
            while not (self._failure or self.is_abandoned):
                if is_ready():
                    return
                self._changed.wait(_CHECK_SECONDS)
        raise CutOff(self._failure or "the fit was cancelled")

    def call_client(self) -> None:
        """Answer the client's poll now."""
        self._loop.call_soon_threadsafe(self._is_urgent.set)

    def fail(self, reason: str) -> None:
        with self._changed:
            self._failure = reason
            self._changed.notify()

    def put(self, label: tuple[int, int], letter: bytes) -> None:
        with self._changed:
            self._letters[label] = letter
            self._changed.notify()

    async def news(self, n_trees: int, n_rounds: int, stops: list[int]) -> bytes:
        """Take the client's answers, and give it the trees and rounds that it lacks."""
        with self._changed:
            self.record.stops, self.record.n_rounds = set(stops), n_rounds
            self._changed.notify()
        if n_rounds not in self.rounds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_urgent.wait(), _CHECK_SECONDS)
        self._is_urgent.clear()
        return pickle.dumps(self.since(n_trees, n_rounds))

    def since(self, n_trees: int, n_rounds: int) -> tuple[list[Any], list[Any]]:
        rounds: list[Any] = []
        while n_rounds + len(rounds) in self.rounds:
            rounds.append(self.rounds[n_rounds + len(rounds)])
        return self.record.trees[n_trees:], rounds

    async def _post(self, rank: int, number: int, letter: bytes) -> None:
        address = self.members[rank]
        try:
            await self.worker.rpc(address).stagewise_deliver(
                box=(self.attempt, address), label=(self.rank, number), letter=letter
            )
        except Exception as error:
            self.fail(f"the worker at {address} cannot be reached ({error})")


MAILBOXES: dict[tuple[str, str], Mailbox] = {}  # By attempt and worker.


def _deliver(box: tuple[str, str], label: tuple[int, int], letter: bytes) -> None:
    if mailbox := MAILBOXES.get(box):
        mailbox.put(label, letter)


async def _poll(box: tuple[str, str], known: tuple[int, int, list[int]]) -> bytes | None:
    return await MAILBOXES[box].news(*known) if box in MAILBOXES else None


_HANDLERS = {"stagewise_deliver": _deliver, "stagewise_poll": _poll}


def open_mailbox(attempt: str, members: list[str], record: Record, dask_worker: Any) -> None:
    mailbox = Mailbox(dask_worker, attempt, members, record)
    MAILBOXES.setdefault((attempt, dask_worker.address), mailbox)  # The call may be repeated.
    dask_worker.handlers.update(_HANDLERS)


def close_mailbox(attempt: str, n_trees: int, dask_worker: Any) -> list[Any]:
    """End the attempt on a worker, and give the trees that it has past the first `n_trees`."""
    mailbox = MAILBOXES.pop((attempt, dask_worker.address), None)
    if mailbox is None:
        return []
    mailbox.fail("the fit was stopped")
    if all(address != dask_worker.address for _, address in MAILBOXES):
        for name in _HANDLERS:
            del dask_worker.handlers[name]
    return mailbox.record.trees[n_trees:]
