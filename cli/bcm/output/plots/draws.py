"""`trace` and `pairs`: the draws themselves."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bcm.analysis.panels.smoothing import finite, is_constant, shown_range
from bcm.analysis.summaries.choosing import convergence_as_shown
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import chosen_elements, covariances, require_spread
from bcm.errors import InputError
from bcm.inference.posterior import Posterior
from bcm.numerics.arrays import Array
from bcm.output.plots import marks
from bcm.output.plots.figures import add_legend, new_figure
from bcm.output.plots.style import ALARM, BLUE, MUTED, ORANGE, looks, wrapped

_RANK_BINS = 20
_MOST_DOTS = 2000
"""Both chosen by eye, for a panel of the usual size."""


def draw_trace(fit: Posterior, pars: Sequence[str], usual: int = 10) -> tuple[Figure, str]:
    if fit.settings.method != "sample":
        raise InputError(f"a trace shows chains, and {fit.settings.method} has none", "add --method sample.")
    names, draws, caption = _chosen(fit, pars, usual, limit=40)
    convergence = convergence_as_shown(fit, pars)
    figure, grid = new_figure([4.4, 2.2], [0.85] * len(names))
    styles, divergent = looks(fit.chain_count), np.nonzero(fit.sampler.get("divergent", np.zeros((0, 0))))[1] + 1
    for name, values, trace, ranks in zip(names, draws, grid[::2], grid[1::2], strict=True):
        chains = values.reshape(fit.chain_count, -1)
        steps, edges = np.arange(1, chains.shape[1] + 1), np.linspace(0, len(values), _RANK_BINS + 1)
        ranked = np.argsort(np.argsort(values)).reshape(chains.shape)
        for chain, own, look in zip(chains, ranked, styles, strict=True):
            trace.plot(steps, chain, color=look.color, linewidth=0.45, alpha=0.75, gid="chain")
            ranks.stairs(np.histogram(own, edges)[0], edges, baseline=None, color=look.color, linewidth=1.1)
        trace.plot(divergent, 0 * divergent, "|", color=ALARM, markersize=12, transform=trace.get_xaxis_transform())
        trace.set_title(wrapped(name, 56, 1), pad=3)
        trace.margins(x=0)
        even = chains.shape[1] / _RANK_BINS
        ranks.axhline(even, color=MUTED, linewidth=0.8, linestyle="--")
        ranks.set(xticks=[], yticks=[], ylim=(0, max(2 * even, ranks.get_ylim()[1])))
        if np.isfinite(convergence.get(name, np.nan)).all():
            bulk, _, rhat = convergence[name]
            ranks.set_title(f"R-hat {rhat:.3f}, ESS {bulk:,.0f}", fontsize=8, color=MUTED, pad=3)
        trace.tick_params(labelbottom=trace is grid[-2])
    grid[-2].set_xlabel("draw")
    grid[-1].set_xlabel("rank among all draws")
    if 1 < fit.chain_count <= 4:
        add_legend(grid[1], [(steps, f"chain {at}") for at, steps in enumerate(grid[1].patches, start=1)])
    key = "Chains that have mixed overlap on the left, and stay near the dashed line on the right."
    return figure, key + " Red marks are divergences." * bool(len(divergent)) + caption


def draw_pairs(fit: Posterior, pars: Sequence[str], interval: Interval) -> tuple[Figure, str]:
    require_spread(fit, "pairs")
    names, draws, caption = _chosen(fit, pars, usual=6, limit=10)
    count, side = len(names), {1: 3.2, 2: 2.3, 3: 1.7}.get(len(names), 1.25)
    figure, flat = new_figure([side * (1.6 if count == 1 else 1)] * count, [side] * count)
    with np.errstate(all="ignore"):
        correlations = list(covariances(fit, names, as_correlations=True).columns.values())[1:]
    divergent = np.flatnonzero(fit.sampler.get("divergent", ()))
    limits, step = [shown_range(finite(values)) for values in draws], -(-fit.draw_count // _MOST_DOTS)
    for at, axes in enumerate(flat):
        row, column = divmod(at, count)
        if column > row:
            _correlation(axes, float(correlations[column][row]))
            continue
        if column == row:
            marks.draw_density(axes, draws[row], BLUE, interval)
        else:
            x, y = draws[column], draws[row]
            marks.dots(axes, x[::step], y[::step], BLUE, markersize=2, gid="draws")
            marks.dots(axes, x[divergent], y[divergent], ALARM, markersize=3, gid="divergent")
            axes.set(ylim=limits[row])
            axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.set(xlim=limits[column], xlabel=wrapped(names[column], int(12 * side), 3) if row == count - 1 else "")
        axes.xaxis.set_major_locator(MaxNLocator(3 if count > 2 else 5))
        axes.tick_params(labelbottom=row == count - 1, labelleft=not column, labelsize=8 if count < 4 else 7)
        if count > 1:
            axes.set_ylabel("" if column else wrapped(names[row], int(12 * side), 3))
    key = f"Shaded: the {interval} interval." + " Numbers are correlations." * (count > 1)
    return figure, key + " Red draws diverged." * bool(len(divergent)) + caption


def _correlation(axes: Axes, value: float) -> None:
    strength = abs(np.nan_to_num(value))
    axes.set(xticks=[], yticks=[])
    axes.set_facecolor((BLUE if value > 0 else ORANGE, 0.03 + 0.4 * strength))
    axes.spines[:].set_visible(False)
    text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}") if value == value else ""
    axes.text(0.5, 0.5, text, ha="center", va="center", fontsize=10 + 5 * strength)


def _chosen(fit: Posterior, pars: Sequence[str], usual: int, limit: int) -> tuple[list[str], list[Array], str]:
    """Of too many, the short vectors come first, and then the elements that mixed worst."""
    names, draws = chosen_elements(fit, pars)
    if pars and len(names) > limit:
        raise InputError(f"there is room for {limit} parameters, not {len(names):,}", "name elements, as in a[1],a[2].")
    kept = [at for at, values in enumerate(draws) if names[at] in pars or not is_constant(values)] or [0]
    if pars or len(kept) <= usual:
        return [names[at] for at in kept], [draws[at] for at in kept], ""
    convergence = convergence_as_shown(fit, pars)
    lengths = Counter(name.partition("[")[0] for name in names)

    def priority(at: int) -> tuple[bool, int, float]:
        bulk, _, rhat = convergence.get(names[at], (0, 0, 1))
        return not rhat > 1.05, min(lengths[names[at].partition("[")[0]], 5), bulk

    kept = sorted(sorted(kept, key=priority)[:usual])
    caption = f" These are {usual} of {len(names):,}; --pars chooses others."
    return [names[at] for at in kept], [draws[at] for at in kept], caption
