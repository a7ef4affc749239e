"""The mode of the outer unknowns' marginal density, and its curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.errors import BcmError
from bcm.inference.multilevel.nesting.inner import Inner, State, settled
from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.start import at_inner_mode, with_enough_nodes
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised

_MOST_ROUNDS, _MOST_STEPS, _MOST_HALVINGS = 8, 30, 12  # chosen budgets
_LONGEST_STEP = 1.5
"""In units, which for a scale is a factor of 4.5. Chosen: the sites of one point are a fair start for the next."""
_DIFFERENCE = 0.02  # in units; chosen to be well above the error that the sites' tolerance leaves in a gradient
_LEAST_BEND = 1e-8
_NEAR_ENOUGH = 0.02
"""A gain that is left 0.2 sds from the mode, for where the error of quadrature stops the search."""


class Peak(NamedTuple):
    inner: Inner
    """At the mode."""
    root: Array
    """Of the covariance."""
    is_reached: bool

    @property
    def log_mass(self) -> float:
        """By the normal curve there, up to a constant."""
        return float(self.inner.log_density[0] + np.linalg.slogdet(self.root)[1])

    def holds(self, point: Array) -> bool:
        """Whether it is within the bulk of that curve."""
        return bool(np.abs(np.linalg.solve(self.root, (point - self.inner.points)[0])).max() < 3)


class Search:
    """Quasi-Newton steps, between Hessians from differences of the gradient.

    `units` are steps of moderate length, and the search ends where it promises a gain of less than `tolerance`.
    `dropped` is taken off the density.
    """

    def __init__(
        self, layout: Layout, units: Array, tolerance: float, dropped: Callable[[Array], Array] | None = None
    ) -> None:
        self.layout, self.units, self.tolerance = layout, units, tolerance
        self.dropped = dropped or (lambda points: np.zeros(len(points)))

    def reached(self, point: Array) -> Peak:
        if peak := self.climb(point):
            return peak
        hint = "give each coefficient a proper prior, or use --method sample."
        raise BcmError("the nested approximation found no normal curve for the effects and coefficients", hint)

    def climb(self, point: Array) -> Peak | None:
        """None if there is no curve at the start."""
        inner, bend = self._at(point, at_inner_mode(self.layout, point)), np.eye(self.layout.size)
        if not inner:
            return None
        for _ in range(_MOST_ROUNDS):
            if (state := with_enough_nodes(inner)).order != inner.state.order:
                inner = self._at(inner.points, state) or inner
            slope = self._slopes(inner)[0]
            if not np.isfinite(measured := self._bend(inner, slope)).all():
                break
            bend, is_concave = _made_positive(measured)
            gain = slope @ np.linalg.solve(bend, slope) / 2
            if gain < self.tolerance or (higher := self._steps(inner, slope, bend)) is inner:
                return Peak(inner, self._root(bend), is_concave and gain < _NEAR_ENOUGH)
            inner = higher
        return Peak(inner, self._root(bend), False)

    def _steps(self, inner: Inner, slope: Array, bend: Array) -> Inner:
        for _ in range(_MOST_STEPS):
            step = np.linalg.solve(bend, slope)
            if step @ slope < self.tolerance:
                break
            step *= min(1, _LONGEST_STEP / np.abs(step).max())
            trials = (self._at(inner.points + self.units * step / 3**k, inner.state) for k in range(_MOST_HALVINGS))
            height = self._height(inner)
            if not (higher := next((each for each in trials if each and self._height(each) > height), None)):
                break
            step, after = (higher.points - inner.points)[0] / self.units, self._slopes(higher)[0]
            inner, fall, slope = higher, slope - after, after
            if fall @ step > 0:  # Broyden, Fletcher, Goldfarb and Shanno
                along = bend @ step
                bend = bend + np.outer(fall, fall) / (fall @ step) - np.outer(along, along) / (along @ step)
        return inner

    def _at(self, point: Array, state: State) -> Inner | None:
        return next((inner for _, inner, _ in settled(self.layout, point, state, self._site_tolerance)), None)

    @property
    def _site_tolerance(self) -> float:
        return min(self.tolerance / 100, 1e-6)

    def _height(self, inner: Inner) -> float:
        return float((inner.log_density - self.dropped(inner.points))[0])

    def _slopes(self, inner: Inner) -> Array:
        return inner.gradient(self.dropped) * self.units

    def _bend(self, inner: Inner, slope: Array) -> Array:
        slopes, points = np.full((len(slope), len(slope)), np.nan), inner.points + _DIFFERENCE * np.diag(self.units)
        for places, near, done in settled(self.layout, points, inner.state, self._site_tolerance):
            slopes[places[done]] = self._slopes(near)[done]
        return symmetrised(slope - slopes) / _DIFFERENCE

    def _root(self, bend: Array) -> Array:
        """Each column lies as near as can be to its own coordinate, along which a skew is likeliest."""
        covariance = np.linalg.inv(bend)
        sds = np.sqrt(np.diag(covariance))
        values, vectors = np.linalg.eigh(covariance / sds / sds[:, None])
        return (self.units * sds)[:, None] * (vectors * np.sqrt(np.abs(values))) @ vectors.T


def _made_positive(bend: Array) -> tuple[Array, bool]:
    """And whether it was."""
    values, vectors = np.linalg.eigh(bend)
    return (vectors * np.maximum(np.abs(values), _LEAST_BEND)) @ vectors.T, bool((values > 0).all())
