"""A causal diagram, with causes to the left of their effects unless it gives its own positions."""

from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from bcm.analysis.causal.diagram import Diagram
from bcm.numerics.arrays import Array
from bcm.output.plots.figures import finish, new_figure
from bcm.output.plots.framing import Framing
from bcm.output.plots.style import BLUE, FAINT, INK, MUTED, ORANGE, shortened, styled

_LETTER, _LINE, _PAD = 0.085, 0.16, 0.3
"""In inches, as are all lengths here. All are chosen by eye."""
_LARGEST = 40
_SWEEPS = 8
Routes = dict[tuple[Hashable, Hashable], list[Hashable]]
"""Each arrow's ends, with the places between them that it goes through."""


@styled()
def diagram_picture(
    diagram: Diagram, title: str, exposure: str, outcome: str, adjusted: Collection[str], framing: Framing | None = None
) -> Figure:
    labels = dict(zip(diagram.variables, shortened(diagram.variables, 16, 3), strict=True))
    lines = [label.split("\n") for label in labels.values()]
    box = np.array([_LETTER * max(len(x) for each in lines for x in each), _LINE * max(map(len, lines))]) + _PAD
    places, routes = _as_given(diagram, box) or _in_layers(diagram.graph, box)
    low, high = np.min(list(places.values()), axis=0) - 0.7 * box, np.max(list(places.values()), axis=0) + 0.7 * box
    figure, (axes,) = new_figure(*np.minimum(high - low, _LARGEST)[:, None].tolist())
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), xticks=[], yticks=[], frame_on=False)
    frames = {}
    for name in diagram.graph:
        colour = {exposure: BLUE, outcome: ORANGE}.get(name, INK if name in diagram.observed else MUTED)
        frame: dict[str, Any] = {"boxstyle": f"{'square' if name in adjusted else 'round'},pad=0.5", "ec": colour}
        frame |= {"fc": FAINT if name in adjusted else "white", "ls": "-" if name in diagram.observed else "--"}
        x, y = places[name]
        text = axes.text(x, y, labels.get(name, "?"), ha="center", va="center", color=colour, bbox=frame)
        frames[name] = text.get_bbox_patch()
        text.set_zorder(2)
    carriers = {exposure, outcome, *diagram.mediators(exposure, outcome)} if exposure else set()
    for (cause, effect), route in routes.items():
        path = _curve(np.array([places[each] for each in route]))
        colour = BLUE if {cause, effect} <= carriers and cause != outcome else MUTED
        axes.add_patch(_Arrow(path, frames[cause], frames[effect], colour))
    key = {
        "Blue is the exposure and its paths to the outcome, in orange.": exposure,
        "Grey boxes are a smallest set to adjust for.": adjusted,
        "Dashed variables are unobserved.": len(diagram.observed) < len(diagram.graph),
    }
    return finish(figure, title, " ".join(text for text, applies in key.items() if applies), framing=framing)


class _Arrow(FancyArrowPatch):
    """Along a path from one frame's edge to another's. matplotlib clips only a single curve to them."""

    def __init__(self, points: Array, tail: Any, head: Any, colour: str) -> None:
        super().__init__(path=Path(points), arrowstyle="-|>", mutation_scale=11, color=colour, lw=1.1, zorder=3)
        self._points, self._ends = points, (tail, head)

    def draw(self, renderer: Any) -> None:
        shown = self.get_transform().transform(self._points)
        gap = renderer.points_to_pixels(1.5)
        frames = [end.get_window_extent(renderer).padded(gap) for end in self._ends]
        inside = [(frame.min <= shown).all(axis=1) & (shown <= frame.max).all(axis=1) for frame in frames]
        if len(outside := self._points[~np.any(inside, axis=0)]) > 1:
            head = min(len(outside) - 1, 8)  # the last stretch is straight, and gives the head its direction
            self._path_original = Path(np.vstack([outside[:-head], outside[-1]]))
        super().draw(renderer)


def _curve(points: Array) -> Array:
    """Through the points, as steps of about a fiftieth of an inch."""
    from scipy.interpolate import PchipInterpolator

    steps = int(50 * np.linalg.norm(np.diff(points, axis=0), axis=1).sum()) + 2
    return PchipInterpolator(np.arange(len(points)), points)(np.linspace(0, len(points) - 1, steps))


def _as_given(diagram: Diagram, box: Array) -> tuple[dict[Hashable, Array], Routes] | None:
    """Stretched until no two boxes touch, unless that makes it too large."""
    if len(diagram.variables) < 2 or diagram.positions.keys() != set(diagram.variables):
        return None
    points = np.array(list(diagram.positions.values()))
    if not np.isfinite(points).all():
        return None
    gaps = (np.abs(points[:, None] - points) / (box + _PAD)).max(axis=-1)[np.triu_indices(len(points), 1)]
    if np.ptp(points, axis=0).max() >= _LARGEST * gaps.min():
        return None
    stretch = max(1 / gaps.min(), 4 / np.ptp(points, axis=0).max())
    places: dict[Hashable, Array] = dict(zip(diagram.positions, points * stretch, strict=True))
    for hidden in set(diagram.graph) - places.keys():
        first, second = (places[each] for each in hidden)
        places[hidden] = (first + second) / 2 + (second - first)[::-1] * [0.3, -0.3]
    return places, {edge: list(edge) for edge in diagram.graph.edges}


def _in_layers(graph: nx.DiGraph, box: Array) -> tuple[dict[Hashable, Array], Routes]:
    """Sugiyama's method: an arrow has a place in each layer that it crosses, and layers are sorted by neighbours."""
    depth = {name: at for at, names in enumerate(nx.topological_generations(graph)) for name in names}
    for name in reversed(list(depth)):  # a cause moves up to its first effect
        depth[name] = min((depth[each] - 1 for each in graph.successors(name)), default=depth[name])
    routes: Routes = {(a, b): [a, *((a, b, at) for at in range(depth[a] + 1, depth[b])), b] for a, b in graph.edges}
    steps = nx.Graph([step for route in routes.values() for step in nx.utils.pairwise(route)])
    steps.add_nodes_from(graph)
    layers: list[list[Any]] = [[] for _ in range(max(depth.values()) + 1)]
    for each in steps:
        layers[depth[each] if each in depth else each[-1]].append(each)
    heights: dict[Hashable, float] = {}
    for layer in layers + (layers[::-1] + layers) * _SWEEPS:
        wanted = {x: np.mean([heights[y] for y in steps[x] if y in heights] or [0]) for x in layer}
        layer.sort(key=wanted.__getitem__)
        room = np.array([box[1] + _PAD / 2 if each in depth else _PAD / 2 for each in layer])
        stacked = np.cumsum(room) - room / 2
        heights.update(zip(layer, _spread([wanted[each] for each in layer], stacked), strict=True))
    across = box[0] + 2 * _PAD + 0.1 * np.ptp(list(heights.values()))
    return {x: np.array([at * across, heights[x]]) for at, layer in enumerate(layers) for x in layer}, routes


def _spread(wanted: list[Any], stacked: Array) -> Array:
    """The heights nearest to those wanted that are at least as far apart as `stacked`."""
    from scipy.optimize import isotonic_regression

    return isotonic_regression(np.array(wanted) - stacked).x + stacked
