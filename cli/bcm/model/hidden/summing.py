"""Summing hidden categories out of the density, one after another (variable elimination).

Each line that depends on some is written out for every combination of their values. Summing over one leaves a table
of the same kind over the others, provided that each of its elements goes with one element of each of those.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bcm.errors import listing
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.data_checks import check_arguments
from bcm.model.distributions.continuous import CUSTOM, FLAT
from bcm.model.distributions.markov import CHAIN
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import Expr, signature
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.graph.restating import case_lines
from bcm.model.hidden.adding import by_unit, log_of_elements, log_of_sum, ruled_out
from bcm.model.hidden.cell_densities import Piece, pieces_of
from bcm.model.hidden.chains import summed_over_paths
from bcm.model.hidden.change_points import totals_by_value
from bcm.model.hidden.fixing import Fixing, Workings
from bcm.model.hidden.units import units_of, values_of
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array

MOST_COMBINATIONS = 512
"""A chosen budget: each is a copy of the lines in the program."""

Values = tuple[int, ...]


class _Table(NamedTuple):
    units: dict[str, Array]
    """For each category that it depends on, the element that each cell goes with."""
    entries: dict[Values, list[Piece]]
    line: Factor | None = None

    def by_element(self, name: str, values: Mapping[str, int]) -> list[Piece]:
        """The entry for these values, with the elements of one category for its cells."""
        entry = self.entries[tuple(values[each] for each in self.units)]
        return [piece._replace(cells=self.units[name][piece.cells]) for piece in entry]


class Sum(NamedTuple):
    """That over one category, whose chances are in proportion to the exponentials of its terms."""

    category: Parameter
    prior: Factor
    given: dict[str, Array]
    """The categories that were summed later, and the element of each that each of its own goes with."""
    terms: dict[Values, list[Expr]]
    """By the values of those, one for each of its own, or one vector of them. A chain's leave out its prior."""


class Summed(NamedTuple):
    bound: Bound
    """With no hidden category."""
    sums: list[Sum]


def summed_out(bound: Bound) -> Summed:
    draft, model = Workings(bound), bound.model
    lines = [line for line in model.factors if _categories_in(model, line)]
    for line in lines:
        # A continuous parameter keeps its bounds, and its density is in the sum.
        bare = Factor(line.name, line.value, FLAT, (), line.span, observed=False)
        draft.replace_factor(line, *[bare] * (not line.observed))
    first, *others = model.hidden
    if not others and (totals := totals_by_value(draft, first, lines)):
        draft.factors.append(_as_line(bound, model.priors[first.name], log_of_elements(totals)))
        sums = [Sum(first, model.priors[first.name], {}, {(): [totals]})]
    else:
        summer = _Summer(draft, lines)
        sums = [summer.sum_next() for _ in model.hidden]
    draft.remove(Lineage(model).descendants(each.name for each in model.hidden))
    return Summed(draft.rebound(), sums)


def _categories_in(model: Model, line: Factor) -> list[str]:
    used = model.parameters_of(*(line.inputs if line.distribution is CHAIN else line.expressions))
    return [each.name for each in model.hidden if each.name in used]


def _as_line(bound: Bound, prior: Factor, total: Expr, weight: Expr | None = None) -> Factor:
    value = computed(prior, "row", prior.dims, np.zeros(bound.shape(prior.dims)))
    line = Factor(prior.name, value, CUSTOM, (total,), prior.span, observed=True)
    return line._replace(weight=weight, comment=f"summed over {prior.shown}")


