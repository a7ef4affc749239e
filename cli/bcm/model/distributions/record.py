"""What bcm knows of one distribution. Fit, simulation and scoring all read this one record."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bcm.model.arguments import Argument
from bcm.numerics.arrays import Array


class ExtraZeros(NamedTuple):
    """A density as spec text over the arguments' names, in the two parts that Stan takes as vectors."""

    base: "Distribution"
    """Takes the last of the arguments."""
    at_zero: str
    """The log probability of 0."""
    above_zero: str
    """What is added to the log density of `base` elsewhere."""
    at_one: str = ""
    """The log probability of 1, if there are extra ones too."""


class Concavity(NamedTuple):
    """Where a log density is known to be concave."""

    links: tuple[str | None, ...] = ()
    """In the linear model of its mean, under these inverse links. None is the identity."""
    in_value: bool = False
    shapes: int = 0
    """In its value, if so many of its first arguments are at least 1."""


CONCAVE_IN_MEAN, CONCAVE_IN_BOTH = Concavity((None,)), Concavity((None,), in_value=True)


class Latent(NamedTuple):
    """A scale on which effects add up, and the noise on it (Nakagawa, Johnson and Schielzeth 2017)."""

    value: str
    """Spec text over the arguments' names: the linear model, or that under `inverse_link`."""
    noise: str
    """The same for the variance. That of `counts` is log(1 + 1 / mean + this)."""
    inverse_link: str = ""
    counts: bool = False


LOGISTIC_VARIANCE, GUMBEL_VARIANCE = "pi^2 / 3", "pi^2 / 6"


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
    mean: str = ""
    """Spec text over the arguments' names, unless it is the location."""
    biased_tail: Callable[..., Array] | None = None
    """The `tail` of the density y f(y) / mean, from which a truncated mean follows."""
    lever: Callable[..., Array] | None = None
    """Or else E[Y - mean; Y > y] / f(y)."""
    lower: int | None = None
    upper: int | None = None
    """The positions of arguments that bound the support."""
    truncated_at_zero: bool = False
    """Written as a distribution of its own, but the same as `& T[0, ]`."""
    gaussian: bool = False
    """Normal before any truncation, be the variate a number or a vector."""
    location_scale: tuple[int, int] | None = None
    """The positions of location and scale, where the family is closed under both."""
    stan_arguments: tuple[str, ...] | None = None
    """Spec text over the arguments' names."""
    stan_by_row: str | None = None
    """The name in Stan when a vector, the variate or an argument, differs from row to row and so is a matrix."""
    stan_mirrors_tail: tuple[int, ...] = ()
    """Stan's own `lccdf` loses digits, so it is the `lcdf` with the bound and these arguments negated."""
    stan_of_log: str | None = None
    """The name in Stan of the distribution of log(y), whose `lcdf` holds up nearer to y = 0."""
    terms: str = ""
    """Spec text over `y` and the arguments for each cell's log density. It serves where Stan has no form, and
    under weights, for which Stan's would need a loop."""
    stan_cdf: str | None = None
    """Spec text over `y` and the arguments, where Stan's own is wrong outside the support."""
    takes_design: bool = False
    """The Stan form itself takes such a matrix, and its other arguments as they are."""
    zeros: ExtraZeros | None = None
    linked: "tuple[tuple[str, Distribution], ...]" = ()
    """Inverse links, each with the same density whose last argument is on the link's scale."""
    outcomes: str | None = None
    """Spec text for how long the last argument must be, given the number of `categories`."""
    ordered: bool = False
    """Its categories have an order."""
    over_levels: bool = False
    """With an index on the left and no components, the one vector runs over the index's levels."""
    unshifted: "Distribution | None" = None
    """That of the variate minus the last argument, which is the form that Stan gets."""
    cases: "tuple[Distribution, ...]" = ()
    """Those between which a hidden category chooses."""
    concavity: Concavity = Concavity()
    latent: tuple[Latent, ...] = ()
    note: str = ""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def keywords(self) -> set[str]:
        return {name for argument in self.arguments for name in (argument.name, *argument.aliases)}

    @property
    def discrete(self) -> bool:
        return self.variate.domain.integer

    @property
    def has_cutpoints(self) -> bool:
        """Its last argument must be in increasing order, which the thresholds of some ordinal families need not."""
        return self.ordered and self.arguments[-1].domain.structure == "ordered"

    @property
    def is_normal(self) -> bool:
        return self.gaussian and not self.variate.core

    @property
    def is_joint_normal(self) -> bool:
        return self.gaussian and bool(self.variate.core)

    @property
    def proper(self) -> bool:
        return self.draw is not None

    def supports(self, y: Array, arguments: Sequence[Array]) -> Array:
        """Whether each element of `y` is in the support."""
        if self.unshifted:
            return self.unshifted.supports(y - arguments[-1], arguments[:-1])
        inside = self.variate.domain.holds(y)
        if self.lower is not None:
            inside = inside & (y >= arguments[self.lower])
        if self.upper is not None:
            inside = inside & (y <= arguments[self.upper])
        return inside


def restated(
    base: Distribution,
    names: tuple[str, ...],
    arguments: tuple[Argument, ...],
    convert: Callable[..., tuple[Array | float, ...]],
    in_stan: tuple[str, ...],
    mean: str,
    note: str,
) -> Distribution:
    """`base` under other arguments. `convert` gives its own from them, and `in_stan` is that as spec text."""
    log_density, draw, tail = base.log_density, base.draw, base.tail
    assert draw
    biased = base.biased_tail
    shapes = base.concavity.shapes
    return base._replace(
        names=names,
        arguments=arguments,
        log_density=lambda y, *values: log_density(y, *convert(*values)),
        draw=lambda rng, shape, *values: draw(rng, shape, *convert(*values)),
        tail=(lambda y, upper, *values: tail(y, upper, *convert(*values))) if tail else None,
        stan_arguments=in_stan,
        mean=mean,
        biased_tail=(lambda y, upper, *values: biased(y, upper, *convert(*values))) if biased else None,
        terms="",
        latent=(),
        concavity=base.concavity._replace(shapes=shapes if arguments[:shapes] == base.arguments[:shapes] else 0),
        note=note,
    )
