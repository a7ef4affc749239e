"""What bcm knows of one distribution. Fit, simulation and scoring all read this one record."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bcm.model.arguments import Argument, Array


class Distribution(NamedTuple):
    names: tuple[str, ...]
    """R's first."""
    title: str
    variate: Argument
    """Its domain is the support."""
    arguments: tuple[Argument, ...]
    stan: str | None
    """The name in Stan, whose arguments are `stan_arguments` or else the same as here."""
    log_density: Callable[..., Array]
    """Normalised, for values in the support and arguments in their domains."""
    draw: Callable[..., Array] | None
    """From a generator, a shape and the arguments."""
    tail: Callable[..., Array] | None = None
    """log P(X > x) if its second argument is true, otherwise log P(X <= x)."""
    lower: int | None = None
    upper: int | None = None
    """The positions of arguments that bound the support."""
    truncated_at_zero: bool = False
    """Written as a distribution of its own, but the same as `& T[0, ]`."""
    location_scale: tuple[int, int] | None = None
    """The positions of location and scale, where the family is closed under both."""
    stan_arguments: tuple[str, ...] | None = None
    """Spec text over the arguments' names."""
    stan_by_row: str | None = None
    """The name in Stan when the variate is a matrix with one draw in each row."""
    stan_upper_tail: str | None = None
    """A format of the bound and the arguments, where Stan's own `lccdf` loses digits."""
    vectorised: bool = True
    """Whether the Stan form takes vectors, or needs a loop."""
    linked: "tuple[int, str, Distribution] | None" = None
    """An argument, an inverse link, and the same density with that argument on the link's scale."""
    outcomes: str | None = None
    """Spec text for how long the last argument must be, given the number of `categories`."""
    ordered: bool = False
    """Its categories have an order."""
    over_levels: bool = False
    """With an index on the left and no components, the one vector runs over the index's levels."""
    note: str = ""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def discrete(self) -> bool:
        return self.variate.domain.integer

    @property
    def proper(self) -> bool:
        return self.draw is not None

    def supports(self, y: Array, arguments: Sequence[Array]) -> Array:
        """Whether each element of `y` is in the support."""
        inside = self.variate.domain.holds(y)
        if self.lower is not None:
            inside = inside & (y >= arguments[self.lower])
        if self.upper is not None:
            inside = inside & (y <= arguments[self.upper])
        return inside
