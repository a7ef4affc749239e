"""What factors and conversions meant in fits of format 1. Only opening such a fit uses this."""

import numpy as np

from bcm.language.syntax import Call
from bcm.model.arguments import match_arguments
from bcm.model.binding.levels import number_in
from bcm.model.checker.applying import Applier
from bcm.model.checker.categories import only_argument
from bcm.model.functions.categories import FACTOR, NUMBERS_FROM_TEXT, UNIQUE
from bcm.model.functions.record import Function, Refusal
from bcm.model.graph.nodes import Expr
from bcm.numerics.arrays import Array


def _numbers(texts: Array) -> Array:
    numbers = {text: np.nan if text in ("", "NA") else number_in(text) for text in np.unique(texts).tolist()}
    if words := [text for text, number in numbers.items() if number is None]:
        raise Refusal(f"'{words[0]}' is not a number")
    return np.vectorize(numbers.get, otypes=[float])(texts)


_NUMBERS = NUMBERS_FROM_TEXT._replace(compute=_numbers)
_RECORDS: dict[str, Function] = {
    "as.Date": _NUMBERS,
    "unique": UNIQUE._replace(compute=np.unique),
    "factor": FACTOR._replace(meaning="x, which can still be computed with"),
}


def format_1_category(checker: Applier, call: Call) -> Expr | None:
    """None for any other call."""
    name = call.function.name
    if name in ("factor", "as.factor") and len(call.arguments) == 1:
        return only_argument(checker, call)
    if name in _RECORDS:
        operands = [checker.check(node) for node in match_arguments(call, _RECORDS[name].arguments)]
        return checker.apply(_RECORDS[name], operands, call.span)
    if name == "coerce_index":
        return checker.codes_of(only_argument(checker, call), call.span)
    return _as_number(checker, call) if name in ("as.integer", "as.numeric") else None


def _as_number(checker: Applier, call: Call) -> Expr:
    value, passed = only_argument(checker, call), call.arguments[0].value
    is_factor = isinstance(passed, Call) and passed.function.name in ("factor", "as.factor")
    if checker.stray_word(value) and not is_factor:
        value = checker.apply(_NUMBERS, [value], call.span)
    elif is_factor or value.kind == "text" or checker.factor_levels(value):
        return checker.codes_of(value, call.span)
    return checker.expand("trunc(x)" if call.function.name == "as.integer" else "x * 1", {"x": value}, call.span)
