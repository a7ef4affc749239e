"""The average effect of one predictor on the expected outcomes, draw by draw."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bcm.analysis.causal import held_past, slopes
from bcm.analysis.prediction import mediators, predict
from bcm.analysis.prediction.dummies import has_only_levels
from bcm.analysis.prediction.expected import mean_of
from bcm.analysis.prediction.grid import Grid, crossed
from bcm.analysis.prediction.newdata import read_predictors
from bcm.analysis.prediction.prediction import Over, Prediction
from bcm.analysis.prediction.quantities import outcome_factors
from bcm.analysis.prediction.scenario import AsFitted, Scenario, Values
from bcm.analysis.prediction.unknowns import repeated
from bcm.analysis.prediction.values import fitted_cells, in_level_order, node_named, read_values
from bcm.analysis.prediction.variant import with_bound
from bcm.analysis.prediction.weighting import weighting_of
from bcm.engines.threads import map_in_threads
from bcm.errors import InputError, counted, did_you_mean
from bcm.inference.posterior import Fit
from bcm.model.binding.drawn import variates
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.binding.levels import collation_key, labels_of
from bcm.model.binding.new_rows import NewRows
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.nodes import Factor
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import read_back, series_of
from bcm.numerics.arrays import Array

MOST_LEVELS, MOST_PAIRED_LEVELS = 1000, 100
"""Chosen budgets: each level is a pass over all the rows."""
_MOST_STEPPED_VALUES = 12
"""Chosen: a number with more values than this is not listed as if it were a category."""
SLOPE = "dY/dX"


@dataclass(frozen=True)
class EffectOptions:
    pairwise: bool = False
    ratio: bool = False
    total: bool = False
    only: Collection[str] = ()
    """The outcomes. By default, those that no other outcome reads."""


class Comparison(NamedTuple):
    label: str
    draws: Array
    """As (setting, group, quantity, draw)."""


class Effect:
    def __init__(
        self, fit: Fit, term: str, scenario: Scenario, options: EffectOptions, values: Values | None = None
    ) -> None:
        """With `values` it compares those, and otherwise a category's levels, or else it takes a slope."""
        self.term, self.options, self.scenario = term, options, scenario
        self.bound = fit.problem.unimputed
        self._everything = predict.all_predictors(fit)
        self.node = node_named(self.bound, self._everything, term)
        self.outcomes = self._outcomes()
        self._cells = fitted_cells(self.bound, self.node)
        own = {
            name: x for name, x in scenario.at.items() if node_named(self.bound, self._everything, name) == self.node
        }
        self._others = {name: x for name, x in scenario.at.items() if name not in own}
        if own and values is not None:
            raise InputError(f"'{term}' is given values twice", "leave it out of --at.")
        self.levels = self._levels(values, next(iter(own.values()), None))
        self._along = own if self.levels is None else {}
        some = self._cells[~is_missing(self._cells)][:1] if self.levels is None else self.levels
        setting: dict[str, Values] = {term: AsFitted(some)}
        at, do = (self._others, setting) if options.total else ({**self._others, **setting}, {})
        whole = replace(scenario, at=at, do=do, average=True, by=())
        found = predict.expected_outcomes(self._in_time(fit), whole, self.outcomes, is_exact=True)
        assert found.over
        # Unlike a setting, the term may part the rows too, as for the effect on the treated.
        parted = weighting_of(found.fit.bound, scenario, len(found.over.weighting.weights))
        self.weighting = parted._replace(weights=found.over.weighting.weights)  # 0 in a row that has no past
        self.prediction, self._rows = found, found.over.given
        self._key = node_named(found.fit.bound, found.predictors, term)  # another, if its missing cells are imputed
        if not self.quantities:
            raise InputError(f"'{term}' is the outcome itself", "for the weight of its past, use precis or contrast.")

    @property
    def lines(self) -> list[Factor]:
        return [line for line in self.bound.model.likelihoods if line.shown in self.outcomes]

    @cached_property
    def is_lagged(self) -> bool:
        return self.node in read_back(self.bound.model, self.bound.model.inputs)

    @cached_property
    def holds_past(self) -> bool:
        """A predictor that is read only through lags has no effect but that of its past."""
        return self.is_lagged and not self.options.total and held_past.is_read_now(self.bound.model, self.node)

    @cached_property
    def settings(self) -> Grid:
        """Those of `--at`, without the levels that are compared."""
        return self._grid({name: x for name, x in self.scenario.at.items() if name in self._others | self._along})

    @cached_property
    def quantities(self) -> dict[str, int]:
        """Their names and positions. A joint line may hold the predictor itself, which is left out."""
        names = [name for each in self.prediction.quantities for name in self.prediction.names(each)]
        only = set(self.options.only)
        unasked = {name for name, line in self._joint_lines.items() if only and not only & {name, line}}
        return {name: at for at, name in enumerate(names) if name not in {*unasked, self.bound.model.shown(self.node)}}

    @cached_property
    def unobserved(self) -> Array:
        """The rows that a slope leaves out, since the predictor is missing there."""
        return is_missing(self._own_values) & (self.levels is None and not self._along)

    def comparisons(self) -> list[Comparison]:
        if self.levels is None:
            rows = [self._row(self.settings, at) for at in range(self.settings.size)]
            return [Comparison("+1" if self.options.ratio else SLOPE, np.array(list(map(self._slope, rows))))]
        grids = [self._grid({**self._others, self.term: AsFitted(level)}) for level in self.levels[:, None]]
        sides = [Over(self._row(grid, at), self.weighting) for grid in grids for at in range(grid.size)]
        means = np.array(list(map_in_threads(self._mean, sides)))
        means = means.reshape(len(grids), -1, *means.shape[1:])
        labels = labels_of(self.levels, self.bound.spelling(self.bound.model.ref(self.node)))
        labels = [f"({label})" if label.startswith("-") or " - " in label else label for label in labels]
        pairs = [pair for pair in combinations(range(len(labels)), 2) if self.options.pairwise or pair[0] == 0]
        sign, compare = ("/", np.divide) if self.options.ratio else ("-", np.subtract)
        return [Comparison(f"{labels[b]} {sign} {labels[a]}", compare(means[b], means[a])) for a, b in pairs]

    def _in_time(self, fit: Fit) -> Fit:
        if self.options.total and (lines := lagged_outcomes(self.bound)):
            message = f"--total would have to follow '{lines[0].shown}' through its own past"
            raise InputError(message, "leave it out, for the effect at one time with the past held.")
        if self.holds_past and self.scenario.newdata is not None:
            message = f"a lag reads '{self.term}', so its effect needs the past of the fitted rows"
            raise InputError(message, "leave out --newdata.")
        return with_bound(fit, held_past.with_past_held(fit.bound)) if self.holds_past else fit

    @cached_property
    def _joint_lines(self) -> dict[str, str]:
        """For each outcome that shares its line, the line's name."""
        model = self.bound.model
        shared = ((line, names) for line in model.likelihoods if len(names := variates(model, line)) > 1)
        return {model.shown(name): line.shown for line, names in shared for name in names}

    def _outcomes(self) -> list[str]:
        model = self.bound.model
        lines = [line for line in outcome_factors(model) if line.observed]
        only = list(dict.fromkeys(self._joint_lines.get(name, name) for name in self.options.only))
        names = list(dict.fromkeys(line.shown for line in lines))
        for name in set(only) - set(names):
            raise InputError(f"'{name}' is not among the outcomes", did_you_mean(name, names, "outcomes"))
        if self.options.total:
            reached = {line.shown for line in mediators.affected(model, [self.node])}
        else:
            reading = (x for x in lines if self.node in Predictors(model, x.inputs, per_level=True).relevant)
            reached = {line.shown for line in reading}
        for name in set(only) - reached:
            hint = "" if self.options.total else "if it acts through a mediator, add --total."
            raise InputError(f"'{name}' does not depend on '{self.term}' in this model", hint)
        last = [
            name
            for name in names
            if not mediators.read_by(
                model,
                [line for line in model.likelihoods if line.shown == name],
                [expr for line in model.likelihoods if line.shown != name for expr in line.inputs],
            )
        ]
        if only or (only := [name for name in last if name in reached]):
            return only
        # It reaches the last outcome only through a mediator, and its direct effect there is 0 by assumption.
        return [name for name in names if name in reached]

    def _levels(self, asked: Values | None, set_at: Values | None) -> Array | None:
        """None for a slope."""
        cells, reading = self._cells, self._everything
        distinct = np.unique(cells[~is_missing(cells)])
        is_number = len(distinct) != 2 and slopes.has_slope(reading, self.node)
        if asked is None and is_number and not has_only_levels(self.bound, reading, self.node):
            return None
        if (values := set_at if asked is None else asked) is not None:
            levels = read_values(self.bound, self.node, values)
        elif cells.dtype.kind == "U":
            levels = in_level_order(self.bound, self.node, np.array(sorted(distinct.tolist(), key=collation_key)))
        elif len(distinct) <= _MOST_STEPPED_VALUES or reading.is_index(self.node):
            levels = in_level_order(self.bound, self.node, distinct)
        else:
            low, high = labels_of(np.quantile(distinct, [0.1, 0.9], method="nearest"))
            hint = f"name the values to compare, as in {self.term}={low},{high}."
            raise InputError(f"the model reads '{self.term}' only in steps, so it has no slope", hint)
        if not 2 <= len(levels) <= (most := MOST_PAIRED_LEVELS if self.options.pairwise else MOST_LEVELS):
            message = f"'{self.term}' has {counted(len(levels), 'value')} to compare, and 2 to {most:,} can be"
            raise InputError(message, f"name them, as in {self.term}=a,b.")
        return levels

    def _grid(self, at: Mapping[str, Values]) -> Grid:
        return crossed(self.prediction.fit.bound, self.prediction.predictors, at, hold=False)

    def _row(self, grid: Grid, at: int) -> dict[str, Array]:
        """The rows that are averaged, with one setting put in."""
        setting = {name: cells[at] for name, cells in grid.given.items()}
        return self._rows | repeated(setting, len(self.weighting.weights))

    @cached_property
    def _own_values(self) -> Array:
        if self.scenario.newdata is None or self.levels is not None or self._along:
            return self._cells
        ref = self.bound.model.ref(self.node)
        given, count, _ = read_predictors(self.bound, Predictors(self.bound.model, [ref]), self.scenario)
        return NewRows(self.bound, given, count).value(ref)

    def _slope(self, given: dict[str, Array]) -> Array:
        """The mean of (f(above) - f(below)) / (above - below) is a difference of two means under other weights."""
        weighting, values = self.weighting, given.get(self._key, self._own_values)
        if self.unobserved.any():
            values = np.where(self.unobserved, np.nanmean(values), values)
            weighting = weighting._replace(weights=weighting.weights * ~self.unobserved)
        if self.options.ratio:
            ends = [Over({**given, self._key: x}, weighting) for x in (values + 1, values)]
            return np.divide(*map_in_threads(self._mean, ends))
        is_shared = slopes.is_read_across_rows(self.prediction.predictors, self._key)
        below, above = (slopes.even_neighbours if is_shared else slopes.neighbours)(
            values,
            self._cells,
            slopes.COARSE if self.prediction.variant.drawn else slopes.FINE,
            self.jumps,
            lambda x: self.prediction.rows({**given, self._key: x}, len(x))[0],
        )
        per_unit = weighting._replace(weights=weighting.weights / (above - below))
        ends = [Over({**given, self._key: x}, per_unit) for x in (above, below)]
        return np.subtract(*map_in_threads(self._mean, ends)) * (per_unit.totals / weighting.totals)[:, None, None]

    @cached_property
    def jumps(self) -> list[Expr]:
        return slopes.jumps_of(self.prediction.predictors, self._key)

    def _mean(self, over: Over) -> Array:
        """As (group, quantity, draw)."""
        side: Prediction = replace(self.prediction, grid=Grid({}, 1, []), over=over)
        means = np.concatenate([next(side.blocks(each)) for each in side.quantities], axis=1)
        return means[:, list(self.quantities.values())]


def default_terms(fit: Fit) -> Iterator[str]:
    """Each predictor by itself, but for numbers of trials, indexes with many levels, numbers read in steps, and a
    series' own time, groups and sole outcome. Nor those that no mean depends on, as a known error.
    """
    bound, predictors = fit.problem.unimputed, predict.all_predictors(fit)
    model = bound.model
    lagged = [line.value for line in lagged_outcomes(bound)]
    own = [*series_of(model), *(lagged if len({line.name for line in model.likelihoods}) == 1 else ())]
    of_series = Predictors(model, own).relevant
    means = ([mean] if not line.where and (mean := mean_of(line)) else line.inputs for line in model.likelihoods)
    of_means = Predictors(model, [expr for each in means for expr in each], per_level=True).relevant
    for name in filter(of_means.__contains__, predictors.to_hold((), at_means=True)):
        if model.nodes[name].dims != (ROWS,) or predictors.is_count(name) or name in of_series:
            continue
        count = len(np.unique(fitted_cells(bound, name)))
        if count > 1 and (count <= _MOST_STEPPED_VALUES or slopes.has_slope(predictors, name)):
            yield model.shown(name)
