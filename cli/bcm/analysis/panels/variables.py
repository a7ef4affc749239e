"""A predictor as something to draw along: its values worth showing, and what to call them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.units import Units, own_units, source_units
from bcm.analysis.prediction.dummies import has_only_levels
from bcm.analysis.prediction.values import in_level_order
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import Spelling
from bcm.model.binding.levels import date_texts, labels_of
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Apply, Column, Expr, Ref
from bcm.model.graph.model import Model
from bcm.model.queries.gaussian_processes import processes
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

FEW = 5
"""Chosen: so many values of a number can each have a colour or a panel."""
_LOG_RANGE = 30
"""Chosen by eye: the ratio of the greatest value to the least from which a plain axis crowds the rows."""


class Variable(NamedTuple):
    node: str
    units: Units
    fitted: Array
    levels: Array | None = None
    """For a category, or a number with two values."""
    renamed: dict[str, str] | None = None
    """The source column's word for each level."""
    spelling: Spelling = Spelling()
    is_count: bool = False
    """It takes whole numbers alone."""

    @property
    def name(self) -> str:
        return self.units.name

    @property
    def present(self) -> Array:
        return self.fitted[~is_missing(self.fitted)]

    @property
    def wants_log_axis(self) -> bool:
        """The model takes its logarithm, and a plain axis would squeeze most rows into a corner."""
        if self.levels is not None or not self.units.is_log:
            return False
        source = self.units.to_source(self.present)
        return bool(source.max() > _LOG_RANGE * source.min())

    def sweep(self, count: int) -> Array:
        """Its levels, or its range in even steps."""
        if self.levels is not None:
            return self.levels
        if self.is_count:
            return np.unique(np.linspace(self.present.min(), self.present.max(), count).round())
        if self.units.is_log and not self.wants_log_axis:
            source = self.units.to_source(self.present)
            return self.units.to_model(np.linspace(source.min(), source.max(), count))
        return np.linspace(self.present.min(), self.present.max(), count)

    def few(self) -> Array:
        """Its levels or values, or else a low, a middle and a high one."""
        if self.levels is not None:
            return self.levels
        if len(distinct := np.unique(self.present)) <= FEW:
            return distinct
        spread = np.unique(np.quantile(self.present, [0.1, 0.5, 0.9], method="nearest"))
        return spread if len(spread) > 1 else distinct[[0, -1]]

    def words(self, values: Array) -> list[str]:
        if self.levels is not None:
            return [(self.renamed or {}).get(label, label) for label in labels_of(values, self.spelling)]
        source = self.units.to_source(values)
        if self.units.is_date:  # a mean of whole days is shown as a day
            has_times = not np.allclose(days := self.units.to_source(self.present), days.round(), rtol=0, atol=1e-6)
            return date_texts(source if has_times else source.round()).tolist()
        return distinct_figures(source)

    def positions(self, values: Array, among: Array) -> Array:
        """Which of `among` each value is, or for a number is nearest to; -1 for none."""
        if self.levels is None:
            order = np.argsort(among)
            nearest = order[np.searchsorted((among[order][1:] + among[order][:-1]) / 2, values)]
            return np.where(np.isnan(values), -1, nearest)
        places = {level: at for at, level in enumerate(among.tolist())}
        return np.array([places.get(value, -1) for value in values.tolist()])


def distinct_figures(values: Array) -> list[str]:
    """With three digits, or as many more as tell them apart."""
    values = np.where(np.abs(values) < 1e-12 * np.abs(values).max(), 0, values)
    for digits in range(3, 16):
        texts = [f"{value:.{max(digits, len(f'{abs(value):.0f}'))}g}" for value in values.tolist()]
        if len(set(texts)) == len(set(values.tolist())):
            break
    return texts


