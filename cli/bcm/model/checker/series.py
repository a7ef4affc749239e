"""The `by =` and `time =` of whatever runs along a series."""

from bcm.language import syntax
from bcm.language.source import Span, SpecError
from bcm.model.checker.applying import Applier
from bcm.model.checker.levels import DATA_ONLY
from bcm.model.graph.expressions import Dim, Expr, Literal, Previous, RowNumber


def series_along(
    checker: Applier, dim: Dim, by: syntax.Expression | None, time: syntax.Expression | None, span: Span
) -> Previous:
    """The series that the cells of `dim` fall into."""

    def column(node: syntax.Expression | None, argument: str) -> Expr:
        if node is None:
            return Literal(span, (), 0.0)
        value = checker.check(node)
        if not value.is_data:
            raise SpecError(f"'{argument}' must be data, and this depends on a parameter", value.span, DATA_ONLY)
        if len(value.dims) != 1:
            hint = "name one column, without quotes. To join two, write interaction(a, b)."
            raise SpecError(f"'{argument}' must have one value per {dim}", value.span, hint)
        checker.shapes.require_same(value.dims[0], dim, value, RowNumber(span, (dim,)))
        return value

    return Previous(span, (dim,), operands=(column(by, "by"), column(time, "time")))
