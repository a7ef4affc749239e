"""The density of an outcome in a row, with the unknowns that belong to that row alone integrated out.

Leaving the outcome out leaves those unknowns to their prior, and to the row's other measurements of them:
p(y | rest) = integral of p(y | u) p(others | u) p(u), over the same integral without p(y | u).
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.analysis.scoring.outcomes import with_later_outcomes
from bcm.errors import InputError, listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.imputation import categories, imputed_columns, whole_line
from bcm.model.evaluation.coordinates import from_interval, to_interval
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import BLOCK_CELLS, Draws, Evaluator
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Expr, Gather, Ref, Stack
from bcm.model.graph.nodes import Factor
from bcm.model.hidden.units import values_of
from bcm.model.queries.series import read_back
from bcm.numerics.arrays import Array, row_blocks
from bcm.numerics.quadrature import MOST_DIMENSIONS, LogDensity, log_integral
from bcm.numerics.shared_rules import SharedRule, shared_rule
from bcm.numerics.special import log_sum_exp

_STEPS = 30
"""Of Metropolis, for each coordinate. A budget: steps that double with the spread reach 100 times it within ten."""
_TOGETHER_CELLS = 2**21
"""A budget of rows times draws, 16 MB. The more rows share a trial, the less it costs each."""
_TRIAL_DRAWS = 100
"""Chosen: on so many, or up to twice that, a shared rule is tried."""


class Unknown(NamedTuple):
    name: str
    """Of the node that holds its value in each row."""
    line: Factor
    """Its prior, by row."""
    rows: Array
    """Where it is unknown."""
    options: Array | None = None
    """The values of a discrete one."""


def private_unknowns(bound: Bound, outcome: list[Factor], lone: Mapping[str, Array]) -> list[Unknown]:
    """Those that the outcome depends on, directly or through each other's priors."""
    model, found = bound.model, []
    if outcome[0].dims != (ROWS,):
        return []
    imputed = {column.parameter: column for column in imputed_columns(model)}
    lines = {factor.name: whole_line(model, factor) for factor in model.likelihoods}
    reached = model.parameters_of(*(expr for factor in outcome for expr in factor.inputs))
    shared = read_back(model, model.inputs)  # with later rows
    for parameter in reversed(model.parameters):
        prior, column = model.priors[parameter.name], imputed.get(parameter.name)
        if parameter.name not in reached or parameter.name in shared:
            continue
        if column:
            gaps = is_missing(bound.value(column.known))
            line = lines.get(column.name) or next(
                (each for each in lines.values() if parameter.name in model.parameters_of(each.value)),
                prior.mapped(partial(_before_choosing_rows, prior))._replace(value=model.ref(column.name)),
            )
            if line.dims != (ROWS,):
                continue
            options = categories(bound, line)
            if options is not None:
                cells = {parameter.name: np.broadcast_to(options, (len(gaps), len(options)))}
                options = Evaluator(bound, cells).at(slice(0, 1))(column.by_row)[0]
            found.append(Unknown(column.name, line, gaps, options))
        elif prior.dims[:1] == (ROWS,) and prior.distribution.proper:
            options = np.array(values_of(bound, parameter), dtype=float) if parameter.hidden else None
            rows = lone.get(prior.name, np.ones(bound.size(ROWS), dtype=bool))
            found.append(Unknown(parameter.name, line := prior, rows, options))
        else:
            continue
        reached |= model.parameters_of(*line.inputs, line.value)
    return found[::-1]


