"""A paper's paragraph of methods, which says only what the fit itself records."""

from collections.abc import Iterator, Sequence

import numpy as np

from bcm.analysis.checks.censoring import censoring_signs
from bcm.analysis.panels.responses import observed_values, weights_by_row
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import counted, listing
from bcm.inference.posterior import Fit
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Expr, Previous, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Factor, Parameter
from bcm.model.graph.notation import written
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.model.queries.series import lags_of
from bcm.output.report import references as works
from bcm.output.report.mathematics import LINKS
from bcm.output.report.plain_words import algorithm, measured
from bcm.output.report.statements import joint_members, stated_bounds

_MOST_LISTED, _LONGEST_ARGUMENTS = 15, 40
"""Chosen, in items and in letters: more belong in the model's own section."""


class Methods:
    def __init__(self, fit: Fit, interval: Interval, version: str, scores: Sequence[Result]) -> None:
        """`version` is bcm's own, with its name. `scores` are the tables of leave-one-out scores that were made."""
        self.fit, self.bound, self.model = fit, fit.problem.unimputed, fit.problem.unimputed.model
        self._cited: set[works.Work] = set()
        sentences = [*self._likelihoods(), *self._priors(), *self._computation(version), *self._diagnostics()]
        if fit.draw_count > 1:
            sentences.append(f"Estimates are posterior means with {interval} credible intervals.")
        if scores:
            sentences.append(
                "Predictions were assessed by leave-one-out cross-validation, with Pareto-smoothed importance "
                f"sampling{self._cite(works.LEAVE_ONE_OUT)}."
            )
        if unreliable := sum(int(table.columns["n_bad_k"].sum()) for table in scores):
            sentences.append(f"Its Pareto k was too high to rely on for {counted(unreliable, 'observation')}.")
        sentences += [f"The fit is not to be trusted: {doubt}." for doubt in fit.doubts]
        sentences += [f"A check of the fit gave this caution: {caution}." for caution in fit.cautions]
        self.paragraph, self.references = " ".join(sentences), sorted(work.entry for work in self._cited)

    def _cite(self, *cited: works.Work) -> str:
        self._cited.update(cited)
        return f" ({'; '.join(work.cited for work in cited)})" * bool(cited)

    def _likelihoods(self) -> Iterator[str]:
        for name in dict.fromkeys(line.shown for line in self.model.likelihoods):
            lines = [line for line in self.model.likelihoods if line.shown == name]
            families = listing(list(dict.fromkeys(_family_words(self.bound, line) for line in lines)))
            extras = [f"a {link} link for {target}" for target, link in _links(self.model, lines).items()]
            extras += ["truncation"] * any(line.lower or line.upper for line in lines)
            extras += [f"weights {written(line.weight)}" for line in lines if line.weight]
            count = _observations(self.bound, outcome_lines(self.model, name))
            details = f", with {listing(extras)}" * bool(extras)
            yield f"The outcome {name} ({count}) was modelled as {families}{details}."
        pooled = {*(prior.name for prior in pooled_priors(self.model)), *scaled_by_hand(self.model)}
        dims = (dim for each in self.model.parameters if each.name in pooled for dim in each.dims)
        if groups := [f"{d.name} ({self.bound.size(d):,} levels)" for d in dict.fromkeys(dims) if d.kind == "levels"]:
            yield f"Effects were partially pooled over {listing(groups, _MOST_LISTED)}."
        if lagged := list(dict.fromkeys(written(lag.operands[0]) for lag in lags_of(self.model))):
            yield f"Each step in time depended on earlier values of {listing(lagged, _MOST_LISTED)}."
        if hidden := [each.shown for each in self.model.hidden]:
            yield f"The unobserved categories of {listing(hidden, _MOST_LISTED)} were summed out."
        if self.model.filters and (left := (self.bound.table.row_count or 0) - self.bound.size(ROWS)) > 0:
            yield f"Of the table's rows, {left:,} {'was' if left == 1 else 'were'} left out."
        if self.fit.bound.before_imputing:
            yield "Missing values were imputed within the model."

    def _priors(self) -> Iterator[str]:
        alike: dict[str, list[str]] = {}
        for prior in self.model.priors.values():
            words = _prior_words(self.bound, prior)
            if prior.distribution.variate.domain.structure in ("corr_matrix", "cholesky_factor_corr"):
                words += self._cite(works.LKJ) if prior.distribution.proper else ""
            alike.setdefault(words, []).extend(_members(self.model, prior))
        listed = [f"{words} for {listing(names, _MOST_LISTED)}" for words, names in alike.items()]
        more = f"; and {len(listed) - _MOST_LISTED} more, as the model states them" * (len(listed) > _MOST_LISTED)
        yield f"The priors were {'; '.join(listed[:_MOST_LISTED])}{more}."

    def _computation(self, version: str) -> Iterator[str]:
        used = algorithm(self.fit)
        yield f"The model was fitted with {version}, by {used.name}{self._cite(*used.works)}."
        if self.fit.settings.method == "sample":
            chains = counted(self.fit.chain_count, "chain")
            yield f"After warm-up, {counted(self.fit.draw_count, 'draw')} from {chains} were kept."
        elif self.fit.draw_count > 1:
            yield f"Predictions rest on {counted(self.fit.draw_count, 'draw')}."

    def _diagnostics(self) -> Iterator[str]:
        if known := measured(self.fit):
            bulk, tail, rhat = np.array(list(known.values())).T
            yield (
                f"The largest rank-normalised R-hat was {rhat.max():.3f}, and the smallest effective sample sizes were "
                f"{bulk.min():,.0f} in the bulk and {tail.min():,.0f} in the tails{self._cite(works.RHAT)}."
            )
        if "divergent" in self.fit.sampler:
            count = int(self.fit.sampler["divergent"].sum())
            yield f"{counted(count, 'transition')} diverged." if count else "No transition diverged."


