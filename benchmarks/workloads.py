"""The models and data on which bcm is measured."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bcm.tables.registry import locate

SPECS = Path(__file__).parent / "specs"
REFERENCES = Path(__file__).resolve().parents[2] / "shared/reference"
"""Models on data that may not be shipped. Their checks are left out where the folder is absent."""


def regression_file(folder: Path, rows: int, binary: bool = False) -> Path:
    """Ten predictors that correlate at 0.3."""
    rng = np.random.default_rng(rows)
    x = np.sqrt(0.7) * rng.normal(size=(rows, 10)) + np.sqrt(0.3) * rng.normal(size=(rows, 1))
    eta = 0.3 + x @ np.linspace(-0.5, 0.5, 10)
    y = (eta + rng.logistic(size=rows) > 0).astype(int) if binary else eta + rng.normal(size=rows)
    return _saved(pd.DataFrame(x, columns=[f"x{k}" for k in range(1, 11)]).assign(y=y), folder / f"{rows}-{binary}.csv")


def groups_file(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(5000), 10), rng.normal(size=50_000)
    y = rng.normal(0.5, 0.7, 5000)[g] + 0.4 * x + rng.normal(size=50_000)
    return _saved(pd.DataFrame({"g": g + 1, "x": x, "y": y}), folder / "groups.csv")


def _saved(frame: pd.DataFrame, path: Path) -> Path:
    frame.round(6).to_csv(path, index=False)
    return path


class Workload(NamedTuple):
    title: str
    peer_model: str
    spec: str | Path
    data: Callable[[Path], Path]
    goal: float
    """bcm's effective draws per second, as a multiple of the best peer's."""
    order: str
    """bcm's parameters, in the order of the peers' draws."""
    left_out: tuple[str, ...] = ()
    """Contestants that run out of memory, or would add nothing."""


def _example(name: str) -> Callable[[Path], Path]:
    return lambda _: locate(name)


_SLOPES = "a " + " ".join(f"b{k}" for k in range(1, 11))
_LINEAR = Workload("", "linear", SPECS / "linear.bcm", _example(""), 50, f"{_SLOPES} sigma")

WORKLOADS = {
    "rugged": Workload("rugged slope", "rugged", "ch08-rugged-slope", _example("rugged"), 5, "alpha beta sigma"),
    "cherry": Workload("cherry spline", "cherry", "ch04-cherry-spline", _example("cherry_blossoms"), 50, "a w sigma"),
    "boreal": Workload("boreal spline", "boreal", "boreal-ndvi-spline", _example("Boreality"), 20, "a b w_xy sigma"),
    "penguins": Workload(
        "penguin imputation",
        "penguins",
        "penguins-impute-species",
        _example("penguins"),
        5,
        "a b nu sigma_mass sigma body_mass_g_impute",
    ),
    "slopes": Workload(
        "varying slopes", "slopes", SPECS / "slopes.bcm", _example("bangladesh"), 5, "a b a_bar b_bar sigma Rho"
    ),
    "trolley": Workload(
        "ordered logit, Trolley", "trolley", SPECS / "trolley.bcm", _example("Trolley"), 5, "bA bC bI bIA bIC cutpoints"
    ),
    "linear": _LINEAR._replace(title="linear, 100,000 rows", data=partial(regression_file, rows=100_000)),
    "logistic": Workload(
        "logistic, 100,000 rows",
        "logistic",
        SPECS / "logistic.bcm",
        partial(regression_file, rows=100_000, binary=True),
        2,
        _SLOPES,
    ),
    "intercepts": Workload(
        "5,000 varying intercepts",
        "intercepts",
        SPECS / "intercepts.bcm",
        groups_file,
        2,
        "a a_bar b tau sigma",
        ("numpyro dense",),
    ),
    "million": _LINEAR._replace(
        title="linear, 1,000,000 rows",
        data=partial(regression_file, rows=1_000_000),
        left_out=("nutpie low-rank", "numpyro dense"),
    ),
}
