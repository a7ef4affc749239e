"""`lag(x, k, first =, by =, time =)`."""

from dataclasses import replace
from typing import Any

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.forms import SpecialForm
from bcm.model.checker.levels import DATA_ONLY
from bcm.model.checker.series import series_along
from bcm.model.functions.series import EARLIER
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Codes, Dim, Expr, Gather, Literal, Previous
from bcm.model.graph.lags import Lag, Own, with_usable_cells
from bcm.model.graph.notation import written

_OPTIONAL = ("first", "by", "time", "order")
_ARGUMENTS = (Argument("x"), Argument("k", aliases=("n",), default=1), *(Argument(n, default=0) for n in _OPTIONAL))

Given = dict[str, syntax.Expression]


def _lag(checker: Any, call: syntax.Call) -> Expr:
    lagged, steps, *others = match_arguments(call, _ARGUMENTS)
    passed = [each.value for each in call.arguments]
    given = {name: node for name, node in zip(_OPTIONAL, others, strict=True) if node in passed}
    if "time" in given and "order" in given:
        raise SpecError("give only one of time and order", given["order"].span, "order allows gaps, and time does not.")
    with checker.looking_back():
        value = checker.check(lagged)
    if not value.dims:
        hint = f"to have one for each row, write its prior as {value.span.text}[i] ~ ..."
        raise SpecError(
            f"'{value.span.text}' is a single value, so it has no past", value.span, hint * (not value.is_data)
        )
    if value.dims[0] == ROWS and (index := checker.line_index()):  # a line for each level runs along the levels
        lag = _lagged(checker, checker.per_level(value, index), checker.levels_of(index), steps, given, call)
        return checker.gather(lag, {0: index}, call.span)
    if isinstance(value, Gather) and (dim := _index_of_time(checker, value, given)):
        base, *codes = value.operands
        lag = _lagged(checker, base, dim, steps, given, call)
        return lag if codes[1:] and isinstance(base, Own) else replace(value, span=call.span, operands=(lag, *codes))
    return _lagged(checker, value, _dim_of_time(checker, value, given), steps, given, call)


def _index_of_time(checker: Applier, value: Gather, given: Given) -> Dim | None:
    """The levels of `lag(a[year])`. Another column as `by` or `time` makes it a series of rows."""
    base, *codes = value.operands
    levels = {written(c): c.among for c in codes if isinstance(c, Codes) and c.dims and c.among.kind == "levels"}
    named = {name: written(checker.check(node)) for name, node in given.items() if name != "first"}
    if base.is_data or not all(code.is_data for code in codes) or not set(named.values()) <= set(levels):
        return None
    time = named.get("time") or named.get("order")
    return next((levels[name] for name in reversed(levels) if name == (time or name) != named.get("by")), None)


def _dim_of_time(checker: Applier, value: Expr, given: Given) -> Dim:
    """Of a matrix over two indexes, the one that `time` names, or else the last."""
    levels = [dim for dim in value.dims if dim.kind == "levels"]
    if ROWS in value.dims or not levels:
        return ROWS if ROWS in value.dims else value.dims[0]
    time = given.get("time") or given.get("order")
    return next((dim for dim in levels if time and dim.name == written(checker.check(time))), levels[-1])


def _lagged(checker: Applier, value: Expr, dim: Dim, steps: syntax.Expression, given: Given, call: syntax.Call) -> Lag:
    count = checker.require_number(checker.check(steps))
    if count.dims or not count.is_data:
        raise SpecError("'k' must be one number, known from the data", count.span, DATA_ONLY)
    series = _series(checker, value, dim, given, call)
    source = Apply(call.span, (dim,), EARLIER, operands=(series, count, Literal(call.span, (), 1.0)))
    operands = [value, source]
    if "first" in given:
        value, first = checker.of_one_kind([value, checker.check(given["first"])])
        first = _by_level(checker, first, dim) if len(value.dims) == 1 else first
        (wide, first), _, _ = checker.shapes.conform(_ARGUMENTS[:2], [value, first], call.span)
        if wide is not value:
            raise SpecError(f"'first' has more dimensions than '{value.span.text}'", first.span)
        operands = [value, source, first if first.dims or not value.dims[1:] else Broadcast.of(first, value.dims)]
    return with_usable_cells(checker.nodes, Lag(call.span, value.dims, operands=tuple(operands), kind=value.kind))


def _series(checker: Applier, value: Expr, dim: Dim, given: Given, call: syntax.Call) -> Previous:
    """A matrix over two indexes has a series for each level of the other one already."""
    by, time = given.get("by"), given.get("time") or given.get("order")
    if dim.kind != "levels":
        return replace(series_along(checker, dim, by, time, call.span), has_gaps="order" in given)
    by = None if by and any(each.name == written(checker.check(by)) for each in value.dims) else by
    time = None if time and written(checker.check(time)) == dim.name else time
    by_row = series_along(checker, ROWS, by, time, call.span)
    operands = tuple(_by_level(checker, operand, dim) for operand in by_row.operands)
    return Previous(call.span, (dim,), operands=operands, has_gaps="order" in given)


def _by_level(checker: Applier, value: Expr, dim: Dim) -> Expr:
    indexes = [extent.expr for extent in checker.shapes.extents.get(dim, ()) if extent.by == "levels"]
    return checker.per_level(value, indexes[0]) if dim.kind == "levels" and indexes else value


LAG_FORMS = {
    "lag": SpecialForm(
        "x, k = 1, first =, by =, time =, order =", "x, k steps earlier in its series: see time-series.md", _lag
    )
}
