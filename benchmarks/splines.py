"""Bases and `describe`, on a small table and a long one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Check, against_pandas

_SMOOTH = """
y ~ dnorm(a + b * x1 + smooth_basis(x1) %*% w, sigma)
c(a, b) ~ dnorm(0, 10)
w ~ dnorm(0, tau)
c(tau, sigma) ~ dexp(0.1)
"""


def checks(folder: Path) -> Iterator[Check]:
    small = ("fit ch04-cherry-spline", "fit ch04-cherry-spline --method sample", "fit ch04-cherry-smooth")
    yield from against_pandas({**dict.fromkeys(small, 4), "describe penguins": 1.5}, folder)
    rng = np.random.default_rng(1)
    cells = rng.normal(size=(100_000, 10))
    cells[:, 0] += np.sin(2 * cells[:, 1])
    cells[:, 2:][rng.uniform(size=(len(cells), 8)) < 0.1] = np.nan
    header = ",".join(["y", *(f"x{at}" for at in range(1, 10))])
    np.savetxt(folder / "long.csv", cells, "%.5f", ",", header=header, comments="")
    (folder / "smooth.bcm").write_text(_SMOOTH)
    long = ("fit smooth.bcm --data long.csv", "describe long.csv", "describe long.csv --mcar")
    yield from against_pandas(dict.fromkeys(long), folder, rounds=3)
