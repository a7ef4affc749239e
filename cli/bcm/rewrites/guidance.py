"""What the data say about effects and population coefficients, as a Gaussian that needs only the scales filled in.

A poor one costs time, and never exactness: it only chooses a change of variables.
"""

from typing import NamedTuple

from bcm.numerics.arrays import Array


class Tie(NamedTuple):
    """From an effect to one in which it is nested."""

    effect: str
    levels: Array
    """For each of its own levels, the other's, from 0."""
    bend: Array
    """Minus the mixed second derivatives, as (level, component, the other's component)."""


class Guide(NamedTuple):
    """A level's log likelihood is about (h - Bβ - ΣCe)'d - d'Λd/2.

    Here d is its deviation from its prior's mean, β the population coefficients, and each e the deviation of a level
    in which it is nested. Effects that are nested in this one have been integrated out.
    """

    precision: Array
    """Λ, as (level, component, component). No eigenvalue is negative."""
    pull: Array
    """h, as (level, component)."""
    coupling: Array
    """B, as (level, component, coefficient)."""
    ties: tuple[Tie, ...] = ()
    axes: Array | None = None
    """For the weights of a basis, the rotation in which they are independent. Each of its columns counts as a level."""


class Normal(NamedTuple):
    """`mean + root %*% z`."""

    mean: Array
    root: Array


class Nest(NamedTuple):
    """Effects that are each nested in the next, and crossed with those of other nests."""

    shares: dict[str, Array]
    """How much of each coefficient an effect's deviations pass for, as (level, component, coefficient)."""
    seen: Normal
    """The coefficients plus the other nests' shares, which is all that this nest's levels see of either."""


class Guidance(NamedTuple):
    guides: dict[str, Guide]
    free: list[str]
    """The population coefficients that can be any real number."""
    bounded: list[str]
    """The others, which come after them in β and are not guided. Effects of which a cell has two can be among them."""
    main: Nest
    """The nest with the fewest levels. What it sees is of the free ones, with the others at 0."""
    on_bounded: Array
    """How that moves with the others, as (free, bounded)."""
    crossed: list[Nest]
    total: Normal
    """The coefficients plus every nest's share, which the data pin down whatever the scales."""
