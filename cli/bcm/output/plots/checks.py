"""`check`: whether data simulated from the model looks like the data."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bcm.analysis.checks.frequencies import frequencies, rank_shares, uniform_band
from bcm.analysis.checks.left_out import LeftOut
from bcm.analysis.checks.replication import FEWEST_TO_COVER, Replication, binned_shares
from bcm.analysis.panels.lifetimes import in_source_units
from bcm.analysis.panels.smoothing import bandwidth, density, finite, shown_range
from bcm.analysis.panels.units import Units
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.output.plots import marks
from bcm.output.plots.figures import flowing
from bcm.output.plots.style import BLUE, INK, MUTED, ORANGE
from bcm.output.plots.survival import draw_steps, step_points, steps_words

_MOST_INTERVALS, _ENOUGH_FOR_A_CURVE, _MOST_CORNERS = 600, 8, 2000
"""Chosen by eye, for a panel of the usual size."""
_BARS = "#cbd2d9"
_SUITS = {
    "rootogram": "a count that is not censored",
    "calibration": "an outcome of 0 or 1, whose chance differs between rows",
    "pit": f"a number or a count, in {FEWEST_TO_COVER} rows or more",
}
"""The panels that are kinds of their own."""

Part = Callable[[Axes], str]
"""It draws one panel, and gives its key."""


def draw_checks(
    checks: list[Replication], interval: Interval, lines: int, is_prior: bool, kind: str = "check"
) -> tuple[Figure, str]:
    """The figure and its caption. `check` has every panel that suits each outcome."""
    rows = [
        [part for name, part in _parts(check, interval, lines, is_prior).items() if kind in ("check", name)]
        for check in checks
    ]
    absent = [f"No row is set against its own prediction: {each.why_not}." for each in checks if each.why_not]
    if not (parts := [part for row in rows for part in row]):
        hint = absent[0] if absent and kind != "rootogram" else "--kind check chooses what suits this outcome."
        raise InputError(f"--kind {kind} is for {_SUITS[kind]}", hint)
    figure, grid = flowing(len(parts), len(rows[0]) if len(set(map(len, rows))) == 1 and rows[0][1:] else None)
    key = [part(axes) for part, axes in zip(parts, grid, strict=True)]
    return figure, " ".join(dict.fromkeys(key + absent * (kind == "check")))


def _parts(check: Replication, interval: Interval, lines: int, is_prior: bool) -> dict[str, Part]:
    name, whole = "whole", partial(_curves, lines=lines)
    if is_prior or check.observed is None or len(check.observed) < _ENOUGH_FOR_A_CURVE:
        whole = partial(_pooled, interval=interval)
    elif check.censored:
        whole = partial(_survival, lines=lines)
    elif check.is_few_valued:
        whole = partial(_bars, interval=interval)
    elif check.is_discrete:
        name, whole = "rootogram", partial(_rootogram, interval=interval)
    parts: dict[str, Part] = {name: partial(_along_the_outcome, whole, check)}
    if left := check.left_out:
        if _has_pairs(check):
            name, draw = ("calibration", _calibration) if check.is_few_valued else ("rows", _against_predicted)
            parts[name] = partial(draw, check=left, units=check.units, interval=interval)
        if not check.is_few_valued and len(left.observed) >= FEWEST_TO_COVER:
            parts["pit"] = partial(_pit, check=left, units=check.units, interval=interval)
    return parts


def _along_the_outcome(draw: Callable[[Axes, Replication], str], check: Replication, axes: Axes) -> str:
    key = draw(axes, check)
    if check.categories:
        marks.label_levels(axes, check.categories, start=1)
    elif check.is_discrete:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    marks.label_axis(axes.xaxis, check.units.name, check.units.is_log, check.units.is_date)
    return key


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


def _survival(axes: Axes, check: Replication, lines: int) -> str:
    """Simulated data sets go through the same censoring and the same estimate as the real one."""
    assert check.censored
    data, rng = check.censored, np.random.default_rng(0)
    count, seen = min(lines, check.simulated.shape[1]), in_source_units(data, check.units)
    start, curves = min(seen.last_seen.min(), seen.low[np.isfinite(seen.low)].min(initial=np.inf)), []
    for draw in check.simulated.T[np.linspace(0, check.simulated.shape[1] - 1, count).astype(int)]:
        corners = step_points(in_source_units(data.followed_alike(draw, rng), check.units), start)
        curves.append(corners[:: len(corners) // _MOST_CORNERS + 1])
    simulated = LineCollection(curves, color=BLUE, alpha=0.22, linewidth=0.7, gid="simulated")
    axes.add_collection(simulated, autolim=False)
    draw_steps(axes, seen, start, INK, 1.4)
    axes.set(ylim=(0, 1.02), ylabel="share above this value")
    alike = ", censored alike" * (not data.has_brackets)
    return f"Black: {steps_words([data])} Blue: {count} data sets simulated from the model{alike}."


def _bars(axes: Axes, check: Replication, interval: Interval) -> str:
    assert check.observed is not None
    found = frequencies(check.observed, check.simulated[:, :1000], len(check.categories))
    mean, _, lower, upper = interval.summarise(found.simulated).T
    axes.bar(found.centres, found.observed, 0.85, color=_BARS, gid="observed")
    axes.vlines(found.centres, lower, upper, color=BLUE, linewidth=1.6, gid="interval")
    axes.plot(found.centres, mean, "o", color=BLUE, markersize=4, gid="simulated")
    axes.set_ylabel("number of rows")
    axes.grid(False, axis="x")
    return f"Grey bars: the data. Blue: simulated data sets, with {interval} intervals."


def _rootogram(axes: Axes, check: Replication, interval: Interval) -> str:
    """Hanging, as in Kleiber and Zeileis (2016). On the scale of roots, all frequencies have about the same noise."""
    assert check.observed is not None
    found = frequencies(check.observed, check.simulated[:, :1000])
    (expected, _, lower, upper), x = np.sqrt(interval.summarise(found.simulated).T), found.centres
    axes.use_sticky_edges = False
    axes.bar(x, -np.sqrt(found.observed), 0.85 * found.widths, expected, color=_BARS, gid="observed")
    axes.vlines(x, expected - upper, expected - lower, color=BLUE, alpha=0.55, linewidth=1.4, gid="interval")
    axes.plot(x, expected, "o-", color=BLUE, markersize=3, linewidth=1.2, gid="simulated")
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda root, _: f"{root**2:,.10g}" * bool(root >= 0)))
    axes.set_ylabel("number of rows (square-root scale)")
    axes.grid(False, axis="x")
    return (
        "Rootogram: the observed frequencies (grey) hang from the expected ones (blue), and should end within the "
        f"{interval} intervals around 0. A bar that ends lower has more rows than expected."
    ) + " The outer bars hold all values beyond them." * found.is_cut


def _pit(axes: Axes, check: LeftOut, units: Units, interval: Interval) -> str:
    steps, shares = rank_shares(*check.ranks())
    band = uniform_band(len(check.observed), interval.prob) - steps
    axes.fill_between(steps, *band, color=BLUE, alpha=0.16, linewidth=0, gid="interval")
    axes.plot(steps, shares - steps, color=INK, linewidth=1.5, gid="observed")
    marks.zero_line(axes)
    marks.label_axis(axes.xaxis, f"leave-one-out PIT of {units.name}")
    axes.set(xlim=(0, 1), ylabel="excess share of rows up to here")
    return (
        "PIT: each observation's rank in its prediction from the other rows. If the model is right, the curve stays "
        f"in the band throughout, {100 * interval.prob:g} times in 100. Above on the left and below on the right "
        "means that predictions are too narrow, and the reverse too wide."
    )


def _against_predicted(axes: Axes, check: LeftOut, units: Units, interval: Interval) -> str:
    rows = np.unique(np.linspace(0, len(check.observed) - 1, _MOST_INTERVALS).astype(int))
    observed, shown = check.observed[rows], units.to_source
    _, _, lower, upper = interval.summarise(check.predicted[rows]).T
    centre = shown(np.median(check.predicted[rows], axis=1))
    axes.vlines(centre, shown(lower), shown(upper), color=BLUE, alpha=min(0.5, 2 / len(rows) ** 0.5), gid="interval")
    most = np.where(check.censoring > 0, np.ravel(check.up_to), check.observed)[rows]
    inside = (lower <= most) & ((observed <= upper) | (check.censoring[rows] < 0))
    for chosen, color in ((inside, INK), (~inside, ORANGE)):
        signs = check.censoring[rows][chosen] * np.sign(units.scale)
        marks.observations(axes, centre[chosen], shown(observed[chosen]), signs, color, len(rows), zorder=3, alpha=0.7)
    for axis, role in ((axes.xaxis, "median predicted"), (axes.yaxis, "observed")):
        marks.label_axis(axis, f"{role} {units.name}", units.is_log, units.is_date)
    some = f" {len(rows)} of {check.available:,} rows are drawn." if len(rows) < check.available else ""
    some += f" {marks.CENSORED}" * bool(check.censoring[rows].any())
    return (
        f"Observed against predicted: each row's {interval} interval is from the other rows; orange lies outside.{some}"
    )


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
    marks.label_axis(axes.xaxis, f"predicted probability of {units.name}")
    axes.set_ylabel("observed share")
    return f"Calibration: rows grouped by their chance as the others predict it, with each share's {interval} interval."
