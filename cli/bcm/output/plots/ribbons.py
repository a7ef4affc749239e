"""`link`, `sim` and `contrast`: ribbons, lines and intervals along each predictor, over the data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bcm.analysis.checks.replication import binned_shares
from bcm.analysis.panels.series import Panel, Series
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import FEW
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.model.binding.levels import labels_of
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, flowing, new_figure
from bcm.output.plots.style import BLUE, INK, MUTED, Look, looks, wrapped

_MANY_LEVELS = 12
_MOST_NAMED_LEVELS = 80
"""Both chosen by eye: levels that fit a small panel, and names that fit across a page."""


class RibbonDrawer:
    def __init__(self, interval: Interval, lines: int, is_prior: bool, is_contrast: bool, labels: Array | None) -> None:
        """`labels` has a cell for each row of the source table."""
        self.interval, self.lines, self.labels = interval, lines, labels
        self.is_prior, self.is_contrast = is_prior, is_contrast
        self.legends: dict[str, dict[str, Look]] = {}
        self.key: dict[str, None] = {}
        """Sentences on how to read what was drawn."""

    def draw(self, panels: Sequence[Panel], columns: int | None = None) -> Figure:
        figure, grid = _figure_for(panels, columns)
        for panel in panels:
            if panel.legend:
                self.legends[panel.legend] = dict(
                    zip((each.label for each in panel.series), _looks(panel), strict=True)
                )
        leaders: dict[Units, Axes] = {}
        for axes, panel in zip(grid, panels, strict=True):
            if panel.x and leaders.setdefault(panel.y, axes) is not axes:
                axes.sharey(leaders[panel.y])
            axes.set_title(wrapped(panel.title, int(12 * axes.bbox.width / figure.dpi)))
            (self._along if panel.x else self._categories if _is_by_category(panel) else self._densities)(axes, panel)
        for axes, panel in zip(grid, panels, strict=True):
            _label_axes(axes, panel)
        if self.labels is not None:
            for axes, panel in zip(grid, panels, strict=True):
                self._label_furthest(axes, panel, self.labels)
        _add_legends(grid, panels)
        return figure

    def _say(self, sentence: str) -> None:
        self.key[sentence] = None

    def _densities(self, axes: Axes, panel: Panel) -> None:
        for series, look in zip(panel.series, _looks(panel), strict=True):
            draws = _first(series.simulated, series.mean).ravel()
            marks.draw_density(axes, draws, look.color, self.interval, panel.y)
        if self.is_contrast and len(panel.series) == 1:
            mean, _, lower, upper = self.interval.summarise(draws[None])[0]
            self._say(f"The mean is {mean:.3g}, from {lower:.3g} to {upper:.3g}; {np.mean(draws > 0):.1%} is above 0.")
        if self.is_contrast:
            marks.zero_line(axes, vertical=True)
        if axes.get_ylabel() == "density":
            self._say(f"Shaded: the {self.interval} interval.")

    def _categories(self, axes: Axes, panel: Panel) -> None:
        draws, places = (
            np.vstack([_first(each.mean, each.simulated) for each in panel.series]),
            range(len(panel.series)),
        )
        mean, _, lower, upper = self.interval.summarise(draws).T
        axes.vlines(places, lower, upper, color=BLUE, linewidth=2.3, gid="interval")
        axes.plot(places, mean, "o", color=BLUE, gid="mean")
        self._say(f"The mean, with its {self.interval} interval.")
        if (observed := panel.response.observed) is not None and not (self.is_prior or panel.is_set):
            shares = np.ma.average(np.ma.masked_invalid(observed), axis=0, weights=panel.response.weights)
            axes.plot(places, shares, "o", color=INK, markerfacecolor="none", markersize=9, gid="observed")
            self._say("Rings: observed shares.")
        axes.set_ylim(0, None)
        marks.label_levels(axes, panel.response.categories)

    def _along(self, axes: Axes, panel: Panel) -> None:
        assert panel.x
        count, is_levels = len(panel.series), panel.x.variable.levels is not None
        is_joined = panel.is_curve and (len(panel.x.values) > FEW or self.lines > 0)
        pitch = min(0.8 / count, 0.6) * is_levels
        apart = (
            0.2 * pitch * (not self.is_prior and not panel.response.is_event and panel.response.observed is not None)
        )
        for series, look, place in self._styled(panel):
            shift = (place - (count - 1) / 2) * pitch
            x = _shown_x(panel, series.x) + shift + apart
            if self.lines:
                self._draws(axes, panel, x, series, look, is_joined)
            elif len(x):
                (self._ribbons if is_joined else self._intervals)(axes, panel, x, series, look)
            if not self.is_prior:
                self._observations(axes, panel, series, look, shift - apart, 0.16 * pitch)
        seen = np.concatenate([series.seen_y for series in panel.series])
        if self.is_prior and len(seen) and not panel.response.is_event:
            for edge in panel.y.to_source(np.array([seen.min(), seen.max()])):
                axes.axhline(edge, color=INK, linewidth=0.9, linestyle="--", zorder=4, gid="range")
            self._say("Dashed: the least and the greatest observation.")
        if self.is_contrast:
            marks.zero_line(axes)

    def _styled(self, panel: Panel) -> list[tuple[Series, Look, int]]:
        """With each one's place within a level. A colour that the figure's legend explains means nothing else."""
        assert panel.x
        if panel.legend or not self.legends:
            return list(zip(panel.series, _looks(panel), range(len(panel.series)), strict=True))
        (whole,), variable = panel.series, panel.x.variable
        known = self.legends.get(variable.name, {})
        if variable.levels is None or not set(words := variable.words(panel.x.values)) <= known.keys():
            return [(whole, Look(INK), 0)]
        return [(whole.at(place), known[word], 0) for place, word in enumerate(words)]

    def _summaries(self, panel: Panel, series: Series) -> tuple[Array, Array | None, Array | None]:
        """The line, and the two ends of the mean's and of the outcome's interval."""
        inner, outer = (None if d is None else self.interval.summarise(d).T for d in (series.mean, series.simulated))
        if inner is not None and not (inner[3] > inner[2]).any():
            return panel.y.to_source(inner[0]), None, None if outer is None else panel.y.to_source(outer[2:])
        ends = [None if each is None else panel.y.to_source(each[2:]) for each in (inner, outer)]
        return panel.y.to_source(_first(inner, outer)[0]), ends[0], ends[1]

    def _explain(self, inner: Array | None, outer: Array | None) -> None:
        self._say("The mean." if inner is None else f"The mean, with its {self.interval} interval.")
        if outer is not None:
            self._say(f"Pale: the {self.interval} interval of new observations.")

    def _ribbons(self, axes: Axes, panel: Panel, x: Array, series: Series, look: Look) -> None:
        line, inner, outer = self._summaries(panel, series)
        crowding = 1 / math.sqrt(max(1, len(panel.series) / 2))
        outer = outer if len(panel.series) <= FEW else None
        for ends, alpha, gid in ((outer, 0.11, "prediction"), (inner, 0.3, "interval")):
            if ends is not None:
                axes.fill_between(x, *ends, color=look.color, alpha=alpha * crowding, linewidth=0, gid=gid, zorder=2.1)
        if len(series.seen_x) > 2000:
            axes.plot(x, line, color="white", linewidth=3.4, zorder=2.9)
        axes.plot(x, line, color=look.color, linestyle=look.dashes, zorder=3, gid="mean")
        self._explain(inner, outer)

    def _intervals(self, axes: Axes, panel: Panel, x: Array, series: Series, look: Look) -> None:
        line, inner, outer = self._summaries(panel, series)
        room = 72 * axes.bbox.width / axes.figure.dpi / (max(len(x), _level_count(panel)) * len(panel.series))
        size = float(np.clip(room / 2, 1, 6.5))
        for ends, width, alpha, gid in ((outer, 1.5 * size, 0.16, "prediction"), (inner, size / 2.8, 1, "interval")):
            if ends is not None:
                axes.vlines(x, *ends, color=look.color, linewidth=width, alpha=alpha, zorder=3, gid=gid)
        edge: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": size / 8}
        axes.plot(x, line, look.marker, color=look.color, markersize=size, zorder=4, gid="mean", **edge)
        self._explain(inner, outer)

    def _draws(self, axes: Axes, panel: Panel, x: Array, series: Series, look: Look, is_joined: bool) -> None:
        if series.mean is None:
            raise InputError(f"'{panel.response.name}' has no formula for its mean", "use --lines 0, or --kind link.")
        count = min(self.lines, series.mean.shape[1])
        draws = panel.y.to_source(series.mean[:, np.linspace(0, series.mean.shape[1] - 1, count).astype(int)])
        alpha = min(0.9, 2.2 / math.sqrt(count * len(panel.series)))
        if is_joined:
            lines = [np.column_stack([x, draw]) for draw in draws.T]
            axes.add_collection(LineCollection(lines, color=look.color, alpha=alpha, linewidth=0.9, gid="draws"))
            axes.autoscale_view()
        else:
            axes.plot(np.repeat(x, count), draws.ravel(), "_", color=look.color, alpha=alpha, markersize=9, gid="draws")
        self._say(f"Lines: {count:,} draws" + ("." if self.is_contrast else " of the mean."))

    def _observations(self, axes: Axes, panel: Panel, series: Series, look: Look, shift: float, jitter: float) -> None:
        x, y = series.seen_x, series.seen_y
        if not len(x):
            return
        if panel.response.is_event:
            x, y, counts = binned_shares(x, y, len(x) if jitter else 10, series.seen_weights)
            area = 12 + 45 * counts / counts.max() if len(x) <= _MANY_LEVELS else 10
            style: dict[str, Any] = {"facecolors": "none", "edgecolors": look.color, "linewidths": 0.9}
            axes.scatter(_shown_x(panel, x) + shift, y, area, zorder=5, gid="observed", **style)
            self._say("Rings: observed shares.")
            return
        crowd = sum(len(each.seen_x) for each in panel.series)
        color = look.color if self.legends and look.color != INK else MUTED
        x = _shown_x(panel, x) + shift + jitter * _scatter(series.seen_rows)
        signs = series.seen_censoring * np.sign(panel.y.scale)
        marks.observations(axes, x, panel.y.to_source(y), signs, color, crowd, marker=look.marker)
        if signs.any():
            self._say(marks.CENSORED)

    def _label_furthest(self, axes: Axes, panel: Panel, labels: Array) -> None:
        drawn = [line for line in axes.lines if line.get_gid() == "observed"]
        if not drawn:
            raise InputError("--label names single observations, and this picture has none")
        seen = [each for each, _, _ in self._styled(panel) if len(each.seen_x)]
        is_exact = np.concatenate([each.seen_censoring == 0 for each in seen])
        lines = [_first(each.mean, each.simulated).mean(axis=1) for each in seen]
        gaps = [s.seen_y - np.interp(s.seen_x, s.x, line) for s, line in zip(seen, lines, strict=True)]
        furthest = np.argsort(-np.abs(np.concatenate(gaps)[is_exact]))[: marks.MOST_LABELS]
        x, y = np.concatenate([np.asarray(line.get_xydata()) for line in drawn])[furthest].T
        rows = np.concatenate([each.seen_rows for each in seen])[is_exact][furthest]
        marks.label_points(axes, x, y, labels_of(labels[rows - 1]))
        self._say("Named: the observations furthest from the mean.")


def _first(preferred: Array | None, other: Array | None) -> Array:
    found = other if preferred is None else preferred
    assert found is not None
    return found


def _is_by_category(panel: Panel) -> bool:
    """With nothing to draw along, the categories themselves go there."""
    return not panel.x and bool(panel.response.categories) and panel.legend == panel.response.name


def _looks(panel: Panel) -> list[Look]:
    return looks(len(panel.series), panel.is_ordered)


def _scatter(rows: Array) -> Array:
    """From -1 to 1, evenly and always alike."""
    return 2 * (rows * 0.6180339887 % 1) - 1


def _shown_x(panel: Panel, x: Array) -> Array:
    assert panel.x
    return x if panel.x.variable.levels is not None else panel.x.variable.units.to_source(x)


def _level_count(panel: Panel) -> int:
    return len(panel.x.values) if panel.x and panel.x.variable.levels is not None else 0


def _figure_for(panels: Sequence[Panel], columns: int | None) -> tuple[Figure, list[Axes]]:
    if (most := max(map(_level_count, panels))) <= _MANY_LEVELS:
        return flowing(len(panels), columns)
    width = 7.5 if most > _MOST_NAMED_LEVELS else float(np.clip(0.125 * most, 6.5, 9))
    return new_figure([width], [2.3 if len(panels) > 1 else 3.2] * len(panels))


def _label_axes(axes: Axes, panel: Panel) -> None:
    if _is_by_category(panel):
        marks.label_axis(axes.xaxis, panel.response.name)
        marks.label_axis(axes.yaxis, "probability")
        return
    if panel.x is None:
        is_mean = (
            panel.response.observed is not None and panel.series[0].simulated is None and not panel.response.is_event
        )
        marks.label_axis(axes.xaxis, "mean of " * is_mean + panel.y.name, panel.y.is_log, panel.y.is_date)
        return
    variable, count = panel.x.variable, _level_count(panel)
    marks.label_axis(axes.yaxis, panel.y.name, panel.y.is_log, panel.y.is_date)
    if count:
        marks.label_levels(axes, variable.words(panel.x.values))
    unnamed = f" ({count:,} levels, in order)" if count and not len(axes.get_xticks()) else ""
    marks.label_axis(axes.xaxis, variable.name + unnamed, variable.wants_log_axis, variable.units.is_date)
    is_plain = not (count or variable.wants_log_axis or variable.units.is_date)
    if is_plain and _is_whole(variable.units.to_source(variable.present)):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if panel.response.is_event or panel.response.is_share:
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.03), min(high, 1.03))
    elif _has_long_tail(panel):
        marks.square_root_scale(axes)
        marks.label_axis(axes.yaxis, f"{panel.y.name} (square-root scale)")


def _is_whole(values: Array) -> bool:
    return bool(np.allclose(values, values.round(), rtol=1e-12, atol=1e-9))


def _has_long_tail(panel: Panel) -> bool:
    """A few large counts would press all the others into the floor."""
    if (observed := panel.response.observed) is None or panel.y != Units(panel.y.name) or np.isnan(observed).all():
        return False
    least, most, largest = np.nanquantile(observed, [0, 0.9, 1])
    return bool(least >= 0 and largest > 10 * most > 0)


def _add_legends(grid: list[Axes], panels: Sequence[Panel]) -> None:
    """One beside the first row if it serves all, and otherwise one beside each panel."""
    keyed = [
        (axes, panel) for axes, panel in zip(grid, panels, strict=True) if panel.legend and not _is_by_category(panel)
    ]
    if len({(panel.legend, *(each.label for each in panel.series)) for _, panel in keyed}) == 1:
        keyed = [([axes for axes in grid if axes.get_position().y1 > 0.999][-1], keyed[0][1])]
    for axes, panel in keyed:
        handles = [Line2D([], [], color=k.color, marker=k.marker, linestyle=k.dashes, ms=5) for k in _looks(panel)]
        add_legend(axes, list(zip(handles, (each.label for each in panel.series), strict=True)), panel.legend)
