"""Refusing specs that could be fitted, but are far more likely slips than meant. Saved fits are not held to this."""

from collections.abc import Iterator
from enum import Enum

import numpy as np

from bcm.errors import counted, listing
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.checker.names import folded
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Broadcast, Codes, Column, Dim, Expr, Gather, Ref, is_call, is_summary
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Factor, Parameter
from bcm.model.graph.notation import as_written, written
from bcm.model.queries.linear_form import factors_of, signed_terms, terms_of
from bcm.numerics.arrays import Array

_SHORTEST_WORD = 4
"""Shorter names are symbols: `a` beside a column `A` is the book's own habit."""
_BEYOND_CHANCE = 1e-4
"""Honest data is taken for a repeated measurement at most about this often."""


def refuse_slips(bound: Bound, spec: syntax.Spec) -> None:
    """A line that says more of its left side, as `x[i] ~` and `real:x ~` do, is taken at its word."""
    model = bound.model
    lines = {line.span: line for line in spec.statements if isinstance(line, syntax.Sampling)}
    for factor in model.factors:
        if factor.distribution.has_cutpoints:
            _require_ordered(model, factor.arguments[-1])
        if factor.distribution.outcomes and isinstance(factor.value, Codes):
            _require_every_label(bound, factor, factor.value)
        line = lines[factor.span]
        is_indexed = isinstance(line.target, syntax.Index)
        if factor.observed and not (is_indexed and ROWS in factor.dims):
            _refuse_clash(bound, factor)
            _refuse_repeats(bound, factor)
        elif not (factor.observed or is_indexed or line.declaration):
            _refuse_misspelling(bound, factor)


def _require_every_label(bound: Bound, line: Factor, codes: Codes) -> None:
    """Labels are numbered in their order, so one that the data lacks would give its place to the next."""
    labels, wanted = bound.labels(codes.among), bound.size(line.arguments[-1].dims[-1]) + line.distribution.ordered
    if codes.operands[0].kind == "text" and len(labels) < wanted:
        name = written(codes.operands[0])
        message = f"this line has {wanted} categories, and '{name}' only {len(labels)}: {listing(labels)}"
        raise SpecError(message, line.span, f"name them all in order, with {name} <- factor({name}, levels = c(...)).")


def _require_ordered(model: Model, cutpoints: Expr) -> None:
    """Follows the cutpoints back through indexes, shifts and scalings."""
    along, source = cutpoints.dims[-1], model.definition(cutpoints)
    if isinstance(source, Gather | Broadcast) or signed_terms(source) or is_call(source, "*", "/"):
        varying = [each for each in source.operands if _varies_along(model, each, along)]
        if len(varying) == 1 and varying[0].dims[-1] == along:
            _require_ordered(model, varying[0])
    elif isinstance(source, Ref) and isinstance(node := model.nodes[source.name], Parameter) and not node.structure:
        name = node.shown
        hint = f"declare it, as in ordered[3]:{name}{'[g]' * (len(node.dims) > 1)} ~ ..."
        raise SpecError(f"'{name}' makes the cutpoints, and nothing keeps it in order", node.span, hint)


def _varies_along(model: Model, expr: Expr, dim: Dim) -> bool:
    source = model.definition(expr)
    return dim in (source.operands[0] if isinstance(source, Broadcast) else source).dims


def _columns_in(model: Model, expr: Expr) -> set[str]:
    """Those whose cells it takes as numbers."""
    reached = model.reach([expr], stop=lambda part: isinstance(part, Codes) or is_summary(part))
    return {part.name for part in reached if isinstance(part, Column) and part.dims}


def _refuse_misspelling(bound: Bound, prior: Factor) -> None:
    """A parameter with nearly a column's name, which stands where a column would."""
    model, name = bound.model, prior.name
    derived = [node.name for node in model.nodes.values() if isinstance(node, Data) and ROWS in node.dims]
    alike = [each for each in (*bound.table.names, *derived) if _is_alike(name, each)]
    if not alike:
        return
    used = {expr.name for expr in model.reach(model.expressions) if isinstance(expr, Ref | Column)}
    is_word = len(name) >= _SHORTEST_WORD
    column = next((each for each in alike if each not in used or is_word), None)
    is_modelled = ROWS in prior.dims or (is_word and not prior.dims and bool(model.parameters_of(*prior.inputs)))
    if column and ((is_modelled and column not in used) or _has_a_coefficient(model, name, is_word)):
        explicit = f"{as_written(name)}[i]" if prior.dims else f"real:{as_written(name)}"
        hint = f"if the column is meant, write {as_written(column)} throughout. If not, write {explicit} ~ ..."
        message = f"'{name}' is not in the data, so it would be a parameter, but there is a column '{column}'"
        raise SpecError(message, prior.value.span, hint)


