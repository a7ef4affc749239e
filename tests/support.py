"""Helpers that many tests share."""

import io
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bcm
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.problem import prepare
from bcm.tables.reading import table_from
from bcm.tables.table import NO_TABLE
from bcm.workflow.in_memory import AtHand
from bcm.workflow.provenance import NamedFit


def problem(spec, data=None, **constants):
    table = NO_TABLE if data is None else table_from(data)
    return prepare(parse(Source("model.bcm", spec)), table, constants, prior_only=data is None)


def fit(spec, data=None, **options):
    """`bcm.fit`, for tests that read its cautions from the fit and not from warnings."""
    with warnings.catch_warnings(action="ignore", category=bcm.BcmWarning):
        return bcm.fit(spec, data, **options)


def at_hand(fit):
    """As a task takes it."""
    return AtHand([NamedFit("model", fit)], print)


def estimates(fitted, **options):
    return fitted.precis(**options).set_index("parameter")


def printed(result):
    """What a command printed under `--format csv`."""
    return pd.read_csv(io.StringIO(result.stdout))


LINE = """\
# A line
data("line.csv")
method(laplace)
width <- 2
y ~ dnorm(mu, sigma)
mu <- a[g] + b * (x - mean(x))
a[g] ~ dnorm(0, 5)
b ~ dnorm(0, width)
sigma ~ dexp(1)
"""


def line_data(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.uniform(0, 10, rows).round(3), np.resize(["north", "south"], rows)
    y = np.where(g == "north", 1, 3) + 0.5 * (x - 5) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"x": x, "g": g, "y": y.round(3), "patient": [f"secret {n}" for n in range(rows)]})


def write_line(folder=Path(), **options):
    """Writes line.bcm and line.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "line.bcm").write_text(LINE)
    line_data(**options).to_csv(folder / "line.csv", index=False)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


BCM = [sys.executable, "-m", "bcm"]
