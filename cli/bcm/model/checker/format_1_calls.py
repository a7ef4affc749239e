"""What calls meant in fits of format 1, where that is not what R means by them. Only opening such a fit uses this."""

from functools import partial, reduce

import numpy as np

from bcm.language.syntax import Call
from bcm.model.arguments import match_arguments
from bcm.model.binding.levels import number_in
from bcm.model.checker.categories import only_argument
from bcm.model.checker.comparisons import COMPARISONS
from bcm.model.checker.expressions import ExpressionChecker, shorthand
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.categories import FACTOR, NUMBERS_FROM_TEXT, UNIQUE
from bcm.model.functions.record import Function, Refusal
from bcm.model.graph.expressions import Expr
from bcm.numerics.arrays import Array


def _round(x: Array, digits: Array) -> Array:
    return np.round(x, int(np.clip(np.nan_to_num(digits.item()), -300, 300)))


def _sequence(start: Array, stop: Array) -> Array:
    return start + (1.0 if stop >= start else -1.0) * np.arange(np.floor(abs(stop - start)) + 1)


def _learn_as_of_draws(summary: Function, values: Array, *chosen: Array) -> tuple[Array]:
    """A filter's summaries were not saved, and their last digit can decide a row."""
    assert summary.compute
    return (summary.compute(values[~np.isnan(values)][:, None], *chosen)[0, ...],)


def _numbers(texts: Array) -> Array:
    numbers = {text: np.nan if text in ("", "NA") else number_in(text) for text in np.unique(texts).tolist()}
    if words := [text for text, number in numbers.items() if number is None]:
        raise Refusal(f"'{words[0]}' is not a number")
    return np.vectorize(numbers.get, otypes=[float])(texts)


_NUMBERS = NUMBERS_FROM_TEXT._replace(compute=_numbers)
_RECORDS = {
    "as.Date": _NUMBERS,
    "unique": UNIQUE._replace(compute=np.unique),
    "factor": FACTOR._replace(meaning="x, which can still be computed with"),
    **{name: FUNCTIONS[name] for name in (*COMPARISONS, "*", "%*%", "t", "transpose", "length")},
    **{name: FUNCTIONS[name]._replace(on_data=None) for name in ("^", "pow", "cumsum", "cumulative_sum")},
    **{
        name: FUNCTIONS[name]._replace(learn=partial(_learn_as_of_draws, FUNCTIONS[name]))
        for name in ("mean", "sum", "min", "max", "median", "sd", "var", "quantile")
    },
    "round": FUNCTIONS["round"]._replace(compute=_round),
    "%%": FUNCTIONS["%%"]._replace(compute=np.mod),
    "%/%": FUNCTIONS["%/%"]._replace(compute=np.floor_divide),
    ":": FUNCTIONS[":"]._replace(compute=_sequence),
}


def format_1_call(checker: ExpressionChecker, call: Call) -> Expr | None:
    """None where the meaning is today's."""
    name = call.function.name
    if name in ("factor", "as.factor") and len(call.arguments) == 1:
        return only_argument(checker, call)
    if name == "coerce_index":
        return checker.codes_of(only_argument(checker, call), call.span)
    if name in ("as.integer", "as.numeric"):
        return _as_number(checker, call)
    if name in ("c", "cbind", "append_col"):
        return checker.stack(checker.all_passed(call), call.span, as_columns=name != "c")
    if name == "complete.cases":  # cell by cell, even of a matrix
        present = [checker.expand("!is.na(x)", {"x": part}, call.span) for part in checker.all_passed(call)]
        return reduce(lambda a, b: checker.apply(FUNCTIONS["&"], [a, b], call.span), present)
    if name == "softmax" and len(call.arguments) > 1:  # vectors that are not columns went end to end
        return checker.apply(FUNCTIONS[name], [checker.stack(checker.all_passed(call), call.span)], call.span)
    if name not in _RECORDS:
        return None
    if unchanged := shorthand(checker, call):
        return unchanged
    read = tuple(passed for passed in call.arguments if not (passed.keyword and passed.keyword.name == "na.rm"))
    nodes = match_arguments(call._replace(arguments=read), _RECORDS[name].arguments)
    return checker.apply(_RECORDS[name], [checker.check(node) for node in nodes], call.span)


def _as_number(checker: ExpressionChecker, call: Call) -> Expr:
    value, passed = only_argument(checker, call), call.arguments[0].value
    is_factor = isinstance(passed, Call) and passed.function.name in ("factor", "as.factor")
    if checker.stray_word(value) and not is_factor:
        value = checker.apply(_NUMBERS, [value], call.span)
    elif is_factor or value.kind == "text" or checker.factor_levels(value):
        return checker.codes_of(value, call.span)
    return checker.expand("trunc(x)" if call.function.name == "as.integer" else "x * 1", {"x": value}, call.span)
