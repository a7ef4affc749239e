"""Metropolis steps for the levels that no normal curve describes, such as one whose outcomes are all 0.

Given the rest, a term's levels are independent, and each depends on its own rows alone. So all of them step at once
toward their exact conditional posterior, in every draw, and the other levels' rows cost nothing.

The steps also show the curve's error in the scales' density. By Fisher's identity, its slope in the log of the scale
of effects k is the mean of their `squares`, the sum of u_k (P u)_k for the prior's precision P, less their number.
"""

from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.nesting.inner import ROUGH_TOLERANCE, Inner, scale_slopes, settled
from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.search import Peak
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array
from bcm.numerics.sparse_cholesky import inverse_roots
from bcm.numerics.sparse_pattern import Block, Pattern, summing

_ROUNDS, _STEPS = (0.25, 0.45, 0.7, 1.1), 2
"""The skewness above which a level takes part in each round, and the steps of one. Measured: more gain nothing."""
_FREEDOM = 4  # chosen: on its open side, a level has the wider tail of its prior
_CHUNK_CELLS, _FEWEST_AT_ONCE = 2**17, 16  # chosen: rows times draws stay near the processor's cache
_END = 1.6  # of an 89% interval, in sds
_MOST_LEFT = 0.4
"""Of a level's skewness. Chosen: by Cornish and Fisher's expansion, its interval is then a tenth of an sd off."""
_MOST_SHIFT = 0.2
"""Of a scale, in sds. Measured: with more, a correction of the first order can leave an end a third of an sd off."""


