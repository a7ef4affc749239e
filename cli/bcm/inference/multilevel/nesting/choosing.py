"""Which models `laplace` and `optimize` fit by the nested approximation."""

from contextlib import suppress
from typing import TYPE_CHECKING

from bcm.inference.laplace import MAX_COORDINATES
from bcm.inference.settings import Settings
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.expressions import ROWS
from bcm.model.integration.loadings import Unsuited
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.rewrites import rewrite

if TYPE_CHECKING:
    from bcm.model.multilevel.form import Form

_FEW_EFFECTS, _FEW_CROSSED, _FEW_ROWS = 400, 50, 2000
"""Measured: within these, a fit through Stan takes about a second. Crossed ones are outside the largest index."""


def form_to_nest(bound: Bound, settings: Settings, has_failed: bool = False) -> "Form | None":
    """If the model has no joint mode to use, and Stan cannot integrate its effects out cheaply, or `has_failed` to."""
    if settings.method not in ("laplace", "optimize") or settings.literal or _has_joint_mode(bound):
        return None
    from bcm.model.multilevel.recognition import multilevel_form

    with suppress(Unsuited):
        form = multilevel_form(bound)  # which leaves missing outcomes out
        if form.terms and not _has_joint_mode(form.bound) and (has_failed or not _is_integrated_cheaply(form)):
            return form
    return None


def _has_joint_mode(bound: Bound) -> bool:
    return not effects_without_a_mode(bound.model) and Coordinates(bound).size <= MAX_COORDINATES


def _is_integrated_cheaply(form: "Form") -> bool:
    sizes = sorted(term.levels * term.values.shape[1] for term in form.terms)
    has_few = sum(sizes) <= _FEW_EFFECTS and sum(sizes[:-1]) <= _FEW_CROSSED and form.bound.size(ROWS) <= _FEW_ROWS
    if not (form.likelihood.factor.distribution.is_normal and (has_few or all(t.is_smooth for t in form.terms))):
        return False
    return not effects_without_a_mode(rewrite(form.bound, "laplace").bound.model)
