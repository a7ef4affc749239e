"""A causal diagram that has been checked, as a graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from bcm.errors import InputError, did_you_mean
from bcm.language.source import SpecError
from bcm.language.syntax import Drawing

MOST_VARIABLES = 200
"""Chosen: several times as many as in any published diagram."""
Vertex = str | tuple[str, str]
"""A variable, or the unnamed cause of the two that `<->` joins."""


@dataclass(frozen=True, eq=False)
class Diagram:
    graph: nx.DiGraph
    roles: Mapping[str, list[str]]
    """The variables that are marked as unobserved, exposure, outcome, adjusted or selected."""
    positions: Mapping[str, tuple[float, float]]

    @cached_property
    def variables(self) -> list[str]:
        return in_order(each for each in self.graph if isinstance(each, str))

    @cached_property
    def observed(self) -> list[str]:
        return [name for name in self.variables if name not in self.marked("unobserved")]

    def marked(self, role: str) -> list[str]:
        return self.roles.get(role, [])

    def require(self, name: str) -> None:
        if name not in self.variables:
            raise InputError(f"the diagram has no variable '{name}'", did_you_mean(name, self.variables, "variables"))

    def mediators(self, exposure: str, outcome: str) -> set[str]:
        return nx.descendants(self.graph, exposure) & nx.ancestors(self.graph, outcome)

    def with_descendants(self, names: Iterable[str]) -> set[str]:
        return {each for name in names for each in (name, *nx.descendants(self.graph, name))}

    def path_text(self, path: list[Vertex]) -> str:
        """As `X <- U -> Y`."""
        words = [str(path[0])]
        for before, after in nx.utils.pairwise(path):
            if isinstance(after, str):
                arrow = "<->" if isinstance(before, tuple) else "->" if self.graph.has_edge(before, after) else "<-"
                words += [arrow, after]
        return " ".join(words)


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name.casefold(), name))


def checked(drawing: Drawing) -> Diagram:
    if not drawing.variables:
        raise InputError("the diagram is empty", "write arrows between names: X -> M -> Y.")
    if len(drawing.variables) > MOST_VARIABLES:
        span = list(drawing.variables.values())[MOST_VARIABLES]
        raise SpecError(f"a diagram may have at most {MOST_VARIABLES} variables", span)
    for name, span in (each for names in drawing.roles.values() for each in names):
        if name not in drawing.variables:
            raise SpecError(
                f"no arrow has '{name}' at an end", span, did_you_mean(name, drawing.variables, "variables")
            )
    graph = nx.DiGraph()
    graph.add_nodes_from(drawing.variables)
    for cause, effect, is_confounding, span in drawing.arrows:
        if is_confounding and cause != effect:
            graph.add_edges_from((tuple(sorted([cause, effect])), end) for end in (cause, effect))
        else:
            graph.add_edge(cause, effect, span=span)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = nx.find_cycle(graph)
        text = " -> ".join([cycle[0][0], *(effect for _, effect in cycle)])
        hint = "nothing causes itself. For feedback, give each time its own variable, as in X1 -> Y1 -> X2."
        raise SpecError(f"the diagram has a cycle: {text}", graph.edges[cycle[-1]]["span"], hint)
    roles = {role: list(dict.fromkeys(each.name for each in names)) for role, names in drawing.roles.items()}
    return Diagram(graph, roles, drawing.positions)
