"""A value's place in its distribution: what stays the same when the distribution moves.

Each function gives an expression, from a factor whose inputs have the dimensions of its value or none.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bcm.analysis.prediction.expected import mean_of
from bcm.analysis.prediction.integrating import normal_rule
from bcm.language.source import SpecError
from bcm.model.arguments import Argument
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.truncation import log_mass, quantile
from bcm.model.functions.record import Function
from bcm.model.graph.building import spread
from bcm.model.graph.expressions import ROWS, Apply, Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.model.queries.hierarchy import location
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_normal_cdf, scipy_special

_CORRELATED = Function(
    "correlated",
    (Argument("root", core="kk"), Argument("z", core="k")),
    "the root of a covariance times standard normal values",
    lambda root, z: np.einsum("...jks,...ks->...js", root, z),
    core="k",
)
_SORTED = Function("sorted", (Argument("x", core="k"),), "", lambda x: np.sort(x, axis=-2), core="k")


def moved(fitted: Expr, before: Factor, after: Factor, is_changed: Sequence[bool]) -> Expr:
    """The value that has in `after` the place that `fitted` has in `before`. `is_changed` is for each input."""
    distribution, changed = before.distribution, {at for at, differs in enumerate(is_changed) if differs}
    is_whole = not (before.lower or before.upper)
    if is_whole and (old := location(before)) and (new := location(after)) and changed == {before.arguments.index(old)}:
        return formula("x + (new - old)", x=fitted, new=_fitting(new, fitted), old=_fitting(old, fitted))
    pair = (0, 1) if distribution.name == "dlnorm" else distribution.location_scale
    if is_whole and pair and changed <= set(pair):
        (m, s), (new_m, new_s) = ([_fitting(each.arguments[at], fitted) for at in pair] for each in (before, after))
        text = "new_m + new_s / s * (x - m)" if distribution.location_scale else "exp(new_m + new_s / s * (log(x) - m))"
        return formula(text, x=fitted, m=m, s=s, new_m=new_m, new_s=new_s)
    _require_quantiles(before, "keep its place when that changes")

    def log_share(x: Array, arguments: Sequence[Array], low: Array, high: Array) -> Array:
        return log_mass(distribution, arguments, low, x) - log_mass(distribution, arguments, low, high)

    return _cellwise(after, _cellwise(before, fitted, log_share), _quantile_of(after))


def from_normal(prior: Factor, z: Expr) -> Expr:
    """The value whose place in the prior is that of `z` in the standard normal."""
    distribution = prior.distribution
    if distribution.gaussian and not (prior.lower or prior.upper):
        mean, scale = stan_arguments(prior)
        if distribution.variate.core:
            deviation: Expr = Apply(z.span, z.dims, _CORRELATED, operands=(scale, z))
        else:
            deviation = _combined("a * b", scale, z)
        return _combined("a + b", mean, deviation)
    _require_quantiles(prior, "be integrated over or conditioned")
    at_share = _quantile_of(prior)
    return _cellwise(prior, z, lambda z, *rest: at_share(log_normal_cdf(z), *rest))


def prior_mean(prior: Factor, is_ordered: bool = False) -> Expr:
    """Where a symmetric family has no mean, its centre. The elements of an ordered vector are order statistics.

    A log-normal effect may as well be written as `exp` of a normal one, so its mean is taken on that scale.
    """
    if prior.distribution.name == "dlnorm" and prior.is_plain and not is_ordered:
        return formula("exp(m)", m=prior.arguments[0])
    if not is_ordered and (mean := mean_of(prior)):
        return mean
    _require_quantiles(prior, "be put at its mean")
    at_share, (nodes, weights) = _quantile_of(prior), normal_rule(1)

    def mean_over_places(like: Array, *rest: Sequence[Array] | Array) -> Array:
        logs = [log_normal_cdf(z) for z in nodes]
        if is_ordered:  # the k-th of n uniform values is Beta(k, n + 1 - k)
            k = np.arange(1, like.shape[-2] + 1)[:, None]
            logs = [np.log(scipy_special().betaincinv(k, k[::-1], np.exp(each))) for each in logs]
        return np.asarray(sum(weight * at_share(each, *rest) for each, weight in zip(logs, weights, strict=True)))

    like = spread(Literal(prior.span, (), 0.0), prior.value.dims[-1:] if is_ordered else ())
    return _cellwise(prior, like, mean_over_places)


def sorted_elements(vector: Expr) -> Expr:
    return Apply(vector.span, vector.dims, _SORTED, operands=(vector,))


def _require_quantiles(prior: Factor, purpose: str) -> None:
    if prior.distribution.tail is None or prior.distribution.discrete:
        message = f"'{prior.shown}' has a prior of {prior.distribution.name}, in which it cannot {purpose}"
        raise SpecError(message, prior.span, "write it as a function of effects that have normal priors.")


def _quantile_of(prior: Factor) -> Callable[..., Array]:
    def at_share(log_share: Array, arguments: Sequence[Array], low: Array, high: Array) -> Array:
        return quantile(prior.distribution, np.broadcast_to(log_share, low.shape), arguments, low, high)

    return at_share


def _cellwise(prior: Factor, first: Expr, compute: Callable[..., Array]) -> Expr:
    """`compute` takes `first`, the prior's arguments and its bounds, all of one shape."""
    operands = (first, *prior.inputs)
    dims = max((each.dims for each in operands), key=len)

    def on_cells(*values: Array) -> Array:
        x, *inputs = np.broadcast_arrays(*values)
        inverse: Array | slice = slice(None)
        if ROWS in dims:  # the rows of a level are alike, and quantiles are costly
            cells = np.concatenate([each.reshape(len(x), -1) for each in (x, *inputs)], axis=1)
            firsts: dict[bytes, int] = {}
            kept, inverse = np.unique(
                [firsts.setdefault(r.tobytes(), i) for i, r in enumerate(cells)], return_inverse=True
            )
            x, inputs = x[kept], [each[kept] for each in inputs]
        high = inputs.pop() if prior.upper else np.full(x.shape, np.inf)
        low = inputs.pop() if prior.lower else np.full(x.shape, prior.distribution.variate.domain.lower)
        return compute(x, inputs, low, high)[inverse]

    function = Function("place", tuple(Argument("x") for _ in operands), "", on_cells)
    return Apply(first.span, dims, function, operands=tuple(spread(e, dims) if e.dims else e for e in operands))


def _fitting(expr: Expr, other: Expr) -> Expr:
    return spread(expr, other.dims) if expr.dims and len(expr.dims) < len(other.dims) else expr


def _combined(text: str, a: Expr, b: Expr) -> Expr:
    return formula(text, a=_fitting(a, b), b=_fitting(b, a))
