"""Spline bases. Each is learnt once as a set of B-spline curves, which new rows are then read from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.errors import did_you_mean
from bcm.model.arguments import Argument, Domain
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

MAX_CELLS = 100_000_000  # a chosen budget: 800 MB
MAX_THIN_PLATE_KNOTS = 1000  # a chosen budget, since their eigenvectors cost the cube
_UNIT_RANGE = np.array([0.0, 1.0])


class Splines(NamedTuple):
    """Part of the saved format. Positions run from 0 to 1 over the fitted range."""

    ends: Array
    knots: Array
    coefficients: Array
    """One column for each curve."""

    def at(self, positions: Array, derivative: int = 0) -> Array:
        from scipy.interpolate import BSpline

        degree = len(self.knots) - len(self.coefficients) - 1
        return BSpline(self.knots, self.coefficients, degree)(positions, derivative)


def continued(learnt: tuple[Array, ...], x: Array, *_settings: Array) -> Array:
    """The curves at x, each along its tangent beyond the fitted range."""
    curves = Splines(*learnt)
    require_room(x.size, curves.coefficients.shape[1])
    positions = (x - curves.ends[0]) / np.ptp(curves.ends)
    basis = curves.at(np.clip(positions, 0, 1))
    slopes = curves.at(_UNIT_RANGE, derivative=1)
    for end, beyond in enumerate((positions < 0, positions > 1)):
        basis[beyond] += np.outer(positions[beyond] - end, slopes[end])
    return basis


def beyond_ends(learnt: tuple[Array, ...], x: Array, *_settings: Array) -> Array:
    lowest, highest = learnt[0]
    return (x < lowest) | (x > highest)


def require_room(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise Refusal(
            f"this basis would have {rows:,} rows by {columns:,} columns, and {MAX_CELLS:,} cells is the most"
        )


def fitted_positions(x: Array, setting: str, needed: int, columns: int) -> tuple[Array, Array]:
    """The fitted range, and where in it each value lies. The check of the data names any missing cells."""
    present = x[np.isfinite(x)]
    distinct = np.unique(present)
    if distinct.size < 2:
        raise Refusal("a spline needs a column that varies, and this has " + ("one value", "none")[not distinct.size])
    if distinct.size < needed:
        raise Refusal(f"{setting} = {needed} is too many for a column with {distinct.size} distinct values")
    require_room(x.size, columns)
    return distinct[[0, -1]], (present - distinct[0]) / np.ptp(distinct)


def require_choice(setting: str, given: Array, choices: tuple[str, ...]) -> None:
    if str(given) not in choices:
        raise Refusal(f"there is no {setting} '{given}': {did_you_mean(str(given), choices, 'choices')}")


def _learn_bspline(x: Array, knots: Array, degree: Array, spacing: Array) -> Splines:
    require_choice("spacing", spacing, ("quantile", "even"))
    columns = int(knots + degree) - 1
    ends, positions = fitted_positions(x, "knots", int(knots), columns)
    places = np.linspace(0, 1, int(knots))
    if spacing == "quantile":
        places = np.quantile(positions, places)
        if (tied := np.diff(places) <= 0).any():
            value = ends[0] + places[tied.argmax()] * np.ptp(ends)
            raise Refusal(f'so many values are {value:g} that knots coincide there. Use fewer, or spacing = "even"')
    return Splines(ends, np.pad(places, int(degree), mode="edge"), np.eye(columns))


def leading_bends(kernel: Array, polynomials: Array, k: int) -> tuple[Array, Array, Array]:
    """Of the kernel's k leading eigenvectors, the combinations that are orthogonal to the polynomials (Wood 2003).

    Gives their weights and heights at each site, and the penalty on them and the polynomials.
    """
    values, vectors = np.linalg.eigh(kernel)
    leading, free = np.sort(np.argsort(np.abs(values))[-k:]), polynomials.shape[1]
    values, vectors = values[leading], vectors[:, leading]
    bends = np.linalg.qr(vectors.T @ polynomials, mode="complete").Q[:, free:]
    return vectors @ bends, vectors * values @ bends, np.pad(bends.T * values @ bends, (0, free))


def roughness(knots: Array, coefficients: Array, breaks: Array) -> Array:
    """The integral of f''(x)^2. Second derivatives are piecewise linear, so two Gauss points give it exactly."""
    halves = np.diff(breaks)[:, None] / 2
    nodes = breaks[:-1, None] + halves * (1 + np.array([-1, 1]) / np.sqrt(3))
    bends = Splines(_UNIT_RANGE, knots, coefficients).at(nodes.ravel(), derivative=2)
    return bends.T * np.repeat(halves, 2) @ bends


def thin_plate(positions: Array, k: int) -> tuple[Array, Array, Array]:
    """On the kernel |r|^3 / 12, which gives natural cubic splines."""
    from scipy.interpolate import make_interp_spline

    # Interpolating between two nearly equal sites would magnify rounding error.
    sites = np.unique(positions.round(7))
    sites = sites[np.linspace(0, sites.size - 1, min(sites.size, MAX_THIN_PLATE_KNOTS)).round().astype(int)]
    if sites.size < k:
        raise too_bunched(k)
    line = np.column_stack([np.ones_like(sites), sites - positions.mean()])
    _, heights, penalty = leading_bends(np.abs(sites[:, None] - sites) ** 3 / 12, line, k)
    spline = make_interp_spline(sites, np.column_stack([heights, line]), bc_type="natural")
    size = np.sqrt(np.mean(spline(positions) ** 2, axis=0))
    return spline.t, spline.c / size, penalty / np.outer(size, size)


def penalised_bspline(_positions: Array, k: int) -> tuple[Array, Array, Array]:
    """Cubic B-splines on even knots that overhang the range by 0.1%, as mgcv's do."""
    breaks, step = np.linspace(-0.001, 1.001, k - 2, retstep=True)
    knots = breaks[0] + step * np.arange(-3, k + 1)
    return knots, np.eye(k), roughness(knots, np.eye(k), breaks)


