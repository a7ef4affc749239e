"""Hundreds of fits should cost little more than their arithmetic, and halve on two cores."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, Check, alternate

_CALIBRATE = f"{BCM} calibrate ch08-rugged-slope --runs 200"


def checks(folder: Path) -> Iterator[Check]:
    commands = {"fit": f"{BCM} fit ch08-rugged-slope --method sample", "calibrate": _CALIBRATE}
    fit, calibrate = (usage.seconds for usage in alternate(commands, folder, rounds=5).values())
    detail = f"{calibrate:.2f} s and {fit:.2f} s"
    yield Check("200 calibration runs / one fit by sample", calibrate / fit, at_most=25, detail=detail)
    for options in ("--method laplace", "--method sample"):
        commands = {workers: f"{_CALIBRATE} {options} --workers {workers}" for workers in "12"}
        one, two = (usage.seconds for usage in alternate(commands, folder, rounds=3).values())
        detail = f"{one:.2f} s and {two:.2f} s"
        yield Check(f"200 calibration runs, {options}: one worker / two", one / two, at_least=1.7, detail=detail)
