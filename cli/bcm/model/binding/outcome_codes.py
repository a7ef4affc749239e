"""Categories coded from 0 or below. Stan counts from 1, so their codes become labels."""

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound, bind
from bcm.model.binding.levels import number_text
from bcm.model.checker.formula import formula
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Codes, Computed, Dim, Literal, Ref
from bcm.model.graph.model import Extent
from bcm.model.graph.nodes import Factor, Parameter
from bcm.numerics.arrays import Array

_MOST_SHOWN = 15
"""Chosen to keep a hint on one line."""
_OWN_SITE = -2
"""Tells the dimension of such codes from the levels of the same column as an index."""


def with_outcome_codes(bound: Bound) -> Bound:
    """Lines that share an outcome, cutpoints or scores share their lowest code."""
    groups: list[list[int]] = []
    factors = bound.model.factors
    for at, line in enumerate(factors):
        if line.observed and line.distribution.outcomes and not isinstance(line.value, Codes):
            joined = [group for group in groups if any(_share_codes(line, factors[other]) for other in group)]
            groups = [group for group in groups if group not in joined] + [[*sum(joined, []), at]]  # noqa: RUF017
    for group in groups:
        codes = np.unique(np.concatenate([_counted(bound, factors[at]) for at in group]))
        if codes.size and codes[0] < 1 and np.isfinite(codes).all():
            _require_plain(codes, factors[group[0]])
            bound = _recoded(bound, group, codes[0], codes[-1])
    return bound


def _share_codes(line: Factor, other: Factor) -> bool:
    return line.name == other.name or _categories(line) == _categories(other)


def _categories(line: Factor) -> Dim:
    return line.arguments[-1].dims[-1]


def _counted(bound: Bound, line: Factor) -> Array:
    values = bound.value(line.value)
    return values[~np.isnan(values) & bound.holds(line.where)]


def _require_plain(codes: Array, line: Factor) -> None:
    """-9 beside 1 to 5 marks a missing answer. A scale such as -2, -1, 1, 2 is symmetric."""
    name = line.name
    as_factor = f"write {name} <- factor({name}, levels = c({', '.join(map(number_text, codes[:_MOST_SHOWN]))}"
    as_factor += ", ...))." if len(codes) > _MOST_SHOWN else "))."
    if (fractions := codes[codes != np.floor(codes)]).size:
        message = f"'{name}' holds {number_text(fractions[0])}, and a category's code is a whole number"
        raise SpecError(message, line.value.span, f"if its values are categories, {as_factor}")
    apart = codes[:-1][(np.diff(codes) > 1) & (codes[:-1] < 0)]
    if apart.size and codes[0] != -codes[-1]:
        code = number_text(apart[-1])
        hint = f"if it marks a missing answer, say so with --na {code}. If it is a category, {as_factor}"
        raise SpecError(f"'{name}' holds the code {code}, which lies apart from the next", line.value.span, hint)


def _recoded(bound: Bound, group: list[int], lowest: float, highest: float) -> Bound:
    editor = Editor(bound.model)
    factors, extents = editor.factors, editor.extents
    for line in (factors[at] for at in group):
        least = Literal(line.span, (), float(highest - lowest + 1 - line.distribution.ordered))
        extents[_categories(line)] = (*extents[_categories(line)], Extent("least", least))
    bound = bind(editor.model, bound.table, bound.learnt)
    for at in group:
        line = factors[at]
        value, scores, ordered = line.value, line.arguments[-1], line.distribution.ordered
        count = bound.size(_categories(line)) + ordered
        among = Dim("levels", f"{line.name}, of {count} codes" if len(group) > 1 else line.name, _OWN_SITE)
        extents[among] = (Extent("labels", Computed(value.span, (among,), "code", lowest + np.arange(count * 1.0))),)
        is_core = any(each.batch and each.core == scores.dims[-1:] for each in bound.model.parameters)
        if not ordered and (is_core or (isinstance(scores, Ref) and isinstance(editor.nodes[scores.name], Parameter))):
            extents[_categories(line)] += extents[among]
        if line.where and not np.isin(np.nan_to_num(bound.value(value)), lowest + np.arange(count)).all():
            value = formula("ifelse(counts, y, gap)", y=value, counts=line.where, gap=Literal(line.span, (), np.nan))
        factors[at] = line._replace(value=Codes(value.span, value.dims, among, operands=(value,)))
    return bind(editor.model, bound.table, bound.learnt)
