"""A factor as Stan statements: its density, its censored cells, and its truncation's normaliser."""

from bcm.codegen.expressions import Lowering
from bcm.codegen.factor_cells import FactorCells, Operand, Show
from bcm.codegen.masses import add_log_mass
from bcm.codegen.tree import Branch, Increment, Sample, Statement, call
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_terms import cell_terms, cutpoint_steps
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.distributions.record import ExtraZeros
from bcm.model.graph.expressions import Expr, Gather, Ref
from bcm.model.graph.nodes import Factor
from bcm.model.graph.restating import unshifted
from bcm.numerics.arrays import Array


def lower_factor(lowering: Lowering, factor: Factor) -> None:
    def holds(condition: Expr) -> Array:
        return lowering.bound.value(condition) != 0

    factor = unshifted(factor)
    counted = FactorCells(lowering, factor)
    if factor.where:
        counted = counted.where(holds(factor.where), "counted")
    exact = counted
    for censored in filter(None, (factor.at_least, factor.at_most)):
        exact = exact.where(~holds(censored), "observed")
    _add_density(exact)
    if factor.at_least:
        least, is_open = formula("y + 1", y=factor.value) if factor.is_strict else factor.value, holds(factor.at_least)
        if factor.within and factor.up_to:
            most = formula("pmin(a, b)", a=factor.up_to, b=factor.upper) if factor.upper else factor.up_to
            add_log_mass(counted.where(holds(factor.within), "in an interval"), least, most, "censored")
            is_open = is_open & ~holds(factor.within)
        add_log_mass(counted.where(is_open, "right-censored"), least, factor.upper, "censored")
    if factor.at_most:
        add_log_mass(counted.where(holds(factor.at_most), "left-censored"), factor.lower, factor.value, "censored")
    # A normaliser that no parameter enters is a constant, which Stan can do without.
    if (factor.lower or factor.upper) and factor.distribution.tail and not all(e.is_data for e in factor.inputs):
        add_log_mass(counted, factor.lower, factor.upper, "the truncation's normaliser", subtract=True)
    if factor.observed:
        _enforce_moving_bounds(counted)


def _add_density(cells: FactorCells) -> None:
    factor = cells.factor
    if factor.distribution is CUSTOM:
        cells.add_terms(factor.arguments[0], factor.comment or "custom")
    elif factor.distribution.zeros:
        _add_extra_zeros(cells, factor.distribution.zeros)
    elif _is_written_out(factor):
        _add_written_out(cells)
    elif factor.distribution.stan:
        _add_named_density(cells, factor.distribution.stan)


def _is_written_out(factor: Factor) -> bool:
    """Where Stan has no form, or its form would need a loop."""
    differs_by_row = factor.distribution.ordered and len(factor.arguments[-1].dims) > 1
    needs_loop = len(factor.dims) == 1 and bool(differs_by_row or (factor.weight and factor.weight.dims))
    return bool(factor.distribution.terms) and (needs_loop or not factor.distribution.stan)


def _add_written_out(cells: FactorCells) -> None:
    factor, bound = cells.factor, cells.lowering.bound
    cells.add_terms(cell_terms(bound, factor), factor.comment or f"{factor.shown} ~ {factor.distribution.name}")
    last = factor.arguments[-1]
    if factor.distribution.arguments[-1].domain.structure and not (last.is_data or _is_parameter(bound, last)):
        steps = cells.lowering.whole(cutpoint_steps(bound, factor))
        refusal = [Increment(call("negative_infinity"))]
        cells.lowering.statements.append(Branch(call("<=", call("min", steps), 0), refusal))


def _is_parameter(bound: Bound, cutpoints: Expr) -> bool:
    """Or its rows, which are then declared to be in order."""
    source = bound.model.definition(cutpoints)
    return isinstance(source.operands[0] if isinstance(source, Gather) else source, Ref)


def _add_extra_zeros(cells: FactorCells, zeros: ExtraZeros) -> None:
    factor = cells.factor
    is_zero, values = cells.lowering.bound.value(factor.value) == 0, factor.named_arguments
    is_one = (cells.lowering.bound.value(factor.value) == 1) & bool(zeros.at_one)
    positive, own = cells.where(~(is_zero | is_one), "positive"), factor.arguments[-len(zeros.base.arguments) :]
    _add_density(positive._replace(factor=factor._replace(distribution=zeros.base, arguments=own)))
    positive.add_terms(formula(zeros.above_zero, **values), "the chance of not being an extra zero")
    cells.where(is_zero, "zero").add_terms(formula(zeros.at_zero, **values), "the chance of a zero")
    if zeros.at_one:
        cells.where(is_one, "one").add_terms(formula(zeros.at_one, **values), "the chance of a one")


def _add_named_density(cells: FactorCells, name: str) -> None:
    factor, distribution = cells.factor, cells.factor.distribution
    variate = Operand(factor.value, distribution.discrete, len(distribution.variate.core))
    arguments = cells.arguments
    vectorised = not (factor.weight and factor.weight.dims)
    has_vector_per_cell = any(operand.core and operand.varies for operand in (variate, *arguments))
    if has_vector_per_cell and not distribution.takes_design:
        if distribution.stan_by_row and vectorised and len(factor.dims) == 1:
            name, arguments[0] = distribution.stan_by_row, cells.filled(arguments[0])
        else:
            vectorised = False
    elif distribution.ordered and vectorised:
        arguments[0] = cells.filled(arguments[0])  # Stan does not repeat a single `phi`

    def statement(show: Show) -> Statement:
        value, shown = show(variate), list(map(show, arguments))
        if not factor.weight:
            return Sample(value, call(name, *shown))
        suffix = "lupmf" if distribution.discrete else "lupdf"
        return Increment(call("*", show(Operand(factor.weight)), call(f"{name}_{suffix}", value, *shown)))

    cells.add(statement, vectorised, factor.comment)


def _enforce_moving_bounds(cells: FactorCells) -> None:
    """A parameter's declaration keeps it within its bounds, but nothing else keeps a bound beyond the data."""
    factor = cells.factor
    for limit, text in ((factor.lower, "y - limit"), (factor.upper, "limit - y")):
        if limit and not (limit.is_data and factor.value.is_data):
            _require_room(cells, Operand(formula(text, y=factor.value, limit=limit)))


def _require_room(cells: FactorCells, room: Operand) -> None:
    vectorised = len(cells.factor.dims) == 1

    def statement(show: Show) -> Statement:
        least = call("min", show(room)) if vectorised else show(room)
        return Branch(call("<", least, 0), [Increment(call("negative_infinity"))])

    cells.add(statement, vectorised)
