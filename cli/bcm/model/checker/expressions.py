"""From written expressions to typed ones. A call is of a function's record, or is one of the special forms."""

from functools import reduce

from bcm.errors import closest
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.language.syntax import Call, Index, Name, Number
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.categories import CATEGORY_FORMS
from bcm.model.checker.cellwise import CELLWISE_FORMS
from bcm.model.checker.comparisons import COMPARISONS, comparison
from bcm.model.checker.factor_terms import TERM_FORMS
from bcm.model.checker.forms import SpecialForm
from bcm.model.checker.lags import LAG_FORMS
from bcm.model.checker.products import PRODUCT_FORMS
from bcm.model.checker.summary_calls import SUMMARY_FORMS
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.matrices import ROW_SUMS
from bcm.model.functions.summaries import COLUMN_COUNT, ROW_COUNT
from bcm.model.graph.expressions import ROWS, Broadcast, Expr, Literal, RowNumber
from bcm.model.graph.model import Extent

MAX_DEPTH = 600
MAX_TERMS = 100_000
"""Both of an expression with every name in it written out. Chosen, to bound later recursion and work."""

_SIMPLIFY = "simplify it, or compute part of it in the data."


class ExpressionChecker(Applier):
    def check(self, node: syntax.Expression) -> Expr:
        self.shapes.spend(node.span)
        self.depth += 1
        expr = self._typed(node) if self.depth <= MAX_DEPTH else None
        self.depth -= 1
        if expr is None or expr.depth > MAX_DEPTH:
            raise SpecError(f"definitions and operations may nest at most {MAX_DEPTH} deep", node.span, _SIMPLIFY)
        if expr.terms > MAX_TERMS:
            raise SpecError(f"with its names written out, this has over {MAX_TERMS:,} terms", node.span, _SIMPLIFY)
        return expr

    def _typed(self, node: syntax.Expression) -> Expr:
        match node:
            case Number():
                return Literal(node.span, (), node.value)
            case syntax.Text():
                return Literal(node.span, (), node.value, kind="text")
            case Name():
                return self.locals.get(node.name) or self.lookup(node)
            case Index():
                return self.index(self.check(node.base), node.indices, node.span)
        if node.span.text.replace(" ", "") == "!Y" and "!Y" in self.locals:  # ulam's name for the outcome
            return self.locals["!Y"]
        form = SPECIAL_FORMS.get(node.function.name)
        return shorthand(self, node) or (form and form.check(self, node)) or self._recorded(node)

    def _recorded(self, call: Call) -> Expr:
        name = call.function.name
        if name not in FUNCTIONS:
            raise SpecError(f"there is no function '{name}'", call.function.span, _function_hint(name))
        function = FUNCTIONS[name]
        return self.apply(function, [self.check(node) for node in match_arguments(call, function.arguments)], call.span)


def _parts(checker: ExpressionChecker, call: Call) -> list[Expr]:
    """Other names are labels, which R allows and nothing here needs."""
    for keyword, _ in call.arguments:
        if keyword and keyword.name in ("recursive", "use.names", "deparse.level"):
            raise SpecError(f"{call.function.name} has no argument '{keyword.name}'", keyword.span, "remove it.")
    return checker.all_passed(call)


def _joined(checker: ExpressionChecker, call: Call) -> Expr:
    return checker.stack(_parts(checker, call), call.span)


def _side_by_side(checker: ExpressionChecker, call: Call) -> Expr:
    return checker.stack(_parts(checker, call), call.span, as_columns=True)


def _one_above_another(checker: ExpressionChecker, call: Call) -> Expr:
    parts = _parts(checker, call)
    if any(len(part.dims) > 1 for part in parts) or not any(part.dims for part in parts):
        raise SpecError("rbind takes vectors, one for each row of the matrix", call.span)
    return checker.apply(FUNCTIONS["t"], [checker.stack(parts, call.span, as_columns=True)], call.span)


def _end_to_end(checker: ExpressionChecker, call: Call) -> Expr:
    parts = checker.all_passed(call)
    if any(ROWS in part.dims for part in parts):
        raise SpecError("nothing can be appended to the table's rows", call.span)
    return checker.stack(parts, call.span, end_to_end=True)


def _repeated(checker: ExpressionChecker, call: Call) -> Expr:
    arguments = (Argument("x"), Argument("length", setting=True))
    passed = [checker.check(node) for node in match_arguments(call, arguments)]
    (value, length), _ = checker.check_kinds(arguments, passed, "rep_vector")
    if value.dims:
        raise SpecError("rep_vector repeats a single value", value.span)
    dim = checker.shapes.loose(call.span)
    checker.shapes.measure(dim, Extent("length", length))
    return Broadcast(call.span, (dim,), operands=(value,))


def _repeated_values(checker: ExpressionChecker, call: Call) -> Expr:
    function = FUNCTIONS["rep"]
    operands = [checker.check(node) for node in match_arguments(call, function.arguments)]
    if operands[1].dims:
        x, times, *others = function.arguments
        function = function._replace(arguments=(x, times._replace(core="t"), *others))
    return checker.apply(function, operands, call.span)


def _row_numbers(_: ExpressionChecker, call: Call) -> Expr:
    match_arguments(call, ())
    return RowNumber(call.span, (ROWS,))


