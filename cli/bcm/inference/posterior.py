"""The result of fitting, by any method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bcm.inference.settings import Settings
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws
from bcm.model.problem import Problem
from bcm.numerics.arrays import Array


class Moments(NamedTuple):
    """Means and covariances that are known exactly, and need not be estimated from draws."""

    elements: list[str]
    mean: Array
    covariance: Array
    limits: Array | None = None
    """Of each element's support, as (element, 2), where intervals are read from a normal curve."""
    gives_intervals: bool = True
    """False where the draws are from the posterior itself, since the normal curve crosses a bound."""


@dataclass(frozen=True)
class Fit:
    problem: Problem
    settings: Settings
    draws: Draws
    """Chain after chain. For `optimize`, the mode alone."""
    program: str = ""
    engine: str = ""
    """The engine that ran, with its version."""
    moments: Moments | None = None
    log_proposal: Array | None = None
    """Where the draws are from an approximation, its log density at each."""
    convergence: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    """Bulk ESS, tail ESS and R-hat of each element."""
    sampler: Mapping[str, Array] = field(default_factory=dict)
    """`divergent`, `treedepth` and `energy`, as (chain, draw)."""
    history: tuple[str, ...] = ()
    """What was done: rewrites, starts and retries."""
    cautions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons not to trust it."""
    is_prior: bool = False

    @property
    def bound(self) -> Bound:
        return self.problem.bound

    @property
    def chain_count(self) -> int:
        return 1 if self.is_prior else self.settings.chain_count

    @property
    def draw_count(self) -> int:
        return next(iter(self.draws.values())).shape[-1]


def generator(seed: int, purpose: str) -> np.random.Generator:
    """One seed covers every random step, and each step has a stream of its own."""
    return np.random.default_rng([seed, *purpose.encode()])