def integrated_terms(
    bound: Bound,
    draws: Draws,
    outcome: list[Factor],
    unknowns: list[Unknown],
    scored: Array,
    weights: Array | None = None,
) -> Iterator[Array]:
    """As (row, draw) for the rows at the `scored` positions, a block at a time."""
    count = Evaluator(bound, draws).draw_count
    step = max(2, _TOGETHER_CELLS // count)
    for rows in np.array_split(scored, range(step, len(scored), step)):
        terms = np.empty((len(rows), count))
        for at, alike in alike_rows(bound, draws, outcome, unknowns, rows):
            terms[at] = alike.conditional(outcome)
        if weights is not None:
            terms *= np.broadcast_to(weights, bound.size(ROWS))[rows, None]
        yield from row_blocks(terms, 2 * BLOCK_CELLS)


def alike_rows(
    bound: Bound, draws: Draws, outcome: list[Factor], unknowns: list[Unknown], rows: Array
) -> Iterator[tuple[Array, "AlikeRows"]]:
    """The rows in small sets that have the same unknowns, each with its positions among them."""
    model, whole = bound.model, Evaluator(bound, draws)
    later = with_later_outcomes((bound.before_imputing or bound).model, outcome[0].shown)
    own = {each.line.name for each in unknowns}
    measurements = [f for f in model.likelihoods if f.dims == (ROWS,) and f.shown not in later and f.name not in own]
    lines = {line.name: line for line in (*(each.line for each in unknowns), *measurements) if not line.where}
    marks = np.array([each.rows[rows] for each in unknowns]).reshape(-1, len(rows)).T
    step = max(1, BLOCK_CELLS // 4 // whole.draw_count)
    stride = max(1, whole.draw_count // _TRIAL_DRAWS)
    sample = Evaluator(bound, {name: values[..., ::stride] for name, values in draws.items()})
    for pattern in np.unique(marks, axis=0):
        chosen, alike = list(itertools.compress(unknowns, pattern)), np.flatnonzero((marks == pattern).all(axis=1))
        names = {each.name for each in chosen}
        others = [
            line
            for line in (*lines.values(), *(line for line in measurements if line.where))
            if any(isinstance(e, Ref) and e.name in names for e in model.reach(line.expressions))
        ]
        for tried in np.split(alike, range(step * stride, len(alike), step * stride)):  # as many cells as a set has
            trial = AlikeRows(sample, rows[tried], chosen, others) if stride > 2 and len(alike) > step else None
            for part in (slice(start, start + step) for start in range(0, len(tried), step)):
                yield tried[part], AlikeRows(whole, rows[tried[part]], chosen, others, (trial, part) if trial else None)


def _before_choosing_rows(prior: Factor, expr: Expr) -> Expr:
    return expr.operands[0] if isinstance(expr, Gather) and expr.dims[:1] == prior.dims else expr


class AlikeRows:
    """Some rows that have the same unknowns."""

    def __init__(
        self,
        whole: Evaluator,
        rows: Array,
        unknowns: list[Unknown],
        others: list[Factor],
        trial: tuple["AlikeRows", slice] | None = None,
    ) -> None:
        """`others` are the lines that speak of the unknowns once the outcome is left out.

        `trial` has more such rows at a sample of the draws, and says where these are among them.
        """
        self.trial = trial
        self._rules: dict[tuple[int | float, ...], SharedRule | None] = {}
        self.whole, self.rows, self.fitted, self.others = whole, rows, whole.at(rows), others
        self.discrete = {each.name: each.options for each in unknowns if each.options is not None}
        self.priors = [each.line for each in unknowns if not isinstance(each.line.value, Stack)]
        self.continuous = [each for each in unknowns if each.options is None]
        self.shapes = {each.name: self.fitted(whole.bound.model.ref(each.name)).shape for each in self.continuous}
        self.limits = {each.name: self._limits(each) for each in self.continuous}

    def conditional(self, outcome: list[Factor]) -> Array:
        if not (self.discrete or self.continuous):
            return np.asarray(sum(log_terms(factor, self.fitted) for factor in outcome))
        is_normalised = all(line in self.priors for line in self.others)
        return self._total([*outcome, *self.others]) - (0 if is_normalised else self._total(self.others))

    def redrawn(self, rng: np.random.Generator) -> Evaluator:
        """With the unknowns drawn from p(u | others), by a Metropolis chain from each of their fitted draws."""
        shape, model = (len(self.rows), self.whole.draw_count), self.whole.bound.model
        point = self._start()[0] if self.continuous else np.empty((0, *shape))
        codes = {name: self.fitted(model.ref(name)) for name in self.discrete}
        height = self._log_density(self.others, codes, point)
        for _ in range(_STEPS * (len(point) + len(codes))):
            # The step of Gelman, Roberts and Gilks (1996), from the spread that the chains have reached.
            step = 2.38 / max(len(point), 1) ** 0.5 * point.std(axis=-1, keepdims=True)
            trial = point + step * rng.standard_normal(point.shape)
            other_codes = {name: rng.choice(options, shape) for name, options in self.discrete.items()}
            reached = self._log_density(self.others, other_codes, trial)
            is_taken = reached - height > -rng.standard_exponential(shape)
            point, height = np.where(is_taken, trial, point), np.where(is_taken, reached, height)
            codes = {name: np.where(is_taken, other_codes[name], codes[name]) for name in codes}
        return self._placed(codes, point)[0]

    def _total(self, factors: list[Factor]) -> Array:
        totals = [self._integral(factors, codes) for codes in itertools.product(*self.discrete.values())]
        return log_sum_exp(np.array(np.broadcast_arrays(*totals)), axis=0)

    def _integral(self, factors: list[Factor], codes: tuple[float, ...]) -> Array:
        """Over the continuous unknowns, with the discrete ones at these values."""
        density = self._integrand(factors, codes)
        if not self.continuous:
            return density(np.empty(0))
        if self.trial and (rules := self.trial[0].rule(factors, codes)):
            rule = rules.at(self.trial[1])
            if rule.order.all() and np.isfinite(found := rule.log_integral(density, rule.order.max())).all():
                return found
        return log_integral(density, *self._start())

    def rule(self, factors: list[Factor], codes: tuple[float, ...]) -> SharedRule | None:
        if (key := (*map(id, factors), *codes)) not in self._rules:
            self._rules[key] = shared_rule(self._integrand(factors, codes), *self._start())
        return self._rules[key]

    def _integrand(self, factors: list[Factor], codes: tuple[float, ...]) -> LogDensity:
        cells = (np.full((len(self.rows), 1), code) for code in codes)
        return partial(self._log_density, factors, dict(zip(self.discrete, cells, strict=True)))

    def _start(self) -> tuple[Array, Array]:
        """The fitted draws on the unconstrained scale as (coordinate, row, draw), and their spread."""
        model, parts = self.whole.bound.model, []
        for name, shape in self.shapes.items():
            free = from_interval(self.fitted(model.ref(name)), *self.limits[name])
            parts.append(np.moveaxis(free.reshape(len(free), -1, shape[-1]), 1, 0))
        start = np.concatenate(parts)
        if len(start) > MOST_DIMENSIONS:
            names = listing([model.shown(name) for name in self.shapes])
            raise InputError(
                f"row {self.whole.bound.source_rows[self.rows[0]]} has {len(start)} unknowns of its own, in {names}, "
                f"and at most {MOST_DIMENSIONS} can be integrated out",
                "--conditional scores it given their fitted values.",
            )
        return start, start.std(axis=-1, keepdims=True)

    def _limits(self, unknown: Unknown) -> tuple[Array, Array]:
        line, model = unknown.line, self.whole.bound.model
        node, distribution = model.nodes[unknown.name], line.distribution
        limits = []
        for side, position, pick in (
            ("lower", distribution.lower, np.maximum),
            ("upper", distribution.upper, np.minimum),
        ):
            limit = np.array(getattr(distribution.variate.domain, side), dtype=float)
            for expr in (
                getattr(line, side),
                getattr(node, side, None),
                None if position is None else line.arguments[position],
            ):
                limit = pick(limit, self.fitted(expr)) if expr else limit
            limits.append(limit)
        return limits[0], limits[1]

    def _placed(self, given: dict[str, Array], points: Array) -> tuple[Evaluator, Array]:
        """The rows with their unknowns at these unconstrained points, and the log Jacobian."""
        given, total, used = dict(given), np.zeros((len(self.rows), 1)), 0
        for name, shape in self.shapes.items():
            size = int(np.prod(shape[1:-1]))
            values = np.broadcast_to(np.moveaxis(points[used : used + size], 0, 1).reshape(*shape[:-1], -1), shape)
            if any(np.isfinite(limit).any() for limit in self.limits[name]):
                values, log_slopes = to_interval(values, *self.limits[name])
                total = total + log_slopes.reshape(len(values), -1, shape[-1]).sum(axis=1)
            given[name], used = values, used + size
        return self.whole.at(self.rows, given), total

    def _log_density(self, factors: list[Factor], given: dict[str, Array], points: Array) -> Array:
        block, total = self._placed(given, points)
        for factor in factors:
            terms = log_terms(factor, block)
            total = total + (terms if terms.ndim == 2 else terms.sum(axis=1))
        return np.where(np.isnan(total), -np.inf, total)
