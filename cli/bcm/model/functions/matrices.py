"""Linear algebra. The axes are (row, column, draw) or (element, draw)."""

import numpy as np

from bcm.model.arguments import POSITIVE, Argument
from bcm.model.functions.arithmetic import running_total
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import cholesky, diagonal, multiply, solve_lower, times_own_transpose
from bcm.numerics.special import log_softmax, log_sum_exp

_VECTOR = Argument("x", core="n")
_MATRIX = Argument("matrix", core="mn")
_SQUARE = Argument("matrix", core="nn")
_SCALES = Argument("sigma", POSITIVE, core="n")


def _product(matrix: Array, vector: Array) -> Array:
    if matrix.shape[-1] == 1:  # a matrix of data: one BLAS call for all draws
        return matrix[..., 0] @ vector
    return np.einsum("...ns,ns->...s", matrix, vector)


def _add_diagonal(matrix: Array, added: Array) -> Array:
    total = matrix + np.zeros(added.shape[-1])
    np.einsum("kks->ks", total)[:] += added
    return total


# For rewrites alone, which give a vector or a matrix where there is a choice.
PRODUCT = Function("product", (_MATRIX, _VECTOR), "", multiply, "*")
SCALE_COLUMNS = Function("diag_post_multiply", (_MATRIX, _VECTOR), "", np.multiply, "diag_post_multiply")
ADD_DIAGONAL = Function("add_diag", (_SQUARE, _VECTOR), "", _add_diagonal, "add_diag")
DIAGONAL = Function("diagonal", (_SQUARE,), "", diagonal, "diagonal")
SOLVE_LOWER = Function("mdivide_left_tri_low", (_SQUARE, _VECTOR), "", solve_lower, "mdivide_left_tri_low")
LOG_OF_SUM = Function(
    "log_sum_exp", (_VECTOR,), "", lambda x: log_sum_exp(x, axis=-2), "log_sum_exp", stan_by_row="log_sum_exp_by_row"
)

MATRIX_PRODUCT = Function(
    "%*%",
    (Argument("left", core="mn"), Argument("right", core="nk")),
    "matrix times matrix",
    lambda left, right: np.einsum("mns,nks->mks", left, right),
    "*",
    core="mk",
)

CELLS = Function(
    "as.vector",
    (Argument("x", core="mn", takes="any"),),
    "the cells, column after column",
    lambda matrix: matrix.ravel(order="F"),
    result=None,
    core="k",
    plain=True,
)

ROW_SUMS = Function("rowSums", (_VECTOR,), "the sum of each row", lambda x: x.sum(axis=-1), batches=True, plain=True)

MATRICES = (
    Function(
        "%*%",
        (Argument("matrix", core="n"), Argument("vector", core="n")),
        "matrix product",
        _product,
        "dot_product",
        ("dot_product",),
        stan_by_row="*",
    ),
    Function(
        "t",
        (_MATRIX,),
        "transpose",
        lambda x: x.swapaxes(0, 1),
        "transpose",
        ("transpose",),
        core="nm",
    ),
    Function(
        "outer",
        (Argument("x", core="m"), Argument("y", core="n")),
        "each element of x times each of y. A vector beside it runs along y",
        lambda x, y: x[:, None] * y,
        "outer",
        core="mn",
    ),
    Function(
        "cumulative_sum",
        (_VECTOR,),
        "running total",
        lambda x: np.cumsum(x, axis=0),
        "cumulative_sum",
        ("cumsum",),
        core="n",
        on_data=running_total,
    ),
    Function(
        "softmax",
        (_VECTOR,),
        "exp(x) / sum(exp(x)), of a vector or of several scores",
        lambda x: np.exp(log_softmax(x)),
        "softmax",
        core="n",
        stan_by_row="softmax_by_row",
    ),
    Function(
        "cholesky_decompose",
        (_SQUARE,),
        "lower Cholesky factor",
        cholesky,
        "cholesky_decompose",
        core="nn",
    ),
    Function(
        "Chol_to_Corr",
        (_SQUARE,),
        "a Cholesky factor times its transpose",
        lambda matrix: times_own_transpose(matrix * np.tri(len(matrix))[..., None]),  # Stan reads no more
        "multiply_lower_tri_self_transpose",
        ("multiply_lower_tri_self_transpose",),
        core="nn",
    ),
    Function(
        "diag_pre_multiply",
        (Argument("sigma", core="n"), Argument("matrix", core="nk")),
        "each row times its element of sigma",
        lambda sigma, matrix: sigma[:, None] * matrix,
        "diag_pre_multiply",
        core="nk",
    ),
    Function(
        "diag_matrix",
        (_VECTOR,),
        "a square matrix with x on its diagonal",
        lambda x: np.eye(len(x))[..., None] * x,
        "diag_matrix",
        core="nn",
    ),
    Function(
        "quad_form_diag",
        (_SQUARE, _SCALES),
        "a covariance from correlations and standard deviations",
        lambda matrix, sigma: sigma[:, None] * matrix * sigma,
        "quad_form_diag",
        core="nn",
    ),
    Function(
        "compose_noncentered",
        (_SCALES, Argument("L", core="nn"), Argument("z", core="nk")),
        "correlated effects from standard normal ones",
        expansion="t(diag_pre_multiply(sigma, L) %*% z)",
    ),
)
