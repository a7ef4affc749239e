"""`effect` against marginaleffects and on many rows, `dag` on 30 variables, and `power` against one fit."""

import io
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import BCM, Check, alternate, measure
from benchmarks.peers.r_environment import rscript
from benchmarks.workloads import SPECS, regression_file

AVERAGE_EFFECTS = Path(__file__).parent / "peers/average_effects.R"


def checks(folder: Path) -> Iterator[Check]:
    for rows in (1_000, 10_000):
        yield _against_marginaleffects(folder, rows)
    measure(
        f"{BCM} fit {SPECS / 'logistic.bcm'} --data {regression_file(folder, 10**6, True)} --method laplace", folder
    )
    usage = measure(f"{BCM} effect logistic x1", folder)
    yield Check("effect, 1,000,000 rows by 4,000 draws: GB", usage.gigabytes, 1, detail=f"{usage.seconds:.3g} s")
    yield from _diagrams(folder)
    yield from _power(folder)


def _against_marginaleffects(folder: Path, rows: int) -> Check:
    data, peer = regression_file(folder, rows, binary=True), shlex.join(map(str, [rscript(), AVERAGE_EFFECTS]))
    measure(f"{BCM} export {SPECS / 'logistic.bcm'} --data {data} --method laplace", folder)
    measure(f"{peer} prepare {data} results/logistic/draws.csv", folder)
    lines = {"bcm": f"{BCM} effect logistic x1 --format csv", "peer": f"{peer} effect x1"}
    ours, theirs = alternate(lines, folder, rounds=3, before=lambda _: None).values()
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(ours.output))["mean"], pd.read_csv(folder / "effect.csv").estimate, rtol=1e-3
    )
    detail = f"bcm {ours.seconds:.3g} s; marginaleffects {theirs.seconds:.3g} s"
    return Check(f"effect, {rows:,} rows: speed / marginaleffects", theirs.seconds / ours.seconds, None, 10, detail)


def _diagrams(folder: Path) -> Iterator[Check]:
    rng, seconds = np.random.default_rng(), []
    for density in (0.1, 0.15, 0.2, 0.3, 0.5):
        arrows = [f"V{i} -> V{j}" for j in range(30) for i in range(j) if rng.random() < density]
        (folder / "diagram.txt").write_text("\n".join([*(f"V{i}" for i in range(30)), *arrows]))
        questions = ("--independencies", "--exposure V20 --outcome V29")
        seconds += [measure(f"{BCM} dag diagram.txt {each}", folder).seconds for each in questions]
    yield Check("dag, the slowest of five drawn diagrams of 30 variables: seconds", max(seconds), 2)


def _power(folder: Path) -> Iterator[Check]:
    (folder / "two.bcm").write_text(
        "y ~ dnorm(a + b * x1 + c * x2, sigma)\nc(a, b, c) ~ dnorm(0, 1)\nsigma ~ dexp(1)\n"
    )
    data = regression_file(folder, 200)
    for spec, slope, goal in (("two.bcm", "b", 20), (SPECS / "linear.bcm", "b1", None)):
        given = f"{spec} --data {data}"
        power = f"{BCM} power {given} --true {slope}=0.15 --true sigma=1 --test '{slope} > 0' --runs 1000"
        one, many = alternate({"fit": f"{BCM} fit {given}", "power": power}, folder, rounds=3).values()
        what = f"1,000 runs of power on 200 rows, {'two' if goal else 'ten'} predictors / one fit"
        yield Check(what, many.seconds / one.seconds, goal, detail=f"{many.seconds:.3g} s")
