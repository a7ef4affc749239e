"""Hundreds of fits should cost little more than their arithmetic, and long work should halve on two cores."""

import math
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, Check, alternate

_CALIBRATE = f"{BCM} calibrate ch08-rugged-slope"
_LEAST_SECONDS = 20
"""Of work for one worker, beside which the start of the processes is small."""
_STATUSES = (0, 3)
"""So many runs rightly find that the quadratic approximation of sigma is not calibrated."""


def checks(folder: Path) -> Iterator[Check]:
    commands = {"fit": f"{BCM} fit ch08-rugged-slope --method sample", "calibrate": f"{_CALIBRATE} --runs 200"}
    fit, calibrate = (usage.seconds for usage in alternate(commands, folder, rounds=5).values())
    detail = f"{calibrate:.2f} s and {fit:.2f} s"
    yield Check("200 calibration runs / one fit by sample", calibrate / fit, at_most=25, detail=detail)
    for options in ("--method laplace", "--method sample"):
        runs, line = 200, f"{_CALIBRATE} {options}"
        while (seconds := _seconds(f"{line} --runs {runs} --workers 1", folder)) < _LEAST_SECONDS:
            runs = math.ceil(runs * 1.25 * _LEAST_SECONDS / seconds)  # a quarter more, since times vary
        commands = {workers: f"{line} --runs {runs} --workers {workers}" for workers in "12"}
        one, two = (usage.seconds for usage in alternate(commands, folder, rounds=3, allowed=_STATUSES).values())
        detail = f"{runs:,} runs, {one:.2f} s and {two:.2f} s"
        yield Check(f"calibration, {options}: one worker / two", one / two, at_least=1.7, detail=detail)


def _seconds(command: str, folder: Path) -> float:
    return alternate({"": command}, folder, rounds=1, allowed=_STATUSES)[""].seconds
