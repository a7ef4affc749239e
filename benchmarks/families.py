"""Generalised and multilevel models, as written and with no options."""

import csv
import io
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, Check, forget_fits, measure

SPECS = Path(__file__).parents[1] / "tests" / "catalogue" / "families"
_SEEDS = (1, 2, 3)


def checks(folder: Path) -> Iterator[Check]:
    for spec in sorted(SPECS.glob("*.bcm")):
        seconds, rate = _timed(spec, "", folder)
        yield Check(f"bcm fit {spec.stem}, seconds", seconds, detail=f"{rate:,.0f} ESS/s")
        if spec.stem == "contraception-slopes":
            _, literal = _timed(spec, "--literal", folder)
            yield Check(
                f"{spec.stem}, ESS/s over --literal", rate / literal, at_least=2, detail=f"{literal:,.0f} ESS/s"
            )


def _timed(spec: Path, options: str, folder: Path) -> tuple[float, float]:
    """The medians over seeds of the whole process's time, and of the least bulk ESS per second of it."""
    times, rates = [], []
    for seed in _SEEDS:
        forget_fits(folder)
        command = f"{BCM} fit {shlex.quote(str(spec))} --format csv --seed {seed} {options}"
        usage = measure(command, folder, allowed=(0, 3) if options else (0,))
        rows = csv.DictReader(io.StringIO(usage.output))
        times.append(usage.seconds)
        rates.append(min(float(row["ess_bulk"]) for row in rows if row["ess_bulk"]) / usage.seconds)
    return statistics.median(times), statistics.median(rates)
