"""Draws at which a system has no solution. A fit gives them no probability, so they are no part of the prior."""

from collections.abc import Iterable

import numpy as np

from bcm.errors import listing
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.feedback import prior_draws
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.notation import written
from bcm.model.graph.systems import Solution, solutions_in
from bcm.numerics.arrays import Array

_MOST_ROUNDS, _FEWEST_IN_A_ROUND = 30, 20  # chosen budgets


def require_solved(evaluate: Evaluator, roots: Iterable[Expr]) -> None:
    model = evaluate.bound.model
    for expr in model.reach(roots) if solutions_in(model) else ():
        if isinstance(expr, Solution) and (failed := np.isnan(evaluate(expr)).any(axis=1)).any():
            raise _unsolved(expr, evaluate(expr.operands[0])[:, 0], np.asarray(failed))


def solvable_draws(bound: Bound, rng: np.random.Generator, count: int) -> tuple[dict[str, Array], tuple[str, ...]]:
    """From the prior, with a caution if some had to be drawn again."""
    rounds, is_kept = [prior_draws(bound, rng, count)], np.empty(0, dtype=bool)
    if not (solutions := solutions_in(bound.model)):
        return rounds[0], ()
    while (is_kept := np.append(is_kept, is_solvable(bound, rounds[-1]))).sum() < count:
        if len(rounds) == _MOST_ROUNDS or (len(is_kept) > 10 * _FEWEST_IN_A_ROUND and not is_kept.any()):
            draws = {name: np.concatenate([each[name] for each in rounds], axis=-1) for name in rounds[0]}
            require_solved(Evaluator(bound, draws), solutions)
        rounds.append(prior_draws(bound, rng, max(count, _FEWEST_IN_A_ROUND)))
    kept = np.flatnonzero(is_kept)[:count]
    draws = {name: np.concatenate([each[name] for each in rounds], axis=-1)[..., kept] for name in rounds[0]}
    states = listing([state for each in solutions for state in each.states])
    caution = f"in {1 - is_kept.mean():.1%} of the prior, {states} cannot be solved over the rows' times"
    return draws, (f"{caution}. Those draws are left out, as a fit leaves them out",) * (not is_kept.all())


def is_solvable(bound: Bound, draws: Draws) -> Array:
    whole = Evaluator(bound, draws)
    failed = np.zeros(whole.draw_count, dtype=bool)
    for block in whole.blocks((ROWS,)):
        for solution in solutions_in(bound.model):
            failed |= np.isnan(block(solution)).any(axis=(0, 1))
    return ~failed


def _unsolved(solution: Solution, times: Array, failed: Array) -> SpecError:
    """`failed` is as (row, draw)."""
    time = f"{written(solution.operands[0])} = {times[failed.any(axis=1)].min():.4g}"
    share = f", in {failed.any(axis=0).sum():,} of {failed.shape[1]:,} draws" * (failed.shape[1] > 1)
    message = f"the equations of {listing(solution.states)} cannot be solved as far as {time}{share}"
    hint = "a state grows without limit, or a rate is no number. Check the rates, narrow the priors, or stop earlier."
    return SpecError(message, solution.span, hint)
