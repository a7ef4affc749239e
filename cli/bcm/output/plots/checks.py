"""`check`: whether data simulated from the model looks like the data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bcm.analysis.checks.left_out import LeftOut
from bcm.analysis.checks.replication import Replication, binned_shares
from bcm.analysis.panels.smoothing import bandwidth, density, finite, shown_range
from bcm.analysis.panels.units import Units
from bcm.analysis.summaries.intervals import Interval
from bcm.output.plots import marks
from bcm.output.plots.figures import flowing
from bcm.output.plots.style import BLUE, INK, MUTED, ORANGE

_MOST_BARS, _MOST_INTERVALS, _ENOUGH_FOR_A_CURVE = 30, 600, 8
"""Chosen by eye, for a panel of the usual size."""


def draw_checks(checks: list[Replication], interval: Interval, lines: int, is_prior: bool) -> tuple[Figure, str]:
    """The figure and its caption."""
    paired = [_has_pairs(check) for check in checks]
    figure, grid = flowing(len(checks) + sum(paired), 2 if all(paired) else None)
    panels, key = iter(grid), []
    for check, has_pairs in zip(checks, paired, strict=True):
        axes = next(panels)
        if is_prior or check.observed is None or len(check.observed) < _ENOUGH_FOR_A_CURVE:
            key.append(_pooled(axes, check, interval))
        else:
            key.append(_counts(axes, check, interval) if check.is_discrete else _curves(axes, check, lines))
        if check.categories:
            marks.label_levels(axes, check.categories, start=1)
        elif check.is_discrete:
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        marks.label_axis(axes.xaxis, check.units.name, check.units.is_log, check.units.is_date)
        if has_pairs and check.left_out:
            draw = _calibration if check.is_few_valued else _against_predicted
            key.append(draw(next(panels), check.left_out, check.units, interval))
        key += [f"No row is set against its own prediction: {check.why_not}."] * bool(check.why_not)
        key += ["The simulated values are not censored, and the observed ones are."] * check.is_censored
    return figure, " ".join(dict.fromkeys(key))


def _has_pairs(check: Replication) -> bool:
    """Whether the rows' predictions differ by more than the noise of simulating them."""
    if not check.left_out or len(check.simulated) < 3:
        return False
    with np.errstate(all="ignore"):
        early, late = (np.mean(half, axis=1) for half in np.array_split(check.simulated, 2, axis=1))
        # Noise alone makes the two variances equal. At four times, the rows' differences are the larger part.
        return bool(np.var(early + late) > 4 * np.var(early - late))


