"""How many cores this process may really use."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """`os.cpu_count` gives the host's cores, even under `taskset` or a container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("BCM_CORES", "")
    return min(allowed, _quota() or allowed, (int(asked) if asked.isdecimal() else 0) or allowed)


def threads_per_chain(chains: int) -> int:
    """How many cores each chain can have to itself."""
    return max(1, usable_cores() // chains)


def _quota() -> int | None:
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
        except (OSError, ValueError):  # absent, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return None
