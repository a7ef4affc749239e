"""Turning statements into nodes and factors. Links, lists of names and declarations end here."""

from collections.abc import Sequence
from dataclasses import replace

from bcm.errors import did_you_mean
from bcm.language import syntax
from bcm.language.source import Span, SpecError
from bcm.model.arguments import Structure
from bcm.model.checker.factors import FactorChecker, distribution_of
from bcm.model.checker.roles import Assigned, Roles, Sampled
from bcm.model.checker.shapes import Shapes
from bcm.model.graph import (
    ROWS,
    Apply,
    Broadcast,
    Data,
    Deterministic,
    Dim,
    Dims,
    Expr,
    Extent,
    Factor,
    Literal,
    Model,
    Parameter,
    Ref,
    RowNumber,
    is_summary,
    reach,
    reference,
)
from bcm.model.levels import number_text
from bcm.tables.table import Table

_TYPES: dict[str, tuple[int, Structure | None]] = {
    "real": (0, None),
    "int": (0, None),
    "vector": (1, None),
    "row_vector": (1, None),
    "matrix": (2, None),
    "simplex": (1, "simplex"),
    "ordered": (1, "ordered"),
    "positive_ordered": (1, "positive_ordered"),
    "corr_matrix": (2, "corr_matrix"),
    "cholesky_factor_corr": (2, "cholesky_factor_corr"),
}


