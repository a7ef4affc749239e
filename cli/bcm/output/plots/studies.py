"""`forest`: each study, the pooled effect, and what to expect of a new study."""

import math
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bcm.analysis.panels.studies import Studies
from bcm.analysis.summaries.intervals import Interval
from bcm.model.binding.levels import labels_of
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import new_figure
from bcm.output.plots.style import BLUE, INK, MUTED, ORANGE, shortened

_MOST_NAMED, _MOST_DRAWN = 100, 1000
"""Chosen by eye. More studies are sorted and have no names, and of more still some stand for all."""


def draw_studies(found: Studies, interval: Interval, labels: Array | None) -> tuple[Figure, str]:
    """`labels` has a cell for each row of the source table."""
    count, shown = len(found.rows), found.units.to_source
    is_named = count <= _MOST_NAMED
    order = np.arange(count) if is_named else np.argsort(found.estimates)[:: math.ceil(count / _MOST_DRAWN)]
    reach = NormalDist().inv_cdf((1 + interval.prob) / 2) * found.errors[order]
    reported = shown(found.estimates[order, None] + np.outer(reach, [0, -1, 1]))
    summaries = {"Pooled": found.pooled} | ({} if found.new is None else {"New study": found.new})
    totals = shown(np.vstack([_ends(interval, draws[None]) for draws in summaries.values()]))
    pitch, step = (0.27 if count <= 30 else 0.17, 1.0) if is_named else (5 / len(order), len(order) / 18)
    y, below = np.arange(len(order)), len(order) - 1 + step * (1.4 + np.arange(len(totals)))
    figure, (axes,) = new_figure([4.2], [pitch * (below[-1] + 1.4 * step)])
    apart, size = 0.17 * (found.effects is not None and is_named), (1 if count <= 30 else 0.6) if is_named else 0.2
    weights = found.errors.min() ** 2 / found.errors[order] ** 2
    axes.hlines(
        y - apart, *reported[:, 1:].T, color=INK if is_named else MUTED, linewidth=size, gid="reported interval"
    )
    axes.scatter(
        reported[:, 0], y - apart, size**2 * (8 + 40 * weights), INK, marker="s", lw=0, zorder=3, gid="reported"
    )
    key = [f"Black: each study's estimate and {100 * interval.prob:g}% confidence interval, larger if more precise."]
    if found.effects is not None:
        own = shown(_ends(interval, found.effects[order]))
        axes.hlines(y + apart, *own[:, 1:].T, color=BLUE, linewidth=1.3 * size, gid="interval")
        axes.plot(own[:, 0], y + apart, "o", color=BLUE, markersize=4 * size, gid="mean")
        key.append("Blue: its true effect, given all the studies.")
    key += _draw_totals(axes, totals, below, step)
    key += ["Both are over the studies' own predictors."] * found.has_moderators
    key.append(f"The model's figures are means and {interval} intervals.")
    names = found.names if labels is None else labels_of(labels[found.rows - 1])
    names = shortened(names or [f"row {row}" for row in found.rows], 44) if is_named else []
    figures = _figures(np.vstack([reported[: len(names)], totals]), totals[0])
    _label_rows(axes, np.r_[y[: len(names)], below], [*names, *summaries], figures, len(totals))
    axes.set_ylim(below[-1] + 0.7 * step, -0.7 * step)
    no_effect, slack = int(found.units.is_log), np.ptp(reported) / 2
    if reported.min() - slack < no_effect < reported.max() + slack:
        axes.axvline(no_effect, color=MUTED, linewidth=0.8, linestyle="--", zorder=1.5)
    marks.label_axis(axes.xaxis, found.units.name, found.units.is_log)
    key += [f"These are {len(order):,} of the {count:,} studies, sorted."] * (not is_named)
    return figure, " ".join(key)


def _ends(interval: Interval, draws: Array) -> Array:
    return interval.summarise(draws)[:, [0, 2, 3]]


def _draw_totals(axes: Axes, totals: Array, heights: Array, step: float) -> list[str]:
    (mean, lower, upper), y, half = totals[0], heights[0], 0.32 * step
    axes.fill([lower, mean, upper, mean], [y, y - half, y, y + half], color=BLUE, linewidth=0.5, zorder=3, gid="pooled")
    axes.axvline(mean, color=BLUE, linewidth=0.8, linestyle=":", zorder=1.5)
    if len(totals) == 1:
        return ["Diamond: the pooled effect."]
    axes.hlines(heights[1], *totals[1, 1:], color=ORANGE, linewidth=4, gid="prediction")
    return ["Diamond: the pooled effect. Orange: the predictive interval of a new study's true effect."]


def _figures(rows: Array, pooled: Array) -> list[str]:
    """With the decimals that give the pooled interval's width two digits or more."""
    width = np.nan_to_num(abs(pooled[2] - pooled[1])) or np.abs(rows[:, 0]).max() or 1
    decimals = max(0, math.ceil(1.15 - math.log10(width)))
    texts = (["" if x != x else f"{x:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}") for x in row] for row in rows)
    return [mean + f"  [{lower}, {upper}]" * bool(lower) for mean, lower, upper in texts]


def _label_rows(axes: Axes, heights: Array, names: list[str], figures: list[str], totals: int) -> None:
    size = 9 if len(names) <= 32 else 7.5
    axes.set_yticks(heights, names, fontsize=size, color=INK)
    place = axes.get_yaxis_transform()
    notes = [
        axes.text(1.03, y, text, va="center", size=size, transform=place, gid="figures")
        for y, text in zip(heights, figures, strict=True)
    ]
    for text in (*axes.get_yticklabels()[-totals:], *notes[-totals:]):
        text.set_fontweight("bold")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")
