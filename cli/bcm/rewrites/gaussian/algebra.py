"""Matrix expressions. Among the blocks of a precision matrix, a vector stands for a diagonal one."""

from collections.abc import Callable

import numpy as np

from bcm.model.arguments import Argument
from bcm.model.checker.formula import formula
from bcm.model.functions.record import Function
from bcm.model.graph.nodes import Apply, Broadcast, Dims, Expr
from bcm.numerics.arrays import Array
from bcm.numerics.special import cholesky, diagonal

_JITTERS = (1e-12, 1e-10, 1e-8)


def _call(stan: str, compute: Callable[..., Array], dims: Dims, *operands: Expr) -> Expr:
    arguments = tuple(Argument("x", core="mn"[: len(operand.dims)]) for operand in operands)
    name = stan.partition("(")[0]
    function = Function(
        name if name.isidentifier() else "product", arguments, "", compute, stan, core="mn"[: len(dims)]
    )
    return Apply(operands[0].span, dims, function, operands=operands)


def _each_draw(operation: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Of a matrix and a vector or a matrix. One matrix that serves all draws of a vector is used once."""

    def compute(matrix: Array, other: Array) -> Array:
        if other.ndim == 2 and matrix.shape[-1] == 1:
            return operation(matrix[..., 0], other)
        columns = other if other.ndim == 3 else other[:, None]
        result = np.moveaxis(
            operation(*(np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in (matrix, columns))), 0, -1
        )
        return result if other.ndim == 3 else result[:, 0]

    return compute


def _substituted(lower: Array, right: Array) -> Array:
    """Solves a lower triangular system by halves. NumPy has no solver for one, and SciPy is slow to import."""
    if (half := lower.shape[-1] // 2) < 16:
        return np.linalg.solve(np.where(np.isfinite(lower), lower, np.eye(lower.shape[-1])), right)
    top = _substituted(lower[..., :half, :half], right[..., :half, :])
    rest = _substituted(lower[..., half:, half:], right[..., half:, :] - lower[..., half:, :half] @ top)
    return np.concatenate([top, rest], axis=-2)


solve_lower = _each_draw(_substituted)
multiply = _each_draw(np.matmul)


def solve_transposed(lower: Array, right: Array) -> Array:
    return solve_lower(lower.swapaxes(0, 1)[::-1, ::-1].copy(), right[::-1].copy())[::-1]


def forgiving_cholesky(matrix: Array, size: Array | None = None) -> Array:
    """Of a covariance that rounding may have left just short of positive definite. `size` is its scale."""
    root = cholesky(matrix)
    for jitter in _JITTERS:
        if np.isfinite(diagonal(root)).all():
            break
        root = cholesky(
            matrix + np.eye(len(matrix))[..., None] * jitter * (diagonal(matrix).max(axis=0) if size is None else size)
        )
    return root


def transposed(matrix: Expr) -> Expr:
    return formula("t(x)", x=matrix)


def product(matrix: Expr, other: Expr) -> Expr:
    return _call("{} * {}", multiply, (matrix.dims[0], *other.dims[1:]), matrix, other)


def by_rows(scale: Expr | None, value: Expr) -> Expr:
    """Each row or element of the value times its scale."""
    if scale is None:
        return value
    if scale.dims and len(set(value.dims)) == 2:  # the embedded engine would make the whole diagonal matrix
        scale = Broadcast(scale.span, value.dims, operands=(scale,))
    elif scale.dims and len(value.dims) == 2:
        return _call("diag_pre_multiply({}, {})", lambda s, m: s[:, None] * m, value.dims, scale, value)
    return formula("s * x", s=scale, x=value)


def by_columns(scale: Expr | None, value: Expr) -> Expr:
    if scale and scale.dims and len(value.dims) == 2:
        return _call("diag_post_multiply({}, {})", np.multiply, value.dims, value, scale)
    return by_rows(scale, value)


def dense(block: Expr) -> Expr:
    if len(block.dims) == 2:
        return block
    return _call("diag_matrix({})", lambda x: np.eye(len(x))[..., None] * x, block.dims * 2, block)


def plus_diagonal(block: Expr, addend: Expr) -> Expr:
    def compute(matrix: Array, added: Array) -> Array:
        total = matrix + np.zeros(added.shape[-1])
        np.einsum("kks->ks", total)[:] += added
        return total

    if len(block.dims) == 1:
        return formula("a + b", a=block, b=addend)
    return _call("add_diag({}, {})", compute, block.dims, block, addend)


def combined(symbol: str, first: Expr, second: Expr) -> Expr:
    """The sum or the difference of two blocks."""
    if len(first.dims) != len(second.dims):
        first, second = dense(first), dense(second)
    return formula(f"a {symbol} b", a=first, b=second)


def root_of(block: Expr) -> Expr:
    if len(block.dims) == 1:
        return formula("sqrt(x)", x=block)
    return _call("cholesky_decompose({})", cholesky, block.dims, block)


def pivots(root: Expr) -> Expr:
    return root if len(root.dims) == 1 else _call("diagonal({})", diagonal, root.dims[:1], root)


def under(root: Expr, value: Expr) -> Expr:
    """root^-1 value."""
    if len(root.dims) == 1:
        return by_rows(formula("1 / x", x=root), value)
    return _call("mdivide_left_tri_low({}, {})", solve_lower, value.dims, root, value)


def crossed(block: Expr, value: Expr, is_block: bool) -> Expr:
    """block' value, where the value is a vector unless `is_block`."""
    if len(block.dims) == 1:
        return by_rows(block, value)
    if is_block and len(value.dims) == 1:
        return by_columns(value, transposed(block))
    return product(transposed(block), value)


def spread(value: Expr, dims: Dims) -> Expr:
    return value if value.dims else Broadcast(value.span, dims, operands=(value,))
