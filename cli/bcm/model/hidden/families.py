"""Log densities and log masses as spec text, which Stan computes on whole vectors."""

import numpy as np

from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.binding.limits import edge
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import Apply, Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import diagonal, solve_lower
from bcm.numerics.special import LOG_ROOT_TWO_PI


def _log(x: str) -> str:
    """Finite at 0, since a weight of 0 must cancel it."""
    return f"log({x} + 1e-300)"


_WAYS = ("1", "lgamma(a + 1) - lgamma(y + 1) - lgamma(a - y + 1)")
TERMS: dict[str | None, list[tuple[str, str]]] = {
    "normal": [("-0.5", "square((y - a) / b)"), ("-1", "log(b)"), ("-1", str(LOG_ROOT_TWO_PI))],
    "lognormal": [("-0.5", "square((log(y) - a) / b)"), ("-1", "log(b)"), ("-1", f"log(y) + {LOG_ROOT_TWO_PI}")],
    "student_t": [
        ("-0.5", "(a + 1) * log1p(square((y - b) / c) / a)"),
        ("1", f"lgamma((a + 1) / 2) - lgamma(a / 2) - log(a * {np.pi}) / 2"),
        ("-1", "log(c)"),
    ],
    "uniform": [("-1", "log(b - a)")],
    "pareto": [("1", "log(b) + b * log(a)"), ("-log(y)", "b + 1")],
    "exponential": [("1", "log(a)"), ("-y", "a")],
    "gamma": [("1", "a * log(b) - lgamma(a) + 0 * log(a)"), ("log(y)", "a - 1"), ("-y", "b")],
    "bernoulli": [("y", _log("a")), ("1 - y", _log("1 - a"))],
    "bernoulli_logit": [("-1", "log1p_exp((1 - 2 * y) * a)")],
    "binomial": [("y", _log("b")), ("a - y", _log("1 - b")), _WAYS],
    "binomial_logit": [("y", "b"), ("-a", "log1p_exp(b)"), _WAYS],
    "poisson": [("y", _log("a")), ("-1", "a"), ("-1", "lgamma(y + 1)")],
    "poisson_log": [("y", "a"), ("-1", "exp(a)"), ("-1", "lgamma(y + 1)")],
}
"""By the name in Stan, over `y` and Stan's arguments `a`, `b` and `c`: products that add up to the log density.

Outside an argument's range they are not a number. Other families are computed in a loop.
"""


def _joint_normal_rows(residuals: Array, root: Array) -> Array:
    squares = (solve_lower(root, residuals.swapaxes(0, 1)) ** 2).sum(axis=0)
    return np.asarray(-squares / 2 - np.log(diagonal(root)).sum(axis=0) - len(root) * LOG_ROOT_TWO_PI)


JOINT_NORMAL_ROWS = Function(
    "multi_normal_by_row",
    (Argument("residuals", core="k"), Argument("L", core="kk")),
    "",
    _joint_normal_rows,
    "multi_normal_by_row",
)


def log_mass_of(bound: Bound, line: Factor) -> Expr:
    """Between the line's `lower` and `upper`, which are inclusive."""
    family, lower, upper = line.distribution, line.lower, line.upper
    if family.stan_cdf:
        ends = zip((lower, upper), (0.0, 1.0), strict=True)
        low, high = (
            formula(family.stan_cdf, **line.named_arguments, y=limit) if limit else Literal(line.span, (), otherwise)
            for limit, otherwise in ends
        )
        return formula("log(high - low)", high=high, low=low)
    lower, upper = lower and edge(bound, line, lower, is_lower=True), upper and edge(bound, line, upper, is_lower=False)

    def tail(limit: Expr, suffix: str) -> Expr:
        if limit.is_data and np.ptp(values := bound.value(limit)) == 0:
            limit = Literal(limit.span, (), float(values.flat[0]))  # stanli makes NaN of a loop over equal CDFs
        name, operands = family.stan, [limit, *stan_arguments(line)]
        if suffix == "lcdf" and family.stan_of_log and not limit.is_data:
            name, operands[0] = family.stan_of_log, formula("log(x)", x=limit)
        if suffix == "lccdf" and family.stan_mirrors_tail:
            suffix, negated = "lcdf", (-1, *family.stan_mirrors_tail)
            operands = [formula("-x", x=each) if at in negated else each for at, each in enumerate(operands, start=-1)]
        dims = max((each.dims for each in operands), key=len)
        return Apply(line.span, dims, FUNCTIONS[f"{name}_{suffix}"], operands=tuple(operands))

    if lower and upper:
        return formula("log_diff_exp(high, low)", high=tail(upper, "lcdf"), low=tail(lower, "lcdf"))
    return tail(lower, "lccdf") if lower else tail(upper or line.value, "lcdf")
