"""Panels have the size that they ask for, and the figure grows around their labels, so nothing is clipped."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.output.plots.framing import Framing
from bcm.output.plots.style import ALARM, INK, MUTED, Picture, shortened, wrapped

_MARGIN, _GAP, _NARROWEST, _DIGIT, _SMALLEST = 0.18, 0.2, 4.5, 0.075, 0.6
"""In inches, as are all lengths here. All are chosen by eye."""
_LEGEND_ROWS = 14


def new_figure(
    widths: Sequence[float], heights: Sequence[float], count: int | None = None
) -> tuple[Figure, list[Axes]]:
    """A grid with these columns and rows, and its first `count` panels in reading order. Call `finish` last."""
    figure = Picture(figsize=(sum(widths), sum(heights)))
    FigureCanvasAgg(figure)
    edges: dict[str, Any] = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0, "hspace": 0}
    grid = figure.add_gridspec(len(heights), len(widths), width_ratios=widths, height_ratios=heights, **edges)
    return figure, [figure.add_subplot(grid[at]) for at in range(count or len(widths) * len(heights))]


def flowing(count: int, columns: int | None = None) -> tuple[Figure, list[Axes]]:
    """Equal panels, which get smaller as they get more."""
    columns = columns or (2 if count == 4 else min(count, 3 if count <= 9 else 4 if count <= 16 else 6))
    width, height = {1: (5.6, 3.6), 2: (3.9, 3.0), 3: (3.0, 2.5)}.get(columns, (2.3, 1.9))
    return new_figure([width] * columns, [height] * math.ceil(count / columns), count)


def add_legend(axes: Axes, entries: Sequence[tuple[Any, str]], title: str = "") -> None:
    """To the right of the panel."""
    legend = axes.legend(
        [handle for handle, _ in entries],
        ["label"] * len(entries),  # matplotlib drops those that begin with an underscore
        title=wrapped(title, 24) or None,
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        alignment="left",
        ncols=math.ceil(len(entries) / _LEGEND_ROWS),
    )
    for text, label in zip(legend.get_texts(), shortened([label for _, label in entries], 30, 2), strict=True):
        text.set_text(label)


def finish(
    figure: Figure,
    title: str,
    caption: str = "",
    doubts: Sequence[str] = (),
    gap: float = _GAP,
    framing: Framing | None = None,
) -> Figure:
    """Space the panels by what their labels take, with the title and any doubts above and the caption below."""
    framing = framing or Framing()
    title, caption = (
        own if given is None else given for own, given in ((title, framing.title), (caption, framing.caption))
    )
    panels = [(axes, spec) for axes in figure.axes if (spec := axes.get_subplotspec())]
    for option, axes_of in (("xlab", [each.xaxis for each, _ in panels]), ("ylab", [each.yaxis for each, _ in panels])):
        for axis, label in zip(
            axes_of, framing.relabelled(option, [each.get_label_text() for each in axes_of]), strict=True
        ):
            if label != axis.get_label_text():
                axis.set_label_text(wrapped(label, 44, 3))
    # Ticks change with the size of their panel, and the room that they take with them.
    for _ in range(3 if framing.width or framing.height else 1):
        for text in list(figure.texts):
            text.remove()
        _lay_out(figure, panels, _Words(title, caption, doubts), gap, framing)
    figure.set_dpi(framing.dpi or figure.dpi)
    return figure


class _Words(NamedTuple):
    title: str
    caption: str
    doubts: Sequence[str]


def _lay_out(
    figure: Figure, panels: list[tuple[Axes, SubplotSpec]], words: _Words, gap: float, framing: Framing
) -> None:
    grid = panels[0][1].get_gridspec()
    widths, heights = np.array(grid.get_width_ratios()), np.array(grid.get_height_ratios())
    (left, right), (above, below) = np.zeros((2, len(widths))), np.zeros((2, len(heights)))
    for axes, spec in panels:
        row, column = spec.rowspan.start, spec.colspan.start
        _thin_ticks(axes)
        inner, outer = _inches(figure, axes.bbox), _inches(figure, axes.get_tightbbox() or axes.bbox)
        left[column], right[column] = max(left[column], inner.x0 - outer.x0), max(right[column], outer.x1 - inner.x1)
        above[row], below[row] = max(above[row], outer.y1 - inner.y1), max(below[row], inner.y0 - outer.y0)
    widths = _filling(widths, np.sum(left + right + gap) - gap + 2 * _MARGIN, framing, "width")
    across = np.cumsum(left + widths + right + gap)
    room = max(across[-1] - gap, 0 if framing.width else _NARROWEST)
    heads = [_paragraph(figure, words.title, room, size=11.5, color=INK, weight="bold")] if words.title else []
    heads += [_paragraph(figure, f"Not to be trusted: {each}.", room, size=9, color=ALARM) for each in words.doubts]
    feet = [_paragraph(figure, words.caption, room, size=8, color=MUTED)] if words.caption else []
    steps = [_extent(figure, text).height + 0.12 for text in heads] + [np.sum(above + below + gap) - gap + 0.14]
    steps += [_extent(figure, text).height for text in feet]
    heights = _filling(heights, sum(steps) + _MARGIN * (1 + bool(feet)), framing, "height")
    steps[len(heads)] += heights.sum()
    down, tops = np.cumsum(above + heights + below + gap), _MARGIN + np.cumsum([0, *steps])
    width, height = room + 2 * _MARGIN, tops[-1] + _MARGIN * bool(feet)
    figure.set_size_inches(framing.inches("width") or width, framing.inches("height") or height)
    for text, top in zip([*heads, *feet], np.delete(tops, len(heads)), strict=False):
        text.set_position((_MARGIN / width, 1 - top / height))
    for axes, spec in panels:
        row, column = spec.rowspan.start, spec.colspan.start
        x = _MARGIN + across[column] - gap - right[column] - widths[column]
        y = height - (tops[len(heads)] + down[row] - gap - below[row])
        axes.set_position((x / width, y / height, widths[column] / width, heights[row] / height))


def _filling(sizes: Array, taken: float, framing: Framing, side: str) -> Array:
    """The panels take what the text leaves of a size that was asked for. Letters keep theirs."""
    if (whole := framing.inches(side)) is None:
        return sizes
    if whole < (least := taken + min(sizes.sum(), _SMALLEST * len(sizes))):
        hint = f"it needs {math.ceil(10 * least) / 10:g} inches" + ", or less with --caption ''" * (side == "height")
        raise InputError(f"--{side} {getattr(framing, side)} leaves no room beside this picture's text", f"{hint}.")
    return np.asarray(sizes * (whole - taken) / sizes.sum())


def _thin_ticks(axes: Axes) -> None:
    """matplotlib counts on numbers of three or four digits."""
    if isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
        room = axes.bbox.width / axes.figure.dpi
        for bins in (6, 4, 3, 2):
            ticks = [tick for tick in locator() if min(axes.get_xlim()) <= tick <= max(axes.get_xlim())]
            longest = max(map(len, axes.xaxis.get_major_formatter().format_ticks(ticks)), default=0)
            if len(ticks) * (longest + 2) * _DIGIT <= room:
                break
            locator.set_params(nbins=bins)


def _paragraph(figure: Figure, words: str, room: float, **font: Any) -> Text:
    words = wrapped(words, 2000, 1)
    text = figure.text(0, 0, words, va="top", linespacing=1.35, **font)
    letters = len(words)
    while (width := _extent(figure, text).width) > room and letters > 8:
        letters = min(letters - 1, int(letters * room / width))
        text.set_text(wrapped(words, letters, len(words)))
    return text


def _extent(figure: Figure, artist: Artist) -> Bbox:
    return _inches(figure, artist.get_window_extent())


def _inches(figure: Figure, box: Bbox) -> Bbox:
    return box.transformed(figure.dpi_scale_trans.inverted())