def variable(
    bound: Bound, predictors: Predictors, node: str, model_units: bool = False, asked: Array | None = None
) -> Variable:
    """Two values make a number a pair of levels, unless others are `asked` for or there is no data."""
    ref = bound.model.ref(node)
    found = Variable(node, own_units(ref), bound.value(ref), spelling=bound.spelling(ref))
    distinct = np.unique(found.present)
    is_category = ref.kind == "text" or predictors.is_index(node) or predictors.is_category(node)
    is_pair = len(distinct) <= 2 and bound.model.likelihoods and (asked is None or np.isin(asked, distinct).all())
    if not (is_category or is_pair or has_only_levels(bound, predictors, node)):
        derived = (name for name in predictors.used if node in predictors.ancestors[name])
        makes_a_count = any(map(predictors.is_count, derived)) and not (distinct % 1).any()
        found = found._replace(is_count=predictors.is_count(node) or makes_a_count)
        return found if model_units else found._replace(units=source_units(bound, ref))
    found = found._replace(levels=in_level_order(bound, node, distinct))
    return found if model_units or ref.kind == "text" else _in_source_words(bound, predictors, found)


def drawable(bound: Bound, predictors: Predictors, given: Sequence[str]) -> list[str]:
    """The predictors not yet given, apart from matrices, numbers of trials and those that never vary."""
    free = [name for name in predictors.to_hold(given) if bound.model.nodes[name].dims == (ROWS,)]
    free = [name for name in free if not predictors.is_count(name)]
    columns = {name: bound.value(bound.model.ref(name)) for name in free}
    return [name for name, values in columns.items() if len(np.unique(values[~is_missing(values)])) > 1]


def predictor_names(bound: Bound, predictors: Predictors) -> set[str]:
    """Every name that a user may give."""
    nodes = [bound.model.ref(name) for name in predictors.relevant]
    columns = [each for each in map(bound.model.definition, nodes) if isinstance(each, Column)]
    return {*map(predictors.model.shown, predictors.relevant), *(column.name for column in columns)}


def spatial_pairs(model: Model) -> list[tuple[str, str]]:
    """Predictors that go into one matrix two by two: the distances of a process, a tensor or a basis of both."""
    groups: list[list[Expr]] = [
        [e]
        for e in model.reach(model.inputs)
        if isinstance(e, Apply) and e.is_data and len(e.dims) == 2 and ROWS in e.dims
    ]
    groups += [list(process.coordinates) for process in processes(model).values()]
    found = {}
    for group in groups:
        predictors = Predictors(model, group, per_level=True)
        free = [name for name in predictors.to_hold(()) if not predictors.is_category(name)]
        names = list(dict.fromkeys(e.name for e in model.reach(group) if isinstance(e, Ref) and e.name in free))
        if len(names) == 2 and all(model.nodes[name].dims == (ROWS,) for name in names):
            found[frozenset(names)] = model.shown(names[0]), model.shown(names[1])
    return list(found.values())


def interactions(predictors: Predictors) -> list[tuple[set[str], set[str]]]:
    """The source columns on the two sides of each product."""
    model = predictors.model
    reached = model.reach(model.inputs)
    products = (e for e in reached if isinstance(e, Apply) and e.function.name == "*")
    sides = (
        [set().union(*map(predictors.sources, Predictors(model, [side]).used)) for side in product.operands]
        for product in products
        if all(ROWS in side.dims for side in product.operands)
    )
    return [(left, right) for left, right in sides]


def _in_source_words(bound: Bound, predictors: Predictors, coded: Variable) -> Variable:
    """A code that stands for one column, level for level, is shown as that column."""
    source, *more = predictors.sources(coded.node)
    values = bound.value(bound.model.ref(source))
    if more or values.ndim > 1 or source == coded.node:
        return coded
    distinct, first = np.unique(values, return_index=True)
    words = labels_of(distinct, bound.spelling(bound.model.ref(source)))
    renamed = dict(zip(labels_of(coded.fitted[first], coded.spelling), words, strict=True))
    if len(renamed) < len(distinct):
        return coded
    levels = coded.fitted[first]
    return coded._replace(
        units=Units(predictors.model.shown(source)), levels=levels[~np.isnan(levels)], renamed=renamed
    )