def _arguments(bound: Bound, line: Factor) -> str:
    """A constant is given as its value, since a paper's reader has no spec to look it up in."""

    def words(expr: Expr) -> str:
        own = expr.operands[0] if isinstance(expr, Broadcast) else expr
        return f"{float(bound.value(own)):.6g}" if own.is_data and not own.dims else written(own)

    return ", ".join(words(expr) for expr in line.arguments if not isinstance(expr, Previous))


def _family_words(bound: Bound, line: Factor) -> str:
    if cases := line.distribution.cases:
        return f"a mixture of {listing([case.title for case in cases])} components"
    arguments = _arguments(bound, line)
    return line.distribution.title + f"({arguments})" * (len(arguments) <= _LONGEST_ARGUMENTS)


def _observations(bound: Bound, lines: list[Factor]) -> str:
    values = observed_values(bound, lines)
    assert values is not None
    is_seen, censored = ~np.isnan(values), np.count_nonzero(censoring_signs(bound, lines))
    is_vector_by_row = lines[0].distribution.variate.core and lines[0].dims
    count = int(is_seen.any(axis=1).sum() if is_vector_by_row else is_seen.sum())
    if (weights := weights_by_row(bound, lines)) is not None:
        return f"{counted(count, 'row')}, whose weights add up to {weights[is_seen.any(axis=1)].sum():,.6g}"
    return counted(count, "observation") + f", {censored:,} of them censored" * bool(censored)


def _links(model: Model, lines: list[Factor]) -> dict[str, str]:
    """For each linear model that has one."""
    reached = model.reach([expr for line in lines for expr in line.arguments], lambda expr: expr.is_data)
    nodes = (model.nodes[expr.name] for expr in reached if isinstance(expr, Ref) and ROWS in expr.dims)
    return {
        node.shown: LINKS[node.expr.function.name]
        for node in nodes
        if isinstance(node, Deterministic) and isinstance(node.expr, Apply) and node.expr.function.name in LINKS
    }


def _prior_words(bound: Bound, prior: Factor) -> str:
    model, arguments = bound.model, _arguments(bound, prior)
    is_flat = not (prior.distribution.proper or arguments)
    words = "flat" if is_flat else f"{prior.distribution.title}({arguments})"
    lower, upper = stated_bounds(model, prior)
    ends = [f"{side} {written(end)}" for side, end in (("above", lower), ("below", upper)) if end]
    node = model.nodes[prior.name]
    ends += ["in increasing order"] * (isinstance(node, Parameter) and node.is_ordered)
    return words + f", kept {' and '.join(ends)}," * bool(ends)


def _members(model: Model, prior: Factor) -> list[str]:
    return [member.shown for member in joint_members(model, prior)] or [prior.shown]
