"""A column with its own line has a parameter for its missing cells, whose prior is that line.

The line itself then counts the observed cells alone, and the column is the two merged.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.language.source import SpecError
from bcm.model.arguments import BINARY
from bcm.model.binding.bound import Bound
from bcm.model.binding.data_checks import with_past
from bcm.model.binding.levels import number_in
from bcm.model.checker.formula import formula
from bcm.model.checker.support import add_supports
from bcm.model.distributions.continuous import FLAT
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.filling import FILLED
from bcm.model.graph.building import picked
from bcm.model.graph.editor import Editor, key_for
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Broadcast,
    Codes,
    Computed,
    Dim,
    Expr,
    Origin,
    PerLevel,
    Ref,
    Stack,
    is_call,
    is_summary,
)
from bcm.model.graph.latent import cannot_follow, frozen, frozen_origin, let_vary, require_following
from bcm.model.graph.model import Extent, Model, reference
from bcm.model.graph.nodes import Deterministic, Factor, Node, Parameter
from bcm.model.queries.series import conditioning, read_back
from bcm.numerics.arrays import Array


class Slots(Computed):
    """Each row's place among the imputed cells."""


class Imputed(NamedTuple):
    """An imputed column of a model."""

    name: str
    parameter: str
    known: Expr
    """The column as observed."""
    by_row: Expr
    """The imputed values, spread over the rows."""
    shown: str


def imputed_columns(model: Model) -> list[Imputed]:
    return [
        Imputed(
            node.name, model.parameters_of(node.expr).pop(), node.expr.operands[0], node.expr.operands[1], node.shown
        )
        for node in model.nodes.values()
        if isinstance(node, Deterministic) and isinstance(node.expr, Apply) and node.expr.function is FILLED
    ]


def whole_line(model: Model, factor: Factor) -> Factor:
    """An imputed column's line over all of its cells, as it was written. Any other factor is returned as it is."""
    if not (factor.observed and factor.where and any(each.name == factor.name for each in imputed_columns(model))):
        return factor
    merged = model.ref(factor.name)
    value = replace(factor.value, operands=(merged,)) if isinstance(factor.value, Codes) else merged
    return factor._replace(value=value, where=conditioning(factor))


def categories(bound: Bound, line: Factor) -> Array | None:
    """The values that the line's variate can take, if they are few."""
    if line.distribution.outcomes:
        count = bound.size(line.arguments[-1].dims[-1]) + line.distribution.ordered
        return np.arange(1.0, count + 1)
    return np.array([0.0, 1.0]) if line.distribution.variate.domain == BINARY else None


def cells_of_codes(bound: Bound, coded: Codes, codes: Expr) -> Expr:
    """The cells that the coded column has where its codes are these."""
    column, labels = coded.operands[0], bound.labels(coded.among)
    called = bound.spelling(column).number_called
    numbers = (number_in(label) if called(label) is None else called(label) for label in labels)
    levels = np.array(labels if column.kind == "text" else list(numbers))
    table = Computed(coded.span, (coded.among,), "level", levels, kind=column.kind)
    return picked(table, codes)


def at_rows(expr: Expr, positions: Expr) -> Expr:
    """The expression at some rows, counted from 1."""
    return picked(expr, positions) if expr.dims[:1] == (ROWS,) else expr


def without_unmeasured_levels(bound: Bound) -> Bound:
    """`x[g] ~` has no term for a level whose `x` is missing, which integrates that cell out."""
    model, factors, notes = bound.model, [], []
    for line in model.factors:
        value = line.value.operands[0] if isinstance(line.value, Codes) else line.value
        is_by_level = isinstance(value, PerLevel) and len(value.dims) == 1 and not line.where
        if is_by_level and (gaps := is_missing(bound.value(value))).any() and not gaps.all():
            line = line._replace(where=formula("!is.na(x)", x=value))
            notes.append(f"'{line.name}' is missing{bound.places(value.dims, gaps)}, so its line has no term there")
        factors.append(line)
    return bound.with_model(replace(model, factors=tuple(factors), notes=(*model.notes, *notes))) if notes else bound


