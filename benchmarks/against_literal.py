"""Every model at hand, by `sample` with and without `--literal`: the least bulk ESS for each second of the process.

These are the catalogue, and the specs under the folders that SPECS lists, or else among the references and faults
beside the project. OPTIONS are for the fit that is not literal, such as `--sampler nuts`.
"""

import io
import os
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from bcm.workflow.catalogue import catalogue
from benchmarks import families
from benchmarks.harness import BCM, Check, Usage, forget_fits, measure
from benchmarks.workloads import REFERENCES

GOAL = 2 / 3
_MOST_ESS = 14_400
"""Stan's estimator gives 4,000 draws no more, so a literal run that takes long enough has lost, and is stopped."""
_TIMED_OUT = 124
_FOLDERS = (families.SPECS, REFERENCES, REFERENCES.with_name("faults"))


def checks(folder: Path) -> Iterator[Check]:
    for title, line in _models():
        if first := _contest(line, folder, seed=1):
            # Both an ESS and a short time are noisy, so a close call is made again.
            others = [_contest(line, folder, seed) for seed in (2, 3)] if first[0] < 1 else []
            ratio, detail = statistics.median_low([first, *filter(None, others)])
            yield Check(f"{title}: ESS/s over --literal", ratio, at_least=GOAL, detail=detail)


def _models() -> Iterator[tuple[str, str]]:
    """A title, and the start of a command line."""
    listed = os.environ.get("SPECS")
    if not listed:
        yield from ((name, f"fit {name}") for name in catalogue())
    for root in map(Path, listed.split(os.pathsep)) if listed else _FOLDERS:
        for spec in sorted(root.resolve().rglob("*.bcm")):
            names = (f"{stem}.{suffix}" for stem in (spec.stem, "data") for suffix in ("csv", "rds", "json"))
            data = next(filter(Path.exists, map(spec.with_name, names)), None)
            given = ["--data", str(data)] if data and "data(" not in spec.read_text() else []
            yield f"{spec.parent.name}/{spec.stem}", shlex.join(["fit", str(spec), *given])


def _contest(line: str, folder: Path, seed: int) -> tuple[float, str] | None:
    """None for a spec that is refused."""
    command = f"{BCM} {line} --method sample --format csv --seed {seed}"
    forget_fits(folder)
    ours = measure(f"{command} {os.environ.get('OPTIONS', '')}", folder, allowed=(0, 1, 2, 3))
    if ours.status in (1, 2):
        return None
    forget_fits(folder)
    rate, words = ess_rate(ours), f"{ours.seconds:.3g} s{', in doubt' * (ours.status == 3)}"
    patience = _MOST_ESS / rate
    literal = measure(f"timeout {patience:.3f} {command} --literal", folder, allowed=(0, 1, 2, 3, _TIMED_OUT))
    if literal.status == _TIMED_OUT:
        return 1.0, f"{words}; at least this, as --literal was stopped at {patience:.3g} s"
    if literal.status in (1, 2):
        return None
    return rate / ess_rate(literal), f"{words}; {literal.seconds:.3g} s{', in doubt' * (literal.status == 3)}"


def ess_rate(usage: Usage) -> float:
    """Of a fit that printed its table as CSV."""
    return float(pd.read_csv(io.StringIO(usage.output))["ess_bulk"].min() / usage.seconds)
