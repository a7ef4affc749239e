"""Taking turns with other bcm processes at work in the cache."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bcm.errors import BcmError


@contextmanager
def exclusively(path: Path, work: str) -> Iterator[None]:
    """Hold the right to make `path`. The system frees the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            announce(f"Waiting for another bcm, which is {work}")
            held = lock.acquire()
        with held:
            yield
    except OSError as error:
        raise BcmError(
            f"cannot write to {path.parent}: {error.strerror or error}",
            "set BCM_CACHE to a writable folder with free space",
        ) from error


def announce(work: str) -> None:
    print(f"{work} ...", file=sys.stderr, flush=True)
