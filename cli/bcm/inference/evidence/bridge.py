"""Bridge sampling from posterior draws (Meng and Wong 1996), whose terms are bounded whatever the tails."""

import math

import numpy as np

from bcm.inference.evidence.integrand import Evidence, Integrand, evenly_weighted, rarely_inside
from bcm.inference.evidence.warp import Warp
from bcm.inference.posterior import Fit
from bcm.inference.sampling.centring import pinned_by_data
from bcm.inference.sampling.convergence import convergence
from bcm.inference.standardising import with_standardised
from bcm.model.binding.draft import Applied
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.numerics.arrays import Array
from bcm.numerics.weights import log_mean
from bcm.rewrites import Rewritten
from bcm.rewrites.noncentre import noncentre

METHOD = "bridge sampling"
_PROPOSALS_PER_DRAW = 4  # this and the next two are chosen budgets
_BATCH = 8192
_MOST_SCALES = 12
_LEAST_OVERLAP = 0.005  # chosen: about 10 of the 2,000 default draws that meet the proposal


def bridge_sample(centred: Integrand, fit: Fit, rng: np.random.Generator) -> Evidence:
    """The first half of each chain shapes the proposal, and the second half meets it."""
    bound, inside, integrand = centred.rewritten.bound, centred.inside, centred
    pinned = pinned_by_data(bound, fit.draws, can_be_noncentred(bound.model))
    if isinstance(standardised := noncentre(bound, pinned), Applied):
        integrand = Integrand(Rewritten(standardised.bound, {}), None)
    points = integrand.points(with_standardised(bound, integrand.rewritten.bound.model, fit.draws))
    if not (np.isfinite(points).all() and points.std(axis=1).all()):
        return Evidence(math.nan, math.inf, METHOD, (*fit.doubts, "the draws are stuck, or lie on a bound"))
    halves = np.array_split(points.reshape(len(points), fit.chain_count, -1), 2, axis=2)
    shaping, meeting = (half.reshape(len(points), -1) for half in halves)
    proposal = Warp(shaping, _is_scale(integrand))

    def log_ratios(points: Array) -> Array:
        return integrand.log_density(points) - proposal.log_density(points)

    batches = math.ceil(_PROPOSALS_PER_DRAW * meeting.shape[1] / _BATCH)
    proposed = np.concatenate([log_ratios(proposal.draw(_BATCH, rng)) for _ in range(batches)])
    log, error, overlap = _bridge(log_ratios(meeting).reshape(fit.chain_count, -1), proposed)
    doubts = fit.doubts
    if not overlap > _LEAST_OVERLAP:
        doubts += ("the bridge's proposal hardly overlaps the posterior, so the stated error is too small",)
    if inside:
        within = inside(fit.draws).astype(float)
        log += math.log(max(within.mean(), 1 / len(within)))
        error = math.hypot(error, _error_of_chains(within.reshape(fit.chain_count, -1)))
        doubts += rarely_inside(int(within.sum()))
    return Evidence(log, error, METHOD, doubts, lambda: evenly_weighted(fit))


def _bridge(posterior: Array, proposed: Array) -> tuple[float, float, float]:
    """From log(p / q) at each kind of draw: log Z, its error (Frühwirth-Schnatter 2004), and how far p and q meet."""
    effective = np.nan_to_num(convergence(posterior[None])[0][0], nan=posterior.size)
    log_odds = math.log(min(effective, posterior.size) / len(proposed))
    log = float(np.median(posterior))
    for _ in range(1000):  # the limit of R's bridgesampling
        # These are s1 p / (s1 p + s2 q Z) at the proposal's draws, and its complement at the posterior's.
        upper = -np.logaddexp(0, log - proposed - log_odds)
        lower = -np.logaddexp(0, posterior + log_odds - log)
        (numerator, error), denominator = log_mean(upper), log_mean(lower.ravel())[0]
        step = numerator - denominator - log_odds
        if not abs(step) > 1e-9 or not math.isfinite(step):  # chosen: far below any Monte Carlo error
            break
        log += step
    return log, math.hypot(error, _error_of_chains(np.exp(lower - lower.max()))), math.exp(denominator)


def _error_of_chains(terms: Array) -> float:
    """The relative error of the mean of (chain, draw) terms."""
    if not np.ptp(terms):
        return 0.0 if terms.any() else math.inf
    effective = np.nan_to_num(convergence(terms[None])[0][0], nan=1)
    within = terms.var() / min(effective, terms.size)
    # Chains that differ in how often they visit a tail show it in their means, and not always in the ESS.
    between = terms.mean(axis=1).var(ddof=1) / len(terms) if len(terms) > 1 else 0.0
    return math.sqrt(max(within, between)) / float(terms.mean())


def _is_scale(integrand: Integrand) -> Array:
    """The few bounded coordinates, those of small parameters first. Scales are among them."""
    coordinates, chosen = integrand.coordinates, np.zeros(integrand.size, dtype=bool)
    places = [coordinates.slices[p.name] for p in coordinates.parameters if not p.is_free]
    for place in sorted(places, key=lambda place: place.stop - place.start):
        chosen[place] = chosen.sum() + place.stop - place.start <= _MOST_SCALES
    return chosen
