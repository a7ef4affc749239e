"""The distinct local maxima that the optimiser has reached so far."""

import numpy as np

from bcm.inference.modes.newton import Mode, Objective, climb
from bcm.inference.modes.spikes import can_collapse, is_spike, spiking_scales
from bcm.inference.target import TargetDensity
from bcm.numerics.arrays import Array

_MOST_PEAKS = 40  # a chosen budget
_SAME_PEAK_IN_SDS = 0.5  # chosen: two normal curves have a valley only when 2 apart
_LEAST_DIP = 0.01  # of log density: chosen to be above rounding, and far below what holds a chain
_ON_THE_WAY = np.array([0.003, 0.03, 0.13, 0.29, 0.47, 0.66, 0.83, 0.95])[:, None]
"""Uneven, so that the peaks of a periodic density cannot hide the valleys between them."""
_HOPELESS_DEPTH, _DEPTH_PER_COORDINATE = 25, 3
"""No width makes up for so much less height: it would take 20 times the sd in every direction."""
_STEPS_ON_A_RIDGE = 12  # a chosen budget: from where L-BFGS stops near a mode, Newton needs a few


class Peaks:
    def __init__(self, target: TargetDensity, has_ridges: bool = False, is_concave: bool = False) -> None:
        """Non-centred effects make curved ridges, along which their product with the scale stays the same."""
        self.target, self.objective, self.has_ridges = target, Objective(target), has_ridges
        self.is_concave = is_concave
        self.modes: list[Mode] = []
        """Highest first."""
        self.is_rugged = False
        """Whether a second has been seen, however low."""
        self._may_spike = bool(spiking_scales(target.written)) or can_collapse(target.written)

    @property
    def has_no_mode(self) -> bool:
        """Every climb so far has run up a spike, of which one stands in for a mode."""
        return bool(self._may_spike and self.modes and is_spike(self.modes[0]))

    @property
    def contenders(self) -> list[Mode]:
        """Those that are high enough to matter: within a chosen 160,000-fold."""
        return [mode for mode in self.modes if mode.log_density >= self.modes[0].log_density - 12]

    def reach_from(self, starts: Array) -> None:
        if len(starts):
            self.add(np.array([self.target.session.optimize(start) for start in starts]))

    def unexplained(self, starts: Array) -> Array:
        """Those with a valley between them and the known modes. Looking for one costs far less than a climb."""
        heights = self.target.session.gradients(starts)[0]
        return starts[[not self._leads_to_known(*each) for each in zip(starts, heights, strict=True)]]

    def add(self, stops: Array, finish_all: bool = False) -> None:
        """Takes where L-BFGS stopped. In awkward units that is far below the mode, which `finish_all` allows for."""
        heights = self.target.session.gradients(stops)[0]
        depth = _HOPELESS_DEPTH + _DEPTH_PER_COORDINATE * stops.shape[1]
        for rank in np.argsort(-heights)[: np.isfinite(heights).sum()]:
            if self.is_concave and self.modes and self.modes[0].is_sound:
                return
            stop, height = stops[rank], heights[rank]
            if self.has_no_mode:
                self._keep(climb(self.objective, stop, None))
                continue
            if self._is_known(stop, height) or (not finish_all and self._leads_to_known(stop, height)):
                continue
            if self.modes and not finish_all and height < self.modes[0].log_density - depth:
                self.is_rugged = True
            elif len(self.modes) < _MOST_PEAKS or height > self.modes[_MOST_PEAKS - 1].log_density:
                self._finish(stop)

    def _finish(self, stop: Array) -> None:
        """Each Newton step costs two gradients for every coordinate, so a climb ends as soon as its end is plain."""

        def is_futile(point: Array, height: float, steps: int) -> bool:
            return self._is_known(point, height) or (steps >= _STEPS_ON_A_RIDGE and self._may_be_ridge(height))

        reached = climb(self.objective, stop, self.modes[0].curvature.scales if self.modes else None, is_futile)
        if reached.converged or not self._may_be_ridge(reached.log_density):
            self._keep(reached)

    def _may_be_ridge(self, height: float) -> bool:
        """Whether a climb that does not converge at this height has only stalled, and is no sign of another mode."""
        best = self.modes[:1]
        return self.has_ridges and any(mode.is_sound and height < mode.log_density + _LEAST_DIP for mode in best)

    def _keep(self, new: Mode) -> None:
        if self._may_spike and self.modes and is_spike(new):
            return
        if self.has_no_mode:
            self.modes = []
        if self._is_known(new.point, new.log_density) or (self.modes and self._is_rounding(new)):
            return
        # Chosen: in a near tie, the one that converged comes first.
        ranked = sorted([*self.modes, new], key=lambda mode: -mode.log_density + 1e-3 * (not mode.converged))
        at = next(at for at, mode in enumerate(ranked) if mode is new)
        if not any(self._rises(new.point, new.log_density, higher) for higher in _nearest(new.point, ranked[:at])):
            lower = [
                old for old in ranked[at + 1 :] if old.is_sound or not self._rises(old.point, old.log_density, new)
            ]
            self.modes = ranked[: at + 1] + lower
            self.is_rugged |= len(self.modes) > 1

    def _is_rounding(self, new: Mode) -> bool:
        """Far out, as at a correlation of -1, rounding makes peaks in one density that the other does not have."""
        own, best = self.target.coordinates.log_density(np.column_stack([new.point, self.modes[0].point]))
        return bool(np.isfinite(best) and not abs(own - best - new.log_density + self.modes[0].log_density) < 1)

    def _is_known(self, point: Array, height: float) -> bool:
        return any(
            mode.converged
            and height < mode.log_density + _LEAST_DIP
            and mode.curvature.distance(point - mode.point) < _SAME_PEAK_IN_SDS
            for mode in self.modes
        )

    def _leads_to_known(self, point: Array, height: float) -> bool:
        higher = [mode for mode in self.modes if mode.log_density > height - _LEAST_DIP]
        return any(self._rises(point, height, mode) for mode in _nearest(point, higher))

    def _rises(self, point: Array, height: float, mode: Mode) -> bool:
        """Whether there is no valley on the straight way to the mode."""
        between = self.target.session.gradients(point + _ON_THE_WAY * (mode.point - point))[0]
        return bool((between > np.maximum.accumulate([height, *between[:-1]]) - _LEAST_DIP).all())


def _nearest(point: Array, modes: list[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: float(np.sum(((point - mode.point) / mode.curvature.scales) ** 2)))[:2]
