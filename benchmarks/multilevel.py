"""A whole posterior by bcm against a point estimate by R's lme4, glmmTMB, clmm or glm: the time of each process.

The drawn models come from a new seed each time, unless SEED gives one. DRAWN says how many there are.
"""

import io
import math
import os
import secrets
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.harness import BCM, Check, Usage, forget_fits, measure
from benchmarks.peers.r_environment import rscript
from benchmarks.random_multilevel import Mixed, draw_model
from benchmarks.workloads import REFERENCES, SPECS, regression_file

POINT_ESTIMATE = Path(__file__).parent / "peers/point_estimate.R"
LEAST_ESS = 400
PATIENCE = float(os.environ.get("PATIENCE", "4"))
"""A peer is stopped at this multiple of bcm's time, and the ratio is then an upper bound."""

_REFERENCE_FORMULAS = {
    "sleep": ("sleepstudy", "Reaction ~ Days + (Days | Subject)", "gaussian"),
    "ticks": (
        "grouseticks",
        "TICKS ~ factor(YEAR) + I(cHEIGHT / 36) + (1|BROOD) + (1|LOCATION) + (1|INDEX)",
        "poisson",
    ),
    "verbagg": ("VerbAgg", "r2 ~ I(Anger - 20) + Gender + btype + situ + (1 | id) + (1 | item)", "binomial"),
    "maximal": ("maximal", "y ~ a * b + (a * b | subj) + (a * b | item)", "gaussian"),
    "survey": ("survey", "y ~ x1 + x2 + (1 | person) + (1 | question)", "binomial"),
    "insteval": ("InstEval", "y ~ service + (1 | s) + (1 | d) + (1 | dept)", "gaussian"),
}


class Contest(NamedTuple):
    ratio: float
    """bcm's time over the fastest peer's. Infinite if bcm's fit is not sound."""
    detail: str


def checks(folder: Path) -> Iterator[Check]:
    for model in reference_models():
        ratio, detail = _median_contest(model, folder)
        yield Check(f"{model.title}: bcm / the faster of lme4 and glmmTMB", ratio, 1, detail=detail)
    data = regression_file(folder, 100_000, binary=True)
    ratio, detail = _median_contest(Mixed("", SPECS / "logistic.bcm", data, "y ~ .", "binomial"), folder)
    yield Check("logistic, 100,000 rows: bcm / glm", ratio, 1.5, detail=detail)
    yield from _drawn(folder, int(os.environ.get("SEED", secrets.randbelow(10**9))), int(os.environ.get("DRAWN", "40")))


def reference_models() -> list[Mixed]:
    """None if the references are not beside the project."""
    folder = REFERENCES / "multilevel"
    return [
        Mixed(name, folder / f"{name}.bcm", folder / f"{data}.csv", formula, family)
        for name, (data, formula, family) in _REFERENCE_FORMULAS.items()
        if folder.is_dir()
    ]


def _drawn(folder: Path, first_seed: int, count: int) -> Iterator[Check]:
    ratios = []
    for seed in range(first_seed, first_seed + count):
        model = draw_model(seed, folder)
        ratio, detail = _contest(model, folder, seed=1)
        ratios.append(ratio)
        yield Check(f"{seed}: {model.title}", ratio, 2, detail=detail)
    if ratios:
        yield Check(f"{count} drawn models: the median", statistics.median(ratios), 0.5, detail=f"SEED={first_seed}")
        yield Check(f"{count} drawn models: the worst", max(ratios), 2)


def _median_contest(model: Mixed, folder: Path) -> Contest:
    contests = [_contest(model, folder, seed) for seed in (1, 2, 3)]
    return max(contests) if math.isinf(max(contests).ratio) else statistics.median_low(contests)


def _contest(model: Mixed, folder: Path, seed: int) -> Contest:
    ours, trouble = fit_soundly(model, folder, f"--seed {seed}")
    if trouble:
        return Contest(math.inf, f"bcm {ours.seconds:.3g} s: {trouble}")
    best, words = PATIENCE * ours.seconds, [f"bcm {ours.seconds:.3g} s"]
    for peer in _peers(model):
        line = shlex.join(map(str, [rscript(), POINT_ESTIMATE, peer, model.data, model.formula, model.family]))
        usage = measure(f"timeout {best:.3f} {line}", folder, allowed=(0, 1, 124))
        if usage.status == 0:
            best = min(best, usage.seconds)
        words.append(f"{peer} {({0: '', 1: 'failed at ', 124: 'over '})[usage.status]}{usage.seconds:.3g} s")
    return Contest(ours.seconds / best, "; ".join(words))


def fit_soundly(model: Mixed, folder: Path, options: str = "") -> tuple[Usage, str]:
    """One fit, and what if anything keeps it from counting: a doubt, a warning or too few effective draws."""
    forget_fits(folder)
    line = shlex.join(map(str, ["fit", model.spec, "--data", model.data, "--format", "csv"]))
    usage = measure(f"{BCM} {line} {options}", folder, allowed=(0, 3))
    warnings = [line for line in usage.errors.splitlines() if line.lower().startswith("warning")]
    if usage.status or warnings:
        return usage, " ".join(warnings) or "in doubt"
    ess = pd.read_csv(io.StringIO(usage.output))["ess_bulk"].min()
    return usage, "" if ess >= LEAST_ESS else f"an ESS of {ess:.0f}"


def _peers(model: Mixed) -> tuple[str, ...]:
    """The one that is usually faster comes first, as it limits the other's time."""
    if "|" not in model.formula:
        return ("glm",)
    return {"ordered": ("clmm",), "gaussian": ("lme4", "glmmTMB")}.get(model.family, ("glmmTMB", "lme4"))