class _Summer:
    def __init__(self, draft: Workings, lines: list[Factor]) -> None:
        self.draft, self.model = draft, draft.original
        self.left = {each.name: each for each in self.model.hidden}
        self.values = {name: values_of(draft.bound, each) for name, each in self.left.items()}
        self.fixings: dict[tuple[tuple[str, int], ...], Fixing] = {}
        self.tables = [self._table(line, _categories_in(self.model, line)) for line in lines]

    def _combinations(self, names: list[str], line: Factor) -> list[Values]:
        if (count := math.prod(len(self.values[name]) for name in names)) > MOST_COMBINATIONS:
            message = f"this would be summed over {count:,} values of {listing(names)}"
            raise SpecError(message, line.span, f"{MOST_COMBINATIONS} is the most. Use fewer categories.")
        return list(itertools.product(*(self.values[name] for name in names)))

    def _table(self, line: Factor, names: list[str]) -> _Table:
        node = self.model.nodes[line.name] if not line.observed else None
        limits = filter(None, (node.lower, node.upper)) if isinstance(node, Parameter) and not node.hidden else ()
        if line.distribution is CHAIN or self.model.parameters_of(*limits) & set(names):
            what = "the chances of a chain" if line.distribution is CHAIN else "the bounds of a parameter"
            raise SpecError(f"{what} cannot depend on a hidden category", line.span)
        units = {name: units_of(self.draft.bound, line, self.left[name]) for name in names}
        entries, written = {}, line
        if self._stands_for_several(line, names):
            line = line._replace(weight=None)
        for values in self._combinations(names, line):
            key = tuple(zip(names, values, strict=True))
            fixing = self.fixings.setdefault(key, Fixing(self.draft, dict(key)))
            entries[values] = pieces_of(self.draft, self._checked(line.mapped(fixing), fixing.words))
        return _Table(units, entries, written)

    def _stands_for_several(self, line: Factor, names: Iterable[str]) -> bool:
        """A row with a weight of 3 is three rows, each with a category of its own. So it multiplies the whole sum."""
        priors = (self.model.priors[name] for name in names)
        return bool(line.weight and line.dims) and any(prior.dims == line.dims for prior in priors)

    def _weight(self, prior: Factor, tables: list[_Table], given: Mapping[str, Array]) -> Expr | None:
        lines = [table.line for table in tables if table.line and table.line.observed]
        if not (weighted := [line for line in lines if self._stands_for_several(line, [prior.name])]):
            return None
        if given or len({line.weight and signature(line.weight) for line in lines}) > 1:
            message = f"a weight counts a row several times, each with its own '{prior.shown}'"
            raise SpecError(
                message, weighted[0].span, "give all its lines the same weights, and no other hidden category."
            )
        return weighted[0].weight

    def _checked(self, line: Factor, where: str) -> Factor:
        """Some of the line has become data."""
        bound = self.draft.bound
        check_arguments(bound, line)
        if line.distribution.cases:
            times = sum(bound.holds(case.where) * 1 for case in case_lines(line))
            if (wrong := (np.broadcast_to(times, bound.shape(line.dims)) != 1) & bound.holds(line.where)).any():
                places = "" if wrong.all() else bound.places(line.dims, wrong)
                message = f"'{line.shown}' has {'no line' if np.min(times) < 1 else 'two lines'}{places} where {where}"
                raise SpecError(message, line.span, "in each category exactly one condition must hold.")
        return line

    def sum_next(self) -> Sum:
        """The finest first, and a chain only when no other category is left in its lines."""
        priors = self.model.priors
        for name in sorted(self.left, key=lambda name: (priors[name].distribution is CHAIN, -self._size(name))):
            given = self._given(name)
            if given is not None and not (given and priors[name].distribution is CHAIN):
                return self._sum(self.left.pop(name), priors[name], given)
        message = f"{listing([repr(name) for name in self.left])} cannot be summed out together"
        hint = "each row or level of one must lie within one of the other, and nothing can be outside a chain."
        raise SpecError(message, priors[next(iter(self.left))].span, hint)

    def _size(self, name: str) -> int:
        return math.prod(self.draft.bound.shape(self.model.nodes[name].dims))

    def _given(self, name: str) -> dict[str, Array] | None:
        """None if one of its elements meets two of another category."""
        tables, given = [table for table in self.tables if name in table.units], {}
        for other in self.left.keys() - {name}:
            if shared := [table.units for table in tables if other in table.units]:
                own, theirs = (np.concatenate([units[each] for units in shared]) for each in (name, other))
                given[other] = np.zeros(self._size(name), np.intp)
                given[other][own] = theirs
                if (given[other][own] != theirs).any():
                    return None
        return dict(sorted(given.items()))

    def _sum(self, category: Parameter, prior: Factor, given: dict[str, Array]) -> Sum:
        draft, name = self.draft, category.name
        tables = [table for table in self.tables if name in table.units]
        self.tables = [table for table in self.tables if name not in table.units]

        terms: dict[Values, list[Expr]] = {}
        impossible: dict[Values, Array] = {}
        for values in self._combinations([*given, name], prior):
            named, at = dict(zip([*given, name], values, strict=True)), values[:-1]
            pieces = [piece for table in tables for piece in table.by_element(name, named)]
            shown = "_".join(f"{each}{value}" for each, value in named.items())
            terms.setdefault(at, []).append(draft.named(f"lp_{shown}", by_unit(draft, prior, pieces)))
            impossible[at] = impossible.get(at, True) & ruled_out(draft, self._size(name), pieces)
        if (never := np.all(list(impossible.values()), axis=0)).any():
            message = f"what is observed{draft.bound.places(category.dims, never)} is impossible whatever '{name}' is"
            raise SpecError(message, prior.span, "check those values, or add a category that allows them.")
        weight = self._weight(prior, tables, given)
        if given:
            cells, ones = np.arange(self._size(name)), np.ones(self._size(name))
            entries = {at: [Piece(cells, ones, log_of_sum(draft, prior, own))] for at, own in terms.items()}
            self.tables.append(_Table(given, entries))
        else:
            is_chain = prior.distribution is CHAIN
            total = (
                summed_over_paths(draft.bound, prior, terms[()]) if is_chain else log_of_sum(draft, prior, terms[()])
            )
            draft.factors.append(_as_line(draft.bound, prior, total, weight))
        return Sum(category, prior, given, terms)