def impute(bound: Bound, named: Mapping[str, str], priors: Mapping[str, Factor]) -> Bound:
    """`named` and `priors` give, by column, the name and the prior that a spec chose for its missing cells."""
    imputer = _Imputer(bound, named)
    model = bound.model
    direct = [(column, line) for line in model.likelihoods for column in _columns_of(line.value)]
    for column, line in direct:
        imputer.add(column, line)
    covered = {*priors, *(column.name for column, _ in direct)}
    for line in model.likelihoods:
        for column in _named_columns_of(model, line, named):
            if not any(isinstance(part, Ref) and part.name in covered for part in model.reach([column], is_summary)):
                imputer.add(column, line)
    for name, prior in priors.items():
        imputer.add(bound.model.ref(name), prior)
    return imputer.finished() if imputer.lines else bound


def _named_columns_of(model: Model, line: Factor, named: Collection[str]) -> Iterator[Ref]:
    """Those of `both <- cbind(x, z)`, where `both` has a joint line. A merged column stands for its source."""
    joined = model.definition(line.value)
    if isinstance(line.value, Ref) and isinstance(joined, Stack) and line.distribution.variate.core:
        for column in _columns_of(joined):
            aliases = model.reach([column], stop=lambda expr: not isinstance(expr, Ref))
            yield next((each for each in aliases if isinstance(each, Ref) and each.name in named), column)


def _columns_of(value: Expr) -> Iterator[Ref]:
    for part in value.operands if isinstance(value, Codes | Stack) else (value,):
        if isinstance(part, Ref) and part.dims == (ROWS,):
            yield part


class _Imputer:
    def __init__(self, bound: Bound, named: Mapping[str, str]) -> None:
        self.bound, self.model, self.named = bound, bound.model, named
        self.lines: dict[str, Factor] = {}
        self.merged: dict[str, Node] = {}
        self.editor = Editor(bound.model)

    def add(self, column: Ref, line: Factor) -> None:
        bound, editor, name, span = self.bound, self.editor, column.name, line.value.span
        gaps = is_missing(bound.value(column))
        _require_starts(bound, column, line, gaps)
        if not (gaps & bound.holds(line.where)).any() or _is_undefined(bound, column):
            return
        _require_imputable(bound, column, line, gaps)
        label = self.named.get(name, f"{column.shown}_impute")
        if label in self.model.nodes:
            raise SpecError(f"'{label}' is needed for the missing cells of '{name}'", self.model.nodes[label].span)
        cells = Dim("subset", f"missing_{column.shown}", len(editor.extents))
        editor.extents[cells] = (Extent("labels", Computed(span, (cells,), "row", bound.source_rows[gaps] * 1.0)),)
        is_unordered = line.distribution.outcomes and (not line.distribution.ordered or isinstance(line.value, Codes))
        key = f"{label}`code" if is_unordered else label  # as its draws are saved
        value = editor.put(Parameter(key, (cells,), span, origin=Origin("imputed", label)))
        if is_unordered:
            editor.put(Deterministic(label, self._indicators(value, line), span))
        positions = Computed(
            span, (cells,), f"{column.shown}_missing", np.flatnonzero(gaps) + 1.0, f"where {name} is missing"
        )
        if line.distribution.variate.core:  # the line keeps all its cells, since they are not independent
            editor.factors.append(Factor(key, value, FLAT, (), line.span, False))
        else:
            prior = line.uncensored()._replace(where=None).mapped(lambda e: at_rows(e, positions))
            editor.factors.append(prior.of(value))
        slots = Slots(span, (ROWS,), "slot", np.maximum(np.cumsum(gaps), 1.0), f"the row's place in {label}")
        by_row = picked(value, slots)
        if isinstance(line.value, Codes):
            by_row = cells_of_codes(bound, line.value, by_row)
        known = replace(column, name=key_for(frozen_origin(column)), origin=frozen_origin(column))
        merged = Apply(span, (ROWS,), FILLED, operands=(known, by_row), kind=column.kind)
        self.merged[name] = Deterministic(name, merged, self.model.nodes[name].span)
        self.lines[name] = line
        editor.reported.append(label)

    def _indicators(self, code: Expr, line: Factor) -> Expr:
        """Categories have no mean, so each gets an element: whether it is the one drawn."""
        among = line.value.among if isinstance(line.value, Codes) else line.arguments[-1].dims[-1]
        numbers = Computed(code.span, (among,), "category", np.arange(1.0, self.bound.size(among) + 1))
        first, second = (Broadcast.of(each, (*code.dims, among)) for each in (code, numbers))
        return formula("a == b", a=first, b=second)

    def finished(self) -> Bound:
        editor = self.editor
        let_vary(editor, self.merged, stays=_reads_the_observed)
        model = editor.finished()
        for factor in model.factors:
            if factor.observed:
                editor.replace_factor(factor, self._observed_part(factor, model.nodes))
            elif model.is_made(factor.name, "imputed"):
                editor.put(add_supports(replace(model, factors=(factor,))).nodes[factor.name])
        model = editor.finished()
        self._require_fittable(model)
        imputed = self.bound.with_model(model)
        imputed.before_imputing = self.bound
        return imputed

    def _observed_part(self, factor: Factor, nodes: Mapping[str, Node]) -> Factor:
        if factor.distribution.variate.core:
            return factor
        pinned = factor.mapped(lambda expr: frozen(nodes, expr))
        factor = pinned._replace(arguments=factor.arguments, lower=factor.lower, upper=factor.upper)
        if factor.name not in self.lines:
            return factor
        is_known = formula("!is.na(x)", x=frozen(nodes, reference(nodes[factor.name], factor.span)))
        return factor._replace(where=formula("a & b", a=factor.where, b=is_known) if factor.where else is_known)

    def _require_fittable(self, model: Model) -> None:
        columns = imputed_columns(model)
        discrete = {each.parameter for each in columns if model.priors[each.parameter].distribution.discrete}
        require_following(model, discrete)
        imputed, summed = {each.parameter for each in columns}, discrete | {each.name for each in model.hidden}
        for expr in model.varying(model.inputs):
            is_jump = isinstance(expr, Apply) and expr.function.stan is None and expr.function is not FILLED
            if is_jump and (used := model.parameters_of(expr)) & imputed and not used <= summed:
                raise cannot_follow(model, expr)
        used = model.parameters_of(*model.inputs)
        for column in columns:
            line = self.lines[column.name]
            if column.parameter in used & discrete and categories(self.bound, line) is None:
                name = column.shown
                raise SpecError(
                    f"'{name}' is a count that is missing{_where_missing(self.bound, self.model.ref(column.name))}, "
                    "and another line depends on it",
                    line.span,
                    f"Stan cannot fit unknown counts. Give it a continuous line, or add filter(!is.na({name})).",
                )