class SkewedLevels:
    """Corrects the inner draws at some outer `points`, and then those points' weights."""

    def __init__(self, peak: Peak, points: Array) -> None:
        layout = peak.inner.layout
        self.terms, self.hyper = layout.form.terms, layout.hyper(points)
        self.skews = [_skews(peak, term) for term in range(len(self.terms))]
        chosen = ((term, skews > least) for least in _ROUNDS for term, skews in enumerate(self.skews))
        self.rounds = [_Round(layout, term, is_chosen) for term, is_chosen in chosen if is_chosen.any()]
        """A term's first has all the levels of its later ones."""
        self.count, self.moved = 0, [np.zeros(len(skews)) for skews in self.skews]
        self.gains = [np.zeros((len(points), term.values.shape[1])) for term in self.terms]
        """What the steps add at each point to the mean squares of each term's effects."""

    def correct(self, inner: Inner, places: Array, owners: Array, draws: Array, rng: np.random.Generator) -> None:
        """In place. `draws` are rows, each from its owner among the curves, which are at `places` among the points."""
        self.count += len(owners)
        if not self.rounds:
            return
        step = max(_FEWEST_AT_ONCE, _CHUNK_CELLS // max(len(each.rows) for each in self.rounds))
        for part in (slice(first, first + step) for first in range(0, len(owners), step)):
            own, columns, traces = owners[part], draws[part].T.copy(), dict[int, _Trace]()
            for each in self.rounds:
                traces[each.term] = each.move(inner, own, columns, traces.get(each.term), rng)
            draws[part] = columns.T
            for term, trace in traces.items():
                self.moved[term] += trace.moved.sum(axis=1)
                np.add.at(self.gains[term], places[own], (trace.gains.sum(axis=0) / np.bincount(owners)[own]).T)

    def tilts(self, weights: Array) -> Array:
        """What each term adds to the points' log weights. Each has a mean of 0."""
        tilts, used = np.zeros((len(self.terms), len(weights))), weights > 0
        for at in {each.term for each in self.rounds}:
            log_scales = np.log(np.linalg.norm(self.terms[at].root(self.hyper[used]), axis=2))
            slopes = weights @ self.gains[at]
            noise = weights**2 @ (self.gains[at] - slopes) ** 2  # their variance, which few draws make large
            shrunk = np.nan_to_num(slopes**3 / (slopes**2 + noise))
            tilts[at, used] = (log_scales - weights[used] @ log_scales) @ shrunk
        return tilts

    def poor_terms(self, weights: Array) -> list[Term]:
        """Those with a skewed level that is left as it was in too many draws, or whose scales move too far."""
        each = zip(self.terms, self.skews, self.moved, np.sqrt(self.tilts(weights) ** 2 @ weights), strict=True)
        return [
            term
            for term, skews, moved, shift in each
            if np.max(skews * (1 - moved / self.count)) > _MOST_LEFT or shift > _MOST_SHIFT
        ]


class _Trace(NamedTuple):
    """What the steps so far have done to a term, as (level, draw) or (level, effect, draw)."""

    moved: Array
    twins: Array
    """The scores of chains that get the same proposals, but keep to the curve."""
    gains: Array
    """In squares, over the twins. They mostly move together, so the difference has little noise."""


class _Round:
    """Independence steps for some levels of a term, from Student's t around the curve's own conditional."""

    def __init__(self, layout: Layout, term: int, is_chosen: Array) -> None:
        pattern, self.term = layout.pattern, term
        block = pattern.blocks[at := pattern.places[term]]
        self.shape = block.levels, block.width
        self.rows = np.flatnonzero(is_chosen[block.codes])
        self.levels, codes = np.unique(block.codes[self.rows], return_inverse=True)
        self.columns = block.columns(self.levels) + pattern.starts[at]
        self.own = Pattern([Block(codes, len(self.levels), block.values[self.rows])])
        self.design, self.by_level = pattern.design[self.rows], summing(codes, len(self.levels))
        self.likelihood = layout.form.likelihood.at_rows(self.rows)

    def move(self, inner: Inner, owners: Array, draws: Array, trace: _Trace | None, rng: np.random.Generator) -> _Trace:
        """Changes `draws`, as (unknown, draw). Under the curve, a level's `scores` are standard normal."""
        sites, prior = inner.state.rows, np.moveaxis(inner.precisions[self.term][0], 0, -1)
        precision = self.own.crossed(sites.bend[:, self.rows])[0, 0] + prior
        inverse, precision, prior = (each.take(owners, -1) for each in (inverse_roots(precision), precision, prior))
        pull, bend, offset = (each[:, self.rows].T.take(owners, -1) for each in (*sites, inner.offset))
        rows, effects = self.likelihood.given(inner.hyper[owners]), draws[self.columns]
        rest = offset + self.design @ draws - self._by_row(effects)
        centre = _times(inverse, (self.own.design.T @ (pull - bend * rest)).reshape(effects.shape))

        def of(scores: Array) -> Array:
            return _times(inverse.swapaxes(1, 2), centre + scores)

        def squares(values: Array) -> Array:
            return values * np.einsum("kmd,jmd->jkd", prior, values)

        def exact(values: Array) -> Array:
            return self.by_level @ rows.log_terms((rest + self._by_row(values)).T).T - squares(values).sum(axis=1) / 2

        scores = _times(inverse, _times(precision, effects)) - centre
        twins, moved = trace.twins[self.levels] if trace else scores, np.zeros_like(scores[:, 0], bool)
        current, of_twins = exact(effects) - _log_densities(scores)[1], np.subtract(*_log_densities(twins))
        for _ in range(_STEPS):
            scores = rng.standard_normal(effects.shape)
            scores /= np.sqrt(rng.chisquare(_FREEDOM, moved.shape) / _FREEDOM)[:, None]
            (normal, proposal), slack = _log_densities(scores), rng.standard_exponential(moved.shape)
            proposed, normal = exact(values := of(scores)) - proposal, normal - proposal
            moved |= (taken := proposed + slack > current)
            effects, current = np.where(taken[:, None], values, effects), np.where(taken, proposed, current)
            taken = normal + slack > of_twins
            twins, of_twins = np.where(taken[:, None], scores, twins), np.where(taken, normal, of_twins)
        draws[self.columns], shape = effects, (*self.shape, len(owners))
        trace = trace or _Trace(np.zeros(shape[::2], bool), np.zeros(shape), np.zeros(shape))
        trace.moved[self.levels] |= moved
        trace.twins[self.levels], trace.gains[self.levels] = twins, squares(effects) - squares(of(twins))
        return trace

    def _by_row(self, effects: Array) -> Array:
        return self.own.design @ effects.reshape(-1, effects.shape[-1])


def _log_densities(scores: Array) -> tuple[Array, Array]:
    """Under the curve, and under the proposal."""
    squares = np.einsum("jkd,jkd->jd", scores, scores)
    return -squares / 2, -(_FREEDOM + scores.shape[1]) / 2 * np.log(1 + squares / _FREEDOM)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("jkmd,jmd->jkd", matrices, vectors)


def _skews(peak: Peak, at: int) -> Array:
    """Of a term's levels. A row adds its third cumulant, as far as the level's effects are what it varies by."""
    form, pattern = peak.inner.layout.form, peak.inner.layout.pattern
    block = pattern.blocks[place := pattern.places[at]]
    if form.likelihood.is_gaussian or form.terms[at].is_smooth:
        return np.zeros(block.levels)
    inner = _widest(peak, at)
    rows, covariances = inner.tilted_rows, inner.factor.covariances[place, place][..., 0]
    own = np.einsum("ik,ikm,im->i", block.values, covariances[block.codes], block.values)
    return np.bincount(block.codes, np.abs(rows.third_cumulants()[0]) * np.fmin(own / rows.sd[0] ** 2, 1) ** 1.5)


def _widest(peak: Peak, at: int) -> Inner:
    """The curve where the intervals of a term's scales end, since its levels' skew grows with them."""
    inner, layout = peak.inner, peak.inner.layout
    wider = -scale_slopes(layout.form.terms[at], inner.points, 0 * inner.precisions[at][0], 1) @ peak.root
    point = inner.points + _END * wider @ peak.root.T / (np.linalg.norm(wider) or 1)
    return next((each for _, each, _ in settled(layout, point, inner.state, ROUGH_TOLERANCE)), inner)
