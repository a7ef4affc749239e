"""Operators and the functions that work cell by cell. A missing cell stays missing, as in R."""

from collections.abc import Callable

import numpy as np

from bcm.model.arguments import POSITIVE, Argument
from bcm.model.functions.arithmetic import power, quotient, remainder, rounded
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array
from bcm.numerics.special import inv_logit, log1p_exp, log_bessel_i, log_normal_cdf, logit, scipy_special

X = Argument("x")
Y = Argument("y")
_ANY_X = Argument("x", takes="any")
_ANY_Y = Argument("y", takes="any")


def is_missing(values: Array) -> Array:
    return values == "" if values.dtype.kind == "U" else np.isnan(values)


def _comparison(symbol: str, test: Callable[[Array, Array], Array], meaning: str) -> Function:
    def compare(x: Array, y: Array) -> Array:
        return np.where(is_missing(x) | is_missing(y), np.nan, test(x, y))

    arguments = (_ANY_X, _ANY_Y) if symbol in ("==", "!=") else (X, Y)
    return Function(symbol, arguments, meaning, compare, result="logical")


def logical_and(x: Array, y: Array) -> Array:
    return np.where((x == 0) | (y == 0), 0.0, np.where(np.isnan(x) | np.isnan(y), np.nan, 1.0))


def _not(x: Array) -> Array:
    return np.where(np.isnan(x), np.nan, x == 0)


def _or(x: Array, y: Array) -> Array:
    return _not(logical_and(_not(x), _not(y)))


def _ifelse(test: Array, yes: Array, no: Array) -> Array:
    return np.where(np.isnan(test), "" if yes.dtype.kind == "U" else np.nan, np.where(test != 0, yes, no))


def _positive(spread: Array) -> Array:
    if (spread <= 0).any():
        raise Refusal(f"a standard deviation or scale must be above 0, not {spread[spread <= 0][0]:g}")
    return spread


SPREAD = Function("positive", (Argument("scale", POSITIVE),), "a scale", np.asarray, "plus", on_data=_positive)


def _unary(name: str, meaning: str, compute: Callable[[Array], Array], *aliases: str) -> Function:
    """One that has the same name in Stan."""
    return Function(name, (X,), meaning, compute, name, aliases)


OPERATORS = (
    Function("+", (X, Y), "sum", np.add, "+"),
    Function("-", (X, Y), "difference", np.subtract, "-"),
    Function("*", (X, Y), "product, cell by cell", np.multiply, "*"),
    Function("/", (X, Y), "real division", np.divide, "/"),
    Function("^", (X, Y), "power", np.power, "pow", ("pow",), on_data=power),
    Function("negate", (X,), "minus x", np.negative, "minus"),
    Function("%%", (X, Y), "remainder", remainder),
    Function("%/%", (X, Y), "whole part of a quotient", quotient),
    _comparison("==", np.equal, "equal"),
    _comparison("!=", np.not_equal, "not equal"),
    _comparison("<", np.less, "less"),
    _comparison("<=", np.less_equal, "at most"),
    _comparison(">", np.greater, "greater"),
    _comparison(">=", np.greater_equal, "at least"),
    Function("&", (X, Y), "and", logical_and, result="logical"),
    Function("|", (X, Y), "or", _or, result="logical"),
    Function("!", (X,), "not", _not, result="logical"),
    Function(
        "%in%",
        (_ANY_X, Argument("set", core="n", scalar_fills=True, takes="any")),
        "x is one of a set",
        lambda x, members: np.isin(x, members) | (is_missing(x) & is_missing(members).any()),
        result="logical",
        batches=True,
        plain=True,
    ),
)

ELEMENTWISE = (
    _unary("exp", "e to the power x", np.exp),
    _unary("expm1", "exp(x) - 1", np.expm1),
    _unary("log", "natural logarithm", np.log),
    _unary("log2", "logarithm to base 2", np.log2),
    _unary("log10", "logarithm to base 10", np.log10),
    _unary("log1p", "log(1 + x)", np.log1p),
    _unary("log1m", "log(1 - x)", lambda x: np.log1p(-x)),
    _unary("log1p_exp", "log(1 + exp(x))", log1p_exp, "softplus"),
    _unary("log_inv_logit", "log(inv_logit(x))", lambda x: -log1p_exp(-x)),
    _unary("log1m_inv_logit", "log(1 - inv_logit(x))", lambda x: -log1p_exp(x)),
    _unary("sqrt", "square root", np.sqrt),
    _unary("square", "x times x", np.square),
    _unary("abs", "absolute value", np.abs, "fabs"),
    _unary("sin", "sine", np.sin),
    _unary("cos", "cosine", np.cos),
    _unary("tan", "tangent", np.tan),
    _unary("atan", "arc tangent", np.arctan),
    _unary("tanh", "hyperbolic tangent", np.tanh),
    _unary("logit", "log(x / (1 - x))", logit, "qlogis"),
    _unary("inv_logit", "1 / (1 + exp(-x))", inv_logit, "logistic", "plogis"),
    Function("cloglog", (X,), "log(-log(1 - x))", expansion="log(-log1m(x))"),
    _unary("inv_cloglog", "1 - exp(-exp(x))", lambda x: -np.expm1(-np.exp(x))),
    _unary("Phi", "standard normal CDF", lambda x: scipy_special().ndtr(x), "pnorm"),
    _unary("log_Phi", "log(Phi(x)), also far in the tail", log_normal_cdf),
    _unary("inv_Phi", "standard normal quantile", lambda x: scipy_special().ndtri(x), "qnorm"),
    _unary("lgamma", "log of the gamma function", lambda x: scipy_special().gammaln(np.where(x == -np.inf, 0, x))),
    Function(
        "log_bessel_i",
        (Argument("order"), X),
        "log of the modified Bessel function of the first kind",
        log_bessel_i,
        "log_modified_bessel_first_kind",
    ),
    Function("pmax", (X, Y), "the larger, cell by cell", np.maximum, "fmax", ("fmax",)),
    Function("pmin", (X, Y), "the smaller, cell by cell", np.minimum, "fmin", ("fmin",)),
    Function("elt_multiply", (X, Y), "product, cell by cell even of square matrices", np.multiply),
    Function("floor", (X,), "rounded down", np.floor),
    Function("ceiling", (X,), "rounded up", np.ceil),
    Function("trunc", (X,), "rounded toward 0", np.trunc),
    Function("sign", (X,), "-1, 0 or 1", np.sign),
    Function("round", (X, Argument("digits", default=0)), "rounded to the nearest, and in a tie to even", rounded),
    Function("is.na", (_ANY_X,), "the cell is missing", is_missing, result="logical"),
    Function(
        "ifelse",
        (
            Argument("test", aliases=("condition",)),
            Argument("yes", aliases=("true",), takes="any"),
            Argument("no", aliases=("false",), takes="any"),
        ),
        "yes where the test holds, otherwise no",
        _ifelse,
        "?:",
        ("if_else",),
        result=None,
        vectorised=False,
    ),
)

INVERSE_LINKS = {"log": "exp", "logit": "inv_logit", "probit": "Phi", "cloglog": "inv_cloglog", "exp": "log"}