def _reads_the_observed(expr: Expr) -> bool:
    return is_summary(expr) or is_call(expr, "is.na")


def _where_missing(bound: Bound, column: Expr) -> str:
    return bound.places(column.dims, is_missing(bound.value(column)))


def _is_undefined(bound: Bound, column: Ref) -> bool:
    """Whether arithmetic made some of its gaps, as log(-1) does. The check of the data explains those."""
    gaps = is_missing(bound.value(column))
    for expr in bound.model.reach([column], stop=is_summary):
        if isinstance(expr, Apply) and expr.dims in ((ROWS,), ()) and not is_summary(expr):
            made = gaps & is_missing(bound.value(expr))
            for operand in expr.operands:
                lacking = is_missing(bound.value(operand))
                made &= ~(lacking if operand.dims == (ROWS,) else lacking.any())
            if made.any():
                return True
    return False


def _require_starts(bound: Bound, column: Ref, line: Factor, gaps: Array) -> None:
    """A cell that is conditioned on has no line to be imputed from, and a category cannot be summed along a series."""
    if not (gaps.any() and column.name in read_back(bound.model, bound.model.inputs)):
        return
    name, gaps = column.shown, gaps & with_past(bound, column)
    if (first := gaps & ~bound.holds(conditioning(line))).any():
        message = f"'{name}' is missing{bound.places(column.dims, first)}, which a lag conditions on"
        raise SpecError(message, line.span, "start the series later with filter(...), or give each lag first =.")
    if gaps.any() and line.distribution.discrete:
        message = f"'{name}' is missing{bound.places(column.dims, gaps)}, and a lag cannot read an unknown whole number"
        hint = f"to join the rows around each gap, add filter(!is.na({name})) and give each lag order = row_number()."
        raise SpecError(message, line.span, hint)


def _require_imputable(bound: Bound, column: Ref, line: Factor, gaps: Array) -> None:
    name, distribution = column.shown, line.distribution
    if gaps.all():
        raise SpecError(f"every cell of '{name}' is missing, so there is nothing to impute it from", column.span)
    is_joint_but_not_normal = distribution.variate.core and not distribution.gaussian
    has_condition = line.where is not conditioning(line)
    if has_condition or line.weight or not distribution.proper or is_joint_but_not_normal:
        source = "a line with a condition" if has_condition else "a weighted line" if line.weight else distribution.name
        message = f"'{name}' is missing{_where_missing(bound, column)}, and cannot be imputed from {source}"
        raise SpecError(message, line.span, f"drop those rows with filter(!is.na({name})).")
