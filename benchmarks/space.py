"""Gaussian processes, splines over a map, and prediction on a grid."""

import io
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bcm.inference.methods import first_rewriting
from bcm.inference.settings import Settings
from bcm.inference.target import open_target
from bcm.workflow.catalogue import catalogue
from bcm.workflow.fitting import problem_for
from bcm.workflow.inputs import Inputs, read_spec
from bcm.workflow.provenance import Options, Place
from benchmarks.harness import BCM, Check, against_pandas, alternate, measure

_PROCESS = "boreal-ndvi-gp"
_GRID = "--at x=0:2700:100 --at y=0:7000:100"
_APPROXIMATE = """data("points.csv")
method(laplace)
B <- gp_basis(x, y, k = 20)
z ~ dnorm(a + B %*% w, sigma)
w ~ dnorm(0, basis_sd_GPL2(B, etasq, rhosq))
a ~ dnorm(0, 1)
c(sigma, etasq, rhosq) ~ dexp(1)
"""


def checks(folder: Path) -> Iterator[Check]:
    seconds, gradient = alternate({"": f"{BCM} fit {_PROCESS}"}, folder, rounds=3)[""].seconds, _gradient_seconds()
    yield Check(f"bcm fit {_PROCESS} / one gradient", seconds / gradient, at_most=200, detail=f"{seconds:.1f} s")
    yield from against_pandas({"fit boreal-ndvi-spline": 4}, folder)
    for model in ("boreal-wetness-spline", _PROCESS):
        usage = measure(f"{BCM} link {model} {_GRID}", folder)
        yield Check(f"GB for 10,000 points of {model}", usage.gigabytes, at_most=1, detail=f"{usage.seconds:.1f} s")
    yield from _approximate(folder)
    (folder / "part.bcm").write_text(catalogue()[_PROCESS].read_text() + "filter(point <= 150)\n")
    integrated, literal = (_ess_per_second(folder, options) for options in ("", "--literal"))
    detail = f"{integrated:.0f} against {literal:.2f}"
    yield Check("ESS per second on 150 points, integrated / literal", integrated / literal, at_least=20, detail=detail)


def _gradient_seconds() -> float:
    place = Place("catalogue", _PROCESS)
    problem = problem_for(Inputs(place, read_spec(place), Options()), lambda *_: None)
    with open_target(first_rewriting(problem, Settings("laplace")), "embedded") as target:
        points = np.random.default_rng(1).normal(0, 0.5, (50, target.coordinates.size))
        target.session.gradients(points[:2])
        started = time.perf_counter()
        target.session.gradients(points)
        return (time.perf_counter() - started) / len(points)


def _ess_per_second(folder: Path, options: str) -> float:
    usage = measure(f"{BCM} fit part.bcm --method sample --chains 2 --format csv {options}", folder, allowed=(0, 3))
    return float(pd.read_csv(io.StringIO(usage.output))["ess_bulk"].min()) / usage.seconds


def _approximate(folder: Path) -> Iterator[Check]:
    rng = np.random.default_rng(1)
    x, y = rng.uniform(0, 5, (2, 50_000))
    z = np.sin(2 * x) * np.cos(1.5 * y) + rng.normal(0, 0.5, len(x))
    pd.DataFrame({"x": x, "y": y, "z": z}).to_csv(folder / "points.csv", index=False)
    (folder / "points.bcm").write_text(_APPROXIMATE)
    usage = measure(f"{BCM} fit points.bcm", folder)
    yield Check("seconds to fit 50,000 points by a basis", usage.seconds, detail=f"{usage.gigabytes:.2f} GB")
    table = pd.read_csv(
        io.StringIO(measure(f"{BCM} link points --at x=0:5:21 --at y=0:5:21 --format csv", folder).output)
    )
    error = np.std(table["mean"] - np.sin(2 * table["x"]) * np.cos(1.5 * table["y"]))
    yield Check("its surface's error / the noise's sd", float(error) / 0.5, at_most=0.1)
