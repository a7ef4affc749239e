"""Taking out of Stan the missing cells that it cannot or need not sample.

Those that nothing depends on are drawn afterwards from their line. Discrete ones that something does depend
on are summed over, and then drawn in proportion to the terms of that sum.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_terms import density_by_cell
from bcm.model.binding.draft import Applied, Draft
from bcm.model.binding.imputation import Imputed, at_rows, categories, imputed_columns, whole_line
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.building import computed, total
from bcm.model.graph.expressions import ROWS, Computed, Expr, Ref
from bcm.model.graph.latent import frozen
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array

MOST_COMBINATIONS = 128
"""A chosen budget: each is a copy of the lines in the program."""


class _Pattern(NamedTuple):
    """Some rows in which the same cells are missing."""

    rows: Array
    columns: list[Imputed]
    combinations: Array
    """As (combination, column)."""
    terms: list[Expr]
    """The rows' log density under each."""


def settle_missing(bound: Bound) -> Applied | None:
    model = bound.model
    if not (columns := imputed_columns(model)):
        return None
    used = model.parameters_of(*(e for f in model.factors for e in (f.expressions if f.observed else f.inputs)))
    later = [column for column in columns if column.parameter not in used]
    summed = [c for c in columns if c not in later and model.priors[c.parameter].distribution.discrete]
    gone = {column.parameter for column in (*later, *summed)}
    draft = Draft(bound)
    replacements = {column.name: _for_stan(bound, column, column.parameter in gone) for column in columns}
    factors = [_without_gaps(model, factor, replacements) for factor in model.factors if factor.name not in gone]
    draft.factors, mixtures = _summed_out(draft, summed, factors) if summed else (factors, [])
    for name, value in replacements.items():
        draft.define(name, value)
    draft.remove(gone)
    draft.remove_unused(name for name in Lineage(model).descendants(gone) if ROWS not in model.nodes[name].dims)
    measured = bound.with_model(replace(model, extents=draft.extents))

    def recover(draws: Draws, rng: np.random.Generator) -> Draws:
        count = Evaluator(bound, draws).draw_count
        return complete_draws(bound, {**draws, **_drawn(measured, summed, mixtures, draws, rng)}, rng, count)

    kinds = {
        "drawn afterwards": later,
        "summed out": summed,
        "sampled": [c for c in columns if c.parameter not in gone],
    }
    said = [f"{listing([c.shown for c in each])} {words}" for words, each in kinds.items() if each]
    return Applied(draft.rebound(), "of " + "; of ".join(said), recover if gone else None)


def _without_gaps(model: Model, factor: Factor, columns: Mapping[str, Expr]) -> Factor:
    """Stan checks the cells that a line leaves out too, so they must hold something that it allows."""
    if (whole := whole_line(model, factor)) is factor or isinstance(factor.value, Computed):  # simulated, so no gaps
        return factor
    column = columns[factor.name]
    return factor._replace(value=whole.value if column.is_data else column.operands[0])


def _for_stan(bound: Bound, column: Imputed, is_gone: bool) -> Expr:
    """Where the parameter is gone, the gaps lie in rows that no line counts, so any observed value can fill them."""
    values, span, name = bound.value(column.known), column.known.span, column.shown
    gaps = is_missing(values)
    if is_gone:
        filled = np.where(gaps, values[~gaps][0], values)
        return Computed(span, (ROWS,), name, filled, kind=column.known.kind)
    is_gap = Computed(span, (ROWS,), f"{name}_is_missing", gaps * 1.0)
    known = Computed(span, (ROWS,), f"{name}_known", np.nan_to_num(values), "0 where it is missing")
    return formula("known + gap * cell", known=known, gap=is_gap, cell=column.by_row)


def _summed_out(draft: Draft, columns: list[Imputed], factors: list[Factor]) -> tuple[list[Factor], list[_Pattern]]:
    bound, model = draft.bound, draft.bound.model
    unknown = {column.parameter for column in columns}
    imputed = {column.parameter: column for column in imputed_columns(model)}
    gaps = {column.name: is_missing(bound.value(column.known)) for column in imputed.values()}
    mixed = np.any([gaps[column.name] for column in columns], axis=0)
    own_lines = {factor.name: whole_line(model, factor) for factor in model.likelihoods}
    lines: list[tuple[Factor, Array]] = []
    kept = []
    for factor in factors:
        is_own = factor.observed and any(column.name == factor.name for column in columns)
        if not (is_own or model.parameters_of(*factor.inputs) & unknown):
            kept.append(factor)
            continue
        if column := imputed.get(factor.name):
            line, counted = own_lines.get(column.name, factor), gaps[column.name]
            left = ~mixed[counted]
        else:
            line = factor._replace(value=frozen(model.nodes, factor.value))
            counted = bound.holds(factor.where) & np.ones_like(mixed)
            left = counted & ~mixed
        if line.dims != (ROWS,) or not line._replace(where=None).is_plain:
            raise _cannot_sum(columns, factor)
        lines.append((own_lines[factor.name], np.ones_like(mixed)) if is_own else (line, counted))
        kept.append(factor._replace(where=computed(factor, "complete", factor.dims, left * 1.0)))
    marks = np.column_stack([*(gaps[column.name] for column in columns), *(counted for _, counted in lines)])
    mixtures = []
    for pattern in np.unique(marks[mixed], axis=0):
        lacking = list(itertools.compress(columns, pattern))
        chosen = [line for line, _ in itertools.compress(lines, pattern[len(columns) :])]
        rows = np.flatnonzero((marks == pattern).all(axis=1))
        mixtures.append(_mixture(draft, columns, lacking, chosen, rows, own_lines))
    return kept + [_as_factor(mixture, own_lines[mixture.columns[0].name]) for mixture in mixtures], mixtures


