"""The calls that make factors, and that go between factors, text and numbers."""

from collections.abc import Iterator

import numpy as np

from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression, Number
from bcm.model.arguments import Argument, Kind, match_arguments
from bcm.model.binding.cell_labels import cells_from, spelling_of
from bcm.model.checker.applying import Applier, taken
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions.categories import (
    AS_FACTOR,
    AS_INTEGER,
    FACTOR,
    LABELLED,
    LABELS_FOR,
    LISTED,
    NUMBERS_FROM_TEXT,
    SORT,
    UNIQUE,
    is_numeral,
)
from bcm.model.functions.groups import SIDES
from bcm.model.functions.intervals import EVEN_BREAKS, INTERVAL, INTERVAL_NAMES
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import ROWS, Apply, Column, Dim, Expr, Literal, is_call
from bcm.model.graph.model import reach
from bcm.model.graph.notation import written
from bcm.tables.saved import SavedTable

_CELL = Argument("x", takes="any")


def only_argument(checker: Applier, call: Call) -> Expr:
    return checker.check(*match_arguments(call, (_CELL,)))


def _factor(checker: Applier, call: Call) -> Expr:
    """An ordered use takes the levels' order whether or not the factor is called ordered."""
    is_said = call.function.name == "ordered" or taken(call, "ordered")[1] is not None
    call, is_ordered = checker.take_switch(call, "ordered", default=True)
    call, labels = taken(call, "labels", 2)
    if len(call.arguments) > 1:
        factor = checker.apply(FACTOR, list(map(checker.check, match_arguments(call, FACTOR.arguments))), call.span)
    else:
        factor = _as_levels(checker, only_argument(checker, call), call)
    is_ordered = is_ordered if is_said else checker.is_ordered(factor)
    if labels:
        names = _part(checker, call, "text", LABELS_FOR, checker.sorted_levels(factor), _constants(checker, labels))
        factor = _labelled(checker, call, checker.factor_codes(factor, call.span), names)
    checker.called_ordered[factor] = is_ordered
    return factor


def _constants(checker: Applier, node: Expression) -> Expr:
    value = checker.check(node)
    if not value.is_data or ROWS in value.dims or len(value.dims) > 1:
        raise SpecError("this must be a list of values", node.span, "write them as c(...).")
    return value


def _part(checker: Applier, call: Call, kind: Kind, function: Function, *operands: Expr) -> Expr:
    """One of several vectors that a call makes, each of a length of its own."""
    dim = Dim("subset", f"{function.name}({', '.join(map(written, operands))})", site=1)
    return checker.shapes.self_measured(Apply(call.span, (dim,), function, operands=operands, kind=kind))


def _labelled(checker: Applier, call: Call, codes: Expr, labels: Expr) -> Expr:
    """Levels that share a label become one."""
    cells = checker.apply(LABELLED, [codes, labels], call.span)
    return checker.apply(FACTOR, [cells, _part(checker, call, "text", UNIQUE, labels)], call.span)


def _cut(checker: Applier, call: Call) -> Expr:
    call, is_ordered = checker.take_switch(call, "ordered_result", default=False)
    call, is_right = checker.take_switch(call, "right", default=True)
    call, includes_lowest = checker.take_switch(call, "include.lowest", default=False)
    call, digits = taken(call, "dig.lab")
    call, labels = taken(call, "labels", 2)
    x, given = match_arguments(call, INTERVAL.arguments[:2])
    values, breaks = checker.check(x), checker.require_number(_constants(checker, given))
    if not breaks.dims:
        operands, _ = checker.check_kinds(EVEN_BREAKS.arguments, [values, breaks], "cut")
        breaks = _part(checker, call, "number", EVEN_BREAKS, *operands)
    ends = [breaks, *(Literal(call.span, (), float(each)) for each in (includes_lowest, is_right))]
    codes = checker.apply(INTERVAL, [values, *ends], call.span)
    if labels and checker.switch(labels) is False:
        return codes
    fewest = checker.check(digits or Number(3.0, call.span))
    ends, _ = checker.check_kinds(INTERVAL_NAMES.arguments, [*ends, fewest], "cut")
    names = _part(checker, call, "text", INTERVAL_NAMES, *ends)
    if labels:
        names = _part(checker, call, "text", LABELS_FOR, names, _constants(checker, labels))
    factor = _labelled(checker, call, codes, names)
    checker.called_ordered[factor] = is_ordered
    return factor


