"""Running the chosen method, or drawing from the prior. The sampler is imported only by the fits that use it."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from bcm.engines.threads import one_blas_thread
from bcm.errors import InputError
from bcm.inference.grid_method import grid, require_few_scalars
from bcm.inference.laplace import laplace, optimize, require_joint_mode
from bcm.inference.multilevel.nesting.choosing import form_to_nest
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import MAX_DRAW_CELLS, Settings
from bcm.inference.starts import require_known_starts
from bcm.inference.target import open_target
from bcm.model.binding.draft import Skipped
from bcm.model.binding.spectra import basis_cautions
from bcm.model.evaluation.blow_ups import solvable_draws
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.systems import solutions_in
from bcm.model.problem import Problem
from bcm.model.queries.components import by_name
from bcm.rewrites import Rewritten, rewrite

if TYPE_CHECKING:
    from bcm.model.multilevel.form import Form

PRIOR_DRAWS = 4000  # as many as Stan's four chains of 1,000


def first_rewriting(problem: Problem, settings: Settings) -> Rewritten:
    """The model that a fit would start with, refused if the method cannot take it."""
    bound, method = problem.bound, settings.method
    _require_usable(problem, settings)
    if method == "sample" or form_to_nest(bound, settings):
        from bcm.inference.sampling.centring import with_starts

        return rewrite(bound, "sample", settings.literal, with_starts(bound.model, settings))
    rewritten = rewrite(bound, method, settings.literal)
    if method == "grid":
        require_few_scalars(rewritten.bound)
    else:
        attempt = rewritten.outcomes["integrating out"]
        reason = attempt.reason if isinstance(attempt, Skipped) else "it is not a Gaussian effect in a Gaussian mean"
        require_joint_mode(bound, rewritten.bound, method, reason)
    return rewritten


def as_run(problem: Problem, settings: Settings) -> Problem:
    """With the solvers that a fit would start with."""
    if not solutions_in(problem.model):
        return problem
    from bcm.inference.solvers import suitable_solvers, with_solvers

    return problem._replace(bound=with_solvers(problem.bound, suitable_solvers(problem.bound, settings)))


@one_blas_thread()
def run_method(problem: Problem, settings: Settings) -> Fit:
    if solutions_in(problem.model):
        from bcm.inference.solvers import fit_with_solvers

        _require_usable(problem, settings)
        fit = fit_with_solvers(problem, settings, lambda suited: _run(Fit(suited, settings, {})))
    else:
        fit = _run(Fit(problem, settings, {}))
    if problem.model.hidden:
        from bcm.inference.labels import switching_labels

        fit = replace(fit.with_hidden_drawn(), cautions=(*switching_labels(problem.bound, fit.draws), *fit.cautions))
    said = (*fit.cautions, *basis_cautions(problem.bound, fit.draws)), fit.doubts
    cautions, doubts = (tuple(by_name(problem.bound, text) for text in texts) for texts in said)
    return replace(fit, cautions=cautions, doubts=doubts)


def _run(blank: Fit) -> Fit:
    problem, settings = blank.problem, blank.settings
    if settings.method == "sample":
        _require_usable(problem, settings)
        from bcm.inference.choosing import sample

        return sample(blank, lambda: first_rewriting(problem, settings))
    if form := form_to_nest(problem.bound, settings):
        return _nested(blank, form)
    rewritten = first_rewriting(problem, settings)
    with open_target(rewritten, settings.engine, problem.bound) as target:
        fit = {"laplace": laplace, "optimize": optimize, "grid": grid}[settings.method](target, blank)
    is_on_a_bound = settings.method == "laplace" and not fit.moments
    if is_on_a_bound and (form := form_to_nest(problem.bound, settings, has_failed=True)):
        return _nested(blank, form)
    draws = rewritten.recover(fit.draws, generator(settings.seed, "recover"))
    history = tuple(rewritten.applied())
    return replace(fit, draws=draws, program=target.code, engine=target.session.version, history=history)


def _nested(blank: Fit, form: "Form") -> Fit:
    from bcm.inference.choosing import with_program
    from bcm.inference.multilevel.nesting.fitting import nested_fit

    rewritten = first_rewriting(blank.problem, blank.settings)
    return with_program(nested_fit(blank, form), rewritten)


def draw_prior(problem: Problem, settings: Settings) -> Fit:
    count = settings.draws or PRIOR_DRAWS
    _require_room(problem, count)
    draws, cautions = solvable_draws(problem.bound, generator(settings.seed, "prior"), count)
    return Fit(problem, settings, draws, cautions=cautions, is_prior=True)


def _require_usable(problem: Problem, settings: Settings) -> None:
    require_known_starts(problem.bound, settings.init)
    _require_room(problem, settings.chain_count * settings.draws_per_chain)


def _require_room(problem: Problem, draws: int) -> None:
    bound = problem.bound
    size = Coordinates(bound).size - sum(math.prod(bound.shape(each.dims)) for each in bound.model.hidden)
    if size * draws > MAX_DRAW_CELLS:
        message = f"{draws:,} draws of {size:,} parameters are more than the limit of {MAX_DRAW_CELLS:,} numbers"
        raise InputError(message, "ask for fewer with --draws.")
