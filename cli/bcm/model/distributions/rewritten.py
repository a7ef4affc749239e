"""Densities that rewrites put in, and that no spec names."""

from collections.abc import Callable

import numpy as np

from bcm.model.arguments import COUNT, Argument
from bcm.model.distributions import counts
from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.kalman import Chain
from bcm.numerics.linear_algebra import diagonal, solve_lower
from bcm.numerics.special import LOG_ROOT_TWO_PI


def _internal(
    stan: str, variate: Argument, arguments: tuple[Argument, ...], density: Callable[..., Array]
) -> Distribution:
    return Distribution((stan,), "", variate, arguments, stan, density, None)


def _regression(stan: str, plain: Distribution, has_log_link: bool = False) -> Distribution:
    def log_density(y: Array, x: Array, alpha: Array, beta: Array, *others: Array) -> Array:
        linear = alpha + x[..., 0] @ beta
        return plain.log_density(y, np.exp(linear) if has_log_link else linear, *others)

    arguments = (Argument("x", core="k"), Argument("alpha"), Argument("beta", core="k"), *plain.arguments[1:])
    return _internal(stan, plain.variate, arguments, log_density)._replace(takes_design=True)


def on_threads(regression: Distribution) -> Distribution:
    return regression._replace(stan=f"{regression.stan}_shared")


REGRESSIONS = {
    counts.BERNOULLI_LOGIT.name: (_regression("bernoulli_logit_glm", counts.BERNOULLI_LOGIT), None),
    counts.POISSON_LOG.name: (_regression("poisson_log_glm", counts.POISSON_LOG), None),
    counts.GAMMA_POISSON.name: (_regression("neg_binomial_2_log_glm", counts.GAMMA_POISSON, has_log_link=True), "exp"),
}
"""The form that takes a design, and the inverse link that it takes in, where no earlier rewrite has."""

BINOMIAL_LOGIT_ROWS = counts.BINOMIAL_LOGIT._replace(stan="binomial_logit_rows")

INTEGRATED_EFFECTS = _internal(
    "integrated_effects",
    Argument("shift", core="k"),
    (Argument("pivots", core="k"),),
    lambda shift, pivots: np.sum(shift**2, axis=0) / 2 - np.log(pivots).sum(axis=0),
)


def _joint_log_density(y: Array, mean: Array, root: Array) -> Array:
    squares = np.sum(solve_lower(root, y - mean) ** 2, axis=0)
    return -squares / 2 - np.log(diagonal(root)).sum(axis=0) - len(y) * LOG_ROOT_TWO_PI


_MEAN_AND_ROOT = (Argument("mu", core="k"), Argument("L", core="kk"))
JOINT_NORMAL = _internal("multi_normal_cholesky", Argument("y", core="k"), _MEAN_AND_ROOT, _joint_log_density)._replace(
    gaussian=True
)


def _states_log_density(offsets: Array, variances: Array, slopes: Array, plan: Array) -> Array:
    return sum(Chain.of(offsets, variances, slopes, plan[..., 0]).log_terms(), np.zeros(1))


GAUSSIAN_STATES = _internal(
    "gaussian_states",
    Argument("offsets", core="o"),
    (Argument("variances", core="v"), Argument("slopes", core="s"), Argument("plan", COUNT, core="ek")),
    _states_log_density,
)
