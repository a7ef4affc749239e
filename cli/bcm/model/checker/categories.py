"""The calls that make factors, and that go between factors, text and numbers."""

from bcm.language.syntax import Call
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.categories import NUMBERS_FROM_TEXT
from bcm.model.graph import Expr

_CELL = Argument("x", takes="any")


def _level_codes(checker: Applier, call: Call) -> Expr:
    return checker.codes_of(checker.check(*match_arguments(call, (_CELL,))), call.span)


def _as_number(checker: Applier, call: Call) -> Expr:
    """As in R, a factor gives its codes. Text gives them too, unless it is numerals."""
    (passed,) = match_arguments(call, (_CELL,))
    value = checker.check(passed)
    is_factor = isinstance(passed, Call) and passed.function.name in ("factor", "as.factor")
    if checker.stray_word(value) and not is_factor:
        value = checker.apply(NUMBERS_FROM_TEXT, [value], call.span)
    elif is_factor or value.kind == "text" or checker.declared_levels(value):
        return checker.codes_of(value, call.span)
    return checker.expand("trunc(x)" if call.function.name == "as.integer" else "x * 1", {"x": value}, call.span)


def _factor(checker: Applier, call: Call) -> Expr:
    if len(call.arguments) == 1:
        return checker.check(call.arguments[0].value)
    function = FUNCTIONS["factor"]
    return checker.apply(function, list(map(checker.check, match_arguments(call, function.arguments))), call.span)


CATEGORY_FORMS = {
    "factor": SpecialForm("x, levels", "x, with its levels in this order", _factor),
    "as.factor": SpecialForm("x", "x, as a factor", _factor),
    "coerce_index": SpecialForm("x", "position of each value among the levels", _level_codes),
    "as.integer": SpecialForm("x", "codes of text or a factor; a number rounded toward 0", _as_number),
    "as.numeric": SpecialForm("x", "codes of text or a factor; numerals as numbers", _as_number),
}
