"""Turning statements into nodes and factors. Links, lists of names and declarations end here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bcm.language import syntax
from bcm.language.source import Span, SpecError
from bcm.model.binding.levels import number_text
from bcm.model.checker.areas import define_icar, is_icar
from bcm.model.checker.crossing import for_each_level
from bcm.model.checker.declarations import Declared, declared, indexed
from bcm.model.checker.factors import FactorChecker, distribution_of
from bcm.model.checker.hidden_lines import categories_named, hidden_categories
from bcm.model.checker.roles import Assigned, Roles, Sampled
from bcm.model.checker.shapes import Shapes
from bcm.model.checker.shifts import JACOBIAN_HINT
from bcm.model.checker.systems import define_states
from bcm.model.graph.editor import key_for
from bcm.model.graph.expressions import (
    ROWS,
    Broadcast,
    Codes,
    Column,
    Expr,
    Literal,
    Origin,
    Ref,
    RowNumber,
    is_call,
    is_summary,
)
from bcm.model.graph.lags import Own
from bcm.model.graph.model import Extent, Model, reach, reference
from bcm.model.graph.nodes import Data, Deterministic, Factor, Parameter
from bcm.tables.table import Table


class GraphBuilder(FactorChecker):
    def __init__(self, spec: syntax.Spec, roles: Roles, table: Table, shapes: Shapes) -> None:
        super().__init__(roles, table, shapes)
        self.spec = spec
        self.source = spec.source
        self.factors: list[Factor] = []
        self.filters: list[Expr] = []
        self.requirements: list[Expr] = []
        self.reported: list[str] = []

    def build(self) -> Model:
        lines = {line.statement.target.span: line for lines in self.roles.sampled.values() for line in lines}
        self._attempt_all(
            [
                partial(define_states, self),
                *(partial(self.lookup, assigned.target.names[0]) for assigned in self.roles.assigned.values()),
                *(partial(self._add_line, line) for line in lines.values()),
                *(partial(self._add_filter, node) for node in self._passed_to("filter")),
                *(partial(self._add_requirement, node) for node in self._passed_to("stopifnot")),
            ]
        )
        self._choose_rows()
        self.shapes.settle_numbered()
        return Model(
            self.spec.title,
            self.nodes,
            tuple(sorted(self.factors, key=lambda factor: factor.span.start)),
            {dim: tuple(extents) for dim, extents in self.shapes.extents.items()},
            tuple(self.filters),
            tuple(sorted(self.reported + self._left_over(), key=lambda name: self.nodes[name].span.start)),
            tuple(self.notes),
            requirements=tuple(self.requirements),
        )

    def _passed_to(self, directive: str) -> list[syntax.Expression]:
        return [
            value for call in self.spec.directives if call.function.name == directive for _, value in call.arguments
        ]

    def _attempt_all(self, steps: Iterable[Callable[[], object]]) -> None:
        """A mistake is held back, since a later line may reveal a shape with which it is none."""
        mistakes = []
        for step in steps:
            try:
                step()
            except SpecError as mistake:
                mistakes.append(mistake)
                self.unwind(mistake)
        if mistakes:
            raise mistakes[0]

    def define(self, name: syntax.Name) -> None:
        if assigned := self.roles.assigned.get(name.name):
            self._assign(assigned)
            return
        first, *others = lines = self.roles.sampled[name.name]
        if all(line.target.element for line in lines):
            self._define_by_element(name.name, lines)
        elif others:
            hint = f"line {first.statement.span.line} gives it one too. Remove one of them."
            raise SpecError(f"'{name.name}' has two priors", others[0].statement.target.span, hint)
        elif is_icar(first.statement):
            self.factors.append(define_icar(self, first))
            self.reported.append(name.name)
        elif self._is_joint(first) or self._is_cutpoints(first):
            self._define_jointly(first)
        else:
            shape = declared(self, first.statement.declaration)
            self._add_parameter(first.name.name, first.name.span, first, first.target.indices, shape)
            self.reported += [] if categories_named(self, name) else [name.name]

    def unfinished(self, name: syntax.Name) -> Expr:
        """Where its line gives no shape, it runs along whatever it is used with."""
        line = self.roles.assigned.get(name.name) or self.roles.sampled[name.name][0]
        dims = indexed(self, line.target.indices).dims + declared(self, line.statement.declaration).dims
        dims = dims or (self.shapes.loose(line.statement.target.span),)
        return Own(name.span, dims, name.name, name.name, is_data=False)

    def line_index(self) -> Expr | None:
        """The `g` of the line `a[g]` that is being checked."""
        names = self._defining[-1:]
        lines = (self.roles.assigned.get(name) or self.roles.sampled[name][0] for name in names)
        return next((indexed(self, line.target.indices).grouping for line in lines), None)

    def gather(self, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr:
        """`a[g]`, where `a` has a line and is a column too, was meant for a parameter."""
        is_column = isinstance(base, Ref) and base.dims == (ROWS,) and base.is_data and base.name in self.roles.sampled
        if is_column and any(
            each.dims and not isinstance(self.definition(each), RowNumber) for each in chosen.values()
        ):
            hint = "if it is meant as a parameter, give it a name that no column has."
            raise SpecError(f"'{base.span.text}' is a column of the data, so it takes no index here", span, hint)
        return super().gather(base, chosen, span)

    def _assign(self, assigned: Assigned) -> None:
        (name,) = assigned.target.names
        value = self.check(assigned.value)
        if index := indexed(self, assigned.target.indices).grouping:
            value = self.per_level(value, index)
        if dims := declared(self, assigned.statement.declaration).dims:
            value = value if value.dims else Broadcast.of(value, dims)
            if len(value.dims) < len(dims):
                raise SpecError(f"'{name.name}' is declared a matrix, but this is a vector", value.span)
            for dim, actual in zip(dims[::-1], value.dims[::-1], strict=False):
                self.shapes.require_same(dim, actual, value, value)
        if (block := assigned.statement.block) and block.name == "transdata" and not value.is_data:
            raise SpecError(f"'{name.name}' depends on a parameter", block.span, "write transpars> in its place.")
        origin = Origin("asked", name.span.text) if assigned.statement.is_asked else None
        self.nodes[name.name] = (Data if value.is_data else Deterministic)(name.name, value, name.span, origin)
        if assigned.statement.block and not value.is_data:
            self.reported.append(name.name)

    def _add_line(self, line: Sampled) -> None:
        """Looking a parameter up defines it, prior and all. What is left to add here is the likelihoods."""
        names, left = line.target.names, line.statement.target.span
        values = [self.lookup(name) for name in names]
        if is_icar(line.statement) and not any(value.is_data for value in values):
            return
        for name, value in zip(names, values, strict=True):
            if name.name in self.roles.assigned and not value.is_data:
                defined = self.roles.assigned[name.name].statement.span.line
                hint = f"line {defined} defines it from parameters. Put the priors on those."
                if ROWS in value.dims and name.name not in self.roles.used:  # an outcome that parameters change
                    hint = JACOBIAN_HINT
                raise SpecError(f"'{name.name}' has both a definition and a prior", name.span, hint)
        if self._is_joint(line) and len({value.is_data for value in values}) > 1:
            raise SpecError("these must be all data, or all parameters", left, "is a column's name misspelt?")
        if self._is_joint(line) and values[0].is_data:
            values = [self.stack(values, left)]
        for value in values:
            if value.is_data:
                label = value.name if isinstance(value, Ref) else self._joint_label(value.span.text)
                index = self._grouping(label, value, line)
                if index and value.dims[0] != index.dims[0]:  # it already has one value for each level
                    value = self.gather(value, {0: index}, value.span)
                factor = self.likelihood(label, value, line.statement)
                self.factors.append(self._once_per_level(factor, index) if index else factor)

    def _joint_label(self, text: str) -> str:
        """`c(x,y)` and `c(x, y)` are one outcome."""
        return next((each.name for each in self.factors if "".join(each.name.split()) == "".join(text.split())), text)

    def _grouping(self, name: str, value: Expr, line: Sampled) -> Expr | None:
        """The `g` of `x[g] ~`, where `x` is data."""
        if all(map(self.is_explicit_row, line.target.indices)):
            return None
        dims, index = indexed(self, line.target.indices)
        if not value.dims or len(line.target.indices) > 1 or not (index or dims == (ROWS,)):
            hint = "if it is meant as a parameter, give it another name."
            message = f"'{name}' is data, so its only index here can be one column of groups"
            raise SpecError(message, line.statement.target.span, hint)
        return index

    def _once_per_level(self, factor: Factor, index: Expr) -> Factor:
        if not factor.dims:
            hint = "write a parameter for each level, and measure that: x[g] ~ dnorm(x_true[g], se)."
            raise SpecError(f"'{factor.name}' is one draw over all the rows, so it takes no index", factor.span, hint)
        value = factor.value
        if isinstance(value, Codes):  # categories stay codes of their labels
            labels = self.per_level(value.operands[0], index)
            by_level = replace(value, dims=labels.dims, operands=(labels,))
            return factor.mapped(lambda expr: by_level if expr is value else self.per_level(expr, index))
        return factor.mapped(lambda expr: self.per_level(expr, index))

    def _is_joint(self, line: Sampled) -> bool:
        """`c(a, b) ~ multi_normal(...)` is one vector; `c(a, b) ~ dnorm(...)` is two priors."""
        return len(line.target.names) > 1 and len(distribution_of(line.statement)[0].variate.core) == 1

    def _is_cutpoints(self, line: Sampled) -> bool:
        """`c(a, b) ~ dnorm(...)` is one ordered vector after all, beside `dordlogit(phi, c(a, b))`."""
        return tuple(name.name for name in line.target.names) in self.roles.cutpoints

    def _add_parameter(
        self,
        name: str,
        span: Span,
        line: Sampled,
        indices: Sequence[syntax.Expression | None],
        shape: Declared,
        origin: Origin | None = None,
    ) -> Ref:
        statement = line.statement
        if statement.condition:
            hint = "a condition chooses rows of an outcome. Is the column's name misspelt?"
            raise SpecError(f"'{name}' is a parameter, so it takes no condition", statement.condition.span, hint)
        shape = shape._replace(structure=shape.structure or self.shapes.structures.get(name))
        dims, index = indexed(self, indices)
        dims = dims + shape.dims or self.shapes.from_use(name)
        is_crossed = len(dims) == 3 and len(indices) == 2 and indices[1] and categories_named(self, indices[1])
        own, index = (dims[1:], None) if is_crossed else (dims, index)
        factor = self.prior(Ref(span, own, name, is_data=False, origin=origin), statement, index, shape)
        factor = for_each_level(self, factor, dims[0]) if is_crossed else factor
        if len(factor.value.dims) > 2:
            raise SpecError(f"'{name}' would have three dimensions, and two is the most", span, "split it.")
        hidden = hidden_categories(self, factor)
        self.nodes[name] = Parameter(name, factor.value.dims, span, None, None, shape.structure, origin, hidden)
        self.factors.append(factor)
        return reference(self.nodes[name], span)

    def _define_jointly(self, line: Sampled) -> None:
        names, span = line.target.names, line.statement.target.span
        components = self.shapes.loose(span)
        self.shapes.measure(components, Extent("length", Literal(span, (), float(len(names)))))
        shape = Declared((components,), "ordered" if self._is_cutpoints(line) else None)
        together = Origin("joint", "_".join(name.name for name in names))
        joint = self._add_parameter(key_for(together, self.nodes), span, line, line.target.indices, shape, together)
        for position, name in enumerate(names, start=1):
            is_taken = name.name in self.roles.assigned or self.is_column(name.name)
            if is_taken or len(self.roles.sampled[name.name]) > 1:
                hint = "the names of one joint prior must all be new parameters."
                raise SpecError(f"'{name.name}' is data, or is defined by another line too", name.span, hint)
            part = self.gather(joint, {len(joint.dims) - 1: Literal(name.span, (), float(position))}, name.span)
            self.nodes[name.name] = Deterministic(name.name, part, name.span)
            self.reported.append(name.name)

    def _define_by_element(self, name: str, lines: list[Sampled]) -> None:
        """`v[1] ~ ...` and `v[2] ~ ...` are two scalar parameters, and `v` is their vector."""
        parts: dict[str, Expr] = {}
        for line in lines:
            assert line.target.element
            value, span = line.target.element.value, line.statement.target.span
            label = value if isinstance(value, str) else number_text(value)
            if label in parts:
                raise SpecError(f"'{name}[{label}]' has two priors", span, "remove one of them.")
            parts[label] = self._add_parameter(f"{name}[{label}]", span, line, (), Declared())
            self.reported.append(f"{name}[{label}]")
        labels = sorted(parts, key=lambda label: (len(label), label))
        vector = self.stack([parts[label] for label in labels], lines[0].name.span)
        texts = tuple(Literal(vector.span, (), label, kind="text") for label in labels)
        self.shapes.measure(vector.dims[-1], Extent("labels", replace(vector, operands=texts, kind="text")))
        self.nodes[name] = Deterministic(name, vector, vector.span)

    def _add_filter(self, node: syntax.Expression) -> None:
        condition = self.condition(node, "filter")
        for dim in condition.dims:
            self.shapes.require_same(dim, ROWS, condition, RowNumber(condition.span, (ROWS,)))
        made = {extent.expr for extent in self.shapes.extents.get(ROWS, ()) if not isinstance(extent.expr, Column)}
        if stray := next((e for e in reach(self.nodes, [condition], lambda _: False) if e in made), None):
            hint = "to keep rows with any of several values, write x %in% c(...)."
            raise SpecError("this is a list of values, not a column", stray.span, hint)
        for used in reach(self.nodes, [condition], lambda part: is_call(part, "is.na")):
            if isinstance(used, Ref) and any(map(is_summary, reach(self.nodes, [used], is_summary))):
                message = f"'{used.span.text}' is computed from the rows that this filter chooses"
                raise SpecError(message, used.span, "filter on the source column, and give the result a new name.")
        self.filters.append(condition)

    def _add_requirement(self, node: syntax.Expression) -> None:
        self.requirements.append(self.condition(node, "stopifnot"))

    def _choose_rows(self) -> None:
        """Where the data is not one table, the rows are those of an outcome."""
        if ROWS not in self.shapes.extents:
            for factor in sorted(self.factors, key=lambda factor: factor.name):
                if factor.observed and factor.value.dims and factor.value.dims[0].kind == "loose":
                    self.shapes.merge(factor.value.dims[0], ROWS)

    def _left_over(self) -> list[str]:
        """A quantity that is computed from parameters and used by nothing is there to be read."""
        return [
            name
            for name, assigned in self.roles.assigned.items()
            if isinstance(self.nodes[name], Deterministic)
            and not (assigned.statement.block or name in self.roles.used or ROWS in self.nodes[name].dims)
        ]
