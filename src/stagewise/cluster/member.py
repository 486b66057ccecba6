"""A worker's part in a fit: the estimator's own `fit`, on the rows that the worker holds."""

import itertools
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from distributed import get_worker, secede

from stagewise.cluster.parts import joined
from stagewise.cluster.post import MAILBOXES, CutOff, Mailbox, close_mailbox
from stagewise.cluster.reduction import Butterfly
from stagewise.data import as_table
from stagewise.sharing import Share


@dataclass(frozen=True)
class Layout:
    """How one table is divided: each piece's length, and the rank of the worker that has it."""

    suffix: str  # Of its arguments' names.
    sizes: list[int]
    ranks: list[int]
    n_stand_ins: int  # The last pieces: a row of weight zero for each worker that has no other.


@dataclass(frozen=True)
class Assignment:
    attempt: str
    estimator: bytes
    layouts: list[Layout]
    awaits_callbacks: bool


class Outcome(NamedTuple):
    state: Any
    rounds: list[Any]
    warnings: list[Warning | str]


def take_part(assignment: Assignment, parts: dict[str, list[Any]]) -> Outcome | None:
    """Fit, in step with the other workers. The first of them gives the result."""
    worker = get_worker()
    secede()  # Two fits that each held one of the threads would wait for each other for ever.
    mailbox = MAILBOXES.get((assignment.attempt, worker.address))
    if mailbox is None:
        raise CutOff("the fit was stopped")
    estimator = cloudpickle.loads(assignment.estimator)
    estimator.n_jobs, estimator.verbose = estimator.n_jobs or worker.state.nthreads, False
    peers = Butterfly(mailbox, mailbox.rank, len(mailbox.members), mailbox.record.trees)
    n_known, numbers = mailbox.record.n_rounds, itertools.count()

    def relay(progress: Any) -> bool:
        number = next(numbers)
        mailbox.wait_until(lambda: True)
        if number >= n_known and mailbox.rank == 0:
            mailbox.rounds[number] = progress
            if assignment.awaits_callbacks:
                mailbox.call_client()
                mailbox.wait_until(lambda: mailbox.record.n_rounds > number)
        return assignment.awaits_callbacks and peers.combine(number in mailbox.record.stops, max)

    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            estimator.fit(**_arguments(assignment, parts, peers, mailbox), callbacks=[relay])
        messages = [each.message for each in caught if issubclass(each.category, UserWarning)]
        if mailbox.rank:
            return None
        return Outcome(estimator._state, mailbox.since(0, n_known)[1], messages)
    except (ValueError, TypeError) as error:
        error.add_note(_whereabouts(assignment, mailbox))
        raise
    finally:
        worker.digest_metric("stagewise-bytes-received", mailbox.n_bytes)
        worker.digest_metric("stagewise-messages-received", mailbox.n_messages)
        mailbox.call_client()
        if mailbox.is_abandoned:  # Otherwise the client closes it.
            worker.loop.add_callback(close_mailbox, assignment.attempt, 0, worker)


def _arguments(
    assignment: Assignment, parts: dict[str, list[Any]], peers: Butterfly, mailbox: Mailbox
) -> dict[str, Any]:
    arguments = {name: joined(own) for name, own in parts.items()}
    for layout in assignment.layouts:
        own = np.flatnonzero(np.equal(layout.ranks, mailbox.rank))
        table = arguments[f"X{layout.suffix}"] = as_table(arguments[f"X{layout.suffix}"])
        table.share = Share(peers, np.array(layout.sizes), own)
        if own[0] >= len(layout.sizes) - layout.n_stand_ins:
            arguments[f"sample_weight{layout.suffix}"] = np.zeros(1)
        elif layout.n_stand_ins:
            arguments.setdefault(f"sample_weight{layout.suffix}", np.ones(table.n_rows))
    return arguments


def _whereabouts(assignment: Assignment, mailbox: Mailbox) -> str:
    own = np.flatnonzero(np.equal(assignment.layouts[0].ranks, mailbox.rank))
    return (
        f"Raised on the worker at {mailbox.worker.address}, which holds the partitions "
        f"{np.array2string(own, separator=', ', threshold=20)} of X. A row is numbered within them."
    )
