"""How far the inner curve is from the exact posterior, at the outer mode.

Importance weights over all the effects at once are dominated by one draw. So each level is weighted by its own rows.
"""

import numpy as np

from bcm.inference.multilevel.nesting.inner import ROUGH_TOLERANCE, Inner, precision_of, scale_slopes, settled
from bcm.inference.multilevel.nesting.search import Peak
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array
from bcm.numerics.sparse_pattern import summing
from bcm.numerics.tails import slow_tails

POOR_SHIFT = 0.25
"""In sds. Measured: the end of an interval is then about a third of an sd off."""
_POOR_SKEW = 0.8
"""By Cornish and Fisher's expansion, both ends of an 89% interval are then a fifth of an sd off."""
_MOST_PRIOR_SHARE = 0.5
"""Of a coefficient's precision. Chosen: with more, it takes the shape of a prior that is not normal."""
_CELLS, _CHUNK_CELLS = 5e6, 2**17  # chosen budgets: of rows times draws, and of those at once
_FEWEST_DRAWS, _MOST_DRAWS = 60, 1000
_MOST_BEYOND = 0.01  # a chosen share of the mass


def plateaus(peak: Peak) -> list[str]:
    """The hyperparameters with mass too far out to be proposed, as under dgamma(0.01, 0.01) for a scale.

    So far out the likelihood is level, and the mass is the density over the rate at which the prior falls.
    """
    inner, layout, sds = peak.inner, peak.inner.layout, np.linalg.norm(peak.root, axis=1)
    if not (size := layout.form.hyper.size):
        return []
    axes, steps, rates = slow_tails(layout.form.hyper.log_prior, inner.hyper, sds[:size])
    points, found = inner.points + np.pad(steps, ((0, 0), (0, layout.size - size))), []
    for places, far, done in settled(layout, points, inner.state, ROUGH_TOLERANCE):
        at, heights = places[done], np.exp(far.log_density[done] - inner.log_density)
        found += list(axes[at[heights / rates[at] > _MOST_BEYOND * sds[axes[at]] * np.sqrt(2 * np.pi)]])
    return [layout.names[axis] for axis in found]


def misshapen_coefficients(inner: Inner) -> Array:
    """Which of the inner coefficients a normal curve does not describe.

    To first order, each term adds its third cumulant times the cube of its correlation with the coefficient.
    """
    layout, pattern, priors = inner.layout, inner.layout.pattern, inner.tilted_priors
    sds = priors.sd[0]
    units = np.eye(pattern.size, len(sds), k=len(sds) - pattern.size)
    covariances = inner.factor.solve(units[None])[0] / sds
    skews = priors.third_cumulants()[0] @ (covariances[pattern.slices[-1]] / sds[:, None]) ** 3
    if not layout.form.likelihood.is_gaussian:
        rows = inner.tilted_rows
        correlations = pattern.design @ covariances / np.where(rows.sd > 0, rows.sd, 1).T
        skews += rows.third_cumulants()[0] @ (correlations * correlations * correlations)
    shares = layout.form.coefficients.precision[~layout.held] * sds**2
    return (np.abs(skews) > _POOR_SKEW) | (~layout.is_exact & (shares > _MOST_PRIOR_SHARE))


def shifts_by_term(peak: Peak, rng: np.random.Generator) -> Array:
    """How many sds the exact likelihood would move each term's scales, or the mean of its effects."""
    form = peak.inner.layout.form
    if form.likelihood.is_gaussian:
        return np.zeros(len(form.terms))
    count = int(np.clip(_CELLS / len(form.offset), _FEWEST_DRAWS, _MOST_DRAWS))
    halves = (_totals(peak.inner, count, rng) for _ in range(2))
    return np.array([_shift(peak, *each) for each in zip(form.terms, *halves, strict=True)])


def _shift(peak: Peak, term: Term, first: Array, second: Array) -> float:
    # A ratio's bias is small, but the same in every level, so the jackknife takes it out.
    gain, inner = 2 * _gain(first + second) - (_gain(first) + _gain(second)) / 2, peak.inner
    sums, squares = gain[0, 1:], gain[1:, 1:]
    slopes = scale_slopes(term, inner.points, squares[None], 0)
    covariance = peak.root @ peak.root.T
    of_outer = np.abs(covariance @ slopes[0]) / np.sqrt(np.diag(covariance))
    return max([np.sqrt(sums @ precision_of(term, inner.hyper)[0][0] @ sums / term.levels), *of_outer])


def _gain(totals: Array) -> Array:
    """What weighting adds to the moments, summed over the levels."""
    weighted, plain = (totals / totals[..., :1, :1]).sum(axis=1)
    return weighted - plain


def _totals(inner: Inner, count: int, rng: np.random.Generator) -> list[Array]:
    """For each term and level, the sums of outer products of (1, effects) over draws: with weights, and without."""
    layout, rows = inner.layout, inner.tilted_rows
    blocks = [layout.pattern.blocks[at] for at in layout.pattern.places[:-1]]
    by_level = [summing(block.codes, block.levels) for block in blocks]
    totals = [np.zeros((2, block.levels, block.width + 1, block.width + 1)) for block in blocks]
    step = min(count, max(4, _CHUNK_CELLS // rows.mean.size))
    for _ in range(count // step):
        draws = inner.draws(step, rng)[0].T
        eta = inner.predictor(draws)
        remainders = rows.log_weights(inner.rows.log_terms(eta), eta)
        for total, adding, effects in zip(totals, by_level, layout.effects(draws), strict=True):
            weights = np.exp(np.clip(adding @ remainders.T, -300, 300))
            padded = np.insert(effects, 0, 1, axis=-1).transpose(1, 2, 0)
            total += [(padded * weights[:, None]) @ padded.mT, padded @ padded.mT]
    return totals
