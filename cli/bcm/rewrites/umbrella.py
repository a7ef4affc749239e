"""Stretching one coordinate, and adding a term along it to the density.

Unlike the other rewrites this changes the posterior, so the draws must be weighted to undo the term. The parameters
keep their names and bounds, and the model reads a stretched one only through the value that it stands for.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.building import computed, total
from bcm.model.graph.expressions import Expr, Origin, Ref
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.numerics.arrays import Array
from bcm.numerics.special import log1p_exp
from bcm.rewrites.guided import flat_prior, jacobian


class Stretch(NamedTuple):
    """Leaves what is far below the knee as it is, and has this slope far above."""

    knee: float
    slope: float

    def __call__(self, t: Array) -> Array:
        return t - (1 - self.slope) * log1p_exp(t - self.knee)

    def inverse(self, x: Array) -> Array:
        t = np.linspace(x.min(), x.max() + (max(x.max() - self.knee, 0) + 1) / self.slope, 2000)
        return np.asarray(np.interp(x, self(t), t))


class Umbrella(NamedTuple):
    """Its axis is the element's unconstrained coordinate times `gain`."""

    name: str
    element: int
    gain: float
    stretch: Stretch
    knots: Array
    """Evenly spaced."""
    heights: Array
    """The term joins these with rounded corners, goes straight on below them, and is level above."""

    def term(self, at: Array) -> Array:
        """Up to a constant."""
        return np.asarray(log1p_exp((self.knots[1:] - at[..., None]) / self.softness) @ self.bends)

    @property
    def softness(self) -> float:
        return float(self.knots[1] - self.knots[0]) / 2

    @property
    def bends(self) -> Array:
        return np.asarray(self.softness * np.diff(np.diff(self.heights) / np.diff(self.knots), append=0))


def with_umbrellas(bound: Bound, umbrellas: Iterable[Umbrella]) -> Bound:
    for umbrella in umbrellas:
        bound = _with_one(bound, umbrella)
    return bound


def _with_one(bound: Bound, umbrella: Umbrella) -> Bound:
    draft, name, prior = Draft(bound), umbrella.name, bound.model.priors[umbrella.name]
    parameter, sampled = bound.model.nodes[name], bound.model.ref(name)
    assert isinstance(parameter, Parameter)
    meant = draft.add(Origin("added", f"{prior.shown}_meant"), Deterministic("", sampled, prior.span))
    draft.substitute(lambda expr: meant if isinstance(expr, Ref) and expr.name == name else None)
    draft.replace_prior(name, flat_prior(sampled), draft.model.priors[name]._replace(observed=True))

    is_chosen = np.arange(math.prod(bound.shape(parameter.dims))) == umbrella.element
    mask = Coordinates(bound).shaped(parameter, is_chosen[:, None] * 1.0)[..., 0]
    dims = (draft.add_dim(f"{prior.shown}_knots", len(umbrella.bends), prior.span),)
    numbers = {"gain": umbrella.gain, "soft": umbrella.softness, **umbrella.stretch._asdict()}
    known = {
        **{role: computed(prior, f"{prior.shown}_{role}", (), float(each)) for role, each in numbers.items()},
        "mask": computed(prior, f"{prior.shown}_stretched", parameter.dims, mask),
        "knots": computed(prior, f"{prior.shown}_knots", dims, umbrella.knots[1:]),
        "bends": computed(prior, f"{prior.shown}_bends", dims, umbrella.bends),
    }
    t = draft.named(f"{prior.shown}_free", _unconstrained(parameter, sampled))
    x = formula("t - mask * (1 - slope) * log1p_exp(gain * t - knee) / gain", t=t, **known)
    x = draft.named(f"{prior.shown}_free_meant", x)
    draft.define(meant.name, _constrained(parameter, x))

    def summed(expr: Expr) -> Expr:
        return formula("sum(x)", x=expr) if expr.dims else expr

    at = summed(formula("gain * mask * x", x=x, **known))
    term = formula("sum(bends * log1p_exp((knots - at) / soft))", at=at, **known)
    slopes = {"new": _log_slope(parameter, x), "old": _log_slope(parameter, t)}
    change = formula("mask * log(1 - (1 - slope) * inv_logit(gain * t - knee)) + new - old", t=t, **slopes, **known)
    draft.factors.append(jacobian(prior, total([term, summed(change)])))
    return draft.rebound()


def _by_bounds(parameter: Parameter, x: Expr, both: str, lower: str, upper: str, neither: str) -> Expr:
    limits = {role: each for role, each in (("lower", parameter.lower), ("upper", parameter.upper)) if each}
    texts = {("lower", "upper"): both, ("lower",): lower, ("upper",): upper, (): neither}
    return formula(texts[tuple(limits)], x=x, **limits)


def _unconstrained(parameter: Parameter, value: Expr) -> Expr:
    return _by_bounds(parameter, value, "log((x - lower) / (upper - x))", "log(x - lower)", "log(upper - x)", "x")


def _constrained(parameter: Parameter, free: Expr) -> Expr:
    between = "lower + (upper - lower) * inv_logit(x)"
    return _by_bounds(parameter, free, between, "lower + exp(x)", "upper - exp(x)", "x")


def _log_slope(parameter: Parameter, free: Expr) -> Expr:
    """Of `_constrained`, up to a constant."""
    return _by_bounds(parameter, free, "x - 2 * log1p_exp(x)", "x", "x", "0 * x")
