"""Every command after the fit, at 20,000 groups and at 2,000: its memory, and how its time grows.

MODELS chooses among the models, and COMMANDS keeps the commands that begin with one of its words.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import BCM, Check, Usage, forget_fits, measure

SMALL, LARGE = 2000, 20_000
_INTERCEPTS = "a[g] + b0 * x\na[g] ~ dnorm(a0, tau)"
_SLOPES = "a[g] + b[g] * x\nc(a, b)[g] ~ multi_normal(c(a0, b0), Rho, tau)\nRho ~ dlkjcorr(2)"
_GAUSSIAN = "y ~ dnorm(mu, sigma)\nsigma ~ dexp(1)\nmu <- "
_BERNOULLI = "z ~ dbern(p)\nlogit(p) <- "
_MODELS = {
    "gaussian-intercepts": (_GAUSSIAN + _INTERCEPTS, ""),
    "bernoulli-intercepts": (_BERNOULLI + _INTERCEPTS, ""),
    "bernoulli-slopes": (_BERNOULLI + _SLOPES, ""),
    "gaussian-slopes": (_GAUSSIAN + _SLOPES, "--draws 1000"),  # whose draws alone are 1.3 GB
}
_PLOTS = ("sim", "link", "precis", "trace", "pairs", "check", "pareto")
_COMMANDS = (
    "precis m",
    "export m -o out/draws.csv",
    "export m -o out/draws.nc",
    "link m",
    "sim m",
    "contrast m a-a0",
    "effect m x",
    "compare m",
    "compare m --criterion waic",
    *(f"plot m --kind {kind}" for kind in _PLOTS),
    "plot m -e a0+b0*x",
    "r2 m",
    "variance m",
    "report m",
    "sensitivity m",
    "simulate m",
    "bf m --null b0=0",
    "describe groups.csv",
)


def checks(folder: Path) -> Iterator[Check]:
    words = tuple(os.environ.get("COMMANDS", "").split()) or ("",)
    for name in os.environ.get("MODELS", "").split() or _MODELS:
        own_plot = "pit" if _MODELS[name][0].startswith(_GAUSSIAN) else "calibration"
        commands = [each for each in (*_COMMANDS, f"plot m --kind {own_plot}") if each.startswith(words)]
        small, large = (_usages(folder, name, groups, commands) for groups in (SMALL, LARGE))
        for command in commands:
            what, (seconds, gigabytes, *_) = f"{name}, {command}", large[command]
            ratio = seconds / small[command].seconds
            yield Check(f"{what}: time, {LARGE:,} groups / {SMALL:,}", ratio, 12, detail=f"{seconds:.3g} s")
            yield Check(f"{what}: GB at {LARGE:,} groups", gigabytes, 2)


def _usages(folder: Path, name: str, groups: int, commands: list[str]) -> dict[str, Usage]:
    """One fit serves all the commands, but none finds the scores that another has kept."""
    lines, options = _MODELS[name]
    forget_fits(folder)
    _table(groups, has_slopes=_SLOPES in lines).to_csv(folder / "groups.csv", index=False)
    (folder / "m.bcm").write_text(f'data("groups.csv")\n{lines}\nc(a0, b0) ~ dnorm(0, 1)\ntau ~ dexp(1)\n')
    measure(f"{BCM} fit m.bcm {options}", folder, allowed=(0, 3))
    usages = {}
    for command in commands:
        (folder / "out").mkdir()
        usages[command] = measure(f"{BCM} {command}", folder, allowed=(0, 3))
        shutil.rmtree(folder / "out")
        for scores in folder.glob("results/m/.scores-*"):
            scores.unlink()
    return usages


def _table(groups: int, has_slopes: bool) -> pd.DataFrame:
    """Three rows for each group on average, and one at least."""
    rng = np.random.default_rng(1)
    g, x = np.r_[:groups, rng.integers(groups, size=2 * groups)], rng.normal(size=3 * groups)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.2], [0.2, 0.4]], groups).T
    mu = 0.3 + a[g] + (0.5 + has_slopes * b[g]) * x
    return pd.DataFrame({"g": g + 1, "x": x, "y": rng.normal(mu), "z": 1 * (rng.logistic(mu) > 0)})
