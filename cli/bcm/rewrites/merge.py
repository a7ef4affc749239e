"""Merging rows whose inputs are all equal.

Binomial and Poisson counts are added up. In any other family the outcome must be equal too, and the
row is counted several times, since a sum of overdispersed counts has another distribution. So must its censoring
and truncation be. Rows that a condition leaves out are dropped.
"""

from dataclasses import replace

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.checker.formula import formula
from bcm.model.distributions import counts
from bcm.model.distributions.rewritten import BINOMIAL_LOGIT_ROWS
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import ROWS, Codes, Computed, Dim, Expr, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Factor
from bcm.model.graph.notation import written
from bcm.model.queries.dependence import mixes_rows
from bcm.numerics.arrays import Array
from bcm.numerics.grouping import equal_rows
from bcm.numerics.special import log_choose, log_gamma
from bcm.rewrites.likelihoods import Replacement, constant_factor, each_likelihood, row_weights

FEWEST_ROWS = 100
"""Chosen: fewer are fitted at once anyway."""
_MOST_LEFT_WHEN_ADDED = 0.8
"""Chosen: the saving that is worth a less readable program."""
_MOST_LEFT_WHEN_WEIGHTED = 0.25
"""Weighted rows are summed in a loop, which costs several times as much a row."""
_BINOMIALS = {
    counts.BERNOULLI.name: counts.BINOMIAL,
    counts.BINOMIAL.name: counts.BINOMIAL,
    counts.BERNOULLI_LOGIT.name: counts.BINOMIAL_LOGIT,
    counts.BINOMIAL_LOGIT.name: counts.BINOMIAL_LOGIT,
    counts.BERNOULLI_PROBIT.name: counts.BINOMIAL_PROBIT,
    counts.BINOMIAL_PROBIT.name: counts.BINOMIAL_PROBIT,
    counts.BERNOULLI_CLOGLOG.name: counts.BINOMIAL_CLOGLOG,
    counts.BINOMIAL_CLOGLOG.name: counts.BINOMIAL_CLOGLOG,
}
_POISSONS = {counts.POISSON.name: "n * rate", counts.POISSON_LOG.name: "rate + log(n)"}


def merge_equal_rows(bound: Bound) -> Applied | Skipped:
    return each_likelihood(bound, _merge, takes_weights=True, takes_any=True)


def _merge(draft: Draft, factor: Factor) -> Replacement | Skipped:
    bound, distribution = draft.bound, factor.distribution
    counted = np.flatnonzero(np.broadcast_to(bound.holds(factor.where), bound.size(ROWS)))
    if (count := len(counted)) < FEWEST_ROWS:
        return Skipped("there are too few rows to gain anything")
    values, weights = bound.value(factor.value)[counted], row_weights(bound, factor)[counted]
    is_binomial = distribution.name in _BINOMIALS
    has_trials = is_binomial and len(factor.arguments) == 2
    trials = np.broadcast_to(bound.value(factor.arguments[0]) if has_trials else 1.0, bound.size(ROWS))[counted]
    adds_up = (is_binomial or distribution.name in _POISSONS) and max(values.sum(), trials.sum()) < 2**31
    adds_up &= factor._replace(where=None).is_plain
    factor = factor._replace(where=None, weight=None)
    inputs = _row_data(bound.model, factor.arguments[-1:] if adds_up else factor.expressions)
    if inputs is None:
        return Skipped("its rows have parameters of their own, or depend on each other")
    most = count * (_MOST_LEFT_WHEN_ADDED if adds_up else _MOST_LEFT_WHEN_WEIGHTED)
    if (groups := equal_rows([bound.value(expr)[counted] for expr in inputs], count, most)) is None:
        return Skipped("too few rows are equal")
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    rows = draft.add_dim("distinct", len(first), factor.span)
    mover = _Mover(draft, rows, counted[first])
    times = computed(factor, "times", (rows,), np.bincount(groups, weights), "how many rows each stands for")
    summary = f"{count:,} rows become {len(first):,}"
    if not adds_up:
        return [factor.mapped(mover.moved)._replace(weight=times, comment="equal rows are merged")], summary
    name, rate, sums = factor.shown, mover.moved(factor.arguments[-1]), np.bincount(groups, values)
    merged = factor._replace(value=computed(factor, name, (rows,), sums, "summed"), comment="equal rows are added up")
    if is_binomial:
        all_trials = np.bincount(groups, trials)
        arguments = (computed(factor, "trials", (rows,), all_trials), rate)
        binomial = _BINOMIALS[distribution.name]
        if binomial is counts.BINOMIAL_LOGIT and rate.dims:
            binomial = BINOMIAL_LOGIT_ROWS
        merged = merged._replace(distribution=binomial, arguments=arguments)
        constant = (log_choose(trials, values).sum() if has_trials else 0) - log_choose(all_trials, sums).sum()
    else:
        merged = merged._replace(arguments=(formula(_POISSONS[distribution.name], n=times, rate=rate),))
        constant = (log_gamma(sums + 1) - sums * np.log(sizes)).sum() - log_gamma(values + 1).sum()
    return [merged, constant_factor(factor, constant)], summary


def _row_data(model: Model, roots: tuple[Expr, ...]) -> list[Expr] | None:
    """The data that the expressions read row by row, or None if a row depends on more than that."""
    reached = list(model.reach(roots, stop=lambda expr: expr.is_data))
    has_own = any(ROWS in model.nodes[name].dims for name in model.parameters_of(*roots))
    if has_own or any(mixes_rows(expr) for expr in reached if not expr.is_data):
        return None
    return [expr for expr in reached if expr.is_data and ROWS in expr.dims]


class _Mover:
    """Restates expressions over the distinct rows."""

    def __init__(self, draft: Draft, rows: Dim, first: Array) -> None:
        self.draft, self.rows, self.first = draft, rows, first
        self.copies: dict[object, Expr] = {}

    def moved(self, expr: Expr) -> Expr:
        if ROWS not in expr.dims:
            return expr
        key = expr.name if isinstance(expr, Ref) else (written(expr), expr.among) if isinstance(expr, Codes) else expr
        if key not in self.copies:
            self.copies[key] = self._copy(expr)
        return self.copies[key]

    def _copy(self, expr: Expr) -> Expr:
        dims = (self.rows, *expr.dims[1:])
        if expr.is_data and not isinstance(expr, Codes):
            values = self.draft.bound.value(expr)[self.first]
            return Computed(expr.span, dims, written(expr), values, kind=expr.kind)
        if isinstance(expr, Ref):
            node = self.draft.nodes[expr.name]
            assert isinstance(node, Deterministic)
            return self.draft.named(node.shown, self.moved(node.expr))
        return replace(expr, dims=dims, operands=tuple(map(self.moved, expr.operands)))