class GraphBuilder(FactorChecker):
    def __init__(self, roles: Roles, table: Table, shapes: Shapes) -> None:
        super().__init__(roles, table, shapes)
        self.factors: list[Factor] = []
        self.reported: list[str] = []

    def build(self, spec: syntax.Spec) -> Model:
        for assigned in self.roles.assigned.values():
            self.bare_labels = assigned.statement.span.source != spec.source
            self.lookup(assigned.target.names[0])
        lines = {line.statement.span: line for lines in self.roles.sampled.values() for line in lines}
        for line in lines.values():
            self._add_line(line)
        filters = [self._filter(p.value) for c in spec.directives if c.function.name == "filter" for p in c.arguments]
        self._choose_rows()
        return Model(
            spec.title,
            self.nodes,
            tuple(sorted(self.factors, key=lambda factor: factor.span.start)),
            {dim: tuple(extents) for dim, extents in self.shapes.extents.items()},
            tuple(filters),
            tuple(sorted(self.reported + self._left_over(), key=lambda name: self.nodes[name].span.start)),
            tuple(self.notes),
        )

    def define(self, name: syntax.Name) -> None:
        if assigned := self.roles.assigned.get(name.name):
            self._assign(assigned)
            return
        first, *others = lines = self.roles.sampled[name.name]
        if all(line.target.element for line in lines):
            self._define_by_element(name.name, lines)
            return
        if others:
            hint = f"line {first.statement.span.line} gives it one too."
            raise SpecError(f"'{name.name}' has two priors", others[0].statement.target.span, hint)
        own = next(each for each in first.target.names if each.name == name.name)
        if self._is_joint(first):
            self._define_jointly(first)
        else:
            self._add_parameter(own.name, own.span, first, first.target.indices)
            self.reported.append(own.name)

    def _assign(self, assigned: Assigned) -> None:
        (name,) = assigned.target.names
        value = self.check(assigned.value)
        _, index = self._indexed_dims(assigned.target.indices)
        if index:
            value = self.per_level(value, index)
        if (declaration := assigned.statement.declaration) and (dims := self._declared(declaration)[0]):
            if not value.dims:
                value = Broadcast(value.span, dims, operands=(value,), kind=value.kind)
            if len(value.dims) < len(dims):
                raise SpecError(f"'{name.name}' is declared a matrix, but this is a vector", value.span)
            for dim, actual in zip(dims[::-1], value.dims[::-1], strict=False):
                self.shapes.require_same(dim, actual, value, value)
        self.nodes[name.name] = (Data if value.is_data else Deterministic)(name.name, value, name.span)
        if assigned.statement.block and not value.is_data:
            self.reported.append(name.name)

    def _add_line(self, line: Sampled) -> None:
        names = line.target.names
        indices = [index for index in line.target.indices if not self.is_explicit_row(index)]
        values = [self.lookup(name) for name in names]
        for name, value in zip(names, values, strict=True):
            if name.name in self.roles.assigned and not value.is_data:
                defined = self.roles.assigned[name.name].statement.span.line
                hint = f"line {defined} defines it from parameters. Put the priors on those."
                raise SpecError(f"'{name.name}' has both a definition and a prior", name.span, hint)
            if value.is_data and indices:
                hint = "if it is meant as a parameter, give it another name."
                raise SpecError(f"'{name.name}' is data, so it takes no index here", line.statement.target.span, hint)
        if self._is_joint(line) and len({value.is_data for value in values}) > 1:
            raise SpecError("these must be all data, or all parameters", line.statement.target.span)
        if self._is_joint(line) and values[0].is_data:
            values = [self.stack(values, line.statement.target.span)]
        for value in values:
            if value.is_data:
                label = value.name if isinstance(value, Ref) else value.span.text
                self.factors.append(self.likelihood(label, value, line.statement))

    def _is_joint(self, line: Sampled) -> bool:
        """`c(a, b) ~ multi_normal(...)` is one vector; `c(a, b) ~ dnorm(...)` is two priors."""
        return len(line.target.names) > 1 and len(distribution_of(line.statement)[0].variate.core) == 1

    def _add_parameter(
        self,
        name: str,
        span: Span,
        line: Sampled,
        indices: Sequence[syntax.Expression | None],
        components: Dims = (),
    ) -> Ref:
        statement = line.statement
        if statement.condition:
            hint = "a condition chooses rows of an outcome. Is the column's name misspelt?"
            raise SpecError(f"'{name}' is a parameter, so it takes no condition", statement.condition.span, hint)
        dims, index = self._indexed_dims(indices)
        declared, structure = self._declared(statement.declaration)
        dims += components or declared
        if not dims:
            self.shapes.shapeless.add(name)
            dims = tuple(map(self.shapes.current, self.shapes.demanded.get(name, ())))
        factor = self.prior(Ref(span, dims, name, is_data=False), statement, index, bool(components or declared))
        if len(factor.value.dims) > 2:
            raise SpecError(f"'{name}' would have three dimensions, and two is the most", span)
        self.nodes[name] = Parameter(name, factor.value.dims, span, structure=structure)
        self.factors.append(factor)
        return reference(self.nodes[name], span)

    def _define_jointly(self, line: Sampled) -> None:
        names, span = line.target.names, line.statement.target.span
        components = self.shapes.loose(span)
        self.shapes.measure(components, Extent("length", Literal(span, (), float(len(names)))))
        together = "_".join(name.name for name in names) + "`joint"
        joint = self._add_parameter(together, span, line, line.target.indices, (components,))
        for position, name in enumerate(names, start=1):
            if len(self.roles.sampled[name.name]) > 1 or name.name in self.roles.assigned:
                raise SpecError(f"'{name.name}' is defined by another line too", name.span)
            part = self.gather(joint, {len(joint.dims) - 1: Literal(name.span, (), float(position))}, name.span)
            self.nodes[name.name] = Deterministic(name.name, part, name.span)
            self.reported.append(name.name)

    def _define_by_element(self, name: str, lines: list[Sampled]) -> None:
        """`v[1] ~ ...` and `v[2] ~ ...` are two scalar parameters, and `v` is their vector."""
        by_label: dict[str, tuple[Expr, Expr]] = {}
        for line in lines:
            assert line.target.element
            value, span = line.target.element.value, line.statement.target.span
            label = value if isinstance(value, str) else number_text(value)
            if label in by_label:
                raise SpecError(f"'{name}[{label}]' has two priors", span)
            scalar = line._replace(statement=line.statement._replace(declaration=None))
            parameter = self._add_parameter(f"{name}[{label}]", span, scalar, ())
            by_label[label] = (Literal(span, (), label, kind="text"), parameter)
            self.reported.append(parameter.name)
        ordered = sorted(by_label, key=lambda label: (len(label), label))
        labels, parts = zip(*(by_label[label] for label in ordered), strict=True)
        vector = self.stack(parts, lines[0].target.names[0].span)
        self.shapes.measure(vector.dims[-1], Extent("labels", replace(vector, operands=labels, kind="text")))
        self.nodes[name] = Deterministic(name, vector, vector.span)

    def _indexed_dims(self, indices: Sequence[syntax.Expression | None]) -> tuple[Dims, Expr | None]:
        """The dimensions that `[g, h]` on the left stands for, and the index if there is just one."""
        dims: list[Dim] = []
        groupings = []
        for node in filter(None, indices):
            index = RowNumber(node.span, (ROWS,)) if self.is_explicit_row(node) else self.check(node)
            if len(index.dims) != 1:
                raise SpecError("an index on the left must be a column", node.span)
            if isinstance(self.definition(index), RowNumber):
                dims.append(ROWS)
            else:
                dims.append(self.levels_of(index))
                groupings.append(index)
        return tuple(dims), groupings[0] if len(groupings) == 1 else None

    def _declared(self, declaration: syntax.Declaration | None) -> tuple[Dims, Structure | None]:
        if declaration is None:
            return (), None
        kind = declaration.type
        if kind.name not in _TYPES:
            raise SpecError(f"there is no type '{kind.name}'", kind.span, did_you_mean(kind.name, _TYPES, "types"))
        rank, structure = _TYPES[kind.name]
        square = rank == 2 and structure is not None
        lengths = declaration.lengths
        if rank and len(lengths) != (1 if square else rank):
            example = "[rows, columns]" if kind.name == "matrix" else "[length]"
            raise SpecError(f"write {kind.name}{example}:", kind.span)
        dims = tuple(self.shapes.loose(length.span) for length in lengths)
        for dim, node in zip(dims, lengths, strict=True):
            # ulam fills in a length such as N that the data does not hold; here the use decides it.
            if not isinstance(node, syntax.Name) or self.knows(node.name):
                self.shapes.measure(dim, self._declared_extent(self.check(node)))
        return dims * 2 if square else dims, structure

    def _declared_extent(self, length: Expr) -> Extent:
        if not length.is_data or len(length.dims) > 1:
            raise SpecError("a length must be one number, known from the data", length.span)
        return Extent("levels", length) if length.dims else Extent("length", self.require_number(length))

    def _filter(self, node: syntax.Expression) -> Expr:
        condition = self.condition(node, "filter")
        for dim in condition.dims:
            self.shapes.require_same(dim, ROWS, condition, RowNumber(condition.span, (ROWS,)))
        compared = reach(self.nodes, [condition], _tests_for_missing)
        for used in compared:
            if isinstance(used, Ref) and any(map(is_summary, reach(self.nodes, [used], is_summary))):
                message = f"'{used.span.text}' is computed from the rows that this filter chooses"
                raise SpecError(message, used.span, "filter on the source column, and give the result a new name.")
        return condition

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


def _tests_for_missing(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.function.name == "is.na"
