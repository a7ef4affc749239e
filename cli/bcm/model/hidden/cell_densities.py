"""A line's log density cell by cell, as expressions. Stan's own functions give only the sum over the cells."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.cell_terms import density_by_cell
from bcm.model.binding.limits import cuts_off
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.categorical import CATEGORICAL_LOGIT
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.building import computed, spread
from bcm.model.graph.expressions import Apply, Broadcast, Dims, Expr, Gather
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.graph.restating import case_lines, unshifted, with_fused_link
from bcm.model.hidden.families import JOINT_NORMAL_ROWS, TERMS, log_mass_of
from bcm.model.hidden.fixing import Workings, unspread
from bcm.numerics.arrays import Array

_BARRIER = "1e200 * pmin(room, 0)"
"""Stands for the log of 0 beyond a bound that moves, and has a gradient."""


class Piece(NamedTuple):
    """Some cells each get their weight times the term, which is one value or one for each of them."""

    cells: Array
    weights: Array
    term: Expr | None = None


def pieces_of(draft: Workings, line: Factor) -> list[Piece]:
    """They add up to `log_terms` of the line, in the order of `ravel`."""
    bound = draft.bound
    counted = np.broadcast_to(bound.holds(line.where), bound.shape(line.dims))
    weights = np.broadcast_to(bound.value(line.weight) if line.weight else 1.0, counted.shape).ravel()
    found = _Cells(draft, line._replace(where=None, weight=None), counted & (weights.reshape(counted.shape) != 0))
    return [piece._replace(weights=piece.weights * weights[piece.cells]) for piece in found.pieces()]


class _Cells(NamedTuple):
    draft: Workings
    line: Factor
    chosen: Array

    def where(self, holds: Array | bool, line: Factor | None = None) -> "_Cells":
        return self._replace(chosen=self.chosen & holds, line=line or self.line)

    def pieces(self) -> Iterator[Piece]:
        line, family, bound = self.line, self.line.distribution, self.draft.bound
        cells = np.flatnonzero(self.chosen)
        if not len(cells):
            return
        if all(expr.is_data for expr in line.expressions):
            with np.errstate(all="ignore"):
                terms = log_terms(line, Evaluator(bound, {})).ravel()[cells]
            yield Piece(cells, np.where(self._is_possible().ravel()[cells], terms, -np.inf))
        elif family.cases:
            for case in case_lines(line):
                yield from self.where(bound.holds(case.where), case._replace(where=None)).pieces()
        elif not (possible := self._is_possible())[self.chosen].all():
            yield Piece(impossible := np.flatnonzero(self.chosen & ~possible), np.full(len(impossible), -np.inf))
            yield from self.where(possible).pieces()
        else:
            yield from self._of_possible()

    def _is_possible(self) -> Array:
        """As far as the data alone can say."""
        line, family, value = self.line, self.line.distribution, self.draft.bound.value
        possible = np.ones(self.chosen.shape, bool)
        if line.value.is_data and not family.variate.core:
            possible &= family.variate.domain.holds(value(line.value))
            for room in self._rooms():
                possible &= value(room) >= 0 if room.is_data else True
        return possible

    def _rooms(self) -> Iterator[Expr]:
        """How far the value is inside each of its bounds."""
        line = self.line
        own = line.own_limits
        for limits, text in (((own[0], line.lower), "y - limit"), ((own[1], line.upper), "limit - y")):
            yield from (formula(text, y=line.value, limit=limit) for limit in limits if limit)

    def _of_possible(self) -> Iterator[Piece]:
        line, bound = self.line, self.draft.bound
        for room in self._rooms():
            yield from () if room.is_data else self._terms([("1", _BARRIER)], room=room)
        left = self
        least = formula("y + 1", y=line.value) if line.is_strict else line.value
        most = formula("pmin(a, b)", a=line.up_to, b=line.upper) if line.up_to and line.upper else line.up_to
        ranges = (line.within, least, most), (line.at_least, least, line.upper), (line.at_most, line.lower, line.value)
        for censored, lower, upper in ranges:
            if censored:
                yield from left.where(bound.holds(censored))._mass(lower, upper, sign=1)
                left = left.where(~bound.holds(censored))
        if line.lower or line.upper:
            yield from self._mass(line.lower, line.upper, sign=-1)
        yield from left.where(True, line.uncensored()._replace(lower=None, upper=None))._plain()

    def _mass(self, lower: Expr | None, upper: Expr | None, sign: int) -> Iterator[Piece]:
        line, bound = unshifted(self.line._replace(lower=lower, upper=upper)), self.draft.bound
        if line.distribution.stan_cdf:
            below, above = np.asarray(bool(lower)), np.asarray(bool(upper))
        else:
            below, above = cuts_off(bound, line, line.lower, True), cuts_off(bound, line, line.upper, False)
        for low, high, alike in (
            (line.lower, line.upper, below & above),
            (line.lower, None, below & ~above),
            (None, line.upper, ~below & above),
        ):
            if len(cells := np.flatnonzero((chosen := self.where(alike)).chosen)):
                own = chosen._at_chosen(line._replace(lower=low, upper=high))
                yield Piece(cells, np.full(len(cells), sign), log_mass_of(self.draft.bound, own))

    def _plain(self) -> Iterator[Piece]:
        line = with_fused_link(self.draft.model, self.line._replace(arguments=tuple(self._shortened())))
        family = line.distribution
        if not self.chosen.any():
            return
        if not line.value.is_data and (family.ordered or family.zeros):
            hint = f"drop those rows with a filter, or give it another line than {family.name}."
            raise SpecError("missing cells of this kind cannot depend on a hidden category", line.span, hint)
        if family.unshifted:
            inside = "y - shift" if family.lower is None else "pmax(y - shift, 1e-300)"
            value = spread(formula(inside, y=line.value, shift=line.arguments[-1]), line.dims)
            own = line._replace(value=value, distribution=family.unshifted, arguments=line.arguments[:-1])
            yield from self.where(True, own)._plain()
        elif family.zeros:
            zeros, values, names = family.zeros, self.draft.bound.value(line.value), line.named_arguments
            is_zero, is_one = values == 0, (values == 1) & bool(zeros.at_one)
            is_plain = ~(is_zero | is_one)
            for cells, text in ((is_zero, zeros.at_zero), (is_one, zeros.at_one), (is_plain, zeros.above_zero)):
                yield from self.where(cells)._terms([("1", text)], **names)
            base = line._replace(distribution=zeros.base, arguments=line.arguments[-len(zeros.base.arguments) :])
            yield from self.where(is_plain, base)._plain()
        elif family is CATEGORICAL_LOGIT and len(line.arguments[0].dims) == 2 and line.value.is_data:
            yield from self._of_scores(line.value, line.arguments[0])
        elif family.stan in TERMS:
            names = dict(zip("abc", stan_arguments(line), strict=False))
            yield from self._terms(TERMS[family.stan], y=line.value, **names)
        else:
            cells = np.flatnonzero(self.chosen)
            yield Piece(cells, np.ones(len(cells)), self._whole_term(self._at_chosen(line)))

    def _of_scores(self, value: Expr, scores: Expr) -> Iterator[Piece]:
        """A score less the log of the sum of their exponentials, column by column, since softmax needs a loop."""
        draft = self.draft
        columns = [draft.column(scores, at + 1) for at in range(draft.bound.size(scores.dims[1]))]
        if scores not in draft.shared:
            draft.shared[scores] = draft.named(
                "normaliser", reduce(lambda a, b: formula("log_sum_exp(a, b)", a=a, b=b), columns)
            )
        yield from self._terms([("-1", "x")], x=draft.shared[scores])
        for code, column in enumerate(columns, start=1):
            yield from self.where(draft.bound.value(value) == code)._terms([("1", "x")], x=column)

    def _shortened(self) -> Iterator[Expr]:
        for argument, expr in zip(self.line.distribution.arguments, self.line.arguments, strict=True):
            yield unspread(expr) if len(unspread(expr).dims) == len(argument.core) else expr

    def _whole_term(self, line: Factor) -> Expr:
        family = line.distribution
        if family.is_joint_normal and line.dims:
            mean, root = stan_arguments(line)
            residuals = formula("y - mean", y=line.value, mean=spread(mean, line.value.dims))
            return Apply(line.span, line.dims, JOINT_NORMAL_ROWS, operands=(residuals, root))
        if (terms := density_by_cell(self.draft.bound, line)) is None:
            hint = "only a line with a term for each row or level can be."
            raise SpecError(f"this {family.name} cannot be summed over what is hidden", line.span, hint)
        return terms

    def _terms(self, texts: list[tuple[str, str]], **names: Expr) -> Iterator[Piece]:
        """Each is a product of two pieces of spec text. Whichever is data goes into the weights."""
        if not len(cells := np.flatnonzero(self.chosen)):
            return
        dims = self._dims()
        names = {name: self._at(expr, 0, dims) for name, expr in names.items()}
        for pair in texts:
            weights, term = np.ones(len(cells)), None
            for part in (formula(text, **names) for text in pair):
                if part.is_data:
                    weights = weights * self.draft.bound.value(part)
                else:
                    term = formula("a * b", a=term, b=part) if term else part
            yield Piece(cells, weights, term)

    def _dims(self) -> Dims:
        if len(self.line.dims) < 2 and self.chosen.all():
            return self.line.dims
        return (self.draft.dim("part", int(self.chosen.sum()), self.line),)

    def _at_chosen(self, line: Factor) -> Factor:
        dims, family = self._dims(), line.distribution
        cores = [len(each.core) for each in (family.variate, *family.arguments)] + [0] * len(line.expressions)
        return line.with_expressions(self._at(e, core, dims) for e, core in zip(line.expressions, cores, strict=False))

    def _at(self, expr: Expr, core: int, dims: Dims) -> Expr:
        """At the chosen cells, which run along `dims`. What is the same in all of them stays single."""
        if len(unspread(expr).dims) <= core or dims == self.line.dims:
            return unspread(expr) if len(unspread(expr).dims) <= core else expr
        if isinstance(expr, Broadcast) and not core:
            expr = expr.operands[0]
        positions = dict(zip(self.line.dims, np.nonzero(self.chosen), strict=True))
        batch, rest = expr.dims[: len(expr.dims) - core], expr.dims[len(expr.dims) - core :]
        if expr.is_data:
            values = self.draft.bound.value(expr)[tuple(positions[dim] for dim in batch)]
            return computed(self.line, written(expr), dims + rest, values)
        codes = (computed(self.line, "cell", dims, positions[dim] + 1.0) for dim in batch)
        return Gather(expr.span, dims + rest, tuple(range(len(batch))), operands=(expr, *codes))
