"""bcm against a plain Stan program of the same model, at Stan's defaults on the embedded engine.

Both run in this process, so start-up is left out. Building the model, and bcm's search and checks, are counted.
"""

import statistics
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import stanli

import bcm
from bcm.engines.cores import usable_cores
from bcm.inference.sampling.convergence import convergence
from bcm.numerics.arrays import Array
from benchmarks.harness import Check

FOLDER = Path(__file__).with_name("by_hand")
_SEEDS = (1, 2, 3)
_CHAINS = 4


class Pair(NamedTuple):
    name: str
    """Of `NAME.bcm` and `NAME.stan` in `by_hand/`."""
    table: Mapping[str, Any]
    stan_data: Mapping[str, Any]
    compared: Sequence[str]
    """Quantities that both have under one name. The least bulk ESS of their elements is what counts."""


def against_hand_written(pair: Pair, at_least: float | None = 2) -> Check:
    """The ratio of effective draws per second, each the median over seeds."""
    _by_bcm(pair, 0)  # imports what a fit needs
    rates = [[_rate(draw, pair, seed) for draw in (_by_bcm, _by_hand)] for seed in _SEEDS]
    own, plain = map(statistics.median, zip(*rates, strict=True))
    detail = f"{own:,.0f} against {plain:,.0f}"
    return Check(f"{pair.name}, ESS/s over a hand-written program's", own / plain, at_least=at_least, detail=detail)


def _rate(draw: Callable[[Pair, int], Array], pair: Pair, seed: int) -> float:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        draws = draw(pair, seed)
    seconds = time.perf_counter() - started
    return float(np.nanmin(convergence(draws.reshape(len(draws), _CHAINS, -1))[0])) / seconds


def _by_bcm(pair: Pair, seed: int) -> Array:
    return bcm.fit(FOLDER / f"{pair.name}.bcm", pair.table, seed=seed).fit.elements(list(pair.compared))[1]


def _by_hand(pair: Pair, seed: int) -> Array:
    model = stanli.Model(stan_file=FOLDER / f"{pair.name}.stan", data=dict(pair.stan_data))
    fit = model.sample(chains=_CHAINS, parallel_chains=min(_CHAINS, usable_cores()), seed=seed, refresh=0)
    wanted = [name.partition("[")[0] in pair.compared for name in fit.names]
    return np.asarray(np.moveaxis(fit.draws()[..., wanted], -1, 0))