def _row_count(checker: ExpressionChecker, call: Call) -> Expr:
    match call.arguments:
        case (syntax.Passed(None, Name(frame)),) if not checker.knows(frame):  # R's nrow(d)
            pass
        case (_, *_) if (matrix := _matrix(checker, call)).dims[0] != ROWS:
            return checker.apply(ROW_COUNT, [matrix], call.span)
    return checker.apply(FUNCTIONS["length"], [RowNumber(call.span, (ROWS,))], call.span)


def _column_count(checker: ExpressionChecker, call: Call) -> Expr:
    return checker.apply(COLUMN_COUNT, [_matrix(checker, call)], call.span)


def _matrix(checker: ExpressionChecker, call: Call) -> Expr:
    matrix = checker.check(*match_arguments(call, (Argument("x"),)))
    if len(matrix.dims) < 2:
        raise SpecError("a matrix is needed here", matrix.span, "length(x) counts the cells of a vector.")
    return matrix


def _complete_cases(checker: ExpressionChecker, call: Call) -> Expr:
    gaps = [checker.apply(FUNCTIONS["is.na"], [part], call.span) for part in checker.all_passed(call)]
    by_row = [checker.apply(ROW_SUMS, [gap], call.span) if len(gap.dims) == 2 else gap for gap in gaps]
    present = [checker.apply(FUNCTIONS["!"], [gap], call.span) for gap in by_row]
    if not present:
        raise SpecError("complete.cases needs the columns to look at", call.span, "write complete.cases(x, y).")
    return reduce(lambda a, b: checker.apply(FUNCTIONS["&"], [a, b], call.span), present)


def _column(checker: ExpressionChecker, call: Call) -> Expr:
    named = checker.check(*match_arguments(call, (Argument("name"),)))
    text = checker.definition(named)
    if not (isinstance(text, Literal) and isinstance(text.value, str)):
        raise SpecError("column takes a column's name", named.span, "put it in quotes.")
    return checker.source_column(text.value, named, call.span)


SPECIAL_FORMS = {
    "c": SpecialForm("...", "a vector of the values; of columns, a matrix", _joined),
    "cbind": SpecialForm("...", "a matrix of the columns", _side_by_side),
    "rbind": SpecialForm("...", "a matrix with the vectors as its rows", _one_above_another),
    "append_col": SpecialForm("...", "a matrix of the columns", _side_by_side),
    "append_row": SpecialForm("...", "the values end to end", _end_to_end),
    "rep_vector": SpecialForm("x, length", "a vector of one value, which may be a parameter", _repeated),
    "row_number": SpecialForm("", "1, 2, ... over the fitted rows", _row_numbers),
    "nrow": SpecialForm("x", "number of rows of a matrix; without one, of fitted rows", _row_count),
    "ncol": SpecialForm("x", "number of columns of a matrix", _column_count),
    "complete.cases": SpecialForm("...", "no cell of these columns is missing", _complete_cases),
    **CATEGORY_FORMS,
    **TERM_FORMS,
    "column": SpecialForm("name", "the column whose name a text constant holds", _column),
    "rep": SpecialForm("", "", _repeated_values),
    **dict.fromkeys(COMPARISONS, SpecialForm("", "", comparison)),
    **PRODUCT_FORMS,
    **CELLWISE_FORMS,
    **SUMMARY_FORMS,
    **LAG_FORMS,
}


def shorthand(checker: ExpressionChecker, call: Call) -> Expr | None:
    """The uses of ordinary functions that R allows, and their records do not."""
    span = call.span
    match call.function.name, [passed.value for passed in call.arguments]:
        case "softmax", [_, _, *_]:
            scores = checker.all_passed(call)
            are_columns = sum(bool(score.dims) for score in scores) > 1
            return checker.apply(FUNCTIONS["softmax"], [checker.stack(scores, span, as_columns=are_columns)], span)
        case ":", [Number(1), Call(Name("nrow")) as count]:
            last = checker.check(count)
            if isinstance(last.operands[0], RowNumber):
                return RowNumber(span, (ROWS,))
            return checker.apply(FUNCTIONS[":"], [Literal(span, (), 1.0), last], span)
        case "sum", [Index(base, (Call(Name(":"), ((_, Number(1)), (_, last))),))]:
            # With an end for each row, `sum(v[1:E])` is `cumulative_sum(v)[E]`.
            totals = checker.apply(FUNCTIONS["cumulative_sum"], [checker.check(base)], span)
            return checker.gather(totals, {0: checker.require_order(checker.check(last))}, span)
    return None


def _function_hint(name: str) -> str:
    if name in DISTRIBUTIONS:
        return f"{name} is a distribution, which follows '~', not '<-'."
    if name in ("s", "t2", "te"):
        return "a smooth is a basis times weights, such as s_basis(x) %*% w: see docs/splines.md."
    if name == "relevel":
        return 'give the levels in order, with the reference first: factor(x, levels = c("b", "a", "c")).'
    if name.startswith(("read.", "read_")):
        return 'the data is named by a line of its own: data("my.csv").'
    if len(name) > 1 and (likely := closest(name, [*FUNCTIONS, *SPECIAL_FORMS])):
        return f"did you mean '{likely}'?"
    return f"docs/distributions.md lists them. For a product, write {name} * (...)."