def _as_factor(checker: Applier, call: Call) -> Expr:
    value = only_argument(checker, call)
    return value if checker.factor_levels(value) else _as_levels(checker, value, call)


def _used_levels(checker: Applier, call: Call) -> Expr:
    return _as_levels(checker, only_argument(checker, call), call)


def _as_levels(checker: Applier, value: Expr, call: Call) -> Expr:
    checker.as_index(value)
    return Apply(call.span, value.dims, AS_FACTOR, operands=(value,), kind=value.kind)


def _as_character(checker: Applier, call: Call) -> Expr:
    value = only_argument(checker, call)
    checker.note_label(value)
    if value.kind == "logical" or not value.is_data:
        raise SpecError("as.character takes a factor, text or a column of numbers", value.span)
    source = cells_from(checker.nodes, value)
    if value.kind == "number" and _may_be_logical(checker, source):
        hint = f'write ifelse({written(source)} == 1, "TRUE", "FALSE"), or use the numbers as they are.'
        raise SpecError(
            "a column of 0 and 1 is read like one of TRUE and FALSE, so its text is not known", value.span, hint
        )
    if not spelling_of(checker.table, source).is_date and any(
        _is_time(checker, part) for part in _numbers_in(checker, value)
    ):
        hint = f"if it is one, write as.character(as.Date({value.span.text}))."
        raise SpecError("this is computed from dates, and may or may not be a date", value.span, hint)
    return checker.as_text(value)


def _may_be_logical(checker: Applier, source: Expr) -> bool:
    """A saved fit passed this test on all its rows, and holds only some."""
    if not isinstance(source, Column) or isinstance(checker.table, SavedTable):
        return False
    cells = checker.table[source.name]
    return not checker.table.traits(source.name).levels and bool(np.isin(cells[~np.isnan(cells)], (0, 1)).all())


def _numbers_in(checker: Applier, value: Expr) -> Iterator[Expr]:
    return reach(checker.nodes, [value], stop=lambda expr: expr.kind != "number" or is_call(expr, "as.Date"))


def _is_time(checker: Applier, part: Expr) -> bool:
    return is_call(part, "as.Date") or (
        isinstance(part, Column) and part.kind == "number" and bool(checker.table.traits(part.name).time)
    )


def _levels(checker: Applier, call: Call) -> Expr:
    factor = only_argument(checker, call)
    if (levels := checker.factor_levels(factor)) is None:
        raise SpecError(f"{factor.span.text} is not a factor", factor.span, f"write sort(unique({factor.span.text})).")
    return _vector(checker, call, levels.kind, LISTED, levels)


def _sort(checker: Applier, call: Call) -> Expr:
    arguments = SORT.arguments[:2]
    x, order = match_arguments(call, arguments)
    switch = checker.switch(order)
    passed = [checker.check(x), checker.check(order) if switch is None else Literal(order.span, (), float(switch))]
    (value, decreasing), _ = checker.check_kinds(arguments, passed, "sort")
    if len(checker.as_index(value).dims) != 1:
        raise SpecError("sort takes a vector", value.span)
    return _vector(checker, call, value.kind, SORT, value, decreasing, checker.sorted_levels(value))


