"""R's own bases: `poly`, polynomial contrasts, and `bs` and `ns` of its splines package."""

import math
from collections.abc import Callable

import numpy as np

from bcm.model.arguments import BINARY, Argument
from bcm.model.functions.bases import Splines, beyond_ends, continued, fitted_positions, whole_setting
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

_MOST_DEGREE = 95  # R's limit for contrasts


def _recurrence(x: Array, degree: int) -> Array:
    """Column j holds the weights of the polynomials up to j in x times the j-th, and the norm of what is left."""
    columns, steps = np.full((len(x), 1), len(x) ** -0.5), np.zeros((degree + 1, degree))
    for j in range(degree):
        rest = x * columns[:, j]
        for _ in range(2):  # the second pass removes what rounding left
            steps[: j + 1, j] += (weights := rest @ columns)
            rest = rest - columns @ weights
        steps[j + 1, j] = np.linalg.norm(rest)
        columns = np.column_stack([columns, rest / steps[j + 1, j]])
    return steps


def _orthogonal(x: Array, steps: Array, count: float) -> Array:
    """The polynomials that are orthonormal over the `count` values that gave the `steps`, without the constant."""
    columns = np.full((len(x), len(steps)), count**-0.5)
    for j, step in enumerate(steps.T):
        columns[:, j + 1] = (x * columns[:, j] - columns[:, : j + 1] @ step[: j + 1]) / step[j + 1]
    return columns[:, 1:]


def _learn_poly(x: Array, degree: Array, raw: Array) -> tuple[Array, ...]:
    if not raw and (distinct := len(np.unique(x[np.isfinite(x)]))) <= degree:
        raise Refusal(f"degree = {degree:g} needs more than that many distinct values, and this has {distinct}")
    ends, positions = fitted_positions(x, "degree", 1, int(degree))
    return ends, _recurrence(positions, 0 if raw else int(degree)), np.array(len(positions) * 1.0)


def _poly(learnt: tuple[Array, ...], x: Array, degree: Array, raw: Array) -> Array:
    ends, steps, count = learnt
    if raw:
        return x[:, None] ** np.arange(1, int(degree) + 1)
    return _orthogonal((x - ends[0]) / np.ptp(ends), steps, float(count))


def _contrasts(codes: Array, count: Array) -> Array:
    if not 2 <= count <= _MOST_DEGREE:
        raise Refusal(f"polynomial contrasts need from 2 to {_MOST_DEGREE} levels, and this has {count:g}")
    return _orthogonal(codes, _recurrence(np.arange(1.0, int(count) + 1), int(count) - 1), float(count))


def _bsplines(x: Array, inner: Array, count: int, degree: int) -> Splines:
    """On the `inner` knots, or without those on `count` quantiles."""
    inner = np.sort(inner[~np.isnan(inner)])
    ends, positions = fitted_positions(x, "df", 1, max(count, len(inner)) + degree)
    if len(inner):
        places = (inner - ends[0]) / np.ptp(ends)
    else:
        places = np.quantile(positions, np.linspace(0, 1, max(count, 0) + 2)[1:-1])
    if (np.diff(places := np.r_[0, places, 1]) <= 0).any():
        raise Refusal(f"the knots must differ, and lie between {ends[0]:g} and {ends[1]:g}. Use fewer, or name them")
    return Splines(ends, np.pad(places, degree, mode="edge"), np.eye(len(places) + degree - 1))


def _learn_bs(x: Array, df: Array, knots: Array, degree: Array, intercept: Array) -> Splines:
    curves = _bsplines(x, knots, int(df - degree - intercept), int(degree))
    return curves._replace(coefficients=curves.coefficients[:, 1 - int(intercept) :])


def _bs(learnt: tuple[Array, ...], x: Array, *_settings: Array) -> Array:
    """As in R, the outermost pieces go on beyond the ends."""
    curves = Splines(*learnt)
    return curves.at((x - curves.ends[0]) / np.ptp(curves.ends))


def _learn_ns(x: Array, df: Array, knots: Array, intercept: Array) -> Splines:
    curves = _bsplines(x, knots, int(df - 1 - intercept), 3)
    kept = curves.coefficients[:, 1 - int(intercept) :]
    bends = curves.at(np.array([0.0, 1.0]), derivative=2) @ kept
    return curves._replace(coefficients=kept @ np.linalg.qr(bends.T, mode="complete").Q[:, 2:])


def _basis(
    name: str, meaning: str, compute: Callable[..., Array], learn: Callable[..., tuple[Array, ...]], *others: Argument
) -> Function:
    arguments = (Argument("x"), *others)
    return Function(
        name, arguments, meaning, compute, core="k", batches=True, plain=True, learn=learn, extrapolates=beyond_ends
    )


def _switch(name: str) -> Argument:
    return Argument(name, BINARY, default=0, setting=True)


_DF = whole_setting("df", 0, 1000, default=0)
_KNOTS = Argument("knots", core="n", scalar_fills=True, default=math.nan)

CONTRASTS = Function(
    "poly_contrasts",
    (Argument("codes"), Argument("count")),
    "R's contr.poly at each row's level: linear, quadratic and so on",
    _contrasts,
    core="k",
    batches=True,
    plain=True,
)
R_BASES = (
    _basis(
        "poly",
        "orthogonal polynomials, or with `raw` the powers",
        _poly,
        _learn_poly,
        whole_setting("degree", 1, _MOST_DEGREE, default=1),
        _switch("raw"),
    ),
    _basis(
        "bs",
        "R's B-splines, on inner knots",
        _bs,
        _learn_bs,
        _DF,
        _KNOTS,
        whole_setting("degree", 1, 7, default=3),
        _switch("intercept"),
    ),
    _basis("ns", "R's natural cubic splines", continued, _learn_ns, _DF, _KNOTS, _switch("intercept")),
)
