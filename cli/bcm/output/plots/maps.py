"""`map`: a prediction over two coordinates, with its uncertainty and the fitted points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from bcm.analysis.panels.surface import Surface
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import new_figure
from bcm.output.plots.style import wrapped

_SIDE = 3.4
"""Of a square map, in inches."""


def draw_maps(surfaces: list[Surface], to_scale: bool) -> Figure:
    """One row for each."""
    first = surfaces[0]
    shape = np.ptp(first.y) / np.ptp(first.x) if to_scale else 1.0
    shape = shape if 0.2 < shape < 5 else 1.0
    width = min(_SIDE / shape**0.5, 5)
    columns = 1 if np.isnan(first.sd).all() else 2
    figure, grid = new_figure([width] * columns, [width * shape] * len(surfaces))
    for at, surface in enumerate(surfaces):
        layers = [(surface.mean, "viridis", "mean"), (surface.sd, "magma", "standard deviation")]
        for axes, (values, colours, what) in zip(grid[at * columns :], layers[:columns], strict=False):
            _draw_layer(axes, surface, values, colours, surface.observed if what == "mean" else None)
            axes.set_title(wrapped(f"{surface.name}: {what}", int(13 * width) + 8, 3))
    return figure


def _draw_layer(axes: Axes, surface: Surface, values: Array, colours: str, observed: Array | None) -> None:
    known = values[np.isfinite(values)]
    shading: dict[str, Any] = {"cmap": colours, "norm": Normalize(*((known.min(), known.max()) if known.size else ()))}
    (xs, column), (ys, row) = (np.unique(each, return_inverse=True) for each in (surface.x, surface.y))
    layer: Any
    if len(xs) * len(ys) <= 4 * len(values):  # a grid, though it may have holes
        cells = np.full((len(ys), len(xs)), np.nan)
        cells[row, column] = values
        layer = axes.pcolormesh(xs, ys, cells, shading="nearest", rasterized=True, gid="surface", **shading)
    else:
        area = np.clip(30_000 / len(values), 1, 90)
        layer = axes.scatter(surface.x, surface.y, area, values, marker="s", linewidths=0, gid="surface", **shading)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    count = len(surface.fitted_x)
    if observed is None or count > 3000:
        marks.dots(axes, surface.fitted_x, surface.fitted_y, "white", markersize=1 if count > 3000 else 2)
    else:
        rim: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4, "gid": "observed"}
        axes.scatter(surface.fitted_x, surface.fitted_y, np.clip(4000 / count, 6, 30), observed, **rim, **shading)
    axes.grid(False)
    for axis, variable in zip((axes.xaxis, axes.yaxis), surface.coordinates, strict=True):
        marks.label_axis(axis, variable.name, variable.wants_log_axis, variable.units.is_date)
    inch = axes.figure.dpi / axes.bbox.width
    bar = axes.figure.colorbar(layer, cax=axes.inset_axes((1 + 0.1 * inch, 0, 0.13 * inch, 1)))
    bar.outline.set_visible(False)
