"""What a diagram implies: adjustment sets, independencies and instruments, and why a given set fails."""

from collections.abc import Collection, Iterable
from itertools import combinations, islice
from typing import NamedTuple, TypeVar

import networkx as nx

from bcm.analysis.causal.diagram import Diagram, Vertex, in_order
from bcm.analysis.causal.separators import Separators
from bcm.errors import InputError, listing

MOST_SETS = 100_000
"""A chosen budget, of a few seconds."""
Found = TypeVar("Found")


class Estimand(NamedTuple):
    exposure: str
    outcome: str
    is_direct: bool = False

    def __str__(self) -> str:
        return f"the {'direct' if self.is_direct else 'total'} effect of {self.exposure} on {self.outcome}"


class Independence(NamedTuple):
    first: str
    second: str
    given: list[str]


def adjustment_sets(diagram: Diagram, estimand: Estimand) -> list[list[str]]:
    """The minimal ones, by the criterion of Shpitser et al. (2010), or for a direct effect by Pearl's single door."""
    graph, barred = _without_effect(diagram, estimand)
    selected = diagram.marked("selected")
    if barred.intersection(selected):
        return []
    found = Separators(graph, selected).between(*estimand[:2], set(diagram.observed) - barred)
    return sorted(_within_limit(found), key=lambda names: (len(names), names))


def independencies(diagram: Diagram) -> list[Independence]:
    """Of each two observed variables, given each minimal set that separates them."""
    selected = diagram.marked("selected")
    separators, observed = Separators(diagram.graph, selected), [x for x in diagram.observed if x not in selected]
    found = (
        Independence(first, second, given)
        for first, second in combinations(observed, 2)
        for given in sorted(_within_limit(separators.between(first, second, observed)), key=lambda x: (len(x), x))
    )
    return _within_limit(found)


def instruments(diagram: Diagram, estimand: Estimand) -> dict[str, list[str]]:
    """Each with what it needs conditioned on: the separator nearest the outcome (van der Zander et al., 2015)."""
    exposure, outcome, _ = estimand
    graph, barred = _without_effect(diagram, estimand)
    selected, found = set(diagram.marked("selected")), {}
    allowed = set(diagram.observed) - barred - diagram.with_descendants([exposure, outcome])
    for name in in_order(allowed - selected) if selected <= allowed else ():
        given = nx.find_minimal_d_separator(graph, outcome, name, included=selected, restricted=allowed - {name})
        if given is not None and not nx.is_d_separator(graph, name, exposure, given):
            found[name] = in_order(given - selected)
    return found


def are_instruments(diagram: Diagram, estimand: Estimand, names: set[str], given: set[str]) -> bool:
    """Whether, given those, they bear on the exposure, and on the outcome only through it."""
    exposure, outcome, _ = estimand
    graph, given = _without_effect(diagram, estimand)[0], given | set(diagram.marked("selected"))
    if not names or (names | given) & diagram.with_descendants([exposure, outcome]) or names & given:
        return False
    return nx.is_d_separator(graph, names, outcome, given) and not nx.is_d_separator(graph, names, exposure, given)


def obstacles(diagram: Diagram, estimand: Estimand, adjusted: Collection[str]) -> list[str]:
    """Why adjusting for these variables does not identify the effect. Empty if it does."""
    exposure, outcome, is_direct = estimand
    graph, barred = _without_effect(diagram, estimand)
    given = {*adjusted, *diagram.marked("selected")} - {exposure, outcome}
    mediators, reasons = diagram.mediators(exposure, outcome), []
    for name in in_order(given & barred):
        if name in mediators and not is_direct:
            path = nx.shortest_path(diagram.graph, exposure, name) + nx.shortest_path(diagram.graph, name, outcome)[1:]
            reasons.append(f"{name} is conditioned on, and is a mediator on {diagram.path_text(path)}")
            continue
        sources = {outcome} if nx.has_path(diagram.graph, outcome, name) else mediators
        path = nx.multi_source_dijkstra(diagram.graph, sources, name)[1]
        of_what = "the outcome" if path[0] == outcome else f"the mediator {path[0]}"
        is_collider = path[0] == outcome and nx.has_path(
            nx.restricted_view(diagram.graph, [outcome], []), exposure, name
        )
        kind = "a collider, which follows from the exposure and from" if is_collider else "a consequence of"
        reasons.append(f"{name} is conditioned on, and is {kind} {of_what}: {diagram.path_text(path)}")
    if path := open_path(graph, exposure, outcome, given - barred):
        reasons.append(_about_path(diagram, path, given))
    return reasons


def _without_effect(diagram: Diagram, estimand: Estimand) -> tuple[nx.DiGraph, set[str]]:
    """The graph without the first arrows of the paths that carry the effect, and what may not be adjusted for."""
    exposure, outcome, is_direct = estimand
    carriers = {outcome} if is_direct else diagram.mediators(exposure, outcome) | {outcome}
    graph = diagram.graph.copy()
    graph.remove_edges_from((exposure, each) for each in carriers)
    has_effect = is_direct or nx.has_path(diagram.graph, exposure, outcome)
    return graph, (diagram.with_descendants(carriers) if has_effect else {outcome}) | {exposure}


def open_path(graph: nx.DiGraph, start: str, end: str, given: Collection[str]) -> list[Vertex]:
    """A shortest path that is open given those, or none. A step is a vertex, and whether an arrow points into it."""
    opened = {each for name in given for each in (name, *nx.ancestors(graph, name))}
    steps = nx.DiGraph([((end, True), "end"), ((end, False), "end")])
    steps.add_node((start, False))
    for cause, effect in graph.edges:
        if cause not in given:
            steps.add_edges_from(((cause, entered), (effect, True)) for entered in (True, False))
        if effect not in given:
            steps.add_edge((effect, False), (cause, False))
        if effect in opened:
            steps.add_edge((effect, True), (cause, False))
    if not nx.has_path(steps, (start, False), "end"):
        return []
    return [vertex for vertex, _ in nx.shortest_path(steps, (start, False), "end")[:-1]]


def _about_path(diagram: Diagram, path: list[Vertex], given: Collection[str]) -> str:
    graph, text = diagram.graph, diagram.path_text(path)
    triples = zip(path, path[1:], path[2:], strict=False)
    colliders = [str(each) for before, each, after in triples if {before, after} <= set(graph.predecessors(each))]
    if colliders:
        through = in_order(diagram.with_descendants(set(colliders) - set(given)) & set(given))
        how = f", through {listing(through)}," * bool(through)
        return f"conditioning{how} on the collider{'s' * bool(colliders[1:])} {listing(colliders)} opens {text}"
    return f"the {'back-door' if graph.has_edge(path[1], path[0]) else 'indirect'} path {text} is open"


def _within_limit(found: Iterable[Found]) -> list[Found]:
    if len(kept := list(islice(found, MOST_SETS + 1))) > MOST_SETS:
        hint = "leave out the variables that do not bear on the question, or mark those not measured as unobserved."
        raise InputError(f"the diagram has over {MOST_SETS:,} minimal sets, which is the limit", hint)
    return kept
