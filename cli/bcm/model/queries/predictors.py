"""Which named data a prediction needs, and how those names derive from each other."""

from collections.abc import Collection, Iterable
from functools import cached_property

from bcm.errors import InputError, listing
from bcm.model.checker.names import folded
from bcm.model.functions.categories import KEEPS_CELLS
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Codes,
    Expr,
    Literal,
    PerLevel,
    Previous,
    Ref,
    RowNumber,
    is_call,
    signature,
    substitute,
)
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Parameter
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.gaussian_processes import Process, processes
from bcm.model.queries.terms import ORDERINGS, is_arithmetic, is_product_of_columns


class Predictors:
    def __init__(self, model: Model, roots: Iterable[Expr], per_level: bool = False) -> None:
        """With `per_level`, the predictors of the levels' own priors count too."""
        self.model = model
        self.per_level = per_level
        self.roots = list(roots)
        priors, spatial = model.priors, processes(model)
        self.processes: list[Process] = []
        """Those that are needed at new points."""
        for parameter in reversed(model.parameters):
            is_redrawn = ROWS in parameter.dims or (per_level and any(d.kind == "levels" for d in parameter.dims))
            if is_redrawn and parameter.name in model.parameters_of(*self.roots):
                if process := spatial.get(parameter.name):
                    self.processes.append(process)
                inputs = (process.mean, *process.coordinates) if process else priors[parameter.name].inputs
                # A hidden chain is in its long run at new rows, whatever their times.
                self.roots += (each for each in inputs if not (parameter.hidden and isinstance(each, Previous)))
        self.used = self._names_in(self.roots)
        lineage = Lineage(model, stop=self.is_settled)
        lineage.keep_only([name for name, node in model.nodes.items() if isinstance(node, Data) and ROWS in node.dims])
        self.parents = lineage.parents
        self.ancestors = {name: lineage.ancestors(parents) for name, parents in self.parents.items()}

    @property
    def relevant(self) -> list[str]:
        """Every name that could be given."""
        reached = set(self.used).union(*(self.ancestors[name] for name in self.used))
        return [name for name in self.parents if name in reached]

    def sources(self, name: str) -> set[str]:
        return {each for each in {name} | self.ancestors[name] if not self.parents[each]}

    def is_among(self, name: str, given: Collection[str]) -> bool:
        """Whether it, or something that it is computed from, is among names that have been `folded`."""
        return any(folded(self.model.shown(each)) in given for each in {name, *self.ancestors[name]})

    def is_index(self, name: str) -> bool:
        indexes = (expr.operands[0] for expr in self.model.reach(self.roots) if isinstance(expr, Codes))
        return name in self._names_in(indexes)

    def is_count(self, name: str) -> bool:
        """Whether a distribution, or a function among what is needed, takes it as a whole number."""
        calls = [(factor.distribution.arguments, factor.arguments) for factor in self.model.factors]
        calls += [(e.function.arguments, e.operands) for e in self.model.varying(self.roots) if isinstance(e, Apply)]
        return any(
            name in self._names_in([expr])
            for arguments, exprs in calls
            for argument, expr in zip(arguments, exprs, strict=False)
            if argument.domain.integer
        )

    def is_category(self, name: str, or_compared: bool = True) -> bool:
        """Whether it is read only as an index, or through equality and `%in%`, so that it has no mean."""

        def takes_labels(key: Expr | str) -> bool:
            readers = self._readers.get(key, ())
            return bool(readers) and all(reader is not None and passes(reader) for reader in readers)

        def passes(reader: Expr) -> bool:
            is_ranks = isinstance(reader, Codes) and reader.are_ranks
            if (
                isinstance(reader, Ref | PerLevel)
                or is_ranks
                or is_call(reader, *KEEPS_CELLS, "as.character", "labelled")
            ):
                return takes_labels(reader.name if isinstance(reader, Ref) else reader)
            is_index = isinstance(reader, Codes) or is_call(reader, "interaction", "poly_contrasts")
            return is_index or (or_compared and is_call(reader, "==", "!=", "%in%"))

        return takes_labels(name)

    @cached_property
    def equalities(self) -> dict[str, list[list[Expr]]]:
        """For each name, the tests `f(name) == constant` of it alone, in a list for each `f`."""
        alike: dict[object, list[Expr]] = {}
        for e in self.model.reach(self.roots, self.is_settled):
            is_test = is_call(e, "==") and e.is_data and e.dims == (ROWS,)
            if is_test and isinstance(e.operands[1], Literal) and e.operands[0].kind != "logical":
                alike.setdefault(signature(e.operands[0]), []).append(e)
        found: dict[str, list[list[Expr]]] = {}
        for tests in alike.values():
            read = self._names_in(tests[:1])
            for name in set(read).union(*(self.ancestors[each] for each in read)):
                if all(self.sources(each) == self.sources(name) for each in read):
                    found.setdefault(name, []).append(tests)
        return found

    @cached_property
    def _readers(self) -> dict[Expr | str, list[Expr | None]]:
        """For each name and each expression, the steps that take it, with None for its use as a root."""
        found: dict[Expr | str, list[Expr | None]] = {}
        uses: list[tuple[Expr, Expr | None]] = [(root, None) for root in self.roots]
        for expr in self.model.reach(self.roots, self.is_settled):
            if isinstance(expr, Ref) and not isinstance(node := self.model.nodes[expr.name], Parameter):
                uses.append((node.expr, expr))
            elif not self.is_settled(expr):
                uses += [(operand, expr) for operand in expr.operands]
        for used, reader in uses:
            found.setdefault(used.name if isinstance(used, Ref) else used, []).append(reader)
        return found

    def only_use(self, name: str) -> Expr | None:
        """The largest function of this column alone through which the model always reads it, if there is one."""

        def spelt_out(expr: Expr) -> Expr | None:
            is_derived = isinstance(expr, Ref) and name in self.ancestors.get(expr.name, ())
            return substitute(self.model.nodes[expr.name].expr, spelt_out) if is_derived else None  # type: ignore[attr-defined, union-attr]

        reached = (e for e in self.model.reach(self.roots, self.is_settled) if isinstance(e, Apply) and e.is_data)
        reached = (e for e in reached if not is_arithmetic(self.model, e))
        whole = {e: substitute(e, spelt_out) for e in reached if e.dims == (ROWS,) and e.kind == "number"}
        forms = {e: signature(full) for e, full in whole.items() if self._names_in([full]) == [name]}
        for use in sorted(forms, key=lambda each: -whole[each].depth):
            alike = {expr for expr, form in forms.items() if form == forms[use]}
            outside = self.model.reach(self.roots, lambda e, alike=alike: e in alike or self.is_settled(e))  # type: ignore[misc]
            if not any(isinstance(expr, Ref) and expr.name == name for expr in outside):
                return use
        return None

    def thresholds(self, name: str) -> list[Expr]:
        """The comparisons with single numbers through which the model reads the column, if it does in no other way."""
        readers = self._readers.get(name, [])
        found = [e for e in readers if e and is_call(e, *ORDERINGS) and e.is_data and self._names_in([e]) == [name]]
        return [*found] if len(found) == len(readers) else []

    def is_row_number(self, name: str) -> bool:
        """Made from `row_number()` alone, which new rows continue by themselves."""
        reached = self.model.reach([self.model.ref(name)], stop=lambda expr: ROWS not in expr.dims)
        return not self.parents[name] and any(isinstance(expr, RowNumber) for expr in reached)

    def to_hold(self, given: Collection[str], at_means: bool = False) -> dict[str, list[str]]:
        """The names still to be fixed, none of which says anything of another, each with those it stands in for.

        With `at_means` a product of columns gives way to them, as it would if it were not named.
        """

        def gives_way(name: str) -> bool:
            return self._is_derived(name, held, given) or (at_means and self._is_plain_product(name))

        for name in given:
            if both := self.ancestors[name] & set(given):
                message = f"'{self.model.shown(name)}' is computed from '{self.model.shown(both.pop())}'"
                raise InputError(message, "give only one of them.")
        held: dict[str, list[str]] = {name: [] for name in self.used if name not in given}
        while name := next((n for n in reversed(self.parents) if n in held and gives_way(n)), ""):
            standing_for = [name, *held.pop(name)]
            for parent in self.parents[name]:
                if parent not in given:
                    held.setdefault(parent, []).extend(standing_for)
        fixed = set().union(*map(self.sources, held))
        for name in given:
            if self.sources(name) <= fixed:
                sources = listing([self.model.shown(source) for source in sorted(self.sources(name))])
                message = f"'{self.model.shown(name)}' comes from {sources}, which the model uses in another way too"
                raise InputError(message, f"give {sources} instead.")
        return held

    def _is_plain_product(self, name: str) -> bool:
        if not (self.parents[name] and is_product_of_columns(self.model, self.model.ref(name))):
            return False
        has_line = any(line.name == name for line in self.model.likelihoods)
        return not (has_line or self.is_index(name) or self.is_category(name) or self.is_count(name))

    def _is_derived(self, name: str, held: Collection[str], given: Collection[str]) -> bool:
        node = self.model.nodes[name]
        if not self.parents[name]:
            return self.is_row_number(name)
        shares_a_source = any(self.sources(name) & self.sources(other) for other in [*held, *given] if other != name)
        if not self.is_index(name) and any(map(self.is_category, self.ancestors[name])) and not self.is_category(name):
            return True  # a dummy stands for its category
        is_ancestor = any(name in self.ancestors[other] for other in held)
        return len(node.dims) > 1 or bool(self.ancestors[name] & set(given)) or (shares_a_source and not is_ancestor)

    def is_settled(self, expr: Expr) -> bool:
        return expr.is_data and ROWS not in expr.dims and not (self.per_level and isinstance(expr, PerLevel))

    def _names_in(self, roots: Iterable[Expr]) -> list[str]:
        """The row-wise data that the expressions name themselves."""

        def stops(expr: Expr) -> bool:
            if isinstance(expr, Ref):
                return isinstance(self.model.nodes[expr.name], Data | Parameter)
            return self.is_settled(expr)

        found = (e.name for e in self.model.reach(roots, stops) if isinstance(e, Ref) and e.is_data and ROWS in e.dims)
        return list(dict.fromkeys(found))
