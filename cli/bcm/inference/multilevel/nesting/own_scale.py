"""The mode of all but the effects on the parameters' own scale, which is what `optimize` and R's quap give."""

from collections.abc import Collection

import numpy as np

from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.search import Peak, Search
from bcm.inference.posterior import Moments
from bcm.model.evaluation.elements import element_names
from bcm.numerics.arrays import Array

_TOLERANCE = 1e-6
"""Of the log density, which leaves the mode within 0.002 sds."""
_LEVEL = 30
"""An sd, in the search's units. Chosen: the density is level there, on its way to a bound or for want of data."""
_NUDGE = 1e-4  # in sds, for the slopes of the parameters' transforms


def own_scale_peak(rough: Peak, with_jacobian: Collection[str] = ()) -> tuple[Peak, list[str]]:
    """From the mode of the hyperparameters. Also gives the parameters along which the density is level."""
    old, near = rough.inner.layout, rough.inner
    form, units = old.form, np.ones(len(old.held))
    layout, kept = Layout(form, held=np.ones_like(old.held)), form.hyper.coordinates.mask(with_jacobian)
    units[~old.held] = 5 * near.tilted_priors.sd[0]
    units = np.concatenate([np.ones(form.hyper.size), units])

    def dropped(points: Array) -> Array:
        hyper = np.where(kept, 0, layout.hyper(points))  # where the Jacobian is then a constant
        return form.hyper.coordinates.constrain(hyper.T)[1] + layout.held_values(points)[1].sum(axis=1)

    start = layout.points(near.hyper, old.coefficients(near.points, near.coefficients))
    peak = Search(layout, units, _TOLERANCE, dropped).reached(start)
    return peak, np.array(layout.names)[np.linalg.norm(peak.root, axis=1) > _LEVEL * units].tolist()


def quadratic_moments(rough: Peak) -> Moments | None:
    """Of the normal curve there, unless the mode is on a bound. Correlations stay on the unconstrained scale."""
    layout = rough.inner.layout
    form, standard = layout.form, layout.form.standard.model
    structured = [each.name for each in form.hyper.coordinates.parameters if each.structure]
    peak, level = own_scale_peak(rough, with_jacobian=structured)
    left_out = {*structured, *(name for term in form.terms for name in term.names)}
    names = [p.name for p in form.bound.model.parameters if not standard.parameters_of(standard.ref(p.name)) & left_out]
    if level or not (peak.is_reached and names):
        return None
    points = peak.inner.points + np.vstack([0 * peak.root[0], _NUDGE * peak.root.T])
    draws = peak.inner.layout.named(points, peak.inner.mean.repeat(len(points), axis=0), None)
    values = np.vstack([draws[name].reshape(-1, len(points)) for name in names])
    root, elements = (values[:, 1:] - values[:, :1]) / _NUDGE, (element_names(form.bound, name) for name in names)
    return Moments([each for own in elements for each in own], values[:, 0], root @ root.T, gives_intervals=False)
