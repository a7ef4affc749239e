"""Distributions of a vector or a matrix. The axes are (..., element, draw) or (row, column, draw)."""

from collections.abc import Callable

import numpy as np

from bcm.model.arguments import POSITIVE, Argument, Domain
from bcm.model.distributions.categorical import SIMPLEX
from bcm.model.distributions.record import CONCAVE_IN_BOTH, Concavity, Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import cholesky, diagonal, solve_stacked_lower, times_own_transpose
from bcm.numerics.special import LOG_ROOT_TWO_PI, log_beta, log_gamma, times_log

CORRELATIONS = Domain("a correlation matrix", open=True, structure="corr_matrix")
CORRELATION_FACTOR = Domain("the Cholesky factor of a correlation matrix", open=True, structure="cholesky_factor_corr")

_MEAN = Argument("mu", aliases=("Mu", "mean"), core="k", scalar_fills=True)
_SCALES = Argument("sigma", POSITIVE, core="k")
_RHO = Argument("Rho", CORRELATIONS, core="kk")
_ETA = Argument("eta", POSITIVE)


def _squares_and_volume(residual: Array, root: Array) -> tuple[Array, Array]:
    """The squared length of each whitened residual, and the log determinant of the root."""
    size = root.shape[0]
    by_draw = np.moveaxis(residual.reshape(-1, size, residual.shape[-1]), (0, 2), (2, 0))
    valid = np.isfinite(root).all(axis=(0, 1)) & (diagonal(root) > 0).all(axis=0)
    valid &= ~root[np.triu_indices(size, 1)].any(axis=0)
    roots = np.moveaxis(np.where(valid, root, np.eye(size)[..., None]), -1, 0)
    # One inverse serves every draw of a fixed covariance.
    is_fixed = len(roots) == 1
    whitened = (
        solve_stacked_lower(roots, np.eye(size)[None]) @ by_draw if is_fixed else solve_stacked_lower(roots, by_draw)
    )
    squares = np.sum(whitened**2, axis=1).T.reshape(*residual.shape[:-2], -1)
    return squares, np.where(valid, np.log(diagonal(root)).sum(axis=0), np.nan)


def _normal_log_density(y: Array, mu: Array, root: Array) -> Array:
    squares, volume = _squares_and_volume(y - mu, root)
    return -squares / 2 - volume - len(root) * LOG_ROOT_TWO_PI


def _student_log_density(y: Array, nu: Array, mu: Array, scale: Array) -> Array:
    (squares, volume), size = _squares_and_volume(y - mu, cholesky(scale)), len(scale)
    constant = log_gamma((nu + size) / 2) - log_gamma(nu / 2) - size / 2 * np.log(nu * np.pi)
    return constant - volume - (nu + size) / 2 * np.log1p(squares / nu)


def _draw_student(rng: np.random.Generator, shape: tuple[int, ...], nu: Array, mu: Array, scale: Array) -> Array:
    spread = np.sqrt(nu / rng.chisquare(nu, (*shape[:-2], shape[-1])))
    return mu + spread[..., None, :] * np.einsum("jks,...ks->...js", cholesky(scale), rng.standard_normal(shape))


def _normal(
    names: tuple[str, ...],
    arguments: tuple[Argument, ...],
    root_text: str,
    root: Callable[..., Array],
    note: str,
) -> Distribution:
    """A form of the multivariate normal, given how its arguments make the covariance's Cholesky factor."""
    has_mean = arguments[0] is _MEAN

    def mean_and_root(*values: Array) -> tuple[Array, Array]:
        return (values[0], root(*values[1:])) if has_mean else (np.zeros(()), root(*values))

    def draw(rng: np.random.Generator, shape: tuple[int, ...], *values: Array) -> Array:
        mu, factor = mean_and_root(*values)
        return mu + np.einsum("jks,...ks->...js", factor, rng.standard_normal(shape))

    return Distribution(
        names,
        "MVNormal",
        Argument("y", core="k"),
        arguments,
        "multi_normal_cholesky",
        lambda y, *values: _normal_log_density(y, *mean_and_root(*values)),
        draw,
        gaussian=True,
        stan_arguments=("mu" if has_mean else "0 * sigma", root_text),
        stan_by_row="multi_normal_cholesky_rows",
        over_levels=_SCALES not in arguments,
        concavity=CONCAVE_IN_BOTH,
        note=note,
    )


def _scaled(sigma: Array, root: Array) -> Array:
    return sigma[:, None] * root


def _lkj_factor_log_density(root: Array, eta: Array) -> Array:
    """Lewandowski, Kurowicka and Joe (2009), eq. 16, with the Jacobian from matrix to factor."""
    size = root.shape[0]
    powers = size - np.arange(1, size + 1)[:, None] + 2 * eta - 2
    later = np.arange(size - 1, 0, -1)[:, None]
    shape = eta + (later - 1) / 2
    normaliser = np.sum(later * ((2 * shape - 1) * np.log(2) + log_beta(shape, shape)), axis=0)
    return np.sum(powers * np.log(diagonal(root)), axis=0) - normaliser


