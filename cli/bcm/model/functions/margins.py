"""The curves that mgcv's smooths start from, each with its penalty on roughness."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.functions import bases
from bcm.model.functions.bases import Splines
from bcm.model.functions.record import Refusal
from bcm.numerics.arrays import Array

Curves = tuple[Array, Array, Array]
"""What is saved of a margin: `Splines` for one variable, and `_Plate` for several."""


class Margin(NamedTuple):
    curves: Curves
    penalty: Array
    unpenalised: Array
    """The polynomials that the penalty leaves alone, at each fitted row. The constant is the first."""


class _Plate(NamedTuple):
    """Part of the saved format."""

    ends: Array
    """As (3, variable): the least, the greatest and the mean."""
    sites: Array
    coefficients: Array
    """Of the kernel at each site, and then of each polynomial."""


def _cubic(positions: Array, k: int, is_cyclic: bool = False) -> tuple[Array, Array, Array]:
    """Each curve is 1 at its own knot and 0 at the others."""
    from scipy.interpolate import make_interp_spline

    sites = np.quantile(np.unique(positions), np.linspace(0, 1, k))
    heights = np.eye(k - 1)[np.arange(k) % (k - 1)] if is_cyclic else np.eye(k)
    spline = make_interp_spline(sites, heights, bc_type="periodic" if is_cyclic else "natural")
    return spline.t, spline.c, bases.roughness(spline.t, spline.c, sites)


def _differenced(positions: Array, k: int) -> tuple[Array, Array, Array]:
    differences = np.diff(np.eye(k), 2, axis=0)
    return *bases.penalised_bspline(positions, k)[:2], differences.T @ differences


_OF_ONE_VARIABLE: dict[str, Callable[[Array, int], tuple[Array, Array, Array]]] = {
    "tp": bases.thin_plate,
    "cr": _cubic,
    "cc": lambda positions, k: _cubic(positions, k, is_cyclic=True),
    "bs": bases.penalised_bspline,
    "ps": _differenced,
}


def margin(points: Array, k: int, kind: str) -> Margin:
    """`points` is (row, variable), with no missing cell."""
    bases.require_choice("bs", np.array(kind), tuple(_OF_ONE_VARIABLE))
    if points.shape[1] > 1 and kind != "tp":
        raise Refusal(f'bs = "{kind}" takes one variable. For several, use "tp" or t2_basis')
    unpenalised = _polynomials(points - points.mean(axis=0))[:, : 1 if kind == "cc" else None]
    if k < (least := unpenalised.shape[1] + 1 if kind in ("tp", "cr") else 4):
        raise Refusal(f"k must be at least {least} here, not {k}")
    if points.shape[1] > 1:
        return Margin(*_plate(points, k), unpenalised)
    ends, positions = bases.fitted_positions(points[:, 0], "k", k, k)
    knots, coefficients, penalty = _OF_ONE_VARIABLE[kind](positions, k)
    return Margin(Splines(ends, knots, coefficients), penalty, unpenalised)


def curves_at(curves: Curves, points: Array, kind: str) -> Array:
    if points.shape[1] > 1:
        plate = _Plate(*curves)
        step = max(1, bases.MAX_CELLS // 100 // len(plate.sites))
        blocks = (points[start : start + step] - plate.ends[2] for start in range(0, len(points), step))
        return np.vstack([np.hstack([_kernel(b, plate.sites), _polynomials(b)]) @ plate.coefficients for b in blocks])
    x, (low, high) = points[:, 0], curves[0]
    return bases.continued(curves, low + (x - low) % (high - low) if kind == "cc" else x)


def _order(variables: int) -> int:
    """Of the derivatives that are penalised: the least that gives a surface with a slope everywhere."""
    return (variables + 1) // 2 + 1


def _polynomials(points: Array) -> Array:
    order = _order(points.shape[1])
    powers = (each[::-1] for each in itertools.product(range(order), repeat=points.shape[1]) if sum(each) < order)
    return np.column_stack([np.prod(points**each, axis=1) for each in powers])


def _kernel(points: Array, sites: Array) -> Array:
    """Wood (2003), eq. 4, without its constant: r^2 log r in the plane, and r^3 in space."""
    squares = sum((a[:, None] - b) ** 2 for a, b in zip(points.T, sites.T, strict=True))
    return squares * np.log(squares + (squares == 0)) / 2 if points.shape[1] == 2 else squares * np.sqrt(squares)


def _plate(points: Array, k: int) -> tuple[_Plate, Array]:
    ends = np.array([points.min(axis=0), points.max(axis=0), points.mean(axis=0)])
    sites = np.unique(points - ends[2], axis=0)
    if len(sites) < k:
        raise Refusal(f"k = {k} is too many for {len(sites)} distinct points")
    bases.require_room(len(points), k)
    sites = sites[np.sort(np.random.default_rng(0).permutation(len(sites))[: bases.MAX_THIN_PLATE_KNOTS])]
    polynomials = _polynomials(sites)
    if np.linalg.matrix_rank(polynomials / (np.abs(polynomials).max(axis=0) + 1e-300)) < polynomials.shape[1]:
        raise Refusal("a surface needs variables that each vary, and not in step with each other")
    weights, _, penalty = bases.leading_bends(_kernel(sites, sites), polynomials, k)
    coefficients = np.eye(len(sites) + polynomials.shape[1], k, -len(sites) + weights.shape[1])
    coefficients[: len(sites)] = np.pad(weights, ((0, 0), (0, polynomials.shape[1])))
    size = np.sqrt(np.mean(curves_at(_Plate(ends, sites, coefficients), points, "tp") ** 2, axis=0))
    return _Plate(ends, sites, coefficients / size), penalty / np.outer(size, size)