def _is_alike(name: str, column: str) -> bool:
    """But for case, dots and spaces, or in a word for one letter added, dropped, changed or swapped."""
    ours, theirs = (folded(each).replace("_", "") for each in (name, column))
    if name == column or ours == theirs:
        return name != column
    if max(len(ours), len(theirs)) < _SHORTEST_WORD:
        return False
    at = next((at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs)))
    ours, theirs = ours[at:], theirs[at:]
    if ours[:1].isdigit() or theirs[:1].isdigit():  # `beta1` and `beta2` are two things
        return False
    if not at and ours[1:] in (theirs, theirs[1:]):  # as are `rate` and `date`, or `bmass` and `mass`
        return False
    return ours[1:] in (theirs, theirs[1:]) or ours == theirs[1:] or ours == theirs[1::-1] + theirs[2:]


def _has_a_coefficient(model: Model, name: str, is_word: bool) -> bool:
    """Whether a likelihood has a term such as `b * name`: a product of parameters, with no column in it."""
    parameter = model.nodes[name]
    if not isinstance(parameter, Parameter) or parameter.dims:
        return False
    inputs = [expr for factor in model.likelihoods for expr in factor.inputs]
    sums = [expr for expr in model.reach(inputs, stop=lambda expr: expr.is_data) if is_call(expr, "+", "-")]
    for term in [*inputs * is_word, *(operand for each in sums for operand in each.operands)]:
        factors = [each for each in factors_of(model, term) if not each.is_data]
        own = [each for each in factors if model.parameters_of(each) == {name}]
        others = [each for each in factors if each not in own]
        # `sigma * z[g]` is a non-centred effect.
        is_slope = any(not each.dims for each in others) or (others and is_word and not parameter.lower)
        if own and is_slope and not _columns_in(model, term):
            return True
    return False


class _Use(Enum):
    PREDICTOR = "with a coefficient"
    SLOPE = "times another column, with no coefficient"
    PARAMETER = "elsewhere that a parameter would stand"
    UNCLEAR = "in some other way"


def _refuse_clash(bound: Bound, line: Factor) -> None:
    """A prior, whose parameter has the name of a column."""
    model, name = bound.model, line.name
    if line.distribution.discrete or name not in model.nodes or any(ROWS in expr.dims for expr in line.inputs):
        return
    is_beside_parameters = any(other.span == line.span and not other.observed for other in model.factors)
    others = (factor for factor in model.factors if factor is not line)
    uses = {use for factor in others for expr in factor.inputs for use in _Uses(model, line).within(expr)}
    # A line that estimates or imputes something has a purpose of its own, so it takes more to doubt it.
    doubtful = {_Use.SLOPE}
    if all(expr.is_data for expr in line.inputs):
        doubtful |= {_Use.PARAMETER} if is_missing(bound.value(line.value)).any() else {_Use.PARAMETER, _Use.UNCLEAR}
    if is_beside_parameters or uses & doubtful:
        source = "a column of the data" if isinstance(model.definition(model.ref(name)), Column) else "data"
        hint = "if it is meant as a parameter, give it a name that no column has."
        hint += f" If the column is meant, write {as_written(name)}[i] ~ ..." * (ROWS in line.dims)
        raise SpecError(f"'{name}' is {source}, but has a prior and a use like a parameter's", line.value.span, hint)


