"""The priors that nobody gave: brms's own for `brm`, and otherwise proper ones on the data's scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.formulas.families import AUXILIARIES, Family
from bcm.formulas.notation import rounded
from bcm.model.functions import arithmetic
from bcm.numerics.arrays import Array

_WIDTH = 2.5
"""How many of the outcome's standard deviations a prior spans, as is customary since Gelman and others (2008)."""
_MAD_TO_SD = 1.4826
_ON_LINK: dict[str, Callable[[Array], Array]] = {
    "identity": np.asarray,
    "sqrt": np.sqrt,
    "log": lambda y: np.log(_off_zero(y)),
    "inverse": lambda y: 1 / _off_zero(y),
    "1/mu^2": lambda y: _off_zero(y) ** -2,
}
"""The links through which an outcome can be put. Any other has a scale of its own."""


def _off_zero(y: Array) -> Array:
    return np.where(y == 0, 0.1, y)  # as brms does


def _to_tenths(value: float) -> float:
    """By R's rule for a tie, which a median often is."""
    return float(arithmetic.rounded(np.array(value), np.array(1.0)))


def _linked(y: Array | None, link: str) -> Array | None:
    with np.errstate(all="ignore"):
        values = _ON_LINK[link](y) if y is not None and link in _ON_LINK else None
    return values if values is not None and np.isfinite(values).all() else None


class BrmsDefaults(NamedTuple):
    """Those of brms 2.23, for one linear model."""

    centre: float
    spread: float
    own_intercept: str = ""
    correlation: str = "dlkjcorr(1)"
    follows_offset: bool = True
    """Only where the outcome can be put through the link."""

    def intercept(self, offset: float) -> str:
        centre = self.centre - offset * self.follows_offset
        return self.own_intercept or f"dstudent(3, {centre:.15g}, {self.spread:.15g})"

    def slope(self, spread: float, is_centred: bool = True) -> str:
        return "dflat()"

    def deviation(self, spread: float = 1) -> str:
        return f"dstudent(3, 0, {self.spread:.15g})"

    def wiggle(self) -> str:
        return self.deviation()

    def otherwise_flat(self, proper: str) -> str:
        return "dflat()"


class ScaledDefaults(NamedTuple):
    """In the units of the linear model. A blank prior is one that must be given, since those are not known."""

    centre: float
    spread: float
    own_intercept: str = ""
    correlation: str = "dlkjcorr(2)"

    def intercept(self, offset: float) -> str:
        return self.own_intercept or f"dnorm({rounded(self.centre - offset, self.spread)}, {self._wide(1)})"

    def slope(self, spread: float, is_centred: bool = True) -> str:
        """`spread` is that of the part of its column which the others do not explain, so that no slope which least
        squares could give is more than 0.4 of the prior's standard deviation from 0."""
        reach = 1 if is_centred or not self.spread else float(np.hypot(self.centre / self.spread, 1))
        return f"dnorm(0, {self._wide(spread / reach)})" if self.spread else ""

    def deviation(self, spread: float = 1) -> str:
        return f"dexp({rounded(spread / self.spread)})" if self.spread else ""

    def wiggle(self) -> str:
        """A smooth's weights can be far larger than its curve, hence the long tail."""
        return f"dstudent(3, 0, {self._wide(1)})" if self.spread else ""

    def otherwise_flat(self, proper: str) -> str:
        return proper

    def _wide(self, spread: float) -> str:
        return rounded(_WIDTH * self.spread / spread)


Defaults = BrmsDefaults | ScaledDefaults


class OutcomeScale(NamedTuple):
    family: Family
    y: Array | None
    """Its values, unless they are categories. With a missing one among them, brms makes no use of any."""
    is_brms: bool
    is_mixed: bool = False

    def of_location(self) -> Defaults:
        link = self.family.links["mu"]
        return self._on(link)._replace(own_intercept="dstudent(1, 0, 1)" if link == "tan_half" else "")

    def of_nonlinear(self) -> Defaults:
        return self.of_location() if self.is_brms else ScaledDefaults(0, 0)

    def of_auxiliary(self, name: str, y: str) -> Defaults:
        """For its linear model."""
        link = self.family.links.get(name, "logit")
        if name == "theta":
            intercept = "dlogis(0, 1)"
        elif link == "identity":
            intercept = self.constant(name, y)
        elif name == "sigma":
            intercept = self._on(link).deviation() if self.is_brms else self._around(self._on("identity").spread)
        elif name == "ndt" and not self.is_brms and self.y is not None:
            intercept = self._around(self.y.min() / 2)
        else:
            intercept = AUXILIARIES[name].intercept_prior
        if self.is_brms:
            return self.of_location()._replace(own_intercept=intercept)
        return ScaledDefaults(0, self._on(link).spread if (name, link) == ("sigma", "identity") else 1, intercept)

    def constant(self, name: str, y: str) -> str:
        """The prior of an auxiliary parameter that has no formula. `y` is the outcome's name."""
        if name == "sigma" or (name == "beta" and not self.is_brms):  # both are in the outcome's units
            return self._on("identity").deviation()
        if name == "shape" and self.family.name.endswith("negbinomial") and not self.is_mixed:
            return "dinvgamma(0.4, 0.3)"
        return AUXILIARIES[name].prior.format(y=y)

    def _around(self, value: float) -> str:
        return f"dnorm({rounded(np.log(value), 1)}, {_WIDTH})" if value > 0 else f"dnorm(0, {_WIDTH})"

    def _on(self, link: str) -> Defaults:
        link = "log" if self.family.is_on_log_scale else "identity" if link == "softplus" and not self.is_brms else link
        values = _linked(self.y, link)
        if values is None:
            follows_offset = self.y is not None and link in _ON_LINK
            return BrmsDefaults(0, _WIDTH, follows_offset=follows_offset) if self.is_brms else ScaledDefaults(0, 1)
        if self.is_brms:
            median = float(np.median(values))
            mad = _MAD_TO_SD * float(np.median(np.abs(values - median)))
            return BrmsDefaults(_to_tenths(median), max(_WIDTH, _to_tenths(mad)))
        spread = float(values.std()) or abs(float(values.mean())) or 1
        return ScaledDefaults(float(values.mean()), max(spread, 1) if self.family.kind.is_count else spread)