def log_factor_to_matrix(root: Array) -> Array:
    """The log Jacobian from a Cholesky factor to its correlation matrix."""
    return np.sum(np.arange(root.shape[0])[::-1, None] * np.log(diagonal(root)), axis=0)


def _lkj_log_density(matrix: Array, eta: Array) -> Array:
    root = cholesky(matrix)
    return _lkj_factor_log_density(root, eta) - log_factor_to_matrix(root)


def factor_from_partials(partials: Array) -> Array:
    """The Cholesky factor whose partial correlations are those below the diagonal of `partials`."""
    remaining = np.cumprod(1 - partials**2, axis=1)
    before = np.concatenate([np.ones_like(remaining[:, :1]), remaining[:, :-1]], axis=1)
    return (partials + np.eye(len(partials))[..., None]) * np.sqrt(before)


def _draw_lkj_factor(rng: np.random.Generator, shape: tuple[int, ...], eta: Array) -> Array:
    size = shape[0]
    beta_shape = eta + np.maximum(size - 2 - np.arange(size), 0)[:, None] / 2
    partials = 2 * rng.beta(beta_shape, beta_shape, shape) - 1
    return factor_from_partials(partials * np.tri(size, k=-1)[..., None])


def _dirichlet_log_density(y: Array, alpha: Array) -> Array:
    return np.sum(times_log(alpha - 1, y) - log_gamma(alpha), axis=-2) + log_gamma(alpha.sum(axis=-2))


def _draw_dirichlet(rng: np.random.Generator, shape: tuple[int, ...], alpha: Array) -> Array:
    # Gamma(a) = Gamma(a + 1) U^(1 / a), in logs, since small shapes underflow.
    logs = np.log(rng.standard_gamma(alpha + 1, shape)) + np.log(rng.random(shape)) / alpha
    weights = np.exp(logs - logs.max(axis=-2, keepdims=True))
    return weights / weights.sum(axis=-2, keepdims=True)


_FROM_RHO = "diag_pre_multiply(sigma, cholesky_decompose(Rho))"

MULTIVARIATE = (
    _normal(
        ("multi_normal", "dmvnorm"),
        (_MEAN, _RHO, _SCALES),
        _FROM_RHO,
        lambda rho, sigma: _scaled(sigma, cholesky(rho)),
        "correlations, then standard deviations",
    ),
    _normal(
        ("dmvnorm", "multi_normal"),
        (_MEAN, Argument("Sigma", aliases=("sigma",), core="kk")),
        "cholesky_decompose(Sigma)",
        cholesky,
        "a covariance matrix",
    ),
    _normal(
        ("dmvnorm2",),
        (_MEAN, _SCALES, _RHO),
        _FROM_RHO,
        lambda sigma, rho: _scaled(sigma, cholesky(rho)),
        "standard deviations, then correlations",
    ),
    _normal(
        ("dmvnormNC",),
        (_SCALES, _RHO),
        _FROM_RHO,
        lambda sigma, rho: _scaled(sigma, cholesky(rho)),
        "`dmvnorm2` with mean 0",
    ),
    _normal(
        ("multi_normal_cholesky",),
        (_MEAN, Argument("L_Rho", CORRELATION_FACTOR, core="kk"), _SCALES),
        "diag_pre_multiply(sigma, L_Rho)",
        lambda root, sigma: _scaled(sigma, root),
        "the correlations' Cholesky factor, then standard deviations",
    ),
    _normal(
        ("multi_normal_cholesky",),
        (_MEAN, Argument("L", core="kk")),
        "L",
        lambda root: root,
        "the covariance's Cholesky factor",
    ),
    Distribution(
        ("multi_student_t",),
        "MVStudent-t",
        Argument("y", core="k"),
        (Argument("nu", POSITIVE, ("df",)), _MEAN, Argument("Sigma", core="kk")),
        "multi_student_t",
        _student_log_density,
        _draw_student,
        mean="mu",
        note="`Sigma` is the scale matrix, such as `quad_form_diag(Rho, sigma)`",
    ),
    Distribution(
        ("dlkjcorr", "lkj_corr", "lkjcorr"),
        "LKJ",
        Argument("y", CORRELATIONS, core="kk"),
        (_ETA,),
        "lkj_corr",
        _lkj_log_density,
        lambda rng, shape, eta: times_own_transpose(_draw_lkj_factor(rng, shape, eta)),
    ),
    Distribution(
        ("lkj_corr_cholesky", "lkjcorrchol"),
        "LKJ-Cholesky",
        Argument("y", CORRELATION_FACTOR, core="kk"),
        (_ETA,),
        "lkj_corr_cholesky",
        _lkj_factor_log_density,
        _draw_lkj_factor,
    ),
    Distribution(
        ("ddirichlet", "dirichlet"),
        "Dirichlet",
        Argument("y", SIMPLEX, core="k"),
        (Argument("alpha", POSITIVE, core="k", scalar_fills=True),),
        "dirichlet",
        _dirichlet_log_density,
        _draw_dirichlet,
        concavity=Concavity(shapes=1),
    ),
)
