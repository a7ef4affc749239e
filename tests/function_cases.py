"""Specs that pass parameters through each function that Stan has a form of, and each function's twin."""

import numpy as np
from scipy import special

from bcm.model.functions import ALL_FUNCTIONS
from bcm.model.functions.densities import MIXTURES
from bcm.model.functions.elementwise import ELEMENTWISE, OPERATORS
from families import FAMILIES, SHAPED_DATA

DATA = SHAPED_DATA | {"D": np.abs(np.subtract.outer([0, 1, 2.5], [0, 1, 2.5]))}

TWINS = {
    "+": lambda x, y: x + y,
    "-": lambda x, y: x - y,
    "*": lambda x, y: x * y,
    "/": lambda x, y: x / y,
    "^": lambda x, y: x**y,
    "negate": lambda x: -x,
    "log1m": lambda x: np.log(1 - x),
    "log1p_exp": lambda x: np.log(1 + np.exp(x)),
    "log_inv_logit": special.log_expit,
    "log1m_inv_logit": lambda x: special.log_expit(-x),
    "logit": special.logit,
    "inv_logit": special.expit,
    "inv_cloglog": lambda x: 1 - np.exp(-np.exp(x)),
    "Phi": lambda x: (1 + special.erf(x / 2**0.5)) / 2,
    "log_Phi": lambda x: np.log(special.erfc(-x / 2**0.5) / 2),
    "inv_Phi": lambda x: 2**0.5 * special.erfinv(2 * x - 1),
    "lgamma": lambda x: np.log(special.gamma(x)),
    "log_bessel_i": lambda order, x: np.log(special.iv(order, x)),
    "pmax": lambda x, y: np.where(x > y, x, y),
    "pmin": lambda x, y: np.where(x < y, x, y),
    "log_sum_exp": lambda a, b: np.log(np.exp(a) + np.exp(b)),
    "log_diff_exp": lambda a, b: np.log(np.exp(a) - np.exp(b)),
    "log_mix": lambda p, a, b: np.log(p * np.exp(a) + (1 - p) * np.exp(b)),
}
"""The others are NumPy's of the same name."""

BY_CELL = [each for each in (*OPERATORS, *ELEMENTWISE, *MIXTURES) if each.stan and each.name != "ifelse"]


def call_of(function, operands):
    if function.name == "negate":
        return f"-({operands[0]})"
    if function in OPERATORS:
        return f"({operands[0]}) {function.name} ({operands[1]})"
    return f"{function.name}({', '.join(operands)})"


def _by_cell(function):
    """Each operand is in turn a scalar, a vector and a matrix, and data. All lie within (0, 1), in falling order."""
    shapes = ("{}", "{} + b / 20", "{} + b * x / 20", "{} + x / 20", "{} + b * cbind(x, -x) / 20")
    levels = (0.8, 0.5, 0.2)[: len(function.arguments)]
    mixes = [(1, 1), (2, 2), (1, 2), (2, 0), (0, 2), (3, 1), (4, 4), (4, 1), (0, 4)]
    terms = []
    for first, others in mixes:
        operands = [shapes[others if at else first].format(level) for at, level in enumerate(levels)]
        call = call_of(function, operands)
        terms.append(f"{call} %*% c(1, 2)".replace(call, f"({call})") if "cbind" in call else f"({call})")
    return " + ".join(terms)


_V, _M = "exp(b * c(1, -1, 2))", "exp(-D * exp(b))"
_ROWWISE = "cbind(x, b * u, 1)"
_OTHERS = {
    "ifelse": ["ifelse(x > 0, b, sqrt(-x * exp(b)))", "ifelse(1 > 0, b, 1) / 2", "ifelse(g == 1, 1, b * x)"],
    "%*%": [f"{_ROWWISE} %*% {_V}", f"{_V} %*% c(1, 2, 3)", f"sum({_M} %*% D %*% {_V})", f"sum({_M} * {_V})"],
    "outer": [f"({_V} - outer(b * x, {_V})) %*% c(1, 2, 3)", "outer(x, c(b, 1))[, 1]"],
    "t": [f"sum(t({_ROWWISE}) %*% v)"],
    "cumulative_sum": [f"cumulative_sum({_V})[kind]", "cumulative_sum(b * x)"],
    "softmax": [f"softmax({_V})[kind]", "softmax(b * x, 0, b)[, 2]"],
    "cholesky_decompose": [f"cholesky_decompose({_M})[3, 2]"],
    "Chol_to_Corr": [f"Chol_to_Corr(cholesky_decompose({_M}))[kind, 2]"],
    "diag_pre_multiply": [f"diag_pre_multiply({_V}, {_M})[2, kind]"],
    "diag_matrix": [f"diag_matrix({_V})[kind, kind]"],
    "quad_form_diag": [f"quad_form_diag({_M}, {_V})[kind, 1]"],
    **{name: [f"{name}(b * x + u)", f"{name}({_ROWWISE})"] for name in ("mean", "sum", "min", "max", "sd")},
    "var": ["var(b * x + u)", "var(c(x, b * u))", "var(c(x, b * u, 1))"],
    **{
        function.name: [f"{function.name}(D, exp(b), exp(-b), 0.1)[kind, 2]"]
        for function in ALL_FUNCTIONS
        if function.name.startswith("cov_")
    },
}


def _densities():
    """`normal_lpdf` and the like, at typical arguments."""
    for function in ALL_FUNCTIONS:
        name, _, suffix = function.name.rpartition("_")
        family = next((each for each in FAMILIES if each.record.stan == name and not each.record.stan_arguments), None)
        if family and suffix in ("lpdf", "lpmf", "lcdf", "lccdf"):
            y = 0 if name.startswith("bernoulli") else np.median(family.y).round(0 if family.record.discrete else 2)
            calls = (family.call(by_row).partition("(")[2] for by_row in (False, True))
            for parameter in family.parameters:
                calls = [call.replace(parameter, "b") for call in calls]
            yield function.name, [f"{function.name}({y} | {call}" for call in calls]


MEANS = {function.name: [_by_cell(function)] for function in BY_CELL} | _OTHERS | dict(_densities())
"""For each function, expressions of the parameter `b` with at most one value for each row."""


def spec_using(means):
    return f"w ~ dnorm({' + '.join(f'({mean})' for mean in means)}, 10)\nb ~ dnorm(0, 1)\n"
