"""Distances, the covariances of Gaussian processes, and the Hilbert-space basis that approximates them."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, POSITIVE, Argument, Domain
from bcm.model.functions.bases import require_room
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

MAX_POINTS = 2000
"""A gradient of an exact process then takes about a second, and grows with the cube."""
MAX_BASIS_FUNCTIONS = 2500  # a chosen budget: 50 by 50


class Kernel(NamedTuple):
    name: str
    title: str
    reach: str
    """The name of the argument that says how far correlation extends."""
    correlation: Callable[[Array, Array], Array]
    """From distances and that argument."""
    spectrum: str
    """Spec text for the correlation's spectral density in `d` dimensions, at squared frequencies `w2`."""


def _matern(name: str, title: str, reach: str, nu: float, rate: str, correlation: Callable[..., Array]) -> Kernel:
    """Rasmussen and Williams (2006), eq. 4.15, in angular frequencies."""
    constant = f"(4 * {math.pi})^(d / 2) * exp(lgamma({nu} + d / 2) - lgamma({nu}))"
    return Kernel(name, title, reach, correlation, f"{constant} / {rate}^d * (1 + w2 / {rate}^2)^(-{nu} - d / 2)")


def _matern32(distances: Array, lengthscale: Array) -> Array:
    r = math.sqrt(3) / lengthscale * distances
    return (1 + r) * np.exp(-r)


def _matern52(distances: Array, lengthscale: Array) -> Array:
    r = math.sqrt(5) / lengthscale * distances
    return (1 + r + r * r / 3) * np.exp(-r)


def _squared_exponential(distances: Array, rhosq: Array) -> Array:
    # Beyond this the result would be subnormal, which makes later arithmetic many times slower.
    return np.exp(np.maximum(-rhosq * distances**2, -150))


_ALL_KERNELS = (
    Kernel(
        "GPL2",
        "etasq exp(-rhosq D^2)",
        "rhosq",
        _squared_exponential,
        f"({math.pi} / reach)^(d / 2) * exp(-w2 / (4 * reach))",
    ),
    _matern("GPL1", "etasq exp(-rhosq D)", "rhosq", 0.5, "reach", lambda distances, rate: np.exp(-rate * distances)),
    _matern("matern32", "Matern 3/2", "lengthscale", 1.5, "(sqrt(3) / reach)", _matern32),
    _matern("matern52", "Matern 5/2", "lengthscale", 2.5, "(sqrt(5) / reach)", _matern52),
)
COVARIANCES = {f"cov_{kernel.name}": kernel for kernel in _ALL_KERNELS}
BASIS_SDS = {f"basis_sd_{kernel.name}": kernel for kernel in _ALL_KERNELS}


def require_few_points(count: int) -> None:
    if count > MAX_POINTS:
        raise Refusal(
            f"an exact Gaussian process takes at most {MAX_POINTS:,} points, and this has {count:,}. "
            "Approximate it: B <- gp_basis(x, y), then B %*% w, with w ~ dnorm(0, basis_sd_GPL2(B, etasq, rhosq))"
        )


def _distance(*coordinates: Array) -> Array:
    require_few_points(len(coordinates[0]))
    return np.sqrt(sum((each[:, None] - each) ** 2 for each in coordinates))


def _hyperparameters(kernel: Kernel) -> tuple[Argument, Argument]:
    aliases = ("sq_rho",) if kernel.reach == "rhosq" else ()
    return Argument("etasq", POSITIVE, ("sq_alpha",)), Argument(kernel.reach, POSITIVE, aliases)


def _covariance(name: str, kernel: Kernel) -> Function:
    def compute(distances: Array, etasq: Array, reach: Array, delta: Array) -> Array:
        matrix = (etasq + 0 * delta) * kernel.correlation(distances, reach)
        np.einsum("kks->ks", matrix)[:] += delta
        return matrix

    arguments = (Argument("D", NON_NEGATIVE, core="nn"), *_hyperparameters(kernel), Argument("delta", NON_NEGATIVE))
    meaning = f"covariance at distances D: {kernel.title}, plus delta on the diagonal"
    return Function(name, arguments, meaning, compute, name, core="nn")


