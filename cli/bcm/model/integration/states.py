"""Integrating Gaussian states out of Gaussian lines, in time proportional to the length of the series."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.binding.series import groups_of, times_of
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import FLAT
from bcm.model.distributions.rewritten import GAUSSIAN_STATES
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import Expr, Literal, Stack
from bcm.model.graph.nodes import Factor
from bcm.model.integration.loadings import Unsuited
from bcm.model.integration.state_lines import Line, gaussian_states
from bcm.model.queries.series import lags_of
from bcm.numerics.arrays import Array
from bcm.numerics.kalman import OFFSET, SLOPES, SLOT, VARIANCE, Chain

MOST_HELD = 60
"""Chosen, to allow weeks of a year. Each step costs the square of the number of states that later steps read."""
_MOST_CELLS = 2**26
"""A chosen budget of memory for drawing the states: 500 MB."""


class _Event(NamedTuple):
    """One cell of one line. Offsets, variances and slopes are positions in their pools, and states are numbers."""

    line: Factor
    cell: int
    offset: int
    variance: int
    state: int
    """The one that it is, or 0 for an observation."""
    reads: list[tuple[int, int]]
    """States, each with its slope."""

    def when(self) -> float:
        """An observation comes as soon as all that it reads is there."""
        return self.state or max((state for state, _ in self.reads), default=0) + 0.5


class _Pool:
    """Values end to end, so that a plan can point to them."""

    def __init__(self, draft: Draft, name: str) -> None:
        self.draft, self.name, self.parts, self.size = draft, name, list[Expr](), 0

    def add(self, expr: Expr, cells: Array) -> Array:
        """The positions, from 1, of these cells of the value."""
        start = self.size + 1
        self.parts.append(expr)
        self.size += self.draft.bound.with_model(self.draft.model).size(*expr.dims) if expr.dims else 1
        return start + cells * bool(expr.dims)

    def joined(self) -> Expr:
        span = self.parts[0].span
        dims = (self.draft.add_dim(self.name, self.size, span),)
        return self.draft.named(self.name, Stack(span, dims, operands=tuple(self.parts)))


class Filter:
    """`bound` is the model without the states. The first cell of a walk that has no `first` stays a parameter."""

    def __init__(self, original: Bound) -> None:
        self.states, lines = gaussian_states(original)
        if not self.states:
            raise Unsuited("no walk is normal, with only normal lines that are linear in it")
        self.original, self.draft, span = original, Draft(original), lines[0].factor.span
        self.offsets, self.variances, self.slopes = (_Pool(self.draft, n) for n in ("offsets", "variances", "slopes"))
        self.slopes.add(Literal(span, (), 0.0), np.zeros(0))
        self.numbers = self._numbered()
        self.starts: dict[str, tuple[str, Array]] = {}
        """For each parameter of first cells, its state and their positions."""
        self.draft.factors = [each for each in self.draft.factors if all(each is not line.factor for line in lines)]
        events = sorted((event for line in lines for event in self._events(line)), key=_Event.when)
        plan = _plan(events)
        self.observed = [(event.line, event.cell) for event in events if not event.state]
        """The line and the cell of each observation, in the filter's order."""
        self.is_state = plan[:, SLOT] > 0
        dims = tuple(
            self.draft.add_dim(name, size, span) for name, size in zip(("events", "plan"), plan.shape, strict=True)
        )
        arguments = (self.variances.joined(), self.slopes.joined(), computed(lines[0].factor, "plan", dims, plan))
        name = next((line.factor.name for line in lines if line.factor.observed), lines[0].factor.name)
        comment = "the states are integrated out"
        self.factor = Factor(name, self.offsets.joined(), GAUSSIAN_STATES, arguments, span, True, comment=comment)
        self.draft.factors.append(self.factor)
        self.draft.remove_with_dependents(self.states)
        self.bound = self.draft.rebound()

    def recover(self, draws: Draws, rng: np.random.Generator) -> dict[str, Array]:
        count = Evaluator(self.bound, draws).draw_count
        found = {name: np.empty((len(numbers), count)) for name, numbers in self.numbers.items()}
        rows = np.flatnonzero(self.is_state)
        for at, chain in self._chains(draws):
            values = chain.states(rng)
            for name, numbers in self.numbers.items():
                found[name][:, at] = values[rows[numbers - 1]]
        return found

    def one_step_ahead(self, draws: Draws, outcome: str) -> Array:
        """The log density of each cell of an outcome given all earlier ones, from draws of the original model."""
        draws = {**draws, **{name: draws[state][cells] for name, (state, cells) in self.starts.items()}}
        size = next(self.original.size(*line.dims) for line, _ in self.observed if line.shown == outcome)
        terms = np.zeros((size, Evaluator(self.bound, draws).draw_count))
        for at, chain in self._chains({each.name: draws[each.name] for each in self.bound.model.parameters}):
            for (line, cell), values in zip(self.observed, chain.log_terms(), strict=True):
                if line.shown == outcome:
                    terms[cell, at] = values
        return terms

    def _chains(self, draws: Draws) -> Iterator[tuple[slice, Chain]]:
        count = Evaluator(self.bound, draws).draw_count
        plan = self.bound.value(self.factor.arguments[-1])
        step = max(1, _MOST_CELLS // (len(plan) * (plan.shape[1] - SLOT)))
        for start in range(0, count, step):
            at = slice(start, min(start + step, count))
            evaluate = Evaluator(self.bound, {name: x[..., at] if x.shape[-1] > 1 else x for name, x in draws.items()})
            offsets, variances, slopes = map(evaluate, self.factor.expressions[:3])
            yield at, Chain.of(offsets, variances, slopes, plan)._replace(draws=at.stop - start)

    def _numbered(self) -> dict[str, Array]:
        """Each cell of each state in the order of the filter, from 1: by series, then by time, then by state."""
        bound, model = self.original, self.original.model
        lags = lags_of(model, model.priors[self.states[0]].inputs)
        series = next(lag.series for lag in lags if (lag.along,) == model.nodes[self.states[0]].dims)
        ranks = np.argsort(np.lexsort((times_of(bound, series), groups_of(bound, series))))
        return {name: ranks * len(self.states) + at for at, name in enumerate(self.states, start=1)}

    def _events(self, line: Line) -> Iterator[_Event]:
        factor, bound = line.factor, self.original
        counts = np.broadcast_to(bound.holds(factor.where), bound.shape(factor.dims))
        cells, is_state = np.flatnonzero(counts), not factor.observed and factor.name in self.states
        offset = line.offset if is_state else formula("mean - y", mean=line.offset, y=factor.value)
        offsets = self.offsets.add(offset, cells)
        variances = self.variances.add(formula("square(sd)", sd=factor.arguments[1]), cells)
        read = [np.append(0, self.numbers[each.state])[each.cells[cells]].tolist() for each in line.readings]
        slopes = [self.slopes.add(each.slope, cells).tolist() for each in line.readings]
        for at, cell in enumerate(cells.tolist()):
            reads = [(numbers[at], own[at]) for numbers, own in zip(read, slopes, strict=True) if numbers[at]]
            number = int(self.numbers[factor.name][cell]) if is_state else 0
            yield _Event(factor, cell, offsets[at], variances[at], number, reads)
        if is_state and not counts.all():
            yield from self._first_events(factor, np.flatnonzero(~counts))

    def _first_events(self, prior: Factor, cells: Array) -> Iterator[_Event]:
        dims = (self.draft.add_dim("series", len(cells), prior.span),)
        first = self.draft.add_parameter(f"first_{prior.shown}", dims, prior.span)
        self.draft.factors.append(Factor(first.name, first, FLAT, (), prior.span, False))
        self.starts[first.name] = prior.name, cells
        offsets = self.offsets.add(first, np.arange(len(cells)))
        variances = self.variances.add(Literal(prior.span, (), 0.0), cells)
        for cell, offset, variance in zip(cells, offsets, variances, strict=True):
            yield _Event(prior, cell, offset, variance, int(self.numbers[prior.name][cell]), [])


def _plan(events: list[_Event]) -> Array:
    """A state is held from its own event until the last that reads it, and its slot is then used again."""
    last_read = {state: at for at, (*_, reads) in enumerate(events) for state, _ in reads}
    plan = np.ones((len(events), SLOPES + MOST_HELD), np.int32)
    held: dict[int, int] = {}
    free, used = list(range(MOST_HELD)), 1
    for at, (row, (*_, offset, variance, number, reads)) in enumerate(zip(plan, events, strict=True)):
        for state, slope in reads:
            if state not in held or row[SLOPES + held[state]] > 1:
                raise Unsuited("its lines do not read the states in one order")
            row[SLOPES + held[state]] = slope
        for state in (state for state, _ in reads if last_read[state] == at):
            heapq.heappush(free, held.pop(state))
        row[OFFSET], row[VARIANCE], row[SLOT] = offset, variance, 0
        if number:
            if not free:
                raise Unsuited(f"a step reads back over more than {MOST_HELD} states")
            row[SLOT], used = free[0] + 1, max(used, free[0] + 1)
            if number in last_read:
                held[number] = heapq.heappop(free)
    return plan[:, : SLOPES + used] * 1.0
