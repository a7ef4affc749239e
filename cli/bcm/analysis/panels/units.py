"""Going back from the model's rescaled values to those in the user's table."""

import math
import re
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Apply, Expr, Literal, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Parameter
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array

_LOG_BASES = {"log": math.e, "log2": 2, "log10": 10}
_WORDS = {
    "/": "{} per {}",
    "*": "{} times {}",
    "+": "{} plus {}",
    "-": "{} minus {}",
    "^": "{} to the power {}",
    "sqrt": "square root of {}",
    "abs": "absolute {}",
    "log1p": "log of 1 plus {}",
    **{name: f"{name} of {{}}" for name in (*_LOG_BASES, "logit", "exp")},
}
_LARGEST_LOG = 100.0
"""A vague prior reaches further than an axis can. Chosen well short of 709, where exp overflows."""


class Units(NamedTuple):
    """The model's value is `offset + scale * source`, or with `is_log`, `offset + scale * log(source)`."""

    name: str
    offset: float = 0.0
    scale: float = 1.0
    is_log: bool = False
    is_date: bool = False
    """The source is days since 1970-01-01."""

    def to_source(self, values: Array) -> Array:
        unscaled = (values - self.offset) / self.scale
        return np.exp(np.clip(unscaled, -_LARGEST_LOG, _LARGEST_LOG)) if self.is_log else unscaled

    def to_model(self, values: Array) -> Array:
        return self.offset + self.scale * (np.log(values) if self.is_log else values)

    def then(self, scale: float = 1.0, offset: float = 0.0) -> "Units":
        return self._replace(offset=self.offset * scale + offset, scale=self.scale * scale)


def own_units(expr: Expr) -> Units:
    return Units(_in_words(expr))


def axis_name(model: Model, expr: Expr) -> str:
    """The user's name for it, or if they gave it none, what it is in words."""
    return _in_words(_unnamed(model, expr) or expr)


def _unnamed(model: Model, expr: Expr) -> Expr | None:
    """The definition behind a name that only spells it out, with its signs or without them."""
    if not (isinstance(expr, Ref) and isinstance(node := model.nodes[expr.name], Data)):
        return None
    if not isinstance(node.expr, Apply):
        return None
    return node.expr if re.sub(r"[\W_]", "", expr.shown) == re.sub(r"[\W_]", "", written(node.expr)) else None


def _in_words(expr: Expr, is_inner: bool = False) -> str:
    if not (isinstance(expr, Apply) and (words := _WORDS.get(expr.function.name))):
        return expr.shown if isinstance(expr, Ref) else written(expr)
    is_pair = len(expr.operands) == 2
    if words.count("{}") != len(expr.operands):
        return written(expr)
    text = words.format(*(_in_words(each, is_pair) for each in expr.operands))
    return f"({text})" if is_inner else text


def source_units(bound: Bound, expr: Expr) -> Units:
    """Undoes shifts, scalings and one logarithm, as far back as they go."""
    expr = _unnamed(bound.model, expr) or expr
    return _undone(bound, expr) or own_units(expr)._replace(is_date=bool(bound.spelling(expr).is_date))


def _undone(bound: Bound, expr: Expr) -> Units | None:
    if isinstance(expr, Ref):
        node = bound.model.nodes[expr.name]
        if isinstance(node, Parameter):
            return None
        found = source_units(bound, node.expr) if isinstance(node.expr, Ref) else _undone(bound, node.expr)
        # Going back to a formula, such as the a * d / (b * c) of a log odds ratio, would lose the user's name for it.
        return found if found and found.name in map(bound.model.shown, bound.model.nodes) else None
    if not isinstance(expr, Apply):
        return None
    if expr.function.name == "ifelse":  # blanking some cells leaves the others as they are
        kept = [each for each in expr.operands[1:] if not (isinstance(each, Literal) and each.value != each.value)]
        return source_units(bound, kept[0]) if len(kept) == 1 else None
    name, varying = expr.function.name, [operand for operand in expr.operands if operand.dims or not operand.is_data]
    if len(varying) != 1 or name not in (*_LOG_BASES, "negate", "+", "-", "*", "/"):
        return None
    inner = source_units(bound, varying[0])
    if name in _LOG_BASES:
        if inner.is_log or inner.offset or inner.scale < 0:
            inner = own_units(varying[0])
        return Units(inner.name, math.log(inner.scale), is_log=True).then(1 / math.log(_LOG_BASES[name]))
    if name == "negate":
        return inner.then(-1)
    is_first = expr.operands[0] is varying[0]
    return _arithmetic(inner, name, float(bound.value(expr.operands[is_first])), is_first)


def _arithmetic(inner: Units, operator: str, constant: float, is_first: bool) -> Units | None:
    if operator == "+":
        return inner.then(offset=constant)
    if operator == "-":
        return inner.then(offset=-constant) if is_first else inner.then(-1, constant)
    if not constant or (operator == "/" and not is_first):
        return None
    return inner.then(constant if operator == "*" else 1 / constant)
