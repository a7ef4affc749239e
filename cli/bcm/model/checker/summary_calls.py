"""The calls of summaries, and of the functions that rescale by them."""

from functools import reduce

from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.record import Function
from bcm.model.functions.summaries import ROOT_MEAN_SQUARE, at_each_share, by_column, keeping_missing
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Expr, Literal, Ref, Stack
from bcm.model.graph.model import reach

_SIDE_BY_SIDE = "c(...) sets columns side by side, where R would put them end to end"


def _summary(checker: Applier, call: Call) -> Expr:
    function, skips_missing = FUNCTIONS[call.function.name], True
    if function.name != "length":
        call, skips_missing = checker.take_switch(call, "na.rm", default=True)

    def summarised(x: Expr, *settings: Expr, span: Span = call.span) -> Expr:
        x = _cells(checker, function, x, span)
        if function.name == "quantile" and x.is_data and skips_missing and _is_list(settings[0]):
            several = at_each_share(function)
            operands, _ = checker.check_kinds(several.arguments, [x, *settings], function.name)
            return Apply(span, settings[0].dims, several, operands=tuple(operands))
        if skips_missing or not x.is_data:
            return checker.apply(function, [x, *settings], span)
        return checker.apply(keeping_missing(function), [x, *settings, Literal(span, (), 0.0, kind="logical")], span)

    if function.name not in ("sum", "min", "max") or len(call.arguments) < 2:
        return summarised(*map(checker.check, match_arguments(call, function.arguments)))
    parts = checker.all_like(call, function.arguments)
    if function.name == "sum":
        sums = [summarised(part, span=part.span) if part.dims or part.is_data else part for part in parts]
        return reduce(lambda a, b: checker.apply(FUNCTIONS["+"], [a, b], call.span), sums)
    if any(part.dims for part in parts):  # max(x - k, 0) is nearly always meant cell by cell
        match_arguments(call, function.arguments)
    return summarised(checker.stack(parts, call.span))


def _is_list(value: Expr) -> bool:
    return value.is_data and len(value.dims) == 1 and value.dims != (ROWS,)


def _cells(checker: Applier, function: Function, x: Expr, span: Span) -> Expr:
    """What R would summarise. Its `c(x, 0)` has one 0, where the spec's has one in each row."""
    joined = _joined_columns(checker, x)
    if function.name == "var" and len(x.dims) == 2 and not joined:
        hint = f"for the variance of all its cells, write sd({x.span.text})^2."
        raise SpecError("var of a matrix is a covariance matrix in R, and takes a vector here", x.span, hint)
    padded = next((each for each in joined if any(isinstance(part, Broadcast) for part in each.operands)), None)
    if padded is None or function.name in ("min", "max"):
        return x
    if padded is not checker.definition(x):
        raise SpecError(_SIDE_BY_SIDE, padded.span, f"make it the argument of {function.name} itself.")
    parts = [part.operands[0] if isinstance(part, Broadcast) else part for part in padded.operands]
    return checker.stack(parts, span, end_to_end=True)


def _joined_columns(checker: Applier, x: Expr) -> list[Expr]:
    """The calls of `c` that make it a matrix."""

    def is_opaque(expr: Expr) -> bool:
        return len(expr.dims) < 2 or (isinstance(expr, Ref) and expr.name not in checker.nodes)

    parts = reach(checker.nodes, [x], is_opaque)
    return [part for part in parts if isinstance(part, Stack) and len(part.dims) == 2 and part.dims[1].kind == "loose"]


def _rescaled(checker: Applier, call: Call) -> Expr:
    name, span = call.function.name, call.span
    centre: bool | Expr = True
    spread: bool | Expr = name != "center"
    if name == "scale":
        arguments = (Argument("x"), Argument("center", default="TRUE"), Argument("scale", default="TRUE"))
        node, *settings = match_arguments(call, arguments)
        centre, spread = (_switch_or_value(checker, setting, span) for setting in settings)
    else:
        (node,) = match_arguments(call, (Argument("x"),))
    x, record = checker.require_number(checker.check(node)), FUNCTIONS[name]
    if len(x.dims) < 2 and centre is True and isinstance(spread, bool):
        return checker.apply(record if spread else FUNCTIONS["center"], [x], span)
    if name == "normalize":
        return checker.expand(str(record.expansion), {"x": x}, span)
    if joined := _joined_columns(checker, x):
        raise SpecError(_SIDE_BY_SIDE, joined[0].span, "to rescale each column, join them with cbind.")
    deviations = ROOT_MEAN_SQUARE if centre is not True else FUNCTIONS["sd"]
    for symbol, setting, summary in (("-", centre, FUNCTIONS["mean"]), ("/", spread, deviations)):
        if setting is not False:
            amount = _of_each_column(checker, summary, x, span) if setting is True else setting
            x = checker.apply(FUNCTIONS[symbol], [x, _across_columns(checker, amount, x)], span)
    return x


def _switch_or_value(checker: Applier, node: Expression, call: Span) -> bool | Expr:
    switch = True if node.span == call else checker.switch(node)  # a default has the whole call's span
    return checker.check(node) if switch is None else switch


def _of_each_column(checker: Applier, summary: Function, x: Expr, span: Span) -> Expr:
    if len(x.dims) < 2:
        return checker.apply(summary, [x], span)
    if not x.is_data:
        raise SpecError("a matrix of parameters cannot be rescaled by its columns", x.span, "rescale each column.")
    return Apply(span, x.dims[1:], by_column(summary), operands=(x,))


def _column_means(checker: Applier, call: Call) -> Expr:
    x = checker.require_number(checker.check(*match_arguments(call, (Argument("x"),))))
    if len(x.dims) < 2 or not x.is_data:
        raise SpecError("colMeans takes a matrix of data", x.span, "mean(x) takes a vector.")
    return _of_each_column(checker, FUNCTIONS["mean"], x, call.span)


def _across_columns(checker: Applier, amount: Expr, x: Expr) -> Expr:
    if not amount.dims:
        return amount
    if len(x.dims) < 2 or len(amount.dims) > 1:
        raise SpecError("scale takes one value for each column", amount.span)
    checker.shapes.require_same(amount.dims[0], x.dims[1], amount, x)
    if x.dims[0] != x.dims[1]:
        return amount
    return checker.apply(FUNCTIONS["t"], [Broadcast.of(amount, x.dims)], amount.span)  # else it would go down the rows


SUMMARY_FORMS = {
    **{name: SpecialForm("", "", _summary) for name, function in FUNCTIONS.items() if function.reduces},
    **dict.fromkeys(("standardize", "center", "normalize"), SpecialForm("", "", _rescaled)),
    "sum": SpecialForm("..., na.rm = TRUE", "sum of all their cells", _summary),
    "min": SpecialForm("..., na.rm = TRUE", "smallest of several single values", _summary),
    "max": SpecialForm("..., na.rm = TRUE", "largest of several single values", _summary),
    "colMeans": SpecialForm("x", "the mean of each column of a matrix of data", _column_means),
    "scale": SpecialForm("x, center = TRUE, scale = TRUE", "each column less its centre, over its scale", _rescaled),
}
