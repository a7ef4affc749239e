"""`survival` and `hazard`: the model's curves, over what the data say without a model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bcm.analysis.panels.lifetimes import Curves
from bcm.analysis.summaries.intervals import Interval
from bcm.numerics.arrays import Array
from bcm.numerics.survival import Lifetimes
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, new_figure
from bcm.output.plots.style import Look, looks, shortened

_MOST_TICKS, _EVENTS_IN_A_RATE, _MOST_RATES = 400, 15, 12
"""Chosen by eye. The rate of 15 events is known to a quarter."""


def draw_survival(found: Curves, interval: Interval, is_hazard: bool) -> tuple[Figure, str]:
    styles, seen = looks(len(found.curves)), [curve.data for curve in found.curves if curve.data]
    is_bracketed = any(each.has_brackets for each in seen)
    has_table = bool(seen) and not (is_hazard or is_bracketed)
    figure, (axes, *table) = new_figure([5.6], [3.4] + [0.05 + 0.2 * len(seen)] * has_table)
    for curve, look in zip(found.curves, styles, strict=True):
        mean, _, lower, upper = interval.summarise(curve.values).T
        axes.fill_between(found.times, lower, upper, color=look.color, alpha=0.18, linewidth=0, gid="interval")
        axes.plot(found.times, mean, color=look.color, linestyle=look.dashes, gid="mean")
        if curve.data and not is_hazard:
            draw_steps(axes, curve.data, found.times[0], color=look.color, linewidth=0.9)
        elif curve.data and not is_bracketed:
            _rates(axes, curve.data, found.times[0], look)
    axes.set(
        ylim=(0, _highest_hazard(found, interval) if is_hazard else 1.02),
        xlim=(found.times[0] - 0.01 * np.ptp(found.times), None),
    )
    marks.label_axis(axes.xaxis, found.outcome)
    marks.label_axis(axes.yaxis, f"hazard, per unit of {found.outcome}" if is_hazard else "survival probability")
    if any(labels := [curve.label for curve in found.curves]):
        handles = [Line2D([], [], color=look.color, linestyle=look.dashes) for look in styles]
        add_legend(axes, list(zip(handles, labels, strict=True)), found.legend)
    if has_table:
        _at_risk(table[0], axes, seen, labels, styles)
    key = [f"Smooth: the model's mean, with its {interval} interval."]
    if seen and not is_hazard:
        key.append(f"Thin: {steps_words(seen)}")
    elif seen and not is_bracketed:
        key.append("Thin: the events observed, divided by the time at risk.")
    return figure, " ".join([*key, *found.notes])


def steps_words(data: list[Lifetimes]) -> str:
    name = "Turnbull" if any(each.has_brackets for each in data) else "Kaplan-Meier"
    return f"the {name} estimate" + ", with a tick where a row is censored" * any(e.is_open.any() for e in data) + "."


def step_points(data: Lifetimes, start: float) -> Array:
    """The corners of the estimate, as far as any row was followed. It slopes where the data do not say when it fell."""
    steps, starts = data.estimate(), data.starts
    times = steps.times[steps.times > start]
    before = np.maximum(starts[np.searchsorted(starts, times) - 1], start)
    x = np.r_[start, np.column_stack([before, times]).ravel(), max(start, data.last_seen.max())]
    return np.column_stack([x, np.repeat(steps.at(np.r_[start, times]), 2)])


def draw_steps(axes: Axes, data: Lifetimes, start: float, color: str, linewidth: float) -> None:
    corners = step_points(data, min(start, np.nextafter(data.last_seen.min(), -np.inf)))
    axes.plot(*corners.T, color=color, linewidth=linewidth, zorder=3, gid="observed")
    ends = np.unique(data.low[data.is_open])
    ends = ends[:: len(ends) // _MOST_TICKS + 1]
    heights = corners[np.searchsorted(corners[:, 0], ends, side="right") - 1, 1]
    axes.plot(ends, heights, "|", color=color, markersize=6, markeredgewidth=0.9, zorder=3, gid="censored")


def _highest_hazard(found: Curves, interval: Interval) -> float | None:
    """One that falls from infinity at the start would flatten all the rest."""
    uppers = np.array([np.nanmax(interval.summarise(curve.values)[:, [0, 3]], axis=1) for curve in found.curves])
    later = np.nanmax(uppers[:, found.times > found.times[0] + 0.02 * np.ptp(found.times)])
    return 1.5 * later if np.nanmax(uppers) > 1.5 * later else None


def _rates(axes: Axes, data: Lifetimes, start: float, look: Look) -> None:
    """Each step holds about as many events."""
    if len(events := data.low[data.is_exact]):
        count = int(np.clip(len(events) // _EVENTS_IN_A_RATE, 1, _MOST_RATES))
        inner = np.quantile(events, np.arange(1, count) / count)
        edges = np.unique(np.r_[min(start, np.nextafter(events.min(), -np.inf)), inner, data.low.max()])
        axes.stairs(data.rates(edges), edges, baseline=None, color=look.color, linewidth=0.9, gid="observed")


def _at_risk(axes: Axes, above: Axes, data: list[Lifetimes], labels: list[str], styles: list[Look]) -> None:
    low, high = above.get_xlim()
    ticks = np.array([tick for tick in above.get_xticks() if low <= tick <= high])
    above.set_xticks(ticks)
    for row, (own, look) in enumerate(zip(data, styles, strict=True)):
        for tick, count in zip(ticks, own.at_risk(ticks), strict=True):
            axes.text(tick, row, f"{count:,.0f}", ha="center", va="center", color=look.color, size=8, gid="at risk")
    axes.set(xlim=(low, high), ylim=(len(data) - 0.5, -0.5), xticks=[])
    axes.set_yticks(range(len(data)), shortened(labels, 20), fontsize=8)
    axes.set_title("Number at risk", fontsize=8.5, pad=3)
    axes.tick_params(length=0, pad=18)
    axes.spines[:].set_visible(False)
    axes.grid(False)
