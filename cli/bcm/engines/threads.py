"""Sharing NumPy's work on a stream of blocks among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from bcm.engines.cores import usable_cores

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")


def keep_freed_memory() -> None:
    """glibc gives back free memory beyond twice the largest array yet freed, and faulting it in again slows a loop."""
    np.empty(2**21)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Chains already fill the cores, and OpenBLAS's own threads crawl when they must share them."""
    if "OPENBLAS_NUM_THREADS" in os.environ:  # by the command line, or the user's choice
        yield
        return
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def map_in_threads(work: Callable[[Block], Outcome], blocks: Iterable[Block]) -> Iterator[Outcome]:
    """In order. `Executor.map` would take all the blocks at once, where this holds a few."""
    keep_freed_memory()
    cores = usable_cores()
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
