"""Every minimal set that d-separates two variables. NetworkX finds only one.

They are the minimal separators of the moral graph of the two's ancestors (van der Zander et al., 2019), which are
listed as by Kloks and Kratsch (1998). A set of vertices is the bits of an integer, which is some 50 times as fast.
"""

from collections.abc import Collection, Iterable, Iterator

import networkx as nx

from bcm.analysis.causal.diagram import Vertex, in_order


class Separators:
    def __init__(self, graph: nx.DiGraph, given: Collection[str] = ()) -> None:
        """`given` are conditioned on in any case, and are not listed."""
        self._vertices = list(graph)
        self._bit = {vertex: 1 << at for at, vertex in enumerate(graph)}
        self._family = {self._bit[each]: self._bits([each, *graph.predecessors(each)]) for each in graph}
        self._lineage = {each: self._bits([each, *nx.ancestors(graph, each)]) for each in graph}
        self._given = given

    def between(self, first: str, second: str, allowed: Iterable[str]) -> Iterator[list[str]]:
        start, end = self._bit[first], self._bit[second]
        neighbours = self._moral_graph([first, second], self._bits(allowed) | start | end)
        if neighbours[start] & end:
            return
        # A minimal separator is the border of the end's side. Each next one takes a vertex of it over to the start's.
        seen: set[int] = set()
        pending = [neighbours[start] | start]
        while pending:
            border = _border(neighbours, end, pending.pop())
            if border not in seen:
                seen.add(border)
                yield in_order(self._vertices[bit.bit_length() - 1] for bit in _each(border))
                pending += [border | neighbours[bit] for bit in _each(border) if not neighbours[bit] & end]

    def _bits(self, vertices: Iterable[Vertex]) -> int:
        return sum({self._bit[each] for each in vertices})

    def _moral_graph(self, ends: list[str], allowed: int) -> dict[int, int]:
        """Each vertex's neighbours. A vertex that cannot be in a separator gives way to edges between those."""
        ancestors, given = 0, self._bits(self._given)
        for each in (*ends, *self._given):
            ancestors |= self._lineage[each]
        neighbours = dict.fromkeys(_each(ancestors & ~given), 0)
        for child in _each(ancestors):
            _join(neighbours, self._family[child] & ~given)
        for hidden in _each(ancestors & ~allowed & ~given):
            around = neighbours.pop(hidden)
            _join(neighbours, around)
            for bit in _each(around):
                neighbours[bit] &= ~hidden
        return neighbours


def _each(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits)
        bits ^= lowest


def _join(neighbours: dict[int, int], clique: int) -> None:
    for bit in _each(clique):
        neighbours[bit] |= clique ^ bit


def _border(neighbours: dict[int, int], start: int, barred: int) -> int:
    """The barred vertices that a path from the start meets first."""
    reached, touched, frontier = 0, 0, start
    while frontier:
        bit = frontier & -frontier
        reached |= bit
        touched |= neighbours[bit]
        frontier = touched & ~(reached | barred)
    return touched & barred
