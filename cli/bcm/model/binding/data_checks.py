"""Refusing data that the model cannot take, by column and row, before Stan sees it."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from bcm.errors import InputError, did_you_mean, listing
from bcm.language.source import SpecError
from bcm.model.arguments import NON_NEGATIVE, REAL, Domain, has_structure
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import labels_of, near_identical, number_text
from bcm.model.binding.systems import require_constant_columns, require_likely_start, require_times_in_order
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.filling import FILLED
from bcm.model.functions.summaries import SUBSET
from bcm.model.graph.expressions import ROWS, Apply, Column, Dims, Expr, Ref, is_call, is_summary
from bcm.model.graph.lags import past_masks
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.graph.systems import Solution, solutions_in
from bcm.numerics.arrays import Array
from bcm.tables.saved import SavedTable


def check_data(bound: Bound) -> None:
    model = bound.model
    for node in model.nodes.values():
        if (ref := model.ref(node.name)).is_data and ROWS not in ref.dims[1:]:  # pairs of rows may not be needed
            bound.value(ref)
    check_inputs(bound, [expr for factor in model.factors for expr in factor.expressions[1:]])
    for factor in model.factors:
        check_arguments(bound, factor)
        if factor.observed and factor.value.is_data:
            _check_outcome(bound, factor)
    _check_conditions(bound)
    for solution in solutions_in(model):
        require_constant_columns(bound, solution)
        require_likely_start(bound, solution)
    if model.likelihoods and all(each.hidden for each in model.parameters):
        raise SpecError("the model has no parameter to estimate", model.likelihoods[0].span, "give one a prior.")
    for parameter in model.parameters:
        if parameter.lower and parameter.upper:
            _require_order(bound, parameter.lower, parameter.upper, model.priors[parameter.name])


def check_requirements(bound: Bound) -> None:
    for condition in bound.model.requirements:
        if not (fails := ~(np.abs(bound.value(condition)) > 0)).any():
            continue
        message = f"the spec is written for other data: this does not hold{bound.places(condition.dims, fails)}"
        for column in bound.model.reach([condition], stop=is_summary):
            is_named = isinstance(column, Ref) and column.dims == condition.dims == (ROWS,)
            if is_named and (gaps := is_missing(bound.value(column)) & fails).any():
                raise bound.missing_cells(column, gaps)  # type: ignore[arg-type]
        subject = condition.operands[0] if condition.operands else condition
        if subject.kind != "logical" and subject.dims == condition.dims:
            label = labels_of(bound.value(subject)[fails][:1], bound.spelling(subject))[0]
            message += f", where {subject.span.text} is {repr(label) if subject.kind == 'text' else label}"
        hint = "change the model to suit, and then this line; or write the spec anew from its formula, with bcm new."
        raise SpecError(message, condition.span, "filter those rows out; or " * bool(condition.dims) + hint)


def check_inputs(bound: Bound, roots: list[Expr]) -> None:
    """All the data that the expressions use is there, and finite."""
    for expr in bound.model.reach(roots, stop=lambda expr: expr.is_data or is_call(expr, FILLED.name)):
        if is_call(expr, FILLED.name):
            known = expr.operands[0]
            _require_finite(bound, known, ~is_missing(bound.value(known)))
        elif expr.is_data:
            _require_finite(bound, expr)
        elif isinstance(expr, Solution):
            check_inputs(bound, list(expr.operands))
            require_times_in_order(bound, expr)
        elif isinstance(expr, Apply):
            for argument, operand in zip(expr.function.arguments, expr.operands, strict=True):
                if operand.is_data and argument.domain != REAL:
                    _require_finite(bound, operand)
                    _require_in(bound, operand, argument.domain, f"'{argument.name}' of {expr.function.name}")
                elif argument.domain.integer:
                    raise SpecError(f"'{argument.name}' is a count, so it must be data", operand.span)


def check_arguments(bound: Bound, factor: Factor) -> None:
    distribution = factor.distribution
    for argument, expr in zip(distribution.arguments, factor.arguments, strict=True):
        if expr.is_data:
            _require_in(bound, expr, argument.domain, f"'{argument.name}' of {distribution.name}")
    for lower, upper in (factor.own_limits, (factor.lower, factor.upper)):
        if lower and upper:
            _require_order(bound, lower, upper, factor)


def data_notes(bound: Bound) -> Iterator[str]:
    """Things in the data that are allowed, but are more often slips than not."""
    for dim in bound.model.extents:
        if dim.kind == "levels" and (alike := near_identical(bound.labels(dim))):
            yield f"{listing([repr(level) for level in alike])} are separate levels of {dim.name}. Are they one?"
    if isinstance(bound.table, SavedTable):  # it lacks the rows that a filter left out
        return
    unfiltered = Bound(bound.model, bound.table, {})
    roots = [*bound.model.filters, *bound.model.requirements, *map(bound.model.ref, bound.model.nodes)]
    distinct = cache(lambda column: np.unique(unfiltered.value(column)).tolist())
    for expr in bound.model.reach([*roots, *bound.model.expressions]):
        if is_call(expr, "==", "!=", "%in%") and expr.operands[0].kind == "text":
            wanted, column = sorted(expr.operands, key=lambda e: isinstance(bound.model.definition(e), Column))
            if isinstance(bound.model.definition(column), Column) and wanted.dims != column.dims:
                present = distinct(bound.model.definition(column))
                for label in sorted(set(unfiltered.value(wanted).ravel().tolist()).difference(present)):
                    hint = did_you_mean(label, filter(None, present), "values")
                    yield f"no cell of {written(column)} is '{label}': {hint}"


def _require_finite(bound: Bound, expr: Expr, among: Array | bool = True) -> None:
    if (bad := _is_bad(bound.value(expr)) & among).any() and (bad := bad & with_past(bound, expr)).any():
        raise _blame(bound, expr, bad)


def with_past(bound: Bound, expr: Expr) -> Array:
    """The cells of a value that no lag leaves blank."""
    known = np.ones(bound.shape(expr.dims), bool)
    for mask in past_masks(bound.model.nodes, [expr]):
        known &= np.expand_dims(bound.holds(mask), [at for at, dim in enumerate(expr.dims) if dim not in mask.dims])
    return known


def _blame(bound: Bound, expr: Expr, bad: Array) -> InputError:
    """Follow bad cells back to the column or the operation that they come from."""
    for subset in bound.model.reach([expr], stop=is_summary):
        if isinstance(subset, Apply) and subset.function is SUBSET:
            whole, condition = subset.operands
            for operand, cells in ((condition, True), (whole, bound.value(condition) != 0)):
                if (gaps := is_missing(bound.value(operand)) & cells).any():
                    return _blame(bound, operand, gaps)
    by_row = _any_by_row(bad)
    culprit = expr
    for part in bound.model.reach([expr], stop=lambda part: is_summary(part) or bound.is_given(part)):
        if part.dims[:1] in (expr.dims[:1], ()) and (bound.is_given(part) or not isinstance(part, Ref)):
            values = bound.value(part)
            own = _any_by_row(_is_bad(values))
            if isinstance(part, Column | Ref) and (gaps := own & by_row & _any_by_row(is_missing(values))).any():
                return bound.missing_cells(part, gaps)
            if (own & by_row).any():
                culprit, bad = part, own & by_row if part.dims else own
    source = next((e for e in bound.model.reach(culprit.operands) if isinstance(e, Ref | Column)), None)
    hint = ""
    if source and source.dims == culprit.dims and len(source.dims) == 1 and source.kind != "text":
        hint = f"in the first of these, {written(source)} is {number_text(bound.value(source)[bad][0])}."
    return SpecError(f"{written(culprit)} is not a finite number{bound.places(culprit.dims, bad)}", culprit.span, hint)


def _is_bad(values: Array) -> Array:
    return is_missing(values) if values.dtype.kind == "U" else ~np.isfinite(values)


def _any_by_row(cells: Array) -> Array:
    return np.asarray(cells.any(axis=1)) if cells.ndim == 2 else cells


def _require_in(
    bound: Bound, expr: Expr, domain: Domain, subject: str, among: Array | bool = True, hint: str = ""
) -> None:
    values = bound.value(expr)
    _refuse(bound, expr, ~domain.holds(values) & among, f"{subject} must be {domain.words}", hint)
    if domain.structure in ("simplex", "ordered") and not has_structure(domain, values[..., None]).all():
        hint = "divide them by their sum." if domain.structure == "simplex" else ""
        raise SpecError(f"{subject} must be {domain.words}", expr.span, hint)


def _refuse(bound: Bound, expr: Expr, bad: Array, rule: str, hint: str) -> None:
    if bad.any() and (bad := bad & with_past(bound, expr)).any():
        first = np.broadcast_to(bound.value(expr), bad.shape)[bad][0]
        others = "is" if bad.sum() == 1 else "is not, starting with"
        place = bound.places(expr.dims, bad)
        raise SpecError(f"{rule}, but{place} it {others} {number_text(first)}", expr.span, hint)


def _require_order(bound: Bound, lower: Expr, upper: Expr, factor: Factor) -> None:
    if lower.is_data and upper.is_data:
        gap = bound.value(upper) - bound.value(lower)
        if (gap < 0 if factor.distribution.discrete else gap <= 0).any():
            message = f"no value of '{factor.name}' lies between {written(lower)} and {written(upper)}"
            raise SpecError(message, factor.span, "its bounds come from its distribution, its truncation and its use.")


def _check_outcome(bound: Bound, factor: Factor) -> None:
    distribution, outcome = factor.distribution, factor.value
    values = bound.value(outcome)
    among = _chosen(bound, factor, outcome.dims)
    _require_finite(bound, outcome, among)
    subject = f"under {distribution.name}, '{factor.name}'"
    hint = "filter those rows out, or choose another distribution."
    _require_in(bound, outcome, distribution.variate.domain, subject, among, hint)
    own = factor.own_limits
    for limits, sign, words in (((own[0], factor.lower), -1, "least"), ((own[1], factor.upper), 1, "most")):
        for limit in limits:
            if limit and limit.is_data:
                beyond = (sign * (values - bound.value(limit)) > 0) & among
                _refuse(bound, outcome, beyond, f"{subject} must be at {words} {written(limit)}", hint)
    if factor.weight:
        _require_in(bound, factor.weight, NON_NEGATIVE, "a weight")
        if not bound.value(factor.weight).any():
            raise SpecError("every weight is 0, so nothing is observed", factor.weight.span)
    if factor.within and factor.up_to:
        is_empty = bound.value(factor.up_to) < values + factor.is_strict
        is_empty |= (bound.value(factor.up_to) == values) & (not distribution.discrete)
        if (is_empty := is_empty & bound.holds(factor.within) & among).any():
            message = f"no value lies between '{factor.name}' and its upper end{bound.places(outcome.dims, is_empty)}"
            raise SpecError(message, factor.up_to.span, "the outcome is the lower end. Leave exact values uncensored.")


def _chosen(bound: Bound, factor: Factor, dims: Dims) -> Array:
    chosen = bound.holds(factor.where)
    return chosen.reshape(chosen.shape + (1,) * (len(dims) - chosen.ndim))


def _check_conditions(bound: Bound) -> None:
    """The conditional lines of an outcome take each of its cells exactly once."""
    lines: dict[str, list[Factor]] = {}
    for factor in bound.model.likelihoods:
        if factor.where and factor.dims:
            lines.setdefault(factor.name, []).append(factor)
        if factor.at_least and factor.at_most and (bound.value(factor.at_least) * bound.value(factor.at_most)).any():
            raise SpecError(
                "a value cannot be censored on both sides", factor.at_most.span, "left and right must not both hold."
            )
    for name, factors in lines.items():
        dims, last = factors[0].dims, factors[-1]
        times = np.zeros(bound.shape(dims)) + sum(_chosen(bound, factor, dims) for factor in factors)
        if (times > 1).any():
            raise SpecError(
                f"two conditions on '{name}' both hold{bound.places(dims, times > 1)}",
                last.span,
                "each row may have one line.",
            )
