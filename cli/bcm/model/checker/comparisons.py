"""Refusing the comparisons that R would refuse, or would answer otherwise."""

from bcm.language.source import SpecError
from bcm.language.syntax import Call
from bcm.model.binding.levels import number_text
from bcm.model.checker.applying import Applier
from bcm.model.checker.text_and_numbers import ORDERS
from bcm.model.functions import FUNCTIONS
from bcm.model.graph.expressions import Column, Expr, Literal, Stack
from bcm.tables.saved import has_traits

COMPARISONS = ("==", "!=", *ORDERS, "%in%")


def comparison(checker: Applier, call: Call) -> Expr:
    symbol, left = call.function.name, call.arguments[0].value
    # The tree keeps no parentheses, but with them the left side would start later than the whole.
    is_bare = left.span.start == call.span.start and not checker.locals
    if is_bare and isinstance(left, Call) and left.function.name in set(COMPARISONS) - {"%in%"}:
        raise SpecError("comparisons cannot be chained", call.function.span, "join them with &: 0 < x & x < 1.")
    operands = checker.all_passed(call)
    for operand in operands if symbol in ORDERS else ():
        if checker.factor_levels(operand) and not checker.is_ordered(operand):
            name = operand.span.text
            hint = f"give the order, ordered({name}, levels = c(...)), or take as.numeric(as.character({name}))."
            raise SpecError(f"{name} is a factor that is not ordered", operand.span, hint)
    result = checker.apply(FUNCTIONS[symbol], operands, call.span)
    for written, read, other in zip(operands, result.operands, operands[::-1], strict=True):
        for text, number in zip(_constants(checker, written), _constants(checker, read), strict=False):
            if text == "" and symbol != "%in%":
                hint = "look for it with is.na()."
                raise SpecError("an empty cell is a missing one, and equals nothing", written.span, hint)
            if text and isinstance(text, str) and isinstance(number, float):
                _check_text(checker, text, number, symbol, written, other)
    return result


def _constants(checker: Applier, expr: Expr) -> list[float | str | None]:
    source = checker.definition(expr)
    if isinstance(source, Stack):
        return [value for part in source.operands for value in _constants(checker, part)]
    return [source.value if isinstance(source, Literal) else None]


def _check_text(checker: Applier, text: str, number: float, symbol: str, written: Expr, other: Expr) -> None:
    """Of text that was read as a number. To R, "10" is less than "9", and 10 is "10" but not "10.0"."""
    if _is_numeral(text):
        if symbol in ORDERS or text != number_text(number):
            hint = f"to compare numbers, write {number_text(number)} without quotes."
            raise SpecError(f'"{text}" is in quotes, so R would compare these as text', written.span, hint)
        return
    column, is_date = checker.definition(other), not text.strip().isalpha()
    is_plain = isinstance(column, Column) and has_traits(checker.table) and not checker.table.traits(column.name).time
    if is_date and is_plain:
        hint = f'compare it with a number. If it counts days since 1970, write as.Date("{text}").'
        raise SpecError(f'"{text}" is a date, but {other.span.text} holds plain numbers', written.span, hint)


def _is_numeral(text: str) -> bool:
    """Dates, "TRUE" and "FALSE" stand for numbers too, and R reads them so."""
    try:
        float(text)
    except ValueError:
        return False
    return True
