"""Share work on a batch of rows among threads. Arrow does it without the interpreter lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

Result = TypeVar("Result")
_WORTH_SHARING = 10_000  # On fewer rows, threads mostly wait for the lock.


def map_in_threads(n_rows: int, work: Callable[..., Result], *items: Iterable[Any]) -> list[Result]:
    if n_rows < _WORTH_SHARING:
        return list(map(work, *items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, *items))
