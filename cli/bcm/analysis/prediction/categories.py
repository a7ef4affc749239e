"""Hidden categories in a prediction: as fitted, set by the user, or else drawn afresh or averaged over."""

import itertools
from collections.abc import Collection
from functools import partial

import numpy as np

from bcm.analysis.prediction.integrating import Varied, varying_with
from bcm.analysis.prediction.quantities import Quantity
from bcm.analysis.prediction.scenario import Scenario
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.checker.names import folded
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.distributions.markov import CHAIN
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.functions.record import Function
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Codes, Computed, Expr, Gather, Origin, Ref
from bcm.model.graph.nodes import Data, Factor, Parameter
from bcm.model.hidden.units import values_of
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array
from bcm.numerics.markov import long_run_shares

_LONG_RUN = Function("long_run_shares", CHAIN.arguments[:2], "", long_run_shares, core="k")


def with_categories_set(bound: Bound, scenario: Scenario) -> Bound:
    """One that is named, as by `--at z=1,2`, becomes a column."""
    for category in (each for each in bound.model.hidden if folded(each.name) in scenario.set_names):
        assert category.hidden
        draft, span = Draft(bound), category.span
        cells = Computed(span, (ROWS,), category.name, np.resize(values_of(bound, category), bound.size(ROWS)) * 1.0)
        column = draft.add(Origin("added", category.name), Data("", cells, span))
        codes = Codes(span, (ROWS,), category.hidden.dim, operands=(column,))
        value = codes if category.hidden.first else formula("code - 1", code=codes)

        def by_row(expr: Expr, name: str = category.name, value: Expr = value) -> Expr | None:
            source = expr.operands[0] if isinstance(expr, Gather) else expr
            return value if isinstance(source, Ref) and source.name == name and expr.dims == (ROWS,) else None

        draft.replace_prior(category.name)
        draft.substitute(by_row)
        if category.name in draft.model.parameters_of(*draft.model.inputs):
            raise SpecError(f"'{category.name}' cannot be set, since it is not read row by row", span)
        draft.remove_with_dependents([category.name])
        bound = draft.rebound()
    return bound


def not_as_fitted(bound: Bound, scenario: Scenario, named: Collection[str], of_outcomes: bool) -> list[str]:
    """The categories that give way to their priors. `named` is the data that is set.

    An outcome's prediction never uses its row's own category, as it does not where that is part of the family.
    """
    model, found = bound.model, []
    for category in (each for each in model.hidden if each.dims):
        # Naming a level does not move its category's prior, though the prior is read by level.
        lineage = Lineage(model, model.priors.values(), stop=partial(_is_index_of, category))
        is_moved = category.name in lineage.descendants(named)
        is_own = model.priors[category.name].dims == (ROWS,)
        is_new = scenario.is_new if category.dims == (ROWS,) else False
        is_averaged = (scenario.population or scenario.marginal) and not _is_spared(bound, scenario, category)
        if is_new or is_averaged or (is_own and of_outcomes) or is_moved:
            found.append(category.name)
    return found


def _is_index_of(category: Parameter, expr: Expr) -> bool:
    return isinstance(expr, Codes) and (expr.among,) == category.dims


def _is_spared(bound: Bound, scenario: Scenario, category: Parameter) -> bool:
    return (
        scenario.spares_named
        and category.dims[0].kind == "levels"
        and folded(category.dims[0].name) in scenario.names()
    )


def category_of_a_row(editor: Editor, category: Parameter, prior: Factor) -> Ref:
    """A new one for each row. That of a chain is in each state for its share of the time in the long run."""
    own = editor.add(Origin("added", category.shown), category._replace(dims=(ROWS,)))
    if prior.distribution is CHAIN:
        shares = Apply(prior.span, prior.arguments[1].dims, _LONG_RUN, operands=prior.arguments[:2])
        prior = prior._replace(distribution=DISTRIBUTIONS["dcategorical"], arguments=(shares,))
    editor.factors.append(prior.of(own))
    return own


def averaged(bound: Bound, quantity: Quantity, names: Collection[str]) -> Quantity:
    """Its mean over those of these categories that it depends on, each of which has the rows."""
    model = bound.model
    upstream = Lineage(model, model.priors.values()).ancestors(model.parameters_of(*quantity.needs))
    if not (used := [each for each in model.hidden if each.name in names and each.name in upstream]):
        return quantity
    priors = [model.priors[each.name] for each in used]
    varying = varying_with(model, [each.name for each in used], [*quantity.needs, *(each.value for each in priors)])

    def values(block: Evaluator, rng: np.random.Generator) -> Array:
        total = np.zeros(())
        for combination in itertools.product(*(values_of(bound, each) for each in used)):
            cells = (np.full((block.size(ROWS), 1), float(value)) for value in combination)
            given = Varied(block, dict(zip((each.name for each in used), cells, strict=True)), varying)
            chance, value = np.exp(sum(log_terms(prior, given) for prior in priors)), quantity.values(given, rng)
            total = total + np.expand_dims(chance, tuple(range(1, value.ndim - 1))) * value
        return total

    return quantity._replace(values=values)
