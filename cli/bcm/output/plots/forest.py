"""`precis` and `averages`: a mean and an interval for each parameter or group, one below the other."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bcm.analysis.panels.smoothing import is_constant
from bcm.analysis.result import Result
from bcm.analysis.summaries.scales import CORRELATION
from bcm.model.binding.levels import labels_of
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, new_figure
from bcm.output.plots.style import Look, looks, shortened, wrapped

_MOST_NAMED = 80
"""A longer vector is sorted by its means, without names. This and the next two are chosen by eye."""
_LONG_VECTOR = 8
_LEAST_VISIBLE = 0.025
"""The share of an axis below which an interval is lost behind its point."""

Estimates = dict[str, Array]
"""Each element's mean, lower and upper end."""


def draw_forest(
    tables: Mapping[str, Result],
    names: str = "parameter",
    scales: Mapping[str, str] | None = None,
    with_constants: bool = True,
) -> Figure:
    """`names` is the column that holds them. Only those with the same one of `scales`, or none, share an axis."""
    models: dict[str, Estimates] = {
        model: dict(zip(c[names].tolist(), np.column_stack([c["mean"], c["lower"], c["upper"]]), strict=True))
        for model, table in tables.items()
        for c in [table.columns]
    }
    if not with_constants:
        models = {model: {n: x for n, x in own.items() if not is_constant(x)} or own for model, own in models.items()}

    def scale(name: str) -> str:
        return (scales or {}).get(name.partition("[")[0], "value")

    strips = _strips(list(models.values()), scale)
    pitch = 0.1 + 0.11 * len(models)
    heights = [3.5 if len(s) > _MOST_NAMED else 0.15 + len(s) * pitch * (0.7 if len(s) > 30 else 1) for s in strips]
    figure, grid = new_figure([4.8], heights)
    styles = looks(len(models))
    for axes, strip in zip(grid, strips, strict=True):
        _draw_strip(axes, strip, list(models.values()), styles)
    labels = [scale(strip[0]) for strip in strips]
    for axes, label, following in zip(grid, labels, [*labels[1:], ""], strict=True):
        axes.set_xlabel(label * (label != following))
        if label == CORRELATION:
            axes.set_xlim(-1.03, 1.03)
    _add_key(grid[0], styles, models)
    return figure


def draw_averages(panels: Mapping[str, tuple[Result, Sequence[str]]]) -> Figure:
    """Under each axis's label, a table with a row for each group and element, and the elements' names."""
    first, elements = next(iter(panels.values()))
    count, most = len(first) // len(elements), max(len(names) for _, names in panels.values())
    cells = {name: labels_of(first.columns[name][:count]) for name in first.inputs}
    groups = [", ".join(row) for row in zip(*cells.values(), strict=True)] or ["all rows"]
    height = 3.5 if count > _MOST_NAMED else 0.15 + count * (0.1 + 0.11 * most) * (0.7 if count > 30 else 1)
    figure, grid = new_figure([4.8], [height] * len(panels))
    for axes, (label, (table, names)) in zip(grid, panels.items(), strict=True):
        ends = np.column_stack([table.columns[each] for each in ("mean", "lower", "upper")]).reshape(len(names), -1, 3)
        styles = looks(len(names))
        _draw_strip(axes, groups, [dict(zip(groups, own, strict=True)) for own in ends], styles)
        marks.label_axis(axes.xaxis, label)
        axes.set_ylabel(wrapped(f"{', '.join(cells)}: {count:,} values, sorted") if count > _MOST_NAMED else "")
        axes.set_title(wrapped(", ".join(cells), 60, 1), weight="bold")
        _add_key(axes, styles, names)
    return figure


def _add_key(axes: Axes, styles: list[Look], names: Collection[str]) -> None:
    if len(names) > 1:
        handles = [Line2D([], [], color=look.color, marker=look.marker, markersize=5) for look in styles]
        add_legend(axes, list(zip(handles, names, strict=True)))


def _strips(models: list[Estimates], scale: Callable[[str], str]) -> list[list[str]]:
    """Neighbours share an axis, as long as each stays visible on it."""
    vectors: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for model in models for name in model):
        vectors.setdefault(name.partition("[")[0], []).append(name)

    def ends(names: list[str]) -> Array:
        return np.array([model[name] for model in models for name in names if name in model])

    def fit_together(groups: list[list[str]]) -> bool:
        parts = [ends(names) for names in groups]
        widths = [np.median(part[:, 2] - part[:, 1]) for part in parts]
        is_lost = any(0 < width < _LEAST_VISIBLE * np.ptp(np.concatenate(parts)) for width in widths)
        return max(map(len, groups)) <= _LONG_VECTOR and not is_lost

    strips: list[list[list[str]]] = []
    for names in vectors.values():
        if strips and scale(names[0]) == scale(strips[-1][0][0]) and fit_together([*strips[-1], names]):
            strips[-1].append(names)
        else:
            strips.append([names])
    return [[name for names in strip for name in names] for strip in strips]


def _draw_strip(axes: Axes, names: list[str], models: list[Estimates], styles: list[Look]) -> None:
    count, blank = len(names), np.full(3, np.nan)
    size = 5 if count <= 30 else 3.5 if count <= _MOST_NAMED else 1.5
    if count > _MOST_NAMED:
        names = sorted(names, key=lambda name: -next(model[name][0] for model in models if name in model))
        axes.set(yticks=[], ylabel=wrapped(f"{names[0].partition('[')[0]}: {count:,} elements, sorted"))
    else:
        labels = shortened(names, 52)
        axes.set_yticks(range(count), labels, fontsize=9 if count <= 30 else 7.5)
    for at, (model, look) in enumerate(zip(models, styles, strict=True)):
        y = np.arange(count) + (at - (len(models) - 1) / 2) * 0.7 / len(models)
        mean, lower, upper = np.array([model.get(name, blank) for name in names]).T
        alpha = 1 if count <= _MOST_NAMED else 0.3
        axes.hlines(y, lower, upper, color=look.color, linewidth=size / 3, alpha=alpha, gid="interval")
        axes.plot(mean, y, look.marker, color=look.color, markersize=size, gid="mean")
    axes.set_ylim(count - 0.35, -0.65)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    low, high = axes.get_xlim()
    if low - (high - low) / 2 < 0 < high + (high - low) / 2:
        marks.zero_line(axes, vertical=True)
        axes.update_datalim([(0, 0)], updatey=False)
        axes.autoscale_view(scaley=False)