class _Uses:
    """How an expression uses the column of a line."""

    def __init__(self, model: Model, line: Factor) -> None:
        self.model, self.line, self.columns = model, line, _columns_in(model, line.value)

    def within(self, expr: Expr, has_coefficient: bool = False) -> Iterator[_Use]:
        if not any(map(self._is_it, self.model.reach([expr], is_summary))):
            return
        terms, factors = (list(parts(self.model, expr, self.line.name)) for parts in (terms_of, factors_of))
        if has_coefficient and expr.is_data and _columns_in(self.model, expr) <= self.columns:
            yield _Use.PREDICTOR
        elif len(terms) > 1:
            yield from self._among_terms(terms, has_coefficient)
        elif len(factors) > 1:
            if is_call(quotient := self.model.definition(expr), "/"):  # as in `top * x / (half + x)`
                divisor = list(terms_of(self.model, quotient.operands[1], self.line.name))
                has_other_column = bool(_columns_in(self.model, quotient) - self.columns)
                yield from [_Use.PARAMETER] * (has_other_column and len(divisor) > 1 and any(map(self._is_it, divisor)))
            yield from self._among_factors(factors, has_coefficient)
        elif self._is_it(inner := terms[0]) or (is_call(inner, "^") and self._is_it(inner.operands[1])):
            yield _Use.PARAMETER
        else:
            keeps_coefficient = has_coefficient and not is_call(inner, "exp", "inv_logit")
            for operand in inner.operands:
                yield from [_Use.UNCLEAR] if self._is_it(operand) else self.within(operand, keeps_coefficient)

    def _is_it(self, expr: Expr) -> bool:
        return isinstance(expr, Ref) and expr.name == self.line.name

    def _among_terms(self, terms: list[Expr], has_coefficient: bool) -> Iterator[_Use]:
        """Alone in a sum it is an offset, or else the intercept."""
        alone = _Use.UNCLEAR if has_coefficient or any(map(self._is_intercept, terms)) else _Use.PARAMETER
        for term in terms:
            yield from [alone] if self._is_it(term) else self.within(term, has_coefficient)

    def _prior_of(self, expr: Expr) -> Factor | None:
        source = self.model.definition(expr.operands[0] if isinstance(expr, Gather) else expr)
        return self.model.priors.get(source.name) if isinstance(source, Ref) else None

    def _is_intercept(self, term: Expr) -> bool:
        """Deviations from one, as in `u[g] ~ dnorm(0, s)`, are none."""
        if term.is_data or _columns_in(self.model, term):
            return False
        prior = self._prior_of(term)
        return not (prior and prior.dims and [each.is_data for each in prior.arguments] == [True, False])

    def _is_standard_effect(self, expr: Expr) -> bool:
        prior = self._prior_of(expr)
        return bool(prior and prior.dims and list(map(written, prior.arguments)) == ["0", "1"])

    def _among_factors(self, factors: list[Expr], has_coefficient: bool) -> Iterator[_Use]:
        coefficients = [each for each in factors if not each.is_data]
        is_positive = self.line.lower or self.line.distribution.variate.domain.lower == 0
        if is_positive and coefficients and all(map(self._is_standard_effect, coefficients)):
            yield _Use.PARAMETER  # as the scale of `s * z[g]`
        for each in factors:
            is_weighted = has_coefficient or any(other is not each for other in coefficients)
            if self._is_it(each) and not is_weighted:
                is_slope = any(_columns_in(self.model, other) - self.columns for other in factors)
                yield _Use.SLOPE if is_slope else _Use.UNCLEAR
            else:
                yield from self.within(each, is_weighted)


def _refuse_repeats(bound: Bound, line: Factor) -> None:
    """One measurement for each group, copied into each of the group's rows."""
    model = bound.model
    if line.dims != (ROWS,) or line.distribution.outcomes:
        return
    reached = list(model.reach(line.inputs, stop=lambda expr: expr.is_data))
    indexes = [expr for expr in reached if isinstance(expr, Codes) and expr.dims == (ROWS,)]
    if not indexes or any(ROWS in model.nodes[name].dims for name in model.parameters_of(*line.inputs)):
        return
    own = {expr.name for expr in model.reach(line.expressions) if isinstance(expr, Column)}
    if own >= set(bound.table.names):  # values are copied to stand beside a column that varies, and there is none
        return
    values = bound.value(line.value).reshape(bound.size(ROWS), -1)
    is_known = ~np.isnan(values).any(axis=1)
    rows = np.flatnonzero(is_known & bound.holds(line.where))
    by_row = [expr for expr in reached if expr.is_data and expr.dims[:1] == (ROWS,)]
    for index in indexes:
        pairs = np.unique(np.column_stack([bound.value(index), values])[is_known], axis=0) if line.where else None
        if pairs is not None and len(pairs) > len(np.unique(pairs[:, 0])):  # it varies in the rows of other lines
            continue
        _, first, level = np.unique(bound.value(index)[rows], return_index=True, return_inverse=True)
        leader = rows[first][level]
        repeats = np.count_nonzero(values[rows[rows != leader], 0])  # zeros tie in honest data, as in a control group
        is_copied = all((bound.value(e)[rows] == bound.value(e)[leader]).all() for e in (line.value, *by_row))
        if repeats and is_copied and _chance_of_a_tie(values[rows[first], 0]) ** repeats < _BEYOND_CHANCE:
            name, group = line.value.span.text, written(index)
            message = (
                f"'{line.name}' is the same in all rows of each level of {group}, "
                f"so this line would count {counted(len(first), 'value')} as {len(rows):,} measurements"
            )
            hint = f"for one term for each level, write {name}[{group}] ~ ... "
            raise SpecError(message, line.value.span, hint + f"If each row was measured anew, write {name}[i] ~ ...")


def _chance_of_a_tie(values: Array) -> float:
    """At most, for a second measurement of a level. It is taken to vary by a tenth of the levels' spread or more."""
    distinct, counts = np.unique(values, return_counts=True)
    step = next((10.0**-digits for digits in range(7) if np.allclose(distinct.round(digits), distinct, 0, 1e-12)), 0)
    if len(distinct) < (3 if step == 1 else 2):  # all-or-none groups are common
        return 1.0
    by_rounding = float(10 * step / distinct.std())
    return by_rounding if by_rounding < 0.5 else max(0.5, counts.max() / len(values))
