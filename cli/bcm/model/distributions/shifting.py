"""The distribution of `y`, where that of `y - shift` is known. A shift has a Jacobian of 1."""

from bcm.model.arguments import Argument
from bcm.model.distributions.continuous import ANY_REAL
from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array


def shifted(base: Distribution) -> Distribution:
    """Takes the arguments of `base`, and then the shift."""
    draw, tail = base.draw, base.tail
    assert draw and tail

    def log_density(y: Array, *values: Array) -> Array:
        return base.log_density(y - values[-1], *values[:-1])

    return Distribution(
        (f"shifted {base.name}",),
        f"Shifted {base.title}",
        ANY_REAL,
        (*base.arguments, Argument("shift")),
        None,
        log_density,
        lambda rng, shape, *values: draw(rng, shape, *values[:-1]) + values[-1],
        lambda y, upper, *values: tail(y - values[-1], upper, *values[:-1]),
        lower=len(base.arguments) if base.variate.domain.lower == 0 else None,
        unshifted=base,
    )
