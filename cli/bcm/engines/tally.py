"""Reading the sampler's progress from the lines that Stan prints."""

import re

from bcm.engines.interface import SamplerPlan
from bcm.progress import Progress

REPORTS_PER_CHAIN = 50  # chosen: a progress bar's steps

_ITERATION = re.compile(r"(?:Chain \[(\d+)\] )?Iteration: *(\d+) /")


class Tally:
    def __init__(self, plan: SamplerPlan, progress: Progress) -> None:
        iterations = plan.warmup + plan.draws
        self.refresh = max(1, iterations // REPORTS_PER_CHAIN)
        self._total = iterations * len(plan.starts)
        self._done: dict[int, int] = {}
        self._progress = progress

    def read(self, line: str, chain: int = 1) -> None:
        """`chain` is for a line that does not name its own."""
        if match := _ITERATION.match(line):
            self._done[int(match[1] or chain)] = int(match[2])
            self._progress(sum(self._done.values()) / self._total)
