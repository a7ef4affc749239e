"""Which modelled columns follow what is set."""

from collections.abc import Collection, Sequence

from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError, did_you_mean
from bcm.model.binding.drawn import leaves_the_row, sources_of, sums_up_rows, variates
from bcm.model.graph.expressions import (
    Apply,
    Expr,
)
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.predictors import Predictors


def affected(model: Model, causes: Collection[str], fixed: Collection[str] = ()) -> list[Factor]:
    """The lines whose outcomes change when these nodes do. That of a cause does not, nor of a node that is `fixed`."""
    lineage = Lineage(model, model.priors.values(), sums_up_rows)
    settled = Lineage(model, (), sums_up_rows).descendants([*causes, *fixed])
    moved, found = set(causes), list[Factor]()
    for _ in model.likelihoods:
        reached = lineage.descendants(moved)
        for line in model.likelihoods:
            reads = {ref.name for ref in references([*line.inputs, *filter(None, [line.where])], sums_up_rows)}
            if line not in found and reads & reached and not _is_settled(model, line, settled, [*causes, *fixed]):
                found.append(line)
                moved |= sources_of(model, line)
    return found


def _is_settled(model: Model, line: Factor, settled: Collection[str], given: Collection[str]) -> bool:
    own = variates(model, line)
    if len(own) > 1:
        return all(name in settled for name in own)
    return not sources_of(model, line).isdisjoint(given)


def read_by(model: Model, lines: Sequence[Factor], roots: Sequence[Expr]) -> list[Factor]:
    """Those of the lines whose outcomes the roots depend on, be it through priors or through the other lines."""
    lineage, found = Lineage(model, model.priors.values(), sums_up_rows), list[Factor]()
    for _ in lines:
        inputs = [*roots, *(expr for line in found for expr in line.inputs)]
        upstream = lineage.ancestors(ref.name for ref in references(inputs, sums_up_rows))
        found = [line for line in lines if upstream & sources_of(model, line)]
    return found


def entwined(model: Model, given: Collection[str]) -> list[Factor]:
    """The joint lines in which one outcome, that is not `given`, is a predictor of another."""
    lineage = Lineage(model, (), leaves_the_row)
    settled = lineage.descendants(given)
    return [
        line
        for line in model.likelihoods
        if len(own := variates(model, line)) > 1
        and (set(own) - settled) & lineage.ancestors(ref.name for ref in references(line.inputs, leaves_the_row))
    ]


def carried(model: Model, scenario: Scenario) -> list[Factor]:
    """Those asked for, and those not given whose own line is a surface over coordinates that are."""
    everything = Predictors(model, [expr for factor in model.likelihoods for expr in factor.inputs], per_level=True)
    lines = {line.name: line for line in model.likelihoods if sources_of(model, line) & set(everything.relevant)}
    lines = {name: line for name, line in lines.items() if name in everything.parents}

    def is_given(name: str) -> bool:
        return everything.is_among(name, scenario.names())

    names = {model.shown(each): name for name, line in lines.items() for each in sorted(sources_of(model, line))}
    for name in scenario.carry:
        if name not in names:
            hint = did_you_mean(name, names, "such predictors")
            raise InputError(f"'{name}' is not a predictor with a line of its own, so it cannot be carried", hint)
        if not scenario.is_new:
            raise InputError("--carry is for new rows, and goes with --at or --newdata, without --average")
        if everything.is_among(names[name], scenario.set_names):
            raise InputError(f"'{name}' is given, so it cannot also be carried")

    def is_surface(line: Factor) -> bool:
        own = Predictors(model, line.inputs)
        bases = [e for e in model.reach(own.roots) if isinstance(e, Apply) and e.function.extrapolates]
        coordinates = Predictors(model, [*bases, *(each for process in own.processes for each in process.coordinates)])
        return bool(needed := coordinates.to_hold(())) and all(map(is_given, needed))

    asked = {names[name] for name in scenario.carry}
    return [
        line
        for name, line in lines.items()
        if name in asked or (scenario.is_new and not is_given(name) and is_surface(line))
    ]
