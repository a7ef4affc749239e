"""Marks that several kinds of picture use."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from bcm.analysis.density import density, finite, shown_range
from bcm.analysis.intervals import Interval
from bcm.analysis.units import Units
from bcm.model.arguments import Array
from bcm.output.plots.style import INK, MUTED, wrapped

MOST_LABELS = 6
_LABEL_PLACES = [(dx * reach, dy * reach) for reach in (1, 3, 5) for dx in (5, -5) for dy in (4, -4)]


def dots(axes: Axes, x: Array, y: Array, color: str, crowd: int = 0, **style: Any) -> None:
    """Smaller and fainter as the panel's `crowd` grows. Many are one bitmap in a vector file."""
    crowd = max(crowd, len(x), 1)
    size, alpha = np.interp(math.log10(crowd), [1.3, 2.5, 3.5, 5], [5, 3.6, 2.2, 1]), min(0.75, 2.4 / crowd**0.28)
    style = {"marker": "o", "markersize": size, "alpha": alpha, "zorder": 2, "gid": "observed"} | style
    axes.plot(x, y, linestyle="none", color=color, markeredgewidth=0, rasterized=crowd > 3000, **style)


def draw_density(axes: Axes, draws: Array, color: str, interval: Interval, units: Units | None = None) -> None:
    """The interval is shaded. Draws with few values are bars."""
    values, shown = finite(draws), (units or Units("")).to_source
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= min(40, len(values) // 10 + 1):
        axes.vlines(shown(distinct), 0, counts / len(draws), color=color, linewidth=5, alpha=0.8)
        axes.set_ylabel("probability")
    else:
        grid = np.linspace(*shown_range(values), 256)
        heights, (_, _, lower, upper) = density(values, grid), interval.summarise(values[None])[0]
        inside = np.linspace(max(lower, grid[0]), min(upper, grid[-1]), 128)
        axes.fill_between(shown(inside), np.interp(inside, grid, heights), color=color, alpha=0.25, linewidth=0)
        axes.plot(shown(grid), heights, color=color, gid="density")
        axes.set(yticks=[], ylabel="density")
    axes.set_ylim(0, 1.08 * axes.dataLim.y1 if len(values) else 1)


def zero_line(axes: Axes, vertical: bool = False) -> None:
    (axes.axvline if vertical else axes.axhline)(0, color=MUTED, linewidth=0.8, linestyle="--", zorder=1.5)


def label_axis(axis: Axis, name: str, is_log: bool = False) -> None:
    """Once all is drawn, since the ticks depend on the range."""
    axis.set_label_text(wrapped(name, 34) + " (log scale)" * is_log)
    if not is_log:
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    subs = (1.0, 2.0, 5.0) if decades < 1.8 else (1.0, 3.0) if decades < 2.8 else (1.0,)
    axis.set_major_locator(MaxNLocator(4) if decades < 0.8 else LogLocator(subs=subs, numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.8g}" if 1e-4 <= value < 1e7 else f"{value:.3g}"))


def label_levels(axes: Axes, labels: Sequence[str], start: int = 0) -> None:
    """Along the bottom: level if they fit, and otherwise turned."""
    pitch = axes.bbox.width / axes.figure.dpi / len(labels)
    longest = max(map(len, labels))
    places = range(start, start + len(labels))
    axes.set_xlim(start - 0.6, places[-1] + 0.6)
    axes.grid(False, axis="x")
    if pitch < 0.1:
        axes.set_xticks([])
    elif longest * 0.085 < pitch:
        axes.set_xticks(places, [wrapped(label) for label in labels])
    else:
        turn: dict[str, Any] = {"rotation": 90, "fontsize": 7} if pitch < 0.22 else {"rotation": 40, "fontsize": 8}
        turn |= {"ha": "right", "va": "center", "rotation_mode": "anchor"}
        axes.set_xticks(places, [wrapped(label, 44, 1) for label in labels], **turn)


def label_points(axes: Axes, x: Array, y: Array, texts: Sequence[str]) -> None:
    """Each beside its point, inside the panel and clear of the others. Call it once the limits are final."""
    axes.autoscale_view()
    taken = [Bbox([point - 5, point + 5]) for point in axes.transData.transform(np.column_stack([x, y]))]
    for *point, text in zip(x, y, texts, strict=True):
        for dx, dy in _LABEL_PLACES:
            note = axes.annotate(
                wrapped(text, 28, 1),
                tuple(point),
                (dx, dy),
                textcoords="offset points",
                ha="left" if dx > 0 else "right",
                va="bottom" if dy > 0 else "top",
                fontsize=7.5,
                color=INK,
                arrowprops={"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0} if abs(dx) > 5 else None,
            )
            box = _text_box(note)
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                break
            note.remove()


def _text_box(note: Annotation) -> Bbox:
    """Without its leader line."""
    note.get_window_extent()  # places it
    return Text.get_window_extent(note)
