"""Finishing a model that reads the past, once every name is known."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from bcm.language.source import SpecError
from bcm.model.checker.formula import formula
from bcm.model.functions.series import HAS_PAST
from bcm.model.graph.cycles import cycles
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Apply, Broadcast, Expr, Gather, Ref, Stack, signature, substitute
from bcm.model.graph.lags import Lag, Own, past_masks, product, with_usable_cells
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.series import lags_of


def with_past_resolved(model: Model) -> Model:
    """Names that were used before they were defined become references, and lines leave out the cells with no past."""
    if not (lags := lags_of(model, [*map(model.ref, model.nodes), *model.expressions])):
        return model
    _require_one_order(lags)
    editor = Editor(model)
    editor.substitute(lambda expr: _reference(model, expr) if isinstance(expr, Own) else None)
    model = editor.model
    for cycle in cycles(Lineage(model)):
        _require_steps(model, cycle, is_definition=True)
    for cycle in cycles(Lineage(model, model.priors.values())):
        _require_steps(model, cycle, is_definition=False)

    def renewed(expr: Expr) -> Expr | None:
        if not isinstance(expr, Lag) or expr.is_data:
            return None
        operands = tuple(substitute(operand, renewed) for operand in expr.operands)
        return with_usable_cells(model.nodes, replace(expr, operands=operands))

    editor.substitute(renewed)
    editor.factors = [_conditioned(editor.model, factor) for factor in editor.factors]
    return editor.finished()


def _reference(model: Model, own: Own) -> Ref:
    if (dims := model.nodes[own.name].dims) != own.dims:
        hint = f"give its shape on the left, as in {own.name}[i] or vector[2]:{own.name}[i]."
        raise SpecError(f"'{own.name}' has {len(dims)} dimensions, which its own lag cannot tell", own.span, hint)
    return Ref(own.span, dims, own.name, is_data=False)


def _require_one_order(lags: Iterable[Lag]) -> None:
    """A lag that lacks the others' `time` would follow the rows, and read the future."""
    seen: dict[object, Lag] = {}
    for lag in lags:
        other = seen.setdefault(lag.along, lag)
        if signature(other.series.operands[1]) != signature(lag.series.operands[1]):
            odd, usual = (other, lag) if lag.series.time else (lag, other)
            assert usual.series.time
            message = f"this lag is not ordered by '{usual.series.time.span.text}', as '{usual.span.text}' is"
            raise SpecError(message, odd.span, "give every lag the same time.")


def _require_steps(model: Model, cycle: Collection[str], is_definition: bool) -> None:
    """Each step of a cycle must be had from that step and earlier ones."""
    lineage, nodes = Lineage(model), [model.nodes[name] for name in model.nodes if name in cycle]
    roots = [e for n in nodes for e in (model.priors[n.name].inputs if isinstance(n, Parameter) else [n.expr])]
    reached = model.reach(roots, stop=lambda expr: expr.is_data or isinstance(expr, Ref))
    moving = [e for e in reached if not lineage.ancestors(r.name for r in references([e])).isdisjoint(cycle)]
    lags, name = [expr for expr in moving if isinstance(expr, Lag)], nodes[0].shown
    for expr in moving if lags else ():
        if is_definition and isinstance(expr, Lag) and not expr.first:
            hint = "say what it starts from, as in lag(x, first = 0)."
            raise SpecError(f"'{name}' is defined from its own past, so this lag needs 'first'", expr.span, hint)
        if not _keeps_steps(expr, lags[0], moving, is_definition):
            hint = "write it cell by cell, with a line for each value." if lags[0].along in expr.dims else ""
            raise SpecError(f"'{name}' depends on its own past, and this cannot be taken step by step", expr.span, hint)
    for node in nodes:
        if isinstance(node, Parameter) and lags and lags[0].along not in model.priors[node.name].dims:
            raise SpecError(f"'{node.shown}' is one draw over all steps, so its prior cannot read its past", node.span)


def _keeps_steps(expr: Expr, lag: Lag, moving: Collection[Expr], is_definition: bool) -> bool:
    """A definition is written out in Stan one cell at a time, and a prior need only keep the steps apart."""
    along = lag.along
    if isinstance(expr, Lag):
        return expr.along == along
    if along not in expr.dims or (is_definition and expr.dims != lag.dims):
        return False
    if isinstance(expr, Apply):
        pairs = zip(expr.function.arguments, expr.operands, strict=True)
        cores = [each.dims[len(each.dims) - len(a.core) :] for a, each in pairs if a.core and each in moving]
        return not any(is_definition or (along in core and expr.function.name != "%*%") for core in cores)
    return isinstance(expr, Ref) or (not is_definition and isinstance(expr, Gather | Stack | Broadcast))


def _conditioned(model: Model, line: Factor) -> Factor:
    if not (masks := past_masks(model.nodes, line.expressions)):
        return line
    if not line.dims or any(mask.dims[0] not in line.dims for mask in masks if mask.dims):
        hint = "say what it starts from, as in lag(x, first = 0)."
        raise SpecError("this has no value at the first step, which this line cannot leave out", masks[0].span, hint)
    wide = product(mask if mask.dims == line.dims else Broadcast.of(mask, line.dims) for mask in masks)
    has_past = Apply(line.span, line.dims, HAS_PAST, operands=(wide,), kind="logical")
    return line._replace(where=formula("a & b", a=has_past, b=line.where) if line.where else has_past)
