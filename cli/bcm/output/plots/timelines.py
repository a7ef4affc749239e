"""Series along time, with the fan of a forecast."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bcm.analysis.panels.timelines import Stretch, TimePanel
from bcm.analysis.panels.units import Units
from bcm.analysis.summaries.intervals import Interval
from bcm.output.plots import marks
from bcm.output.plots.figures import flowing, new_figure
from bcm.output.plots.style import INK, PALETTE, wrapped

_INNER = 0.5
"""The probability of the fan's darker band."""
_WIDTH, _HEIGHT, _MOST_STACKED = 6.4, 2.2, 3
"""Of a wide panel, in inches, and how many go above each other. Chosen by eye."""


def draw_timelines(panels: list[TimePanel], interval: Interval, is_prior: bool) -> tuple[Figure, str]:
    count = len(panels)
    figure, grid = new_figure([_WIDTH], [_HEIGHT] * count) if count <= _MOST_STACKED else flowing(count)
    inner = Interval(min(_INNER, interval.prob), interval.kind)
    for axes, panel in zip(grid, panels, strict=True):
        if not is_prior:
            marks.dots(axes, panel.observed.times, panel.y.to_source(panel.observed.values), INK)
        if panel.fitted:
            _band(axes, panel.fitted, panel.y, [interval], PALETTE[0], "fitted")
        if panel.ahead:
            _band(axes, panel.ahead, panel.y, [interval, inner], PALETTE[1], "forecast")
        axes.set_title(wrapped(panel.title))
        marks.label_axis(axes.xaxis, panel.x.name, is_date=panel.x.is_date)
        marks.label_axis(axes.yaxis, panel.y.name, panel.y.is_log)
    key = ["Dots: the data."] * (not is_prior)
    key += [f"Blue: the mean and {interval} interval at the fitted rows."] * any(each.fitted for each in panels)
    key += [f"Orange: the forecast, with its {inner} and {interval} intervals."] * any(each.ahead for each in panels)
    return figure, " ".join(key)


def _band(axes: Axes, stretch: Stretch, units: Units, intervals: list[Interval], color: str, gid: str) -> None:
    is_known = np.isfinite(stretch.values).all(axis=1)
    times = stretch.times[is_known]
    for interval in intervals:
        mean, _, lower, upper = units.to_source(interval.summarise(stretch.values[is_known])).T
        if len(times) == 1:
            axes.vlines(times, lower, upper, color=color, alpha=0.3, linewidth=6, gid=gid)
        else:
            axes.fill_between(times, lower, upper, color=color, alpha=0.22, linewidth=0, gid=gid)
    axes.plot(times, mean, color=color, linewidth=1.2, marker="o" if len(times) == 1 else "", gid=f"{gid} mean")