def _pooled(axes: Axes, check: Replication, interval: Interval) -> str:
    values = check.simulated.ravel()
    marks.draw_density(axes, values[:: len(values) // 200_000 | 1], BLUE, interval, check.units)
    key = "Blue: simulated observations." + f" Shaded: their {interval} interval." * (axes.get_ylabel() == "density")
    if check.observed is None:
        return key
    seen = check.units.to_source(np.unique(np.quantile(check.observed, np.linspace(0, 1, 300), method="nearest")))
    marker = "|" if len(seen) > _ENOUGH_FOR_A_CURVE else "^"
    heights, floor = np.full(len(seen), 0.03), axes.get_xaxis_transform()
    axes.plot(seen, heights, marker, color=INK, markersize=12, zorder=4, transform=floor, gid="observed")
    return f"{key} Black marks: the data."


def _curves(axes: Axes, check: Replication, lines: int) -> str:
    observed = check.observed
    assert observed is not None
    count = min(lines, check.simulated.shape[1])
    chosen = check.simulated[:, np.linspace(0, check.simulated.shape[1] - 1, count).astype(int)]
    ends = [*shown_range(finite(chosen if count else observed)), *shown_range(observed, slack=3)]
    grid, width = np.linspace(min(ends), max(ends), 200), bandwidth(observed)
    x = check.units.to_source(grid)
    curves = [np.column_stack([x, density(finite(draw), grid, width)]) for draw in chosen.T]
    axes.add_collection(LineCollection(curves, color=BLUE, alpha=0.22, linewidth=0.7, gid="simulated"))
    axes.plot(x, density(observed, grid, width), color=INK, linewidth=2, gid="observed")
    axes.set(yticks=[], ylabel="density", ylim=(0, None))
    return f"Black: the data. Blue: {count} data sets simulated from the model."


def _counts(axes: Axes, check: Replication, interval: Interval) -> str:
    observed, simulated = check.observed, check.simulated[:, :1000]
    assert observed is not None
    low, high = np.quantile(finite(simulated[:, :100]), [0.002, 0.97])
    low, high = (
        (1, len(check.categories))
        if check.categories
        else (min(low, observed.min()), max(high, np.quantile(observed, 0.95)))
    )
    low, high = np.floor(low), np.ceil(high)
    step = 1 if check.categories else int(np.ceil((high - low + 1) / _MOST_BARS))
    starts = np.arange(low, high + 1, step)
    seen, *others = (
        np.bincount(np.clip((finite(values) - low) // step, 0, len(starts) - 1).astype(int), minlength=len(starts))
        for values in (observed, *simulated.T)
    )
    mean, _, lower, upper = interval.summarise(np.array(others, dtype=float).T).T
    x = starts + (step - 1) / 2
    axes.bar(x, seen, 0.85 * step, color="#cbd2d9", gid="observed")
    axes.vlines(x, lower, upper, color=BLUE, linewidth=1.6, gid="interval")
    axes.plot(x, mean, "o", color=BLUE, markersize=4, gid="simulated")
    axes.set_ylabel("number of rows")
    axes.grid(False, axis="x")
    is_cut = max(observed.max(), simulated.max()) >= starts[-1] + step or simulated.min() < low
    beyond = " The outer bars hold all values beyond them." * bool(is_cut)
    return f"Grey bars: the data. Blue: simulated data sets, with {interval} intervals.{beyond}"


def _against_predicted(axes: Axes, check: LeftOut, units: Units, interval: Interval) -> str:
    rows = np.unique(np.linspace(0, len(check.observed) - 1, _MOST_INTERVALS).astype(int))
    observed, shown = check.observed[rows], units.to_source
    _, _, lower, upper = interval.summarise(check.predicted[rows]).T
    centre = shown(np.median(check.predicted[rows], axis=1))
    axes.vlines(centre, shown(lower), shown(upper), color=BLUE, alpha=min(0.5, 2 / len(rows) ** 0.5), gid="interval")
    inside = ((lower <= observed) | (check.censoring[rows] > 0)) & ((observed <= upper) | (check.censoring[rows] < 0))
    for chosen, color in ((inside, INK), (~inside, ORANGE)):
        marks.dots(axes, centre[chosen], shown(observed[chosen]), color, len(rows), zorder=3, alpha=0.7)
    for axis, role in ((axes.xaxis, "median predicted"), (axes.yaxis, "observed")):
        marks.label_axis(axis, f"{role} {units.name}", units.is_log, units.is_date)
    some = f" {len(rows)} of {check.available:,} rows are drawn." if len(rows) < check.available else ""
    return f"Right: each row's {interval} interval, from the other rows; orange observations lie outside theirs.{some}"


def _calibration(axes: Axes, check: LeftOut, units: Units, interval: Interval) -> str:
    # Binned by one half of the draws and judged by the other, so that their noise does not sort the rows.
    sorting, judging = np.array_split(check.predicted, 2, axis=1)
    chance = sorting.mean(axis=1)
    shares = np.array(
        [binned_shares(chance, draw, 10)[1] for draw in (check.observed, *judging.T[:: len(judging.T) // 200 + 1])]
    )
    mean, _, lower, upper = interval.summarise(shares[1:].T).T
    axes.axline((mean[0], mean[0]), slope=1, color=MUTED, linewidth=0.8, linestyle="--")
    axes.vlines(mean, lower, upper, color=BLUE, alpha=0.4, linewidth=5, gid="interval")
    axes.plot(mean, shares[0], "o", color=INK, markersize=5, gid="observed")
    marks.label_axis(axes.xaxis, f"predicted P({units.name} = 1)")
    axes.set_ylabel("observed share")
    return f"Right: rows grouped by their chance as the other rows predict it, with each share's {interval} interval."
