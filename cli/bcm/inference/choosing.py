"""`sample`: by the block sampler where that is the faster, and otherwise, or if it falls short, by NUTS."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bcm.inference.posterior import Fit, generator
from bcm.inference.starts import chain_starts
from bcm.inference.target import CHECKED_POINTS, open_target
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS
from bcm.model.integration.loadings import Unsuited
from bcm.model.queries.hierarchy import can_be_noncentred, scaled_by_hand
from bcm.rewrites import Rewritten

if TYPE_CHECKING:
    from bcm.model.multilevel.form import Form

_FEWEST_ROWS = 1000
"""Measured: on fewer distinct rows, NUTS is as fast for a regression without effects."""
_FEWEST_ROWS_OF_ONE_FACTOR, _FEW_LEVELS, _FEW_COMPONENTS = 200, 10, 2
"""Measured: on fewer distinct rows NUTS gives more effective draws in the same time, unless the levels are few or the
components many."""
_SWEEPS_FOR_A_PRODUCT, _LEAST_PATIENCE = 15, 1500
"""Measured: a run of NUTS takes about as long as so many sweeps, for each effect in each distinct row."""


def sample(blank: Fit, rewriting: Callable[[], Rewritten]) -> Fit:
    """`rewriting` gives the model that NUTS would start with."""
    history: tuple[str, ...] = ()
    if not blank.settings.asks_for_nuts and _may_gain(blank.bound):
        from bcm.inference.multilevel.sampling.chains import FellShort
        from bcm.inference.multilevel.sampling.fitting import sample_in_blocks
        from bcm.model.multilevel.recognition import multilevel_form

        try:
            form = multilevel_form(blank.bound)
            if _gains(form):
                return with_program(sample_in_blocks(blank, form, _patience(form)), rewriting())
        except Unsuited:
            pass
        except FellShort as reason:
            history = (f"NUTS took over from the block sampler, since {reason}",)
    from bcm.inference.sampling import sampler

    fit = sampler.sample(blank)
    return replace(fit, history=(*history, *fit.history))


def _may_gain(bound: Bound) -> bool:
    """Which saves plain regressions the search for a multilevel form."""
    model = bound.model
    has_rows = any(ROWS in factor.dims for factor in model.likelihoods)
    is_large = has_rows and bound.size(ROWS) >= _FEWEST_ROWS and not model.likelihoods[0].distribution.gaussian
    return is_large or (has_rows and bool(can_be_noncentred(model) or scaled_by_hand(model)))


def _gains(form: "Form") -> bool:
    """Stan has sufficient statistics for a Gaussian regression, and integrates out a lone smooth."""
    if form.likelihood.is_gaussian:
        return len(form.terms) > 1 or not all(term.is_smooth for term in form.terms)
    match form.terms:
        case []:
            return len(form.offset) >= _FEWEST_ROWS
        case [term] if not term.is_smooth and term.levels > _FEW_LEVELS and term.values.shape[1] <= _FEW_COMPONENTS:
            return len(form.offset) >= _FEWEST_ROWS_OF_ONE_FACTOR
    return True


def _patience(form: "Form") -> int:
    """The sweeps that cost as much as NUTS would, so that trying them first at most doubles the time."""
    products = len(form.offset) * max(1, sum(term.values.shape[1] for term in form.terms))
    return max(_LEAST_PATIENCE, _SWEEPS_FOR_A_PRODUCT * products)


def with_program(fit: Fit, rewritten: Rewritten) -> Fit:
    """The Stan program did not run, but is the fit's record of the model, and so is checked as ever."""
    with open_target(rewritten, fit.settings.engine, fit.bound) as target, np.errstate(all="ignore"):
        target.check_density(chain_starts(target, CHECKED_POINTS, {}, generator(fit.settings.seed, "check")).T)
    return replace(fit, program=target.code, engine=target.session.version)
