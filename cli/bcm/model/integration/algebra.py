"""Matrix expressions. Among the blocks of a precision matrix, a vector stands for a diagonal one."""

from bcm.model.arguments import Argument
from bcm.model.checker.formula import formula
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.matrices import ADD_DIAGONAL, DIAGONAL, PRODUCT, SCALE_COLUMNS, SOLVE_LOWER
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import Apply, Broadcast, Dims, Expr


def _call(function: Function, dims: Dims, *operands: Expr) -> Expr:
    """Each operand is taken whole, be it a vector or a matrix."""
    arguments = tuple(Argument("x", core="mn"[: len(operand.dims)]) for operand in operands)
    whole = function._replace(arguments=arguments, core="mn"[: len(dims)])
    return Apply(operands[0].span, dims, whole, operands=operands)


def transposed(matrix: Expr) -> Expr:
    return formula("t(x)", x=matrix)


def product(matrix: Expr, other: Expr) -> Expr:
    return _call(PRODUCT, (matrix.dims[0], *other.dims[1:]), matrix, other)


def by_rows(scale: Expr | None, value: Expr) -> Expr:
    """Each row or element of the value times its scale."""
    if scale is None:
        return value
    if scale.dims and len(set(value.dims)) == 2:  # the embedded engine would make the whole diagonal matrix
        scale = Broadcast.of(scale, value.dims)
    elif scale.dims and len(value.dims) == 2:
        return _call(FUNCTIONS["diag_pre_multiply"], value.dims, scale, value)
    return formula("s * x", s=scale, x=value)


def by_columns(scale: Expr | None, value: Expr) -> Expr:
    if scale and scale.dims and len(value.dims) == 2:
        return _call(SCALE_COLUMNS, value.dims, value, scale)
    return by_rows(scale, value)


def dense(block: Expr) -> Expr:
    if len(block.dims) == 2:
        return block
    return _call(FUNCTIONS["diag_matrix"], block.dims * 2, block)


def plus_diagonal(block: Expr, addend: Expr) -> Expr:
    if len(block.dims) == 1:
        return formula("a + b", a=block, b=addend)
    return _call(ADD_DIAGONAL, block.dims, block, addend)


def combined(symbol: str, first: Expr, second: Expr) -> Expr:
    """The sum or the difference of two blocks."""
    if len(first.dims) != len(second.dims):
        first, second = dense(first), dense(second)
    return formula(f"a {symbol} b", a=first, b=second)


def root_of(block: Expr) -> Expr:
    if len(block.dims) == 1:
        return formula("sqrt(x)", x=block)
    return _call(FUNCTIONS["cholesky_decompose"], block.dims, block)


def pivots(root: Expr) -> Expr:
    return root if len(root.dims) == 1 else _call(DIAGONAL, root.dims[:1], root)


def under(root: Expr, value: Expr) -> Expr:
    """root^-1 value."""
    if len(root.dims) == 1:
        return by_rows(formula("1 / x", x=root), value)
    return _call(SOLVE_LOWER, value.dims, root, value)


def crossed(block: Expr, value: Expr, is_block: bool) -> Expr:
    """block' value, where the value is a vector unless `is_block`."""
    if len(block.dims) == 1:
        return by_rows(block, value)
    if is_block and len(value.dims) == 1:
        return by_columns(value, transposed(block))
    return product(transposed(block), value)