_SMOOTHS: dict[str, Callable[[Array, int], tuple[Array, Array, Array]]] = {
    "thin_plate": thin_plate,
    "bspline": penalised_bspline,
}
"""Each gives the knots and coefficients of k curves, and the matrix of the integral of f''(x)^2."""


def _learn_smooth(x: Array, k: Array, kind: Array) -> Splines:
    """The k - 2 curves that bend, combined so that the penalty is the sum of their squared weights."""
    require_choice("kind", kind, tuple(_SMOOTHS))
    ends, positions = fitted_positions(x, "k", int(k), int(k))
    knots, coefficients, penalty = _SMOOTHS[str(kind)](positions, int(k))
    design = Splines(ends, knots, coefficients).at(positions)
    # mgcv's scale, so that a prior written for brms's `sds` means the same here.
    penalty *= np.linalg.norm(design, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    costs, directions = np.linalg.eigh(penalty)
    if costs[2] < 1e-13 * costs[-1]:  # chosen: within a few hundred roundings of singular
        raise too_bunched(int(k))
    straight, bent = directions[:, :2], directions[:, 2:] / np.sqrt(costs[2:])
    # Neither step changes the penalty. They leave the columns orthogonal to a line and to each other,
    # smoothest first, so that the weights are nearly independent in the posterior.
    bent -= straight @ np.linalg.lstsq(design @ straight, design @ bent)[0]
    bent = bent @ np.linalg.svd(design @ bent, full_matrices=False).Vh.T
    signs = np.where(design[positions.argmax()] @ bent < 0, -1, 1)
    return Splines(ends, knots, coefficients @ bent * signs)


def too_bunched(k: int) -> Refusal:
    return Refusal(f"these values are too bunched for k = {k}. Lower k, or spread them, as log() does")


def row_products(first: Array, second: Array) -> Array:
    require_room(len(first), first.shape[1] * second.shape[1])
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def whole_setting(name: str, lowest: int, highest: int, default: int | None = None) -> Argument:
    domain = Domain(f"a whole number from {lowest} to {highest:,}", lowest, highest, integer=True)
    return Argument(name, domain, default=default, setting=True)


def _spline(name: str, meaning: str, learn: Callable[..., Splines], *settings: Argument) -> Function:
    arguments = (Argument("x"), *settings)
    return Function(
        name, arguments, meaning, continued, core="k", batches=True, plain=True, learn=learn, extrapolates=beyond_ends
    )


BASES = (
    _spline(
        "bspline",
        "B-splines, on knots that include both ends",
        _learn_bspline,
        whole_setting("knots", 2, 1000),
        whole_setting("degree", 1, 7, default=3),
        Argument("spacing", takes="text", default="quantile", setting=True),
    ),
    _spline(
        "smooth_basis",
        "the penalised part of a smooth, without its straight line",
        _learn_smooth,
        whole_setting("k", 4, 200, default=10),
        Argument("kind", takes="text", default="thin_plate", setting=True),
    ),
    Function(
        "tensor",
        (Argument("first", core="rm"), Argument("second", core="rn")),
        "each column of one basis times each of another",
        row_products,
        core="rk",
        batches=True,
        plain=True,
    ),
)