def _sides(checker: Applier, call: Call) -> Expr:
    """Groups go by the labels that they would have as an index, and are in that order."""
    group, *pair = map(checker.check, match_arguments(call, SIDES.arguments[:3]))
    checker.note_label(group)
    spelling = spelling_of(checker.table, cells_from(checker.nodes, group))
    order = checker.stated_order(group) or Literal(call.span, (), "", kind="text")
    for at, chosen in enumerate(map(checker.definition, pair)):
        is_code = isinstance(chosen, Literal) and is_numeral(text := str(chosen.value)) and chosen.kind == "text"
        if is_code and spelling.labels and spelling.number_called(text) is None:
            pair[at] = Literal(chosen.span, (), spelling(float(text)), kind="text")
    if spelling.labels or spelling.is_date:
        group = checker.as_text(group)
    return checker.apply(SIDES, [group, *pair, checker.as_text(order)], call.span)


def _vector(checker: Applier, call: Call, kind: Kind, function: Function, *operands: Expr) -> Expr:
    """Of a length of its own."""
    result = Apply(call.span, (checker.shapes.loose(call.span),), function, operands=operands, kind=kind)
    return checker.shapes.self_measured(result)


def _codes(checker: Applier, call: Call) -> Expr:
    return checker.factor_codes(only_argument(checker, call), call.span)


def _as_number(checker: Applier, call: Call) -> Expr:
    """As in R, a factor gives its codes. So do words, which R would have read as a factor or else make missing."""
    value = only_argument(checker, call)
    if checker.factor_levels(value) or (value.kind == "text" and not _has_numerals(checker, value)):
        return checker.factor_codes(value, call.span)
    _refuse_times(checker, value, call)
    if value.kind == "text":
        value = checker.apply(NUMBERS_FROM_TEXT, [value], call.span)
    if call.function.name == "as.integer":
        return checker.apply(AS_INTEGER, [value], call.span)
    return checker.expand("x * 1", {"x": value}, call.span)


def _has_numerals(checker: Applier, text: Expr) -> bool:
    """Or is text that could never have been a factor, whose words are then refused."""
    if isinstance(checker.definition(text), Literal):
        return True
    for part in reach(checker.nodes, [text], stop=lambda expr: expr.kind != "text"):
        if isinstance(part, Apply) and (part.function.name == "as.character" or part.function is LISTED):
            return True
        if part.kind == "text" and isinstance(part, Column | Literal):
            cells = np.unique(checker.table[part.name] if isinstance(part, Column) else part.value)
            if cells.dtype.kind != "U" or any(map(is_numeral, cells.tolist())):
                return True
    return False


def _refuse_times(checker: Applier, value: Expr, call: Call) -> None:
    for part in _numbers_in(checker, value):
        if isinstance(part, Column) and checker.table.traits(part.name).time == "datetime":
            message = f"R would not count days here, as '{part.name}' has a time of day"
            hint = f"times are days already: leave {call.function.name} out, and for seconds multiply by 86400."
            raise SpecError(message, call.span, hint)


CATEGORY_FORMS = {
    "factor": SpecialForm("x, levels, labels", "x, with these levels or else sorted ones, under those labels", _factor),
    "ordered": SpecialForm("x, levels, labels", "the same, with levels that < compares", _factor),
    "cut": SpecialForm(
        "x, breaks, labels, include.lowest = FALSE, right = TRUE, dig.lab = 3, ordered_result = FALSE",
        "a factor of the interval that x is in, as in R. One number asks for so many intervals",
        _cut,
    ),
    "as.factor": SpecialForm("x", "x, as a factor", _as_factor),
    "droplevels": SpecialForm("x", "a factor without its unused levels", _used_levels),
    "levels": SpecialForm("x", "the levels of a factor", _levels),
    "sort": SpecialForm("x, decreasing = FALSE", "the cells in order, without missing ones", _sort),
    "as.character": SpecialForm("x", "the label of each cell", _as_character),
    "as.integer": SpecialForm("x", "codes of a factor or of words; numbers and numerals rounded toward 0", _as_number),
    "as.numeric": SpecialForm("x", "codes of a factor or of words; numerals as numbers", _as_number),
    "sides": SpecialForm('group, first = "", second = ""', SIDES.meaning, _sides),
    "coerce_index": SpecialForm("x", "as.integer(as.factor(x))", _codes),
}
