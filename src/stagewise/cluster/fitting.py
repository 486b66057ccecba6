"""The client's part in a fit: start the workers, follow them, and start again if one is lost."""

import pickle
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker, get_client

from stagewise.cluster.member import Assignment, Outcome, take_part
from stagewise.cluster.placement import Placement
from stagewise.cluster.post import CutOff, Record, close_mailbox, open_mailbox
from stagewise.warning import warn

Callback = Callable[[Any], Any]

_MOST_FRUITLESS_ATTEMPTS = 4
_ANSWER_SECONDS = 3  # Dask would go on calling a dead worker for half a minute.
_LONGEST_ANSWER_SECONDS = 120


def fit_on_workers(
    estimator: Any, arguments: dict[str, Any], callbacks: Sequence[Callback], display: Callback
) -> Any:
    """The estimator's state once it has been fitted on the current client's cluster."""
    try:
        client = get_client()
    except ValueError:
        raise ValueError(
            "fitting on a Dask collection needs a cluster: create a distributed.Client first"
        ) from None
    run, placement = (
        _Run(client, cloudpickle.dumps(estimator), callbacks, display),
        Placement(client),
    )
    try:
        placement.load(arguments)
        outcome = run.until_done(placement)
    finally:
        placement.release()
    for message in outcome.warnings:
        warn(message)
    return outcome.state


class _Run:
    def __init__(
        self, client: Client, estimator: bytes, callbacks: Sequence[Callback], display: Callback
    ) -> None:
        self._client, self._estimator = client, estimator
        self._callbacks, self._display = callbacks, display
        self._record = Record()

    def until_done(self, placement: Placement) -> Outcome:
        n_fruitless = 0
        while True:
            n_trees = len(self._record.trees)
            try:
                return self._attempt(placement)
            except CutOff as loss:
                n_fruitless = 0 if len(self._record.trees) > n_trees else n_fruitless + 1
                if n_fruitless == _MOST_FRUITLESS_ATTEMPTS:
                    raise RuntimeError(
                        f"the fit was cut off {n_fruitless} times without a new tree, the last "
                        f"time because {loss}. The workers may be running out of memory."
                    ) from None

    def _attempt(self, placement: Placement) -> Outcome:
        members, layouts, shares = placement.divide()
        client, record, attempt = self._client, self._record, f"stagewise-{uuid.uuid4().hex}"
        assignment = Assignment(attempt, self._estimator, layouts, bool(self._callbacks))
        tasks: list[Future] = []
        try:
            self._ask(members, client.run, open_mailbox, attempt, members, record, workers=members)
            for rank, (address, parts) in enumerate(zip(members, shares, strict=True)):
                key = f"{attempt}-{rank}"
                tasks.append(
                    client.submit(take_part, assignment, parts, key=key, workers=[address])
                )
            n_before = record.n_rounds
            while not _have_finished(tasks):
                self._poll(attempt, members)
            outcome: Outcome = self._ask(
                members, lambda callback_timeout: tasks[0].result(callback_timeout)
            )
            self._report(outcome.rounds[record.n_rounds - n_before :])
            return outcome
        finally:
            for task in tasks:
                task.release()
            self._close(attempt, members)

    def _poll(self, attempt: str, members: list[str]) -> None:
        client, record = self._client, self._record
        known = len(record.trees), record.n_rounds, list(record.stops)
        message = {"op": "stagewise_poll", "box": (attempt, members[0]), "known": known}
        ask = client.scheduler.broadcast
        answers = self._ask(members, client.sync, ask, msg=message, workers=members[:1])
        if answers[members[0]] is None:
            raise CutOff("the fit was cancelled")
        trees, rounds = pickle.loads(answers[members[0]])
        record.trees += trees
        self._report(rounds)

    def _report(self, rounds: list[Any]) -> None:
        for progress in rounds:
            wishes = [callback(progress) for callback in self._callbacks]
            self._display(progress)
            if any(wishes):
                self._record.stops.add(self._record.n_rounds)
            self._record.n_rounds += 1

    def _ask(self, members: list[str], call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Make a call that reaches workers, while the scheduler still lists all of them."""
        patience = _ANSWER_SECONDS
        while True:
            if lost := set(members) - self._client.nthreads().keys():
                raise CutOff(f"the worker at {min(lost)} was lost")
            try:
                return call(*args, **kwargs, callback_timeout=patience)
            except TimeoutError:
                patience = min(2 * patience, _LONGEST_ANSWER_SECONDS)
            except OSError as error:
                raise CutOff(f"a worker cannot be reached ({error})") from None

    def _close(self, attempt: str, members: list[str]) -> None:
        # A worker that misses this call closes its own mailbox once its task is released.
        with suppress(OSError):
            alive, trees = list(self._client.nthreads().keys() & members), self._record.trees
            options: dict[str, Any] = {"on_error": "ignore", "callback_timeout": _ANSWER_SECONDS}
            found = self._client.run(close_mailbox, attempt, len(trees), workers=alive, **options)
            trees += max(found.values(), key=len, default=[])


def _have_finished(tasks: list[Future]) -> bool:
    """Whether all are done. An error of the fit itself comes before any loss that followed it."""
    errors: list[Any] = [task.exception() for task in tasks if task.status == "error"]
    for error in errors:
        if not isinstance(error, CutOff | KilledWorker):
            raise error
    if errors or any(task.status == "cancelled" for task in tasks):
        raise CutOff(str(errors[0]) if errors else "a worker's task was cancelled")
    return all(task.status == "finished" for task in tasks)
