"""bcm against PyMC with nutpie, NumPyro and hand-written Stan: the least bulk ESS per second of a whole process.

WORKLOADS="rugged cherry" chooses among them, and CONTESTANTS="nutpie,numpyro dense" among the contestants.
"""

import io
import math
import os
import shlex
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bcm.engines.compiler import compiled
from bcm.engines.toolchain import require_cmdstan
from bcm.inference.sampling.convergence import convergence
from benchmarks.harness import BCM, Check, forget_fits, measure
from benchmarks.peers.prepare import MODEL_OF
from benchmarks.workloads import WORKLOADS, Workload

PEERS = Path(__file__).parent / "peers"
PEER_PYTHON = Path(sys.prefix) / "peers/bin/python"
ROUNDS = 3
LONG_RUN = 10.0
"""Seconds. A peer that takes longer runs once: its compile cache and the machine's noise matter little there."""
DEFAULT_PEERS = ("nutpie", "numpyro", "stan with compile")
TIME_LIMIT = int(os.environ.get("PEER_SECONDS", "400"))
MOST_ESS = 4000 * np.log10(4000)
"""The estimator gives no more. A peer that is stopped is credited with it, so bcm's ratio is then a lower bound."""


class Run(NamedTuple):
    seconds: float
    least_ess: float

    @property
    def rate(self) -> float:
        return self.least_ess / self.seconds

    def __str__(self) -> str:
        if math.isinf(self.seconds):
            return "ran out of memory"
        if self.seconds > TIME_LIMIT and self.least_ess == MOST_ESS:
            return f"stopped at {TIME_LIMIT} s"
        return f"{self.least_ess:,.0f} in {self.seconds:.3g} s"


def checks(folder: Path) -> Iterator[Check]:
    if not PEER_PYTHON.exists():
        sys.exit("the peers are not installed: 'make bench' does that")
    os.environ["CMDSTAN"] = str(require_cmdstan().path)
    for key in os.environ.get("WORKLOADS", "").split() or WORKLOADS:
        workload = WORKLOADS[key]
        runs = _contest(workload, folder)
        ours, title = runs["bcm"], workload.title
        for what, rivals, goal in (
            ("best peer", DEFAULT_PEERS, workload.goal),
            ("hand-written Stan on stanli", ("stanli",), None),
            ("best peer with a dense or low-rank metric", ("nutpie low-rank", "numpyro dense"), None),
        ):
            if present := [name for name in rivals if name in runs]:
                best = max(runs[name].rate for name in present)
                detail = "; ".join(f"{name} {runs[name]}" for name in ("bcm", *present))
                yield Check(f"{title}: bcm / {what}", ours.rate / best if best else math.inf, None, goal, detail)
        if {"stan", "bcm cmdstan"} <= runs.keys():
            detail = f"bcm {runs['bcm cmdstan']}; stan {runs['stan']}"
            yield Check(
                f"{title}: on CmdStan / hand-written", runs["bcm cmdstan"].rate / runs["stan"].rate, None, 1, detail
            )


def _contest(workload: Workload, folder: Path) -> dict[str, Run]:
    data = shlex.quote(str(workload.data(folder)))
    program = PEERS / f"stan/{MODEL_OF.get(workload.peer_model, workload.peer_model)}.stan"
    chosen = os.environ.get("CONTESTANTS", "").replace(",", "\n").splitlines()
    executable, compile_seconds = _compile(program, folder) if "stan" in (chosen or ["stan"]) else (None, 0)

    def peer(script: str, *more: object, python: object = PEER_PYTHON) -> str:
        return shlex.join(
            map(str, [python, PEERS / f"with_{script}.py", workload.peer_model, *shlex.split(data), *more])
        )

    ours = f"{BCM} fit {shlex.quote(str(workload.spec))} --data {data} --method sample --format csv"
    commands = {
        "bcm": ours,
        "bcm cmdstan": f"{ours} --engine cmdstan",
        "nutpie": peer("nutpie"),
        "numpyro": peer("numpyro"),
        "stan": peer("cmdstanpy", executable),
        "stanli": peer("stanli", program, python=sys.executable),
        "nutpie low-rank": peer("nutpie", "low-rank"),
        "numpyro dense": peer("numpyro", "dense"),
    }
    runs: dict[str, list[Run]] = {
        name: [] for name in commands if name not in workload.left_out and (not chosen or name in ("bcm", *chosen))
    }
    for round_number in range(ROUNDS + 1):  # the first round warms the caches
        for name, done in runs.items():
            if done and done[-1].seconds > (LONG_RUN if round_number > 1 else 3 * LONG_RUN):
                continue
            if name.startswith("bcm"):
                forget_fits(folder)
                usage = measure(f"{commands[name]} --seed {round_number + 1}", folder)
                reference = _in_order(pd.read_csv(io.StringIO(usage.output)), workload.order)
                done.append(Run(usage.seconds, reference["ess_bulk"].min()))
            else:
                done.append(_peer_run(name, commands[name], folder, reference))
    medians = {name: _median(done[1:] or done) for name, done in runs.items()}
    if stan := medians.get("stan"):
        medians["stan with compile"] = stan._replace(seconds=stan.seconds + compile_seconds)
    return medians


def _peer_run(name: str, command: str, folder: Path, reference: pd.DataFrame) -> Run:
    try:
        seconds = measure(f"timeout {TIME_LIMIT} {command}", folder, (0, 124)).seconds
    except MemoryError:
        return Run(math.inf, 0)
    if seconds > TIME_LIMIT:
        return Run(seconds, MOST_ESS)
    return Run(seconds, _checked_ess(name, np.load(folder / "draws.npy"), reference))


def _median(runs: list[Run]) -> Run:
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def _compile(program: Path, folder: Path) -> tuple[Path, float]:
    """With the flags and precompiled headers that bcm's own programs get. An unused function defeats the cache."""
    code = program.read_text()
    started = time.perf_counter()
    executable = compiled(f"functions {{ void unused_{time.time_ns()}() {{}} }}\n{code}", require_cmdstan())
    return Path(shutil.move(executable, folder / "hand-written")), time.perf_counter() - started


def _in_order(precis: pd.DataFrame, order: str) -> pd.DataFrame:
    names = precis["parameter"]
    return pd.concat([precis[(names == name) | names.str.startswith(name + "[")] for name in order.split()])


def _checked_ess(peer: str, draws: np.ndarray, reference: pd.DataFrame) -> float:
    """By the estimator that bcm's own figure comes from, once the posteriors are seen to agree."""
    ess = convergence(np.moveaxis(draws, -1, 0).astype(float))[0]
    error = np.sqrt(1 / ess + 1 / reference["ess_bulk"].to_numpy())
    shift = np.abs(draws.mean(axis=(0, 1), dtype=float) - reference["mean"]) / reference["sd"]
    stretch = np.abs(np.log(draws.std(axis=(0, 1), dtype=float) / reference["sd"]))
    if (off := (shift > 5.5 * error) | (stretch > 0.05 + 5.5 * error)).any():
        raise RuntimeError(f"{peer} and bcm disagree on {reference['parameter'][off].tolist()[:5]}")
    return float(ess.min())
