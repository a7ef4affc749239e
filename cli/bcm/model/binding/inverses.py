"""Undoing one step of the computation of a column."""

from collections.abc import Callable

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.imputation import cells_of_codes
from bcm.model.checker.formula import formula
from bcm.model.functions.categories import KEEPS_CELLS
from bcm.model.graph.expressions import Apply, Codes, Expr, is_call

_INVERSES = {
    **{"log": "exp(y)", "log2": "2^y", "log10": "10^y", "log1p": "expm1(y)", "log1m": "-expm1(y)"},
    **{"exp": "log(y)", "expm1": "log1p(y)", "sqrt": "y^2", "negate": "-y", "!": "!y"},
    **{"logit": "inv_logit(y)", "inv_logit": "logit(y)", "Phi": "inv_Phi(y)", "inv_Phi": "Phi(y)"},
    **{"inv_cloglog": "cloglog(y)", "log1p_exp": "log(expm1(y))", "atan": "tan(y)", "tanh": "logit((y + 1) / 2) / 2"},
}
_PARTIAL_INVERSES = {
    "+": ("y - c", "y - c"),
    "-": ("y + c", "c - y"),
    "*": ("y / c", "y / c"),
    "/": ("y * c", "c / y"),
    "^": ("sign(y) * abs(y)^(1 / c)", "log(y) / log(c)"),
}
"""For the first operand and for the second, where `c` is the other."""


def undone(bound: Bound, expr: Expr, value: Expr, is_unknown: Callable[[Expr], bool]) -> tuple[Expr, Expr] | None:
    """The one operand that is unknown, and what it must be for the step to give `value`."""
    if is_call(expr, *KEEPS_CELLS):
        return expr.operands[0], value
    if isinstance(expr, Codes):
        return expr.operands[0], cells_of_codes(bound, expr, value)
    if is_call(expr, *_INVERSES):
        return expr.operands[0], formula(_INVERSES[expr.function.name], y=value)
    unknown = [at for at, each in enumerate(expr.operands) if is_unknown(each)]
    if not is_call(expr, *_PARTIAL_INVERSES) or len(unknown) != 1 or _loses_signs(bound, expr, unknown[0]):
        return None
    [at] = unknown
    return expr.operands[at], formula(_PARTIAL_INVERSES[expr.function.name][at], y=value, c=expr.operands[1 - at])


def _loses_signs(bound: Bound, expr: Apply, unknown: int) -> bool:
    """As an even power does, if some value is negative."""
    if not (is_call(expr, "^") and unknown == 0):
        return False
    base, power = map(bound.value, expr.operands)
    return bool((base < 0).any() and not np.all(power % 2 == 1))
