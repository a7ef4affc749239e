"""Choosing Stan's solver for each system, and its tolerances, from how the system behaves where the posterior is."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bcm.engines.interface import EngineRefusal
from bcm.errors import listing
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import Settings
from bcm.inference.starts import prior_points, with_init
from bcm.inference.target import SOLVER_SLACK, Disagreement, TargetDensity, open_target
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.blow_ups import is_solvable, require_solved
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.solving import Solved, solve
from bcm.model.graph.editor import changed
from bcm.model.graph.expressions import Expr, Ref
from bcm.model.graph.systems import Solution, Solver, solutions_in
from bcm.model.problem import Problem
from bcm.numerics.arrays import Array
from bcm.rewrites import rewrite

Solvers = Mapping[tuple[str, ...], Solver]
"""By the states of each system."""

_PRIOR_DRAWS, _CLIMBS, _ROUNDS, _TESTED_DRAWS = 100, 3, 8, 200  # chosen budgets
_LOOSEST = 1e-4
"""Chosen: it takes half the time of Stan's default. Newton steps to a mode need that default's smoothness."""
_TIGHTEST = 1e-10
"""Beyond it the error of bcm's own solver is the greater."""
_FAINTEST = 1e-10  # chosen: the share of its peak down to which a state that is used keeps its digits


def fit_with_solvers(problem: Problem, settings: Settings, run: Callable[[Problem], Fit]) -> Fit:
    """Runs again, more carefully, if the draws show that the choice was wrong."""
    solvers = suitable_solvers(problem.bound, settings)
    while True:
        try:
            fit = run(problem._replace(bound=with_solvers(problem.bound, solvers)))
        except Disagreement:
            if solvers == (solvers := _tightened(solvers, 100)):
                raise _too_sensitive(problem.bound) from None
            continue
        # Where Stan's solver gives up, the sampler sees a wall and reports a divergence.
        if not np.any(fit.sampler.get("divergent", False)) or solvers == (solvers := _stiffened(fit, solvers)):
            return replace(fit, problem=problem, history=(*map(_described, solvers.items()), *fit.history))


def suitable_solvers(bound: Bound, settings: Settings) -> Solvers:
    """Climbs from the best of some prior draws, until the solvers suit the place that is reached."""
    form, rng = rewrite(bound, "sample").bound, generator(settings.seed, "solvers")
    coordinates = Coordinates(form)
    points = with_init(coordinates, prior_points(coordinates, rng, _PRIOR_DRAWS), settings.init)
    heights = coordinates.log_density(points.T)
    if not np.isfinite(heights).any():
        draws = coordinates.constrain(points.T)[0]
        if not is_solvable(form, draws).any():
            require_solved(Evaluator(form, draws), solutions_in(form.model))
    points = points[np.argsort(-heights)[:_CLIMBS]]
    first = Solver(relative=_LOOSEST) if settings.method == "sample" else Solver()
    solvers = _suited(
        coordinates, points, {each.states: first._replace(absolute=0) for each in solutions_in(form.model)}
    )
    with suppress(EngineRefusal):  # the fit will say so, or go to the other engine
        for _ in range(_ROUNDS):
            with open_target(rewrite(with_solvers(bound, solvers), "sample"), "embedded") as target:
                stops = np.array([target.session.optimize(point) for point in points])
                points = stops[[np.argmax(target.session.gradients(stops)[0])]]
                is_exact = target.disagreement(_around(target, points[0], rng).T) < SOLVER_SLACK / 10
            suited = _suited(coordinates, points, solvers)
            if solvers == (solvers := suited if is_exact or suited != solvers else _tightened(suited, 10)):
                break
    return solvers


def with_solvers(bound: Bound, solvers: Solvers) -> Bound:
    def chosen(expr: Expr) -> Expr | None:
        return replace(expr, solver=solvers.get(expr.states, expr.solver)) if isinstance(expr, Solution) else None

    return bound.with_model(changed(bound.model, chosen))


def _solved(bound: Bound, draws: Draws) -> dict[Solution, Solved]:
    evaluate = Evaluator(bound, draws)
    return {each: solve(each, list(map(evaluate, each.operands))) for each in solutions_in(bound.model)}


def _suited(coordinates: Coordinates, points: Array, earlier: Solvers) -> Solvers:
    """The absolute tolerance follows the states' own units, which may be moles or molecules."""
    model, solvers = coordinates.bound.model, {}
    used = {expr.name for expr in model.reach(model.inputs) if isinstance(expr, Ref)}
    for solution, solved in _solved(coordinates.bound, coordinates.constrain(points.T)[0]).items():
        faintest = []
        for state, sizes in zip(solution.states, np.abs(solved.states[..., 0]).T, strict=True):
            if len(sizes := sizes[sizes > 0]):
                faintest.append(max(sizes.min(), _FAINTEST * sizes.max()) if state in used else sizes.max() / 100)
        old = earlier[solution.states]
        absolute = old.relative * 10 ** float(np.floor(np.log10(min(faintest, default=1.0))))
        is_near = 1e-3 < old.absolute / absolute < 11  # chosen, so that the choice settles
        solvers[solution.states] = Solver(solved.is_stiff, old.relative, old.absolute if is_near else absolute)
    return solvers


def _around(target: TargetDensity, point: Array, rng: np.random.Generator) -> Array:
    """The point, and a few that are about as far from it as draws would be."""
    trials = point + np.geomspace(1, 1e-8, 40)[:, None] * rng.standard_normal((40, len(point)))  # any width
    heights = target.session.gradients(np.vstack([point, trials]))[0]
    return np.vstack([point, trials[heights[1:] > heights[0] - 10 - len(point)]])


def _tightened(solvers: Solvers, times: int) -> Solvers:
    return {
        states: old._replace(relative=old.relative / times, absolute=old.absolute / times)
        if old.relative > 2 * _TIGHTEST
        else old
        for states, old in solvers.items()
    }


def _stiffened(fit: Fit, solvers: Solvers) -> Solvers:
    some = {name: draws[..., :: 1 + fit.draw_count // _TESTED_DRAWS] for name, draws in fit.draws.items()}
    stiff = {solution.states for solution, solved in _solved(fit.bound, some).items() if solved.is_stiff}
    return {states: old._replace(is_stiff=old.is_stiff or states in stiff) for states, old in solvers.items()}


def _described(choice: tuple[tuple[str, ...], Solver]) -> str:
    states, solver = choice
    method = "the stiff solver (BDF)" if solver.is_stiff else "Runge-Kutta"
    return (
        f"solving for {listing(states)} by {method}, to {solver.relative:.0e} relative, {solver.absolute:.0e} absolute"
    )


def _too_sensitive(bound: Bound) -> SpecError:
    solution = solutions_in(bound.model)[0]
    message = f"Stan's solver and bcm's own disagree on {listing(solution.states)}, even at the tightest tolerance"
    return SpecError(message, solution.span, "a chaotic system does that. Fit a shorter span of time.")
