"""A worker's messages during one attempt at a fit, carried by Dask's own connections."""

import asyncio
import pickle
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import Status
from distributed.comm import connect
from distributed.protocol import to_serialize

_CHECK_SECONDS = 0.2
_ENDING = Status.closing, Status.closed, Status.failed
_BULKY_BYTES = 1 << 16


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
        self._letters = defaultdict[int, deque[Any]](deque)  # None ends a connection.
        self._outgoing: dict[int, asyncio.Queue[Any]] = {}
        self._carriers: list[asyncio.Task[None]] = []
        self._changed, self._is_urgent = threading.Condition(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._failure: str | None = None

    @property
    def task_key(self) -> str:
        return f"{self.attempt}-{self.rank}"

    @property
    def is_abandoned(self) -> bool:
        """Whether the worker is closing, or its task was dropped, as when the client goes away."""
        task = self.worker.state.tasks.get(self.task_key)
        return task is None or task.state == "cancelled" or self.worker.status in _ENDING

    def send(self, rank: int, value: Any) -> None:
        # Histograms go without a copy. Anything else is quicker to pickle than to describe.
        is_bulky = type(value) is np.ndarray and value.ndim == 1 and value.nbytes > _BULKY_BYTES
        letter = to_serialize(value) if is_bulky else pickle.dumps(value, 5)
        self._loop.call_soon_threadsafe(self._post, rank, letter)

    def receive(self, rank: int) -> Any:
        self.wait_until(lambda: bool(self._letters[rank]))
        if (letter := self._letters[rank].popleft()) is None:
            raise CutOff(f"the worker at {self.members[rank]} hung up")
        self.n_messages += 1
        self.n_bytes += len(letter) if isinstance(letter, bytes) else letter.nbytes
        return pickle.loads(letter) if isinstance(letter, bytes) else letter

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

    def close(self) -> None:
        self.fail("the fit was stopped")
        for carrier in self._carriers:
            carrier.cancel()

    def put(self, sender: int, letter: Any) -> None:
        with self._changed:
            self._letters[sender].append(letter)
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

    def _post(self, rank: int, letter: Any) -> None:
        if self._failure:
            return
        if rank not in self._outgoing:
            self._outgoing[rank] = asyncio.Queue()
            self._carriers.append(asyncio.create_task(self._carry(rank)))
        self._outgoing[rank].put_nowait(letter)

    async def _carry(self, rank: int) -> None:
        """One connection serves the whole attempt: a remote call costs several times a write."""
        address, comm = self.members[rank], None
        opening = {"op": "stagewise_listen", "box": (self.attempt, address), "sender": self.rank}
        try:
            comm = await connect(address, **self.worker.connection_args)
            await comm.write(opening | {"reply": False})
            while True:
                await comm.write([await self._outgoing[rank].get()])
        except OSError as error:
            self.fail(f"the worker at {address} cannot be reached ({error})")
        finally:
            if comm is not None:
                comm.abort()


MAILBOXES: dict[tuple[str, str], Mailbox] = {}  # By attempt and worker.


async def _listen(comm: Any, box: tuple[str, str], sender: int) -> None:
    if mailbox := MAILBOXES.get(box):
        with suppress(OSError):
            while True:
                mailbox.put(sender, (await comm.read())[0])
        mailbox.put(sender, None)


async def _poll(box: tuple[str, str], known: tuple[int, int, list[int]]) -> bytes | None:
    return await MAILBOXES[box].news(*known) if box in MAILBOXES else None


_HANDLERS = {"stagewise_listen": _listen, "stagewise_poll": _poll}


def open_mailbox(attempt: str, members: list[str], record: Record, dask_worker: Any) -> None:
    mailbox = Mailbox(dask_worker, attempt, members, record)
    MAILBOXES.setdefault((attempt, dask_worker.address), mailbox)  # The call may be repeated.
    dask_worker.handlers.update(_HANDLERS)


def close_mailbox(attempt: str, n_trees: int, dask_worker: Any) -> list[Any]:
    """End the attempt on a worker, and give the trees that it has past the first `n_trees`."""
    mailbox = MAILBOXES.pop((attempt, dask_worker.address), None)
    if mailbox is None:
        return []
    mailbox.close()
    if all(address != dask_worker.address for _, address in MAILBOXES):
        for name in _HANDLERS:
            del dask_worker.handlers[name]
    return mailbox.record.trees[n_trees:]
