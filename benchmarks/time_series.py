"""Lags, recursions and a latent level, against hand-written programs and at ten times the length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from bcm.numerics.arrays import Array
from benchmarks.hand_written import FOLDER, Pair, against_hand_written
from benchmarks.harness import BCM, Check, alternate


def _arma(past_values: list[float], past_errors: list[float], count: int) -> Array:
    noise = np.random.default_rng(1).normal(0, 0.15, count)
    return np.asarray(lfilter([1, *past_errors], [1, *(-each for each in past_values)], noise))


def _level(count: int) -> Array:
    rng = np.random.default_rng(1)
    return 1000 + np.cumsum(rng.normal(0, 40, count)) + rng.normal(0, 120, count)


def checks(folder: Path) -> Iterator[Check]:
    for name, y, compared in (
        ("five_lags", _arma([0.7, 0.4, 0.1, 0, -0.3], [], 200), ["alpha", "beta", "sigma"]),
        ("past_errors", _arma([0.9], [0.2], 200), ["mu", "phi", "theta", "sigma"]),
        ("level", _level(100), ["level", "sigma", "tau"]),
    ):
        yield against_hand_written(Pair(name, {"y": y}, {"N": len(y), "y": y}, compared))
    for count in (1000, 10_000):
        np.savetxt(folder / f"level-{count}.csv", _level(count), header="y", comments="")
    commands = {str(count): f"{BCM} fit {FOLDER / 'level.bcm'} --data level-{count}.csv" for count in (1000, 10_000)}
    short, long = (each.seconds for each in alternate(commands, folder, rounds=3).values())
    yield Check(
        "a level over 10,000 steps, over 1,000", long / short, at_most=12, detail=f"{long:.1f} s and {short:.1f} s"
    )
