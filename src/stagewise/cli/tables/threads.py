"""Share work on rows among threads. Arrow does it without the interpreter lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

Result = TypeVar("Result")
_WORTH_SHARING = 10_000  # On fewer rows, threads mostly wait for the lock.


def map_in_threads(n_rows: int, work: Callable[..., Result], *items: Iterable[Any]) -> list[Result]:
    if n_rows < _WORTH_SHARING:
        return list(map(work, *items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, *items))


def map_ahead(work: Callable[..., Result], *items: Iterable[Any]) -> Iterator[Result]:
    """Draw only a few items ahead of the results, since all of them may not fit in memory."""
    started: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for arguments in zip(*items, strict=False):
            started.append(pool.submit(work, *arguments))
            if len(started) > 2 * pa.cpu_count():
                yield started.popleft().result()
        yield from (each.result() for each in started)
