"""What inference asks of a Stan engine.

A *point* is a vector on Stan's unconstrained scale; several points are the rows of a matrix.
Every density here includes the Jacobian, and may leave out constants.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bcm.errors import BcmError
from bcm.numerics.arrays import Array
from bcm.progress import Progress


class EngineRefusal(BcmError):
    """This engine cannot run the program, or runs it wrongly. The other one may manage."""


@dataclass(frozen=True)
class Program:
    """A Stan program with its data. Values are keyed by their names in the program."""

    code: str
    data: Mapping[str, Array]
    shapes: Mapping[str, tuple[int, ...]]
    """Of the parameters, in order of declaration."""
    constrain: Callable[[Array], Mapping[str, Array]]
    """From one point to the parameters' values."""
    unconstrain: Callable[[Mapping[str, Array]], Array]
    gives_all: bool = False
    """Whether chains hold the transformed parameters and generated quantities too."""


@dataclass(frozen=True)
class SamplerPlan:
    starts: Array
    """One point per chain."""
    warmup: int
    draws: int
    seed: int
    adapt_delta: float
    max_treedepth: int
    inverse_metric: Array | None = None
    """A vector for a diagonal metric, a matrix for a dense one. Kept if `warmup` is under 150."""


@dataclass(frozen=True)
class Chains:
    values: Mapping[str, Array]
    """Each parameter as (*shape, chain, draw)."""
    divergent: NDArray[np.bool_]
    """As (chain, draw), like the rest."""
    treedepth: Array
    energy: Array


class EngineSession(Protocol):
    """One program, ready to run on one engine."""

    version: str
    """Such as `stanli 0.24.0`."""

    def gradients(self, points: Array) -> tuple[Array, Array]:
        """The log density and its gradient at each point; -inf and NaN where Stan rejects it."""

    def optimize(self, start: Array) -> Array:
        """Where L-BFGS stops, or `start` if it fails. The caller judges whether that is a mode."""

    def sample(self, plan: SamplerPlan, progress: Progress) -> Chains:
        """Run NUTS."""

    def values_at(self, points: Array, seed: int) -> dict[str, Array]:
        """All that a draw at each point would hold, as (*shape, point)."""

    def close(self) -> None:
        """Remove temporary files."""
