"""Simulation-based calibration of each way to fit a multilevel model, under priors with much mass near a scale of 0."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import BCM, Check, measure

_RUNS = int(os.environ.get("CALIBRATION_RUNS", "500"))
_FALSE_ALARMS = 0.01
"""Over all the paths together."""
_LEVELS = 8

_INTERCEPTS = "u[g] ~ dnorm(0, tau)\ntau ~ dgamma(0.7, 1.5)\nb ~ dnorm(0, 0.5)\n"
_BINARY = "yes ~ dbern(p)\nlogit(p) <- a + u[g] + b * x\na ~ dnorm(0, 1)\n" + _INTERCEPTS


class _Path(NamedTuple):
    spec: str
    rows: int
    method: str
    ran: str
    """What the fit's report calls it."""


_PATHS = {
    "Gaussian slopes": _Path(
        "y ~ dnorm(mu, sigma)\nmu <- u[g] + v[g] * x\nc(u, v)[g] ~ multi_normal(c(a, b), Rho, tau)\n"
        "c(a, b) ~ dnorm(0, 1)\ntau ~ dgamma(0.7, 1.5)\nRho ~ dlkjcorr(3)\nsigma ~ dlnorm(0, 0.5)\n",
        48,
        "",
        "block sampler",
    ),
    "gamma-Poisson": _Path(
        "count ~ dgampois(mu, phi)\nlog(mu) <- a + u[g] + b * x\na ~ dnorm(1, 0.5)\nphi ~ dlnorm(1, 1)\n" + _INTERCEPTS,
        64,
        "",
        "block sampler",
    ),
    "ordered": _Path(
        "grade ~ dordlogit(eta, cuts)\neta <- u[g] + b * x\ncuts ~ dnorm(0, 1.5)\n" + _INTERCEPTS,
        96,
        "",
        "block sampler",
    ),
    "no effects": _Path(
        "yes ~ dbern(p)\nlogit(p) <- a + b * x\na ~ dnorm(-2, 1.5)\nb ~ dstudent(4, 0, 1)\n", 1200, "", "block sampler"
    ),
    "guided NUTS": _Path(
        "count ~ dpois(mu)\nlog(mu) <- a + u[g] + b * x\na ~ dnorm(1, 0.5)\n" + _INTERCEPTS,
        48,
        "--sampler nuts",
        "after a pilot run",
    ),
    "nested Laplace": _Path(_BINARY, 160, "--method laplace", "nested approximation"),
}


def checks(folder: Path) -> Iterator[Check]:
    for name, path in _PATHS.items():
        _write(path, folder)
        # So that a change in the choice of sampler cannot leave a path untested.
        measure(f"{BCM} fit model.bcm --data rows.csv {path.method}", folder)
        measure(f"{BCM} report model", folder)
        if path.ran not in (folder / "results/model/report.md").read_text():
            raise RuntimeError(f"the fit for {name} did not take that path")
        usage = measure(f"{BCM} calibrate model --runs {_RUNS} --no-plot -o ranks.csv", folder, allowed=(0, 3))
        table = pd.read_csv(folder / "ranks.csv")
        worst = table.loc[table["p_value"].idxmin()]
        # The first line only names the saved fit. The rest count the runs that failed or were in doubt.
        detail = " ".join([f"{worst['parameter']}, in {worst['runs']} runs.", *usage.errors.splitlines()[1:]])
        yield Check(f"least p-value, {name}", worst["p_value"], at_least=_FALSE_ALARMS / len(_PATHS), detail=detail)


def _write(path: _Path, folder: Path) -> None:
    """The outcomes only give the first fit something to read."""
    rng, rows = np.random.default_rng(1), path.rows
    columns = {
        "g": 1 + np.arange(rows) % _LEVELS,
        "x": rng.normal(size=rows),
        "y": rng.normal(size=rows),
        "yes": rng.integers(2, size=rows),
        "count": rng.poisson(3, rows),
        "grade": rng.integers(1, 5, rows),
    }
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)
    (folder / "model.bcm").write_text(path.spec)
