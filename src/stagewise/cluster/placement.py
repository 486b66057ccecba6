"""Have the cluster compute a fit's arguments, and find out which worker holds which rows."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from distributed import Client, Future, wait

from stagewise.cluster.member import Layout
from stagewise.cluster.parts import known_lengths, parts_of, recut, rows_of
from stagewise.data.readers import is_dask

_CHECK_SECONDS = 0.2
_SECONDS_WITHOUT_WORKERS = 30
_LOST = (
    "a worker was lost with rows that Dask cannot compute again, such as scattered ones, "
    "or the rows were cancelled, or the scheduler is gone"
)


class Placement:
    """Holds the futures of all parts until `release`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._futures: list[Future] = []
        self._tables: dict[str, tuple[list[int], dict[str, list[Any]]]] = {}

    def load(self, arguments: dict[str, Any]) -> None:
        parts = {name: parts_of(value, name) for name, value in arguments.items()}
        lazy = {name: own for name, own in parts.items() if is_dask(arguments[name])}
        self._futures += self._client.compute([part for own in lazy.values() for part in own])
        computed = iter(self._futures)
        parts |= {name: [next(computed) for _ in own] for name, own in lazy.items()}
        counting = {name: [self._call(len, part) for part in parts[name]] for name in lazy}
        self._await(self._futures)
        lengths = {name: known_lengths(value) for name, value in arguments.items()}
        lengths = lengths | self._client.gather(counting)
        for suffix in [""] + ["_val"] * ("X_val" in arguments):
            sizes = lengths[f"X{suffix}"] or []
            if not sum(sizes):
                raise ValueError(f"X{suffix} has no rows.")
            names = [name for name in parts if name.endswith("_val") == bool(suffix)]
            cut = {n: recut(n, parts[n], lengths[n] or [], sizes, self._call) for n in names}
            self._tables[suffix] = sizes, cut

    def divide(self) -> tuple[list[str], list[Layout], list[dict[str, list[Any]]]]:
        """The workers that hold training rows, how each table lies among them, and their parts."""
        holders = self._holders()
        sizes, parts = self._tables[""]
        load = Counter[str]()
        for size, part in zip(sizes, parts["X"], strict=True):
            if size:
                holders[part.key] = [min(holders[part.key], key=load.__getitem__)]
                load[holders[part.key][0]] += size
        members, layouts = sorted(load), []
        shares: list[dict[str, list[Any]]] = [{} for _ in members]
        for suffix, (sizes, parts) in self._tables.items():
            ranks = []
            for piece, (size, part) in enumerate(zip(sizes, parts[f"X{suffix}"], strict=True)):
                near = set(members).intersection(
                    holders[part.key] if isinstance(part, Future) else []
                )
                rank = members.index(min(near)) if near else piece % len(members)
                ranks.append(rank if size else -1)
                for name in parts if size else []:
                    shares[rank].setdefault(name, []).append(parts[name][piece])
            idle, filled = sorted(set(range(len(members))) - set(ranks)), sizes.index(max(sizes))
            for name in parts if idle else []:
                part = parts[name][filled]
                row = (
                    self._call(rows_of, part, 0, 1)
                    if isinstance(part, Future)
                    else rows_of(part, 0, 1)
                )
                for rank in idle:
                    shares[rank][name] = [row]
            layouts.append(Layout(suffix, sizes + [1] * len(idle), ranks + idle, len(idle)))
        return members, layouts, shares

    def release(self) -> None:
        # Not `cancel`, which would also take away what the user has persisted.
        for future in self._futures:
            future.release()

    def _call(self, function: Any, *arguments: Any) -> Future:
        self._futures.append(self._client.submit(function, *arguments, pure=False))
        return self._futures[-1]

    def _holders(self) -> dict[Any, list[str]]:
        while True:
            self._await(self._futures)
            holders = dict(self._client.who_has(self._futures))
            if all(holders.values()):
                return holders
            time.sleep(_CHECK_SECONDS)  # News of a loss is on its way.

    def _await(self, futures: list[Future]) -> None:
        last_seen = time.monotonic()
        while True:
            _raise_any_failure(futures)
            pending = [future for future in futures if future.status != "finished"]
            if not pending:
                return
            with suppress(Exception):  # A timeout, or a failure that is reported above.
                wait(pending, _CHECK_SECONDS)
                continue
            if self._client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS:
                raise RuntimeError(
                    f"the cluster has had no workers for {_SECONDS_WITHOUT_WORKERS} s"
                )


def _raise_any_failure(futures: Iterable[Future]) -> None:
    for future in futures:
        if future.status == "cancelled":
            raise RuntimeError(f"the fit cannot go on: {_LOST}")
        if future.status == "error":
            future.result()