class Box(NamedTuple):
    """The region on whose edge every basis function is 0, one row for each coordinate. Part of the saved format."""

    fitted: Array
    edges: Array
    frequencies: Array
    """One column for each basis function."""

    def basis(self, points: Array) -> Array:
        """Solin and Sarkka (2020): the eigenfunctions of the Laplacian. `points` is (coordinate, point)."""
        columns = np.ones((points.shape[1], 1))
        for values, (low, high), frequencies in zip(points, self.edges, self.frequencies, strict=True):
            waves = math.sqrt(2 / (high - low)) * np.sin(np.outer(values - low, np.unique(frequencies)))
            columns = (columns[:, :, None] * waves[:, None]).reshape(len(values), -1)
        return columns


def basis_points(x: Array, y: Array) -> Array:
    return np.array([x, y] if y.ndim else [x])


def _around_middle(points: Array, boundary: Array) -> Array:
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    return (low + high) / 2 + boundary * (high - low) / 2 * [-1, 1]


def _around_mean(points: Array, c: Array) -> Array:
    """brms's square."""
    centre = np.unique(points, axis=1).mean(axis=1, keepdims=True)
    return centre + c * max(1, np.ptp(points - centre)) * np.array([-1, 1])


def _learn_box(edges_of: Callable[[Array, Array], Array], x: Array, y: Array, k: Array, boundary: Array) -> Box:
    points = basis_points(x, y)
    points = points[:, np.isfinite(points).all(axis=0)]
    if not points.size or not np.ptp(points, axis=1).all():
        raise Refusal("gp_basis needs coordinates that vary")
    if k ** len(points) > MAX_BASIS_FUNCTIONS:
        raise Refusal(f"this makes {k ** len(points):,.0f} functions, and {MAX_BASIS_FUNCTIONS:,} is the most")
    fitted = np.column_stack([points.min(axis=1), points.max(axis=1)])
    edges = edges_of(points, boundary)
    orders = 1 + np.indices((int(k),) * len(points)).reshape(len(points), -1)
    return Box(fitted, edges, math.pi * orders / np.diff(edges))


def _outside(points: Array, ends: Array) -> Array:
    return np.asarray(((points < ends[:, :1]) | (points > ends[:, 1:])).any(axis=0))


def _gp_basis(learnt: tuple[Array, ...], x: Array, y: Array, *_settings: Array) -> Array:
    box, points = Box(*learnt), basis_points(x, y)
    require_room(x.size, box.frequencies.shape[1])
    if _outside(points, box.edges).any():
        region = " by ".join(f"{low:g} to {high:g}" for low, high in box.edges)
        raise Refusal(f"some points lie outside this basis, which covers {region}. Fit with a larger boundary")
    return box.basis(points)


DISTANCE = Function(
    "distance",
    (Argument("x", core="n"), *(Argument(name, core="n", scalar_fills=True, default=0) for name in "yz")),
    "the Euclidean distance between each pair of points",
    _distance,
    core="nn",
)

GP_BASIS = Function(
    "gp_basis",
    (
        Argument("x"),
        Argument("y", default=0),
        Argument("k", Domain("a whole number from 2 up", 2, integer=True), default=20, setting=True),
        Argument("boundary", Domain("above 1", 1, open=True), default=1.5, setting=True),
    ),
    "a basis for an approximate Gaussian process: k functions along each coordinate, over `boundary` times its range",
    _gp_basis,
    core="k",
    batches=True,
    plain=True,
    learn=partial(_learn_box, _around_middle),
    extrapolates=lambda learnt, x, y, *_: _outside(basis_points(x, y), Box(*learnt).fitted),
)
HSGP_BASIS = GP_BASIS._replace(
    name="hsgp_basis",
    arguments=(*GP_BASIS.arguments[:3], Argument("boundary", POSITIVE, ("c",), default=1.25, setting=True)),
    meaning="the same as brms lays it out: `boundary` (its `c`) times the range, or times 1, to each side of the mean",
    learn=partial(_learn_box, _around_mean),
)

KERNELS = (
    DISTANCE,
    *(_covariance(name, kernel) for name, kernel in COVARIANCES.items()),
    GP_BASIS,
    HSGP_BASIS,
    # These need what the basis learnt, so model/binding/spectra.py spells them out once the data is bound.
    *(
        Function(
            name,
            (Argument("B", core="nk"), *_hyperparameters(kernel)),
            f"the prior sds of the weights of a gp_basis, for cov_{kernel.name}",
            stan="",
            core="k",
        )
        for name, kernel in BASIS_SDS.items()
    ),
)
