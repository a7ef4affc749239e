"""Which named data a prediction needs, and how those names derive from each other."""

from collections.abc import Collection, Iterable

from bcm.errors import InputError, listing
from bcm.model.checker.names import folded
from bcm.model.graph.nodes import ROWS, Apply, Codes, Data, Expr, Model, Parameter, PerLevel, Ref, RowNumber
from bcm.model.graph.notation import written
from bcm.model.queries.gaussian_processes import Process, processes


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
                self.roots += (process.mean, *process.coordinates) if process else priors[parameter.name].inputs
        self.used = self._names_in(self.roots)
        self.parents: dict[str, list[str]] = {}
        self.ancestors: dict[str, set[str]] = {}
        for name, node in model.nodes.items():
            if isinstance(node, Data) and ROWS in node.dims:
                parents = self.parents[name] = self._names_in([node.expr])
                self.ancestors[name] = set(parents).union(*(self.ancestors[parent] for parent in parents))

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
        return any(name in self._names_in([index]) for index in indexes)

    def is_count(self, name: str) -> bool:
        """Whether a distribution, or a function among what is needed, takes it as a whole number."""
        calls = [(factor.distribution.arguments, factor.arguments) for factor in self.model.factors]
        reached = self.model.reach(self.roots, stop=lambda expr: expr.is_data)
        calls += [(e.function.arguments, e.operands) for e in reached if isinstance(e, Apply) and not e.is_data]
        return any(
            name in self._names_in([expr])
            for arguments, exprs in calls
            for argument, expr in zip(arguments, exprs, strict=False)
            if argument.domain.integer
        )

    def only_use(self, name: str) -> Expr | None:
        """The one unnamed expression of this column alone through which the model reads it, if that is so."""
        read = (e for e in self.model.reach(self.roots, stop=lambda e: e.is_data) if e.is_data)
        uses = {written(e): e for e in read if any(name in {n, *self.ancestors[n]} for n in self._names_in([e]))}
        use, *others = uses.values() or [None]
        is_own = isinstance(use, Apply) and use.dims == (ROWS,) and self._names_in([use]) == [name]
        return use if is_own and not others else None

    def is_row_number(self, name: str) -> bool:
        """Made from `row_number()` alone, which new rows continue by themselves."""
        reached = self.model.reach([self.model.ref(name)], stop=lambda expr: ROWS not in expr.dims)
        return not self.parents[name] and any(isinstance(expr, RowNumber) for expr in reached)

    def to_hold(self, given: Collection[str]) -> dict[str, list[str]]:
        """The names still to be fixed, none of which says anything of another, each with those it stands in for."""
        for name in given:
            if both := self.ancestors[name] & set(given):
                message = f"'{self.model.shown(name)}' is computed from '{self.model.shown(both.pop())}'"
                raise InputError(message, "give only one of them.")
        held: dict[str, list[str]] = {name: [] for name in self.used if name not in given}
        while name := next((n for n in reversed(self.parents) if n in held and self._is_derived(n, held, given)), ""):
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

    def _is_derived(self, name: str, held: Collection[str], given: Collection[str]) -> bool:
        node = self.model.nodes[name]
        if not self.parents[name]:
            return self.is_row_number(name)
        shares_a_source = any(self.sources(name) & self.sources(other) for other in [*held, *given] if other != name)
        is_ancestor = any(name in self.ancestors[other] for other in held)
        return len(node.dims) > 1 or bool(self.ancestors[name] & set(given)) or (shares_a_source and not is_ancestor)

    def _names_in(self, roots: Iterable[Expr]) -> list[str]:
        """The row-wise data that the expressions name themselves."""

        def stops(expr: Expr) -> bool:
            if isinstance(expr, Ref):
                return isinstance(self.model.nodes[expr.name], Data | Parameter)
            return expr.is_data and ROWS not in expr.dims and not (self.per_level and isinstance(expr, PerLevel))

        found = (e.name for e in self.model.reach(roots, stops) if isinstance(e, Ref) and e.is_data and ROWS in e.dims)
        return list(dict.fromkeys(found))
