"""Draws from the prior, also of a spec without data, where the rows asked for are the only table there is."""

from dataclasses import replace

import numpy as np

from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import parse_values
from bcm.errors import Say, listing
from bcm.inference.methods import draw_prior
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings, option_name
from bcm.language.source import SpecError
from bcm.model.binding.levels import number_in
from bcm.model.checker.roles import BUILT_IN, ROW_INDEX, assign_roles
from bcm.model.graph.expressions import ROWS, Apply, Column, Expr
from bcm.model.graph.model import Model
from bcm.model.problem import Problem, prepare
from bcm.numerics.arrays import Array
from bcm.tables.reading import table_from
from bcm.tables.table import Table
from bcm.workflow.inputs import Inputs

_USED_SETTINGS = ("seed", "draws")


def prior_at(inputs: Inputs, scenario: Scenario | None, say: Say) -> Fit:
    given, where = inputs.options.settings, scenario or Scenario()
    for name in given.keys() - _USED_SETTINGS:
        say(f"the prior is drawn from directly, so {option_name(name)} plays no part")
    problem = inputs.problem(prior_only=True) if inputs.places else _without_data(inputs, where, say)
    return draw_prior(problem, Settings(**{name: given[name] for name in _USED_SETTINGS if name in given}))


def _without_data(inputs: Inputs, where: Scenario, say: Say) -> Problem:
    spec, asks_for_rows = inputs.spec, bool(where.at or where.do or where.between or where.newdata)
    spec = spec._replace(directives=tuple(call for call in spec.directives if call.function.name == "show"))
    table = _asked_for(where) if asks_for_rows else _stand_ins(inputs, say)
    problem = prepare(spec, table, inputs.options.constants, prior_only=True)
    if needy := _needs_real_data(model := problem.model, asks_for_rows):
        raise SpecError("this depends on the data, and there is none", needy.span, "name it with data(...) or --data.")
    # What the spec would observe is an outcome, and not a parameter for the precis.
    reported = tuple(name for name in model.reported if ROWS not in model.nodes[name].dims) or model.reported
    return problem._replace(bound=problem.bound.with_model(replace(model, reported=reported)))


def _asked_for(where: Scenario) -> Table:
    axes = {name: _typed(parse_values(name, x)) for name, x in {**where.at, **where.do, **where.between}.items()}
    if (table := where.newdata) is None:
        longest = max(2, *map(len, axes.values()))
        return table_from({name: np.resize(axis, longest) for name, axis in axes.items()}, "--at")
    table = table.renamed({where.rename.get(name, name): name for name in table.names})
    absent = {
        name: np.resize(axis, len(table[table.names[0]])) for name, axis in axes.items() if name not in table.names
    }
    return table.cut(np.arange(table.row_count or 0), absent) if absent else table


def _stand_ins(inputs: Inputs, say: Say) -> Table:
    """The likelihood must stay, since a parameter's use there can bound its prior."""
    roles = assign_roles(inputs.spec, {})
    lacking = [name for name in roles.used if name not in {*roles.assigned, *roles.sampled, *BUILT_IN, ROW_INDEX}]
    if not lacking:
        return inputs.table
    say(f"there is no data, so two rows stand in for it, in which {listing(lacking)} = 1 and 2. See --at")
    return table_from({name: np.array([1.0, 2.0]) for name in lacking}, "the stand-in rows")


def _needs_real_data(model: Model, at_rows: bool) -> Expr | None:
    """A summary of made-up rows means nothing, and so does a prior that reads them."""
    priors = [expr for prior in model.factors if at_rows or ROWS not in prior.dims for expr in prior.inputs]
    learning = (expr for expr in model.reach(priors) if isinstance(expr, Apply) and expr.learns)
    return next((expr for expr in learning if any(isinstance(e, Column) for e in model.reach([expr]))), None)


def _typed(values: Array) -> Array:
    numbers = [number_in(cell) for cell in values.tolist()] if values.dtype.kind == "U" else [None]
    return values if None in numbers else np.array(numbers)
