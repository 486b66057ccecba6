"""How many cores this process may use.

joblib has the same count, but importing it takes as long as a small fit.
"""

import math
import os
from contextlib import suppress

_CGROUP = "/sys/fs/cgroup"
# Where each version of Linux's control groups keeps a quota of processor time, and its period.
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def available() -> int:
    """The cores that affinity and the container's quota allow."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cores, _quota() or cores)


def _quota() -> int | None:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is spelt "max" or -1.
            quota, period = map(int, b" ".join(map(_read, names)).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def _read(name: str) -> bytes:
    with open(f"{_CGROUP}/{name}", "rb", buffering=0) as file:
        return file.read()
