"""`effect`: a forest of each term's comparisons, or curves where the effects are taken along a number."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bcm.analysis.result import Result
from bcm.errors import InputError
from bcm.model.binding.levels import labels_of
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, finish, flowing, new_figure
from bcm.output.plots.framing import Framing
from bcm.output.plots.style import BLUE, MUTED, looks, shortened, styled, wrapped

_FEWEST_POINTS, _MOST_ROWS, _MOST_PANELS, _MOST_CURVES = 4, 150, 24, 14
"""Of a curve, and of a picture. Chosen by eye."""


@styled()
def effect_picture(table: Result, is_ratio: bool, framing: Framing | None = None) -> Figure:
    columns = table.columns
    names = [name for name in table.inputs if len(set(labels_of(columns[name]))) > 1]
    settings = [name for name in list(columns)[list(columns).index("upper") :] if name in names]
    sizes = {name: len(np.unique(columns[name])) for name in settings if columns[name].dtype.kind == "f"}
    along = max(sizes, key=sizes.__getitem__, default="")
    if along and sizes[along] >= _FEWEST_POINTS and not np.isnan(columns[along]).any():
        figure = _curves(table, along, [name for name in names if name not in ("term", "contrast", along)], is_ratio)
    else:
        figure = _forest(table, [name for name in names if name not in ("term", "contrast")], is_ratio)
    return finish(figure, table.title, table.caption, table.doubts, framing=framing)


def _row_labels(columns: dict[str, Array], names: list[str]) -> Array:
    cells = [[x if name == "quantity" or not x else f"{name} = {x}" for x in _texts(columns[name])] for name in names]
    return np.array([", ".join(filter(None, row)) for row in zip(*cells, strict=True)] or [""] * len(columns["term"]))


def _texts(cells: Array) -> list[str]:
    return cells.tolist() if cells.dtype.kind == "U" else ["" if x != x else f"{x:.6g}" for x in cells.tolist()]


def _axis_label(table: Result, rows: Array, is_ratio: bool) -> str:
    columns = table.columns
    names = (x if x in table.labels else x.partition("[")[0] for x in columns["quantity"][rows].tolist())
    of = ", ".join(table.labels.get(name, f"expected {name}") for name in dict.fromkeys(names))
    is_slope = not is_ratio and (columns["contrast"][rows] == "dY/dX").all()
    return f"{'ratio of' if is_ratio else 'slope of' if is_slope else 'difference in'} {of}"


def _require_room(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"the picture would have {count:,} {what}, and {most} fit", "ask for fewer effects.")


def _null_line(axes: Axes, is_ratio: bool, vertical: bool) -> None:
    (axes.axvline if vertical else axes.axhline)(int(is_ratio), color=MUTED, linewidth=0.8, linestyle="--", zorder=1.5)


def _forest(table: Result, names: list[str], is_ratio: bool) -> Figure:
    """Each term has an axis of its own, since a slope has its predictor's units."""
    columns = table.columns
    _require_room(len(columns["term"]), _MOST_ROWS, "rows")
    terms = {term: np.flatnonzero(columns["term"] == term) for term in dict.fromkeys(columns["term"].tolist())}
    sign = " / " if is_ratio else " - "
    sides = [each.replace("dY/dX", "per unit").split(sign) for each in columns["contrast"].tolist()]
    levels = list(dict.fromkeys(level for pair in sides for level in pair))
    short = dict(zip(levels, shortened(levels, 24), strict=True))  # each by itself, so that the sign stays
    contrasts = [sign.join(short[level] for level in pair) for pair in sides]
    labels = np.array([", ".join(filter(None, x)) for x in zip(contrasts, _row_labels(columns, names), strict=True)])
    figure, panels = new_figure([4.6], [0.15 + 0.24 * len(rows) for rows in terms.values()])
    for axes, (term, rows) in zip(panels, terms.items(), strict=True):
        y = np.arange(len(rows))
        axes.hlines(y, columns["lower"][rows], columns["upper"][rows], color=BLUE, linewidth=1.7, gid="interval")
        axes.plot(columns["mean"][rows], y, "o", color=BLUE, markersize=5, gid="mean")
        _null_line(axes, is_ratio, vertical=True)
        axes.set_yticks(y, shortened(labels[rows].tolist(), 52))
        axes.set(ylim=(len(rows) - 0.35, -0.65), xlabel=wrapped(_axis_label(table, rows, is_ratio), 64))
        axes.set_title(wrapped(term, 60, 1), weight="bold")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


def _curves(table: Result, along: str, names: list[str], is_ratio: bool) -> Figure:
    columns = table.columns
    pairs = zip(columns["term"].tolist(), columns["contrast"].tolist(), strict=True)
    titles = np.array([term if contrast == "dY/dX" else f"{term}: {contrast}" for term, contrast in pairs])
    series = _row_labels(columns, names)
    panel_names, curve_names = (list(dict.fromkeys(each.tolist())) for each in (titles, series))
    _require_room(len(panel_names), _MOST_PANELS, "panels")
    _require_room(len(curve_names), _MOST_CURVES, "curves")
    (figure, panels), styles = flowing(len(panel_names)), looks(len(curve_names))
    for axes, title in zip(panels, panel_names, strict=True):
        for name, look in zip(curve_names, styles, strict=True):
            rows = np.flatnonzero((titles == title) & (series == name))
            x, mean, lower, upper = (
                columns[each][rows[np.argsort(columns[along][rows])]] for each in (along, "mean", "lower", "upper")
            )
            axes.fill_between(x, lower, upper, color=look.color, alpha=0.2, linewidth=0, gid="interval")
            axes.plot(x, mean, color=look.color, linestyle=look.dashes, gid="mean")
        _null_line(axes, is_ratio, vertical=False)
        axes.set_title(wrapped(title))
        marks.label_axis(axes.xaxis, along)
        marks.label_axis(axes.yaxis, _axis_label(table, titles == title, is_ratio))
    if len(curve_names) > 1:
        handles = [Line2D([], [], color=look.color, linestyle=look.dashes) for look in styles]
        last_of_first_row = max(panels, key=lambda axes: (axes.get_position().y1, axes.get_position().x1))
        add_legend(last_of_first_row, list(zip(handles, curve_names, strict=True)))
    return figure
