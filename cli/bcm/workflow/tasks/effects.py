"""`effect`."""

from collections.abc import Mapping

from bcm.analysis.causal.effect_table import checked_by_diagram, effect_table
from bcm.analysis.causal.effects import Effect, default_terms
from bcm.analysis.causal.effects import EffectOptions as EffectOptions
from bcm.analysis.prediction.scenario import Values
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.workflow.opening import Models, Rows, opened, scenario_for, with_columns


def effect(
    models: Models,
    terms: Mapping[str, Values | None],
    options: EffectOptions,
    rows: Rows,
    interval: Interval,
    per_draw: bool = False,
) -> Result:
    """`terms` are predictors, each with the values to compare, if any. Without one, it takes them all."""
    if unsuited := next((name for name in ("do", "between", "carry", "average") if rows.get(name)), None):
        raise InputError(f"effect has no option '{unsuited}'", "it sets and averages by itself; see 'total' and 'at'.")
    scenario = scenario_for(rows)
    [named] = opened(models)
    scenario = with_columns(scenario, named)
    if not (terms := terms or dict.fromkeys(default_terms(named.fit))):
        raise InputError("this model has no predictor whose effect could be taken")
    effects = [Effect(named.fit, term, scenario, options, values) for term, values in terms.items()]
    return checked_by_diagram(named.fit, effects, effect_table(effects, interval, per_draw))
