"""A progress bar that appears on a terminal once work has taken long enough to wonder."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 0.7

Progress = Callable[[float], None]
"""Told the fraction of the work that is done."""


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    started = time.monotonic()
    bar = None

    def report(fraction: float) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < QUIET_SECONDS or not sys.stderr.isatty():
                return
            from tqdm import tqdm

            layout = "{l_bar}{bar:30}| {remaining} left"
            bar = tqdm(desc=label, total=1.0, initial=fraction, leave=False, bar_format=layout)
        bar.update(min(fraction, 1.0) - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
