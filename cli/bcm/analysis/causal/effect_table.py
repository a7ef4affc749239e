"""The table of `bcm effect`, and the sentence that says what was set, held and averaged over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.causal.effects import Effect
from bcm.analysis.panels.responses import event_of
from bcm.analysis.panels.units import axis_name
from bcm.analysis.prediction.tabulate import input_name
from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import counted, listing
from bcm.inference.posterior import Fit
from bcm.model.arguments import BINARY
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


def effect_table(effects: Sequence[Effect], interval: Interval, per_draw: bool = False) -> Result:
    with np.errstate(all="ignore"):
        parts = [part for effect in effects for part in _parts(effect, interval, per_draw)]
    names = dict.fromkeys(name for part in parts for name in part)
    columns = {name: _joined(parts, name) for name in names}
    inputs = [name for name in names if name not in (*interval.columns, "p_positive", "value")]
    caption = " ".join(dict.fromkeys([_question(effects), *(text for effect in effects for text in _remarks(effect))]))
    has_spread = not per_draw and effects[0].prediction.fit.draw_count > 1
    caption += f" {interval.caption}" * has_spread
    source = max((effect.prediction.fit for effect in effects), key=lambda each: len(each.cautions))
    table = result_of(source, columns, caption, {"interval": str(interval)} if has_spread else {}, inputs)
    labels = {line.shown: _expected(effect.bound.model, line) for effect in effects for line in effect.lines}
    return replace(table, labels=labels)


def _expected(model: Model, line: Factor) -> str:
    if line.distribution.outcomes:
        return f"probability of {line.shown}"
    if line.distribution.variate.domain == BINARY:
        return f"P({event_of(model, line)})"
    return f"expected {axis_name(model, line.value)}"


def _parts(effect: Effect, interval: Interval, per_draw: bool) -> Iterator[dict[str, Array]]:
    prediction, settings = effect.prediction, effect.settings
    groups = effect.weighting.labels
    set_values = replace(prediction, grid=settings, over=None).inputs
    for label, draws in effect.comparisons():
        flat = draws.reshape(-1, draws.shape[-1])
        setting, group, quantity, *draw = np.indices(draws.shape if per_draw else draws.shape[:-1]).reshape(
            3 + per_draw, -1
        )
        if per_draw:
            figures = {"draw": draw[0] + 1, "value": flat.ravel()}
        else:
            figures = dict(zip(interval.columns, interval.figures(flat).T, strict=True))
            figures |= {} if effect.options.ratio else {"p_positive": np.mean(flat > 0, axis=1)}
        yield {
            "term": np.full(len(group), effect.term),
            "contrast": np.full(len(group), label),
            **{_own_name(name): cells[group] for name, cells in groups.items()},
            "quantity": np.array(list(effect.quantities))[quantity],
            **figures,
            **{_own_name(name): cells[setting] for name, cells in set_values.items() if name not in groups},
        }


def _own_name(column: str) -> str:
    return f"{column}_input" if column in ("term", "contrast") else input_name(column)


def _joined(parts: Sequence[dict[str, Array]], name: str) -> Array:
    """A setting is blank in the rows of the term whose values it gave."""
    blank = "" if any(name in part and part[name].dtype.kind == "U" for part in parts) else np.nan
    return np.concatenate([part.get(name, np.full(len(part["term"]), blank)) for part in parts])


def _question(effects: Sequence[Effect]) -> str:
    first = effects[0]
    scenario, model, is_ratio = first.scenario, first.prediction.fit.bound.model, first.options.ratio
    numbers, categories = ([x.term for x in effects if (x.levels is None) == kind] for kind in (True, False))
    changes = [f"{'with 1 added to' if is_ratio else 'per unit of'} {listing(numbers)}"] * bool(numbers)
    changes += [f"with {listing(categories)} set to one value against another"] * bool(categories)
    outcomes = listing(list(dict.fromkeys(name for effect in effects for name in effect.outcomes)))
    has_categories = all(line.distribution.outcomes for effect in effects for line in effect.lines)
    outcome = f"the {'probability of each category of' if has_categories else 'expected'} {outcomes}"
    rows = f"the {len(first.weighting.weights):,} {'fitted' if scenario.newdata is None else 'new'} rows"
    rows += f" within each {listing(scenario.by)}" * bool(scenario.by)
    rows += f", weighted by {scenario.weight_by}" * bool(scenario.weight_by)
    given = [model.shown(name) for name in first.settings.given if name not in first.settings.follows]
    others = f"{listing(given)} set as shown and " * bool(given) + "the other predictors held as they are in each row"
    what = "ratio of averages of" if is_ratio else "average change in"
    return f"The {what} {outcome}, {' or '.join(changes)}, over {rows}, with {others}."


def _remarks(effect: Effect) -> Iterator[str]:
    prediction, scenario, options = effect.prediction, effect.scenario, effect.options
    variant, model = prediction.variant, prediction.fit.bound.model
    about = {
        "Mediators follow: {}.": variant.drawn,
        "Mediators are held (--total lets them follow): {}.": variant.held,
        "At each level's own value: {}.": prediction.grid.follows,
        "At the mean of its prior: {}." if scenario.population else "Over new levels: {}.": variant.effects,
    }
    yield from (text.format(listing([*map(model.shown, names)], 20)) for text, names in about.items() if names)
    if effect.holds_past:
        yield f"{effect.term} changes at one time, and the past is held as it was observed."
    elif effect.is_lagged:
        yield f"{effect.term} changes at earlier times too."
    if gaps := int(effect.unobserved.sum()):
        yield f"The slope of {effect.term} leaves out the {counted(gaps, 'row')} where it is missing."
    if effect.levels is None and effect.jumps and not options.ratio:
        yield f"A slope leaves out the model's jumps in {effect.term}; {effect.term}=a,b compares two values."


def checked_by_diagram(fit: Fit, effects: Sequence[Effect], result: Result) -> Result:
    if not fit.problem.spec.diagram:
        return result
    from bcm.analysis.causal.diagram import checked
    from bcm.analysis.causal.model_check import DiagramCheck

    check = DiagramCheck(fit.problem.unimputed, checked(fit.problem.spec.diagram))
    for effect in effects:
        moves_past = effect.is_lagged and not effect.holds_past
        sentences, cautions, doubts = check.verdict(effect.node, effect.lines, effect.options.total, moves_past)
        choosing = [*effect.scenario.by, *filter(None, [effect.scenario.weight_by])]
        if averaging := list(check.doubts_of_averaging(effect.node, effect.lines, choosing)):
            sentences, doubts = [], [*doubts, *averaging]
        result = replace(
            result,
            caption=" ".join([result.caption, *sentences]),
            cautions=(*result.cautions, *cautions),
            doubts=(*result.doubts, *doubts),
        )
    return result
