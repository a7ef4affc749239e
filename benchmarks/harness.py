"""Timing whole processes."""

import shlex
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

BCM = shlex.quote(str(Path(sys.executable).with_name("bcm")))
PYTHON = shlex.quote(sys.executable)
IMPORT_PANDAS = f'{PYTHON} -c "import pandas"'


class Check(NamedTuple):
    """A measured figure and its goal, if it has one."""

    what: str
    measured: float
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def holds(self) -> bool:
        too_high = self.at_most is not None and not self.measured <= self.at_most
        return not too_high and (self.at_least is None or self.measured >= self.at_least)


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak resident memory of the largest process."""
    output: str
    errors: str
    status: int


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
with open("usage.txt", "w") as file:
    print(time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""


def measure(command: str, folder: Path, allowed: tuple[int, ...] = (0,)) -> Usage:
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *shlex.split(command)]
    output, errors = folder / "stdout.txt", folder / "stderr.txt"
    with output.open("w") as out, errors.open("w") as err:
        subprocess.run(launcher, cwd=folder, stdout=out, stderr=err, check=True)
    seconds, peak, status = map(float, (folder / "usage.txt").read_text().split())
    if status == -signal.SIGKILL:
        raise MemoryError(f"{command} was killed, most likely for want of memory")
    if status not in allowed:
        raise RuntimeError(f"{command} exited with {status:g}:\n{errors.read_text()[-2000:]}")
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    return Usage(seconds, gigabytes, output.read_text(), errors.read_text(), int(status))


def forget_fits(folder: Path) -> None:
    shutil.rmtree(folder / "results", ignore_errors=True)


def alternate(
    commands: Mapping[str, str],
    folder: Path,
    rounds: int = 7,
    before: Callable[[Path], None] = forget_fits,
    allowed: tuple[int, ...] = (0,),
) -> dict[str, Usage]:
    """The median run of each command. They take turns, so that a noisy spell falls on all alike."""
    runs: dict[str, list[Usage]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before(folder)
            runs[name].append(measure(command, folder, allowed))
    return {name: statistics.median_low(usages) for name, usages in runs.items()}


def against_pandas(
    goals: Mapping[str, float | None], folder: Path, rounds: int = 7, before: Callable[[Path], None] = forget_fits
) -> list[Check]:
    """Each `bcm` command line's time, as a multiple of the time to import pandas."""
    times = alternate({"": IMPORT_PANDAS, **{line: f"{BCM} {line}" for line in goals}}, folder, rounds, before)
    return [
        Check(f"bcm {line} / import pandas", seconds / times[""].seconds, at_most=goal, detail=f"{seconds:.2f} s")
        for line, goal in goals.items()
        for seconds in [times[line].seconds]
    ]
