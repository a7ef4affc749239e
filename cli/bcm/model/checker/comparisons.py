"""Refusing the comparisons that R would refuse, or would answer otherwise."""

from bcm.language.source import SpecError
from bcm.language.syntax import Call
from bcm.model.checker.applying import Applier
from bcm.model.functions import FUNCTIONS
from bcm.model.graph import Expr, Literal
from bcm.model.levels import number_text

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def comparison(checker: Applier, call: Call) -> Expr:
    symbol, left = call.function.name, call.arguments[0].value
    # The tree keeps no parentheses, but with them the left side would start later than the whole.
    is_bare = left.span.start == call.span.start and not checker.locals
    if is_bare and isinstance(left, Call) and left.function.name in COMPARISONS:
        raise SpecError("comparisons cannot be chained", call.function.span, "join them with &: 0 < x & x < 1.")
    operands = checker.all_passed(call)
    result = checker.apply(FUNCTIONS[symbol], operands, call.span)
    for written, read in zip(operands, result.operands, strict=False):
        if isinstance(text := checker.definition(written), Literal) and isinstance(text.value, str):
            _check_text(text.value, read, symbol, written)
    return result


def _check_text(text: str, read: Expr, symbol: str, written: Expr) -> None:
    if not text:
        raise SpecError("an empty cell is a missing one, and equals nothing", written.span, "look for it with is.na().")
    if not (isinstance(read, Literal) and isinstance(read.value, float) and _is_numeral(text)):
        return
    # To R, "10" is less than "9", and 10 is "10" but not "10.0".
    if symbol not in ("==", "!=") or text != number_text(read.value):
        hint = f"to compare numbers, write {number_text(read.value)} without quotes."
        raise SpecError(f'"{text}" is in quotes, so R would compare these as text', written.span, hint)


def _is_numeral(text: str) -> bool:
    """Dates, "TRUE" and "FALSE" stand for numbers too, and R reads them so."""
    try:
        float(text)
    except ValueError:
        return False
    return True
