"""Timing rivals fairly, and printing the results."""

import math
import time
from collections.abc import Callable, Iterable, Mapping

from benchmarks.libraries import OURS

TURN_SECONDS = 0.3
LONG_SECONDS = 1.0
FAR_BEHIND = 1.25
WARM_UP_ROWS = 1_000


def wait_for_idle_threads() -> None:
    """OpenMP workers spin for up to 0.2 s after a call, on the cores that the next rival needs."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.02)
        if time.process_time() - used < 0.002:
            return


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def take_turn(call: Callable[[], object], turn: float) -> float:
    """The best of as many calls as fill a turn, so that short ones find their threads awake."""
    wait_for_idle_threads()
    times = [seconds(call)]
    while sum(times) < turn:
        times.append(seconds(call))
    return min(times)


def race(
    calls: Mapping[str, Callable[[], object]],
    repeats: int,
    turn: float = TURN_SECONDS,
    long: float = LONG_SECONDS,
) -> dict[str, float]:
    """Each rival's best seconds over interleaved turns. A slow peer far behind gets no more."""
    best = {name: take_turn(call, turn) for name, call in calls.items()}
    for _ in range(repeats - 1):
        limit = max(long, FAR_BEHIND * fastest_peer(best))
        for name, call in calls.items():
            if name == OURS or best[name] <= limit:
                best[name] = min(best[name], take_turn(call, turn))
    return best


def fastest_peer(times: Mapping[str, float]) -> float:
    return min((value for name, value in times.items() if name != OURS), default=math.nan)


def speedup(times: Mapping[str, float]) -> float:
    """The fastest peer's time over ours; NaN when either side did not run."""
    return fastest_peer(times) / times.get(OURS, math.nan)


def cell(value: float, template: str = "{:.2f}×") -> str:
    return "–" if math.isnan(value) else template.format(value)


def time_cells(times: Mapping[str, float], names: Iterable[str], template: str) -> list[str]:
    return [cell(times.get(name, math.nan), template) for name in names]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))
