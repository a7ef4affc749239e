"""Draws of the whole posterior: the outer unknowns by importance resampling, and the inner ones given each."""

from typing import NamedTuple

import numpy as np

from bcm.errors import BcmError
from bcm.inference.correction import GOOD_EFFICIENCY, LEAST_EFFICIENCY
from bcm.inference.multilevel.nesting.inner import ROUGH_TOLERANCE, settled
from bcm.inference.multilevel.nesting.proposal import Proposal
from bcm.inference.multilevel.nesting.search import Peak
from bcm.inference.multilevel.nesting.skewed import SkewedLevels
from bcm.numerics.arrays import Array
from bcm.numerics.weights import effective_size, efficiency, log_mean, normalised, resampled

_WORK = 6e6
"""A chosen budget for one round, in passes over a cell: about a fifth of a second."""
_FEWEST_POINTS, _MOST_POINTS = 150, 2000
"""Effective ones. Chosen: the error of a scale's mean is then under 0.09 sds, and 0.02."""
_POINTS_PER_UNKNOWN = 12
"""Chosen: a proposal's covariance needs more points for more unknowns."""
_MOST_PILOTS = 3
_SPARE = 1.2
"""Chosen: inner draws are made while the sum of the weights is still an estimate."""


class Drawn(NamedTuple):
    points: Array
    inner: Array
    tried: int
    effective: float
    """How many independent draws the outer points are worth."""
    heaviest: float
    """The greatest weight."""
    lost: float
    """The share of points near the mode at which there was no curve."""
    poor: list[str]
    """The effects that are too skewed to be put right."""


class Pilot(NamedTuple):
    proposal: Proposal
    efficiency: float
    level: float
    """The log of the mean weight."""


def piloted(peak: Peak, rng: np.random.Generator) -> Pilot:
    inner, layout = peak.inner, peak.inner.layout

    def log_density(points: Array) -> Array:
        values = np.full(len(points), -np.inf)
        for places, each, done in settled(layout, points, inner.state, ROUGH_TOLERANCE):
            values[places[done]] = each.log_density[done]
        return values

    proposal = Proposal.around(inner.points[0], peak.root, log_density)
    size = max(_affordable(peak) // 3, _POINTS_PER_UNKNOWN * layout.size)
    for _ in range(_MOST_PILOTS):
        scores, points, log_proposal = proposal.draw(size, rng)
        log_weights = log_density(points) - log_proposal
        if effective_size(log_weights) <= layout.size / 2:  # too few to say where to move it
            break
        proposal = proposal.adapted(scores, log_weights)
        if efficiency(log_weights) > GOOD_EFFICIENCY:
            break
    return Pilot(proposal, efficiency(log_weights), log_mean(log_weights)[0])


def _affordable(peak: Peak) -> int:
    """How many effective points to aim at."""
    layout = peak.inner.layout
    rows = len(layout.form.offset) * (1 if layout.form.likelihood.is_gaussian else 3 * peak.inner.state.order)
    return int(np.clip(_WORK / (layout.plan.work + rows), _FEWEST_POINTS, _MOST_POINTS))


def draw(peak: Peak, pilot: Pilot, count: int, rng: np.random.Generator) -> Drawn:
    """A point's inner draws are made at once, while its factor is there."""
    (proposal, _, level), size = pilot, int(_affordable(peak) / max(pilot.efficiency, LEAST_EFFICIENCY))
    scores, points, log_proposal = proposal.draw(size, rng)
    log_weights, made = np.full(len(points), -np.inf), dict[int, Array]()
    skewed = SkewedLevels(peak, points)
    for places, inner, done in settled(peak.inner.layout, points, peak.inner.state, ROUGH_TOLERANCE):
        log_weights[places[done]] = inner.log_density[done] - log_proposal[places[done]]
        wanted = np.ceil(_SPARE * count * np.minimum(np.exp(log_weights[places] - level) / size, 0.05)).astype(int)
        wanted = np.where(done, np.maximum(wanted, 1), 0)
        owners, turns = np.nonzero(np.arange(wanted.max()) < wanted[:, None])
        draws = inner.draws(wanted.max(), rng)[owners, :, turns]
        skewed.correct(inner, places, owners, draws, rng)
        made |= dict(zip(places[done], np.split(draws, np.cumsum(wanted[done])[:-1]), strict=True))
    if not np.isfinite(log_weights).any():
        raise BcmError("the nested approximation failed at every likely scale", "use --method sample.")
    poor = [name for term in skewed.poor_terms(normalised(log_weights)) for name in term.names]
    log_weights += skewed.tilts(normalised(log_weights)).sum(axis=0)
    weights, effective = normalised(log_weights), float(effective_size(log_weights))
    chosen = resampled(weights, count, rng.random())
    repeat = np.arange(count) - np.searchsorted(chosen, chosen)
    order = rng.permutation(count)
    draws = np.array([made[at][k % len(made[at])] for at, k in zip(chosen[order], repeat[order], strict=True)])
    is_near = (np.abs(scores) < 3).all(axis=0)
    lost = float(np.mean([at not in made for at in np.flatnonzero(is_near)]))
    return Drawn(points[chosen[order]], draws, len(points), effective, weights.max(), lost, poor)
