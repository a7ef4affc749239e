"""Smooth densities of draws, for looking at. No figure that bcm reports comes from one."""

import numpy as np

from bcm.numerics.arrays import Array


def finite(values: Array) -> Array:
    return values[np.isfinite(values)]


def is_constant(values: Array) -> bool:
    """But for rounding, as the diagonal of a computed correlation matrix is."""
    return bool(np.allclose(values, values[0], rtol=1e-12, atol=0))


def shown_range(values: Array, slack: float = 1) -> tuple[float, float]:
    """All of them, short of a heavy tail that would flatten the rest."""
    if not values.size:
        return 0.0, 1.0
    least, low, high, most = np.quantile(values, [0, 0.05, 0.95, 1])
    reach = slack * (high - low) or most - least
    if not reach:
        return least - max(0.5, abs(least) * 1e-6), most + max(0.5, abs(most) * 1e-6)
    return max(least, low - reach), min(most, high + reach)


def bandwidth(values: Array) -> float:
    """Silverman's rule of thumb, as R's bw.nrd0."""
    low, high = np.quantile(values, [0.25, 0.75])
    with np.errstate(all="ignore"):
        return 0.9 * float(min(values.std(), (high - low) / 1.34 or np.inf)) * len(values) ** -0.2


def density(values: Array, grid: Array, width: float | None = None) -> Array:
    """A Gaussian kernel estimate on an even grid. It is mirrored at the ends, so that it does not sag at a bound."""
    from scipy.ndimage import gaussian_filter1d

    step, size = grid[1] - grid[0], len(grid)
    places = np.rint((values[(grid[0] <= values) & (values <= grid[-1])] - grid[0]) / step).astype(int)
    counts = np.bincount(places, minlength=size) / (len(values) * step)
    counts[[0, -1]] *= 2  # half of each end's bin is outside
    width = np.fmin(bandwidth(values) if width is None else width, size * step)  # the sd of vast values overflows
    spread = max(width / step, 0.8)
    return gaussian_filter1d(counts, spread, mode="mirror", radius=min(size - 1, int(4 * spread) + 1))
