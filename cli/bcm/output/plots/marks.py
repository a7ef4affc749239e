"""Marks that several kinds of picture use."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from bcm.analysis.panels.smoothing import density, finite, shown_range
from bcm.analysis.panels.units import Units
from bcm.analysis.summaries.intervals import Interval
from bcm.numerics.arrays import Array
from bcm.output.plots.style import INK, MUTED, shortened, wrapped

MOST_LABELS = 5
"""Chosen: more would hide the points."""
CENSORED = "Hollow triangles are censored, and point toward the true value."
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_PLACES = [(side, 4) for side in _SIDES[:2]] + [(side, reach) for reach in (9, 18, 28) for side in _SIDES]
"""For a label, best first: a direction and a distance in points. All but the first two get a leader line."""
_LABEL_STYLE: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 7.5, "zorder": 7, "gid": "label"}
_LEADER = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.6, "shrinkA": 0}


def dots(axes: Axes, x: Array, y: Array, color: str, crowd: int = 0, **style: Any) -> None:
    """Smaller and fainter as the panel's `crowd` grows. Many are one bitmap in a vector file."""
    crowd = max(crowd, len(x), 1)
    size, alpha = np.interp(math.log10(crowd), [1.3, 2.5, 3.5, 5], [5, 3.6, 2.2, 1]), min(0.75, 2.4 / crowd**0.28)
    style = {"marker": "o", "markersize": size, "alpha": alpha, "zorder": 2, "gid": "observed"} | style
    style.setdefault("markeredgewidth", 0)
    axes.plot(x, y, linestyle="none", color=color, rasterized=crowd > 3000, **style)


def observations(axes: Axes, x: Array, y: Array, censoring: Array, color: str, crowd: int = 0, **style: Any) -> None:
    """`censoring` is 1 where the true value lies above the one drawn, and -1 where it lies below."""
    crowd = max(crowd, len(x))
    dots(axes, x[censoring == 0], y[censoring == 0], color, crowd, **style)
    for marker, rows in (("^", censoring > 0), ("v", censoring < 0)):
        if rows.any():
            hollow = {"marker": marker, "markerfacecolor": "none", "markeredgewidth": 0.8, "gid": "censored"}
            dots(axes, x[rows], y[rows], color, crowd, **style | hollow)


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


def label_axis(axis: Axis, name: str, is_log: bool = False, is_date: bool = False) -> None:
    """Once all is drawn, since the ticks depend on the range."""
    axis.set_label_text(wrapped(name, 34) + " (log scale)" * is_log)
    if is_date:  # matplotlib too counts days from 1970-01-01
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    if not is_log:
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    crowding = decades * (1.3 if axis.axis_name == "x" else 1)  # type: ignore[attr-defined]
    subs = (1.0, 2.0, 5.0) if crowding < 1.8 else (1.0, 3.0) if crowding < 3 else (1.0,)
    axis.set_major_locator(MaxNLocator(4) if decades < 0.8 else LogLocator(subs=subs, numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.8g}" if 1e-4 <= value < 1e7 else f"{value:.3g}"))


def square_root_scale(axes: Axes) -> None:
    axes.set_yscale("function", functions=(lambda y: np.sign(y) * np.abs(y) ** 0.5, lambda root: root * abs(root)))
    top = axes.get_ylim()[1]
    rounds = np.outer(10.0 ** (math.floor(math.log10(top)) + np.arange(-2, 1)), [1, 2, 5]).ravel()
    axes.set(yticks=[0, *rounds[(top / 40 < rounds) & (rounds < top)]], ylim=(-0.0005 * top, top))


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
        axes.set_xticks(places, shortened(labels, 44), **turn)


def label_points(axes: Axes, x: Array, y: Array, texts: Sequence[str]) -> None:
    """Each beside its point, clear of the other labels and over as few dots as may be. The limits must be final."""
    axes.autoscale_view()
    crowd = axes.transData.transform(np.concatenate([np.asarray(line.get_xydata()) for line in axes.lines]))
    anchors, scale = axes.transData.transform(np.column_stack([x, y])), axes.figure.dpi / 72
    taken = [Bbox([anchor - 3 * scale, anchor + 3 * scale]) for anchor in anchors]
    for at, (point, anchor, text) in enumerate(zip(zip(x, y, strict=True), anchors, texts, strict=True)):
        note = axes.annotate(wrapped(text, 28, 1), point, (0, 0), textcoords="offset points", **_LABEL_STYLE)
        half, others = np.array(note.get_window_extent().size) / 2 + scale, taken[:at] + taken[at + 1 :]
        places = []
        for rank, (side, reach) in enumerate(_PLACES):
            near = anchor + side * reach * scale
            box, leader = Bbox([near + (side - 1) * half, near + (side + 1) * half]), Bbox([anchor, near])
            is_clear = not box.count_overlaps(others) and not leader.padded(1).count_overlaps(others[len(x) - 1 :])
            if is_clear and axes.bbox.count_contains(box.corners()) == 4:
                places.append((box.count_contains(crowd) + rank / 20, rank, box, leader))
        if not places:
            note.remove()
            continue
        _, rank, box, leader = min(places)
        taken += [box, leader.padded(1)]
        side, reach = _PLACES[rank]
        note.set_position(tuple(side * (reach + half / scale)))
        axes.plot(*point, "o", color=INK, markerfacecolor="none", markersize=5.5, markeredgewidth=0.8, zorder=6)
        if rank >= 2:
            axes.annotate("", point, tuple(side * (reach + 1)), textcoords="offset points", arrowprops=_LEADER)
