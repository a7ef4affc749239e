"""Making outcomes parameters that are drawn from their own lines, so that what depends on them follows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.imputation import cells_of_codes, whole_line
from bcm.model.binding.inverses import undone
from bcm.model.checker.formula import formula
from bcm.model.graph.cycles import is_lag
from bcm.model.graph.editor import Editor, changed
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Broadcast,
    Codes,
    Computed,
    Expr,
    Gather,
    Literal,
    PerLevel,
    Ref,
    Stack,
    is_call,
    is_summary,
    substitute,
)
from bcm.model.graph.latent import frozen, let_vary, require_following
from bcm.model.graph.model import Model, definition
from bcm.model.graph.nodes import Data, Deterministic, Factor, Node, Parameter
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.hierarchy import location
from bcm.model.queries.series import conditioning, lags_of


def sums_up_rows(expr: Expr) -> bool:
    return not expr.dims


def leaves_the_row(expr: Expr) -> bool:
    return sums_up_rows(expr) or is_lag(expr)


def variates(model: Model, line: Factor) -> list[str]:
    """The columns that the line is for."""
    value = model.definition(line.value) if line.distribution.variate.core else line.value
    value = value if isinstance(value, Stack) else line.value
    return [ref.name for ref in references([value.operands[0] if isinstance(value, PerLevel) else value], sums_up_rows)]


def sources_of(model: Model, line: Factor) -> set[str]:
    """Its variates and what they are computed from, but for what the line takes as given."""
    lineage = Lineage(model, model.priors.values(), leaves_the_row)
    given = lineage.ancestors(ref.name for ref in references(line.inputs, leaves_the_row))
    own = variates(model, line)
    return {
        *own,
        *(name for name in Lineage(model, (), leaves_the_row).ancestors(own) - given if _is_by_row(model, name)),
    }


def _is_by_row(model: Model, name: str) -> bool:
    return ROWS in model.nodes[name].dims


def with_drawn(bound: Bound, names: Collection[str], given: Collection[str], roots: Sequence[Expr]) -> Model:
    """The model in which the outcomes of these lines come from parameters that have the lines as their priors.

    Of a joint line, the outcomes that are `given` stay data. The `roots` are all that will be computed.
    """
    model, editor = bound.model, Editor(bound.model)
    lines = [whole_line(model, line) for line in model.likelihoods if line.name in names]
    inputs = [
        *roots,
        *(expr for line in model.factors if line.name in names or not line.observed for expr in line.inputs),
    ]
    drawing = _Drawing(bound, editor, Lineage(model, (), sums_up_rows).descendants(given), inputs)
    for old, line in zip([each for each in model.likelihoods if each.name in names], lines, strict=True):
        if line.where is not conditioning(line) or line.value.dims[:1] != (ROWS,):
            hint = "only a line for every row, with no condition, can be. Give its values with --at."
            raise SpecError("simulated values cannot be carried through this line", line.span, hint)
        editor.replace_factor(old, line, drawing.prior_for(line))
    let_vary(editor, drawing.nodes, _stays)
    editor.substitute(lambda expr: frozen(editor.nodes, expr) if _stays(expr) else None)
    drawn = changed(editor.finished(), _for_draws)
    discrete = [name for name, prior in drawn.priors.items() if prior.distribution.discrete]
    require_following(drawn, discrete, [drawn.ref(ref.name) for ref in references(roots)])
    return drawn


def with_set_through(bound: Bound, given: Collection[str]) -> Bound:
    """Where `log_m` has a line and is given, and the model reads `m` too, `m` is computed from it."""
    model, editor = bound.model, Editor(bound.model)
    drawing = _Drawing(bound, editor, (), model.inputs)

    def fitted(expr: Expr) -> Computed:
        return Computed(expr.span, expr.dims, "fitted", bound.value(expr), kind=expr.kind)

    for line in model.likelihoods:
        own = line.value
        if isinstance(own, Ref) and own.dims == (ROWS,) and sources_of(model, line).intersection(given) == {own.name}:
            drawing.nodes = {}
            with suppress(SpecError):  # it cannot be undone, and is refused where that matters
                drawing.solve_sources(line, own)
            sources = [Data(node.name, node.expr, node.span, node.origin) for node in drawing.nodes.values()]  # type: ignore[union-attr]
            for node in sources:
                editor.put(node._replace(expr=substitute(node.expr, lambda e: fitted(e) if is_summary(e) else None)))
            if sources:
                editor.put(Data(own.name, fitted(own), own.span, own.origin))
    return bound if all(editor.nodes[k] is v for k, v in model.nodes.items()) else bound.with_model(editor.finished())


def _for_draws(expr: Expr) -> Expr | None:
    """Two functions of data alone that a drawn category passes through."""
    if expr.is_data or not (isinstance(expr, Apply) and is_call(expr, "%in%", "factor", "as.factor")):
        return None
    first, *others = (substitute(each, _for_draws) for each in expr.operands)
    if not is_call(expr, "%in%"):
        return first
    return replace(expr, function=expr.function._replace(plain=False), operands=(first, *others))


def _stays(expr: Expr) -> bool:
    """What is read by level is the fitted value, from which effects are moved."""
    return is_summary(expr) or isinstance(expr, PerLevel)


class _Drawing:
    def __init__(self, bound: Bound, editor: Editor, settled: Collection[str], inputs: Sequence[Expr]) -> None:
        self.bound, self.model, self.editor, self.settled, self.inputs = bound, bound.model, editor, settled, inputs
        self.nodes: dict[str, Node] = {}

    def prior_for(self, line: Factor) -> Factor:
        value, joined = line.value, self.model.definition(line.value)
        prior = line.uncensored()._replace(weight=None)
        is_joint = isinstance(joined, Stack) and line.distribution.variate.core
        if isinstance(value, Ref) and not is_joint:
            self.nodes[value.name] = Parameter(value.name, value.dims, value.span)
            self.solve_sources(line, value)
            return prior.of(value)
        drawn = self.editor.add_parameter(line.shown, value.dims, value.span)
        if isinstance(value, Codes):
            self._solve(line, value.operands[0], cells_of_codes(self.bound, value, drawn))
            return prior.of(drawn)
        # What is drawn is the deviation from the mean, of which one element may be computed from another outcome.
        mean = location(line) if line.distribution.gaussian and not lags_of(self.model) else None
        for at, column in enumerate(joined.operands):
            if column.dims != (ROWS,):
                raise SpecError("simulated values cannot be carried through a matrix of outcomes", column.span)
            if not any(ref.name in self.settled for ref in references([column])):
                own = self._element(drawn, at)
                self._solve(line, column, formula("a + b", a=self._element(mean, at), b=own) if mean else own)
        zero = Broadcast.of(Literal(line.span, (), 0.0), value.dims[1:])
        return (prior._replace(arguments=(zero, *prior.arguments[1:])) if mean else prior).of(drawn)

    def _element(self, vectors: Expr, at: int) -> Expr:
        source = definition(self.editor.nodes, vectors)
        if isinstance(source, Stack) and all(len(each.dims) < len(source.dims) for each in source.operands):
            return source.operands[at]
        position = Literal(vectors.span, (), at + 1.0)
        return Gather(vectors.span, vectors.dims[:-1], (len(vectors.dims) - 1,), operands=(vectors, position))

    def _solve(self, line: Factor, expr: Expr, value: Expr) -> None:
        """Lets the columns in `expr` vary so that it comes to `value`."""
        if isinstance(expr, Ref):
            self.nodes[expr.name] = Deterministic(expr.name, value, expr.span, expr.origin)
            self.solve_sources(line, expr)
        elif step := undone(self.bound, expr, value, partial(self._is_own, line)):
            self._solve(line, *step)
        else:
            message = "the line is for a function of other columns that bcm cannot undo, and the model uses those too"
            hint = f"give the column itself a line, or use only '{line.shown}' in what depends on it."
            raise SpecError(message, expr.span, hint)

    def solve_sources(self, line: Factor, column: Ref) -> None:
        """Only if the model also reads them in some other way than through the column."""
        node = self.model.nodes[column.name]
        if isinstance(node, Data):
            own = sources_of(self.model, line) & Lineage(self.model, (), sums_up_rows).ancestors([node.name])
            reached = self.model.reach(
                self.inputs, lambda e: sums_up_rows(e) or (isinstance(e, Ref) and e.name == node.name)
            )
            if any(isinstance(e, Ref) and e.name in own - {node.name} for e in reached):
                self._solve(line, node.expr, replace(column, is_data=False))

    def _is_own(self, line: Factor, expr: Expr) -> bool:
        own = sources_of(self.model, line) - set(self.settled)
        return any(ref.name in own for ref in references([expr], sums_up_rows))
