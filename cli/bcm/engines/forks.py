"""Sharing work among copies of this process, where it is too much Python for threads to gain."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from bcm.engines.cores import usable_cores
from bcm.errors import BcmError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_work: Callable[[Any], Any]
"""In a copy, what it was made to do."""


@contextmanager
def in_forks(work: Callable[[Task], Outcome], most: int) -> Iterator[Callable[[Iterable[Task]], Iterator[Outcome]]]:
    """A `map` of `work`. The copies inherit all that it refers to, so only tasks and outcomes are pickled."""
    count = min(most, usable_cores())
    # Only Linux's libraries survive a fork, and a daemon may have no children.
    if count == 1 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield partial(map, work)
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _become_copy, (work,)) as pool:
        try:
            yield partial(pool.map, _perform)
        except BrokenExecutor:
            raise BcmError("a process of bcm's died", "if memory ran out, set BCM_CORES=1 to use only one.") from None


def _become_copy(work: Callable[[Any], Any]) -> None:
    def end_with_bcm() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for bcm itself to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_bcm, daemon=True).start()


def _perform(task: Any) -> Any:
    return _work(task)
