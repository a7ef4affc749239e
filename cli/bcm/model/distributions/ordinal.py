"""Distributions of an ordered category. Each has a linear model `phi`, and a cutpoint between each two categories.

Their `terms` may use the names that model/binding/cell_terms.py gives.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.arguments import Argument, Domain
from bcm.model.distributions.categorical import ANY_CATEGORY, chosen, draw_category
from bcm.model.distributions.record import CONCAVE_IN_MEAN, GUMBEL_VARIANCE, LOGISTIC_VARIANCE, Distribution, Latent
from bcm.numerics.arrays import Array
from bcm.numerics.special import log1p_exp, log_diff_exp, log_normal_cdf, log_softmax

ORDERED = Domain("in increasing order", open=True, structure="ordered")
_PHI = Argument("phi", aliases=("eta",))
_CUTPOINTS = Argument("cutpoints", ORDERED, ("a", "c"), core="k")
_THRESHOLDS = Argument("thresholds", core="k")


class _Noise(NamedTuple):
    """The distribution behind a link."""

    log_below: Callable[[Array], Array]
    log_above: Callable[[Array], Array]
    draw: Callable[[np.random.Generator, tuple[int, ...]], Array]
    variance: str = ""
    """Spec text, if it has one."""

    @property
    def latent(self) -> tuple[Latent, ...]:
        return (Latent("phi", self.variance),) if self.variance else ()

    def mirrored(self) -> "_Noise":
        return _Noise(
            lambda x: self.log_above(-x), lambda x: self.log_below(-x), lambda *given: -self.draw(*given), self.variance
        )

    def log_between(self, low: Array, high: Array) -> Array:
        """From the nearer tail, which keeps its digits."""
        from_above = log_diff_exp(self.log_above(low), self.log_above(high))
        return np.where(low > 0, from_above, log_diff_exp(self.log_below(high), self.log_below(low)))


def _symmetric(log_cdf: Callable[[Array], Array], draw: Callable[..., Array]) -> _Noise:
    return _Noise(log_cdf, lambda x: log_cdf(-x), draw)


_LOGIT = _symmetric(lambda x: -log1p_exp(-x), lambda rng, shape: rng.logistic(size=shape))._replace(
    variance=LOGISTIC_VARIANCE
)
_PROBIT = _symmetric(log_normal_cdf, np.random.Generator.standard_normal)._replace(variance="1")
_CAUCHIT = _symmetric(lambda x: np.log(np.arctan2(1, -x) / math.pi), np.random.Generator.standard_cauchy)
_CLOGLOG = _Noise(
    lambda x: np.log(-np.expm1(-np.exp(x))),
    lambda x: -np.exp(x),
    lambda rng, shape: -rng.gumbel(size=shape),
    GUMBEL_VARIANCE,
)


def _ordinal(
    names: tuple[str, ...],
    title: str,
    cutpoints: Argument,
    log_density: Callable[..., Array],
    draw: Callable[..., Array],
    terms: str,
    note: str,
) -> Distribution:
    return Distribution(
        names,
        title,
        ANY_CATEGORY,
        (_PHI, cutpoints),
        None,
        log_density,
        draw,
        terms=terms,
        outcomes="categories - 1",
        ordered=True,
        note=note,
    )


def _around(y: Array, phi: Array, cutpoints: Array) -> tuple[Array, Array]:
    """The cutpoints below and above each category, less `phi`."""
    edge = np.full_like(cutpoints[..., :1, :], np.inf)
    edges = np.concatenate([-edge, cutpoints, edge], axis=-2)
    return chosen(edges, y) - phi, chosen(edges, y + 1) - phi


def _logit_log_density(y: Array, phi: Array, cutpoints: Array) -> Array:
    below, above = _around(y, phi, cutpoints)
    # F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), for the logistic F
    return -log1p_exp(-above) - log1p_exp(below) + np.log(-np.expm1(below - above))


def _cumulative(names: tuple[str, ...], link: str, noise: _Noise, cdf: str, terms: str = "") -> Distribution:
    """`cdf` is spec text for the CDF at `{}`. Without `terms` the noise is symmetric, and its left tail serves."""
    return _ordinal(
        names,
        f"Ordered-{link}",
        _CUTPOINTS,
        lambda *values: noise.log_between(*_around(*values)),
        lambda rng, shape, phi, cuts: 1 + np.sum(np.expand_dims(phi + noise.draw(rng, shape), -2) > cuts, -2),
        terms or f"log({cdf.format('pmin(above, -below)')} - ({cdf.format('pmin(below, -above)')}))",
        f"`P(y <= k) = {cdf.format('cutpoints[k] - phi')}`",
    )._replace(latent=noise.latent)


def _sequential(names: tuple[str, ...], title: str, noise: _Noise, steps: str, note: str) -> Distribution:
    """One step for each threshold, until one stops. `steps` is spec text for the log chance of each that is taken."""

    def log_density(y: Array, phi: Array, thresholds: Array) -> Array:
        total = np.zeros(())
        for k, threshold in enumerate(np.moveaxis(thresholds, -2, 0), start=1):
            gap = threshold - phi
            total = total + np.where(y == k, noise.log_below(gap), np.where(y > k, noise.log_above(gap), 0))
        return total

    def draw(rng: np.random.Generator, shape: tuple[int, ...], phi: Array, thresholds: Array) -> Array:
        goes_on = [noise.draw(rng, shape) > threshold - phi for threshold in np.moveaxis(thresholds, -2, 0)]
        return 1 + np.cumprod(goes_on, axis=0).sum(axis=0)

    return _ordinal(names, title, _THRESHOLDS, log_density, draw, f"({steps}) %*% ones", note)._replace(
        latent=noise.latent
    )


def _adjacent_log_chances(phi: Array, thresholds: Array) -> Array:
    scores = np.cumsum(np.expand_dims(np.atleast_1d(phi), -2) - thresholds, axis=-2)
    return log_softmax(np.concatenate([np.zeros_like(scores[..., :1, :]), scores], axis=-2))


ORDERED_LOGIT = _cumulative(
    ("dordlogit", "ordered_logistic"),
    "logit",
    _LOGIT,
    "inv_logit({})",
    "log_inv_logit(above) + log1m_inv_logit(below) + log(-expm1(below - above))",
)._replace(stan="ordered_logistic", log_density=_logit_log_density, concavity=CONCAVE_IN_MEAN)

# A gap is multiplied by 0 where its step is not reached, so that no infinity is.
ORDINAL = (
    ORDERED_LOGIT,
    _cumulative(("dordprobit", "ordered_probit"), "probit", _PROBIT, "Phi({})")._replace(
        stan="ordered_probit", concavity=CONCAVE_IN_MEAN
    ),
    _cumulative(
        ("dordcloglog",),
        "cloglog",
        _CLOGLOG,
        "inv_cloglog({})",
        "-exp(below) + log(-expm1(exp(below) - exp(pmin(above, 100))))",
    ),
    _cumulative(("dordcauchit",), "cauchit", _CAUCHIT, "0.5 + atan({}) / pi"),
    _sequential(
        ("dsratio", "dcratio"),
        "Stopping-ratio",
        _LOGIT,
        "(stops + passes) * log_inv_logit((stops - passes) * gaps)",
        "`P(y = k) / P(y >= k) = inv_logit(thresholds[k] - phi)`",
    ),
    _sequential(
        ("dsratio_probit", "dcratio_probit"),
        "Stopping-ratio-probit",
        _PROBIT,
        "(stops + passes) * log_Phi((stops - passes) * gaps)",
        "the same with `Phi`",
    ),
    _sequential(
        ("dsratio_cloglog",),
        "Stopping-ratio-cloglog",
        _CLOGLOG,
        "stops * log(-expm1(-exp(stops * gaps))) - passes * exp(passes * gaps)",
        "the same with `inv_cloglog`",
    ),
    _sequential(
        ("dcratio_cloglog",),
        "Continuation-ratio-cloglog",
        _CLOGLOG.mirrored(),
        "passes * log(-expm1(-exp(-passes * gaps))) - stops * exp(-stops * gaps)",
        "`P(y > k) / P(y >= k) = inv_cloglog(phi - thresholds[k])`",
    ),
    _ordinal(
        ("dacat",),
        "Adjacent-category",
        _THRESHOLDS,
        lambda y, *values: chosen(_adjacent_log_chances(*values), y),
        lambda rng, shape, *values: draw_category(rng, shape, np.exp(_adjacent_log_chances(*values))),
        "-((passes * gaps) %*% ones) - log_sum_exp(0, log_odds_past_first)",
        "`P(y = k + 1) / P(y = k) = exp(phi - thresholds[k])`",
    ),
)