def _mixture(
    draft: Draft,
    columns: list[Imputed],
    lacking: list[Imputed],
    lines: list[Factor],
    rows: Array,
    own: Mapping[str, Factor],
) -> _Pattern:
    bound, model, first = draft.bound, draft.bound.model, own[lacking[0].name]
    options = [each for column in lacking if (each := categories(bound, own[column.name])) is not None]
    if (count := math.prod(map(len, options))) > MOST_COMBINATIONS:
        message = f"the missing categories of row {bound.source_rows[rows[0]]} have {count:,} combinations"
        raise SpecError(message, first.span, f"at most {MOST_COMBINATIONS} can be summed over.")
    dims = (draft.add_dim("incomplete", len(rows), first.span),)
    positions = computed(first, "incomplete", dims, rows + 1.0, "rows with a missing category")
    unknown = {column.parameter for column in columns}

    def fixed(expr: Expr, values: Mapping[str, Expr]) -> Expr:
        if isinstance(expr, Ref) and expr.name in values:
            return values[expr.name]
        if not model.parameters_of(expr) & unknown:
            return at_rows(expr, positions)
        if isinstance(expr, Ref):
            return fixed(model.nodes[expr.name].expr, values)  # type: ignore[union-attr]
        if expr.dims[:1] != (ROWS,):
            raise _cannot_sum(columns, first)
        return replace(expr, dims=(*dims, *expr.dims[1:]), operands=tuple(fixed(e, values) for e in expr.operands))

    combinations, terms = np.array(list(itertools.product(*options))), []
    for combination in combinations:
        values = {column.name: at_rows(column.known, positions) for column in columns}
        for column, category in zip(lacking, combination, strict=True):
            cell = Evaluator(bound, {column.parameter: np.full((bound.size(ROWS), 1), category)}).at(rows)(
                column.by_row
            )
            values[column.name] = Computed(first.span, dims, column.name, cell[:, 0], kind=column.known.kind)
        moved = [line._replace(where=None).mapped(lambda e, known=values: fixed(e, known)) for line in lines]  # type: ignore[misc]
        terms.append(total([_log_density(draft.bound.with_model(draft.model), columns, line) for line in moved]))
    return _Pattern(rows, lacking, combinations, terms)


def _log_density(bound: Bound, columns: list[Imputed], line: Factor) -> Expr:
    if (terms := density_by_cell(bound, line)) is None:
        raise _cannot_sum(columns, line)
    return terms


def _as_factor(mixture: _Pattern, line: Factor) -> Factor:
    summed = reduce(lambda a, b: formula("log_sum_exp(a, b)", a=a, b=b), mixture.terms)
    value = computed(line, "row", summed.dims, np.zeros(len(mixture.rows)))
    return Factor(line.name, value, CUSTOM, (summed,), line.span, True, comment="summed over the missing categories")


def _drawn(
    bound: Bound, columns: list[Imputed], mixtures: list[_Pattern], draws: Draws, rng: np.random.Generator
) -> dict[str, Array]:
    evaluate = Evaluator(bound, draws)
    gaps = {column.parameter: np.flatnonzero(is_missing(bound.value(column.known))) for column in columns}
    drawn = {name: np.empty((len(rows), evaluate.draw_count)) for name, rows in gaps.items()}
    for mixture in mixtures:
        shape = (len(mixture.rows), evaluate.draw_count)
        picked = np.argmax([evaluate(term) + rng.gumbel(size=shape) for term in mixture.terms], axis=0)
        for column, values in zip(mixture.columns, mixture.combinations.T, strict=True):
            drawn[column.parameter][np.searchsorted(gaps[column.parameter], mixture.rows)] = values[picked]
    return drawn


def _cannot_sum(columns: list[Imputed], factor: Factor) -> SpecError:
    name = columns[0].shown
    hint = f"only a plain line over the rows can be. Drop those rows with filter(!is.na({name}))."
    return SpecError(f"this line cannot be summed over the missing cells of '{name}'", factor.span, hint)
