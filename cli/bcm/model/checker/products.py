"""Matrix products as R writes them, where a vector is a row or a column as the product needs."""

from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression
from bcm.model.arguments import Argument, match_arguments
from bcm.model.checker.applying import Applier
from bcm.model.checker.forms import SpecialForm
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.matrices import CELLS
from bcm.model.graph.expressions import Column, Expr

_ANY = (Argument("x"),)


def _is_call(node: Expression, *names: str) -> bool:
    return isinstance(node, Call) and node.function.name in names


def _product(checker: Applier, call: Call, within: str = "") -> Expr:
    """`within` is the function that is applied to the product."""
    first, second = match_arguments(call, FUNCTIONS["%*%"].arguments)
    is_turned = _is_call(first, "t", "transpose")
    inner = match_arguments(first, FUNCTIONS["t"].arguments)[0] if isinstance(first, Call) and is_turned else first
    left, right = checker.check(inner), checker.check(second)
    if len(right.dims) == 2 and (
        len(left.dims) == 1 or (not left.dims and _takes_weights(checker.definition(right), within))
    ):
        return checker.apply(FUNCTIONS["%*%"], [checker.transposed(right, right.span), left], call.span)
    if is_turned and len(left.dims) != 1:
        left = checker.transposed(left, first.span)
    return checker.apply(FUNCTIONS["%*%"], [left, right], call.span)


def _takes_weights(matrix: Expr, within: str) -> bool:
    """Whether a parameter of no stated shape before the matrix is a vector, as before a basis, and not a matrix."""
    if within in ("as.vector", "drop"):
        return True
    return matrix.is_data and matrix.dims[0] != matrix.dims[1] and (within != "t" or isinstance(matrix, Column))


def _operand(checker: Applier, node: Expression, within: str) -> Expr:
    return _product(checker, node, within) if isinstance(node, Call) and _is_call(node, "%*%") else checker.check(node)


def _transposed(checker: Applier, call: Call) -> Expr:
    (node,) = match_arguments(call, FUNCTIONS["t"].arguments)
    value = _operand(checker, node, "t")
    # R's product of a vector and a matrix is one row, and this makes it the column that it already is here.
    if len(value.dims) == 1 and isinstance(node, Call) and _is_call(node, "%*%"):
        matrix = value.operands[0]
        if len(matrix.dims) == 2 and matrix.span == node.arguments[1].value.span:
            return value
    return checker.transposed(value, call.span)


def _as_vector(checker: Applier, call: Call) -> Expr:
    name = call.function.name
    value = _operand(checker, match_arguments(call, _ANY)[0], name)
    if name == "drop":
        return value
    if len(value.dims) == 2:
        return checker.apply(CELLS, [value], call.span)
    return checker.as_text(value) if checker.factor_levels(value) else value


def _times(checker: Applier, call: Call) -> Expr:
    left, right = checker.all_passed(call)
    is_square = len(left.dims) == 2 and len({*left.dims}) == 1 and len(right.dims) == 2 and len({*right.dims}) == 1
    if is_square and right.is_data and not checker.locals:
        message = "between square matrices, * works cell by cell in R, and is the matrix product in ulam"
        raise SpecError(
            message, call.function.span, "write elt_multiply(A, B) or A^2 for the one, A %*% B for the other."
        )
    return checker.apply(FUNCTIONS["*"], [left, right], call.span)


PRODUCT_FORMS = {
    "%*%": SpecialForm("", "", _product),
    "*": SpecialForm("", "", _times),
    "t": SpecialForm("", "", _transposed),
    "transpose": SpecialForm("", "", _transposed),
    "as.vector": SpecialForm(
        "x", "a vector as it is; a factor's labels; a matrix of data, column after column", _as_vector
    ),
    "drop": SpecialForm("x", "x, since a product with a vector is a vector already", _as_vector),
}
