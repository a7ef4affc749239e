"""Posteriors with several modes, drawn at random within kinds, and their answers by quadrature without bcm."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats

LEVELS = np.array([0.01, 0.055, 0.25, 0.5, 0.75, 0.945, 0.99])


class Marginal(NamedTuple):
    """Masses at the middles of cells."""

    values: np.ndarray
    masses: np.ndarray

    def cdf(self, at):
        return np.interp(at, self.values, np.cumsum(self.masses) - self.masses / 2)

    def quantile(self, share):
        return np.interp(share, np.cumsum(self.masses) - self.masses / 2, self.values)

    @property
    def greatest_share(self):
        """Of the hills between the marginal's valleys."""
        falls = np.diff(self.masses) < 0
        valleys = np.flatnonzero(falls[:-1] & ~falls[1:]) + 1
        return np.add.reduceat(self.masses, [0, *valleys]).max()

    def agrees_with(self, draws):
        """To four standard errors of 400 effective draws, the fewest that pass without a warning."""
        errors = self.cdf(np.quantile(draws, LEVELS)) - LEVELS
        return bool((np.abs(errors) < 4 * np.sqrt(LEVELS * (1 - LEVELS) / 400)).all())


class Case(NamedTuple):
    spec: str
    data: dict
    marginals: dict[str, Marginal]
    log_evidence: float

    @property
    def has_dominant_mode(self):
        return all(marginal.greatest_share > 0.99 for marginal in self.marginals.values())

    def is_right(self, draws):
        return all(marginal.agrees_with(draws[name]) for name, marginal in self.marginals.items())


def cells(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def by_quadrature(spec, data, axes, log_density, checked=None):
    """`log_density` takes a flat array for each of the evenly spaced `axes`."""
    points = [each.ravel() for each in np.meshgrid(*axes.values(), indexing="ij")]
    chunks = (log_density(*(each[at : at + 4000] for each in points)) for at in range(0, len(points[0]), 4000))
    table = np.concatenate(list(chunks)).reshape([len(axis) for axis in axes.values()])
    total = special.logsumexp(table)
    masses = np.exp(table - total)
    marginals = {
        name: Marginal(axis, np.moveaxis(masses, at, 0).reshape(len(axis), -1).sum(axis=1))
        for at, (name, axis) in enumerate(axes.items())
        if name in (checked or axes)
    }
    return Case(spec, data, marginals, total + sum(np.log(axis[1] - axis[0]) for axis in axes.values()))


def linear_evidence(y, *columns):
    """Of y ~ normal(sum of w * column, s) at each point, over standard normal w and s ~ exponential(1)."""
    design = np.stack(np.broadcast_arrays(*columns), axis=-1)
    values, vectors = np.linalg.eigh(design.swapaxes(1, 2) @ design)
    squares = np.einsum("pk,pkj->pj", y @ design, vectors) ** 2
    log_s = cells(np.log(0.03), np.log(10), 70)
    variance = np.exp(2 * log_s)
    total = np.abs(values)[..., None] + variance
    misfit = (y @ y - (squares[..., None] / total).sum(axis=1)) / variance
    log_det = np.log(total).sum(axis=1) + 2 * (len(y) - design.shape[-1]) * log_s
    terms = -(misfit + log_det + len(y) * np.log(2 * np.pi)) / 2 - np.exp(log_s) + log_s
    return special.logsumexp(terms, axis=1) + np.log(log_s[1] - log_s[0])


def bump(x, centre, width):
    return np.exp(-(((x - np.asarray(centre)[..., None]) / width) ** 2))


def two_bumps(rng, x, width):
    first, second = rng.permutation([rng.uniform(8, 40), rng.uniform(60, 92)])
    height, ratio = rng.uniform(2, 4), rng.choice([rng.uniform(0.5, 0.85), rng.uniform(0.95, 1)])
    return height * (bump(x, first, width) + ratio * bump(x, second, width)) + rng.normal(0, 0.4, len(x))


def peak(rng):
    x, width, sd = np.linspace(0, 100, 101), round(rng.uniform(2, 7), 1), rng.choice([15, 25, 40])
    y = two_bumps(rng, x, width)
    spec = f"y ~ dnorm(h * exp(-((x - m) / {width})^2), s); h ~ dnorm(0, 5); m ~ dnorm(50, {sd}); s ~ dexp(1)"
    return by_quadrature(
        spec,
        {"x": x, "y": y},
        {"m": cells(-150, 250, 10_000)},
        lambda m: linear_evidence(y, 5 * bump(x, m, width)) + stats.norm.logpdf(m, 50, sd),
    )


def narrow_peak_under_a_vague_prior(rng):
    start, width = rng.choice([0, 400, 1900]), round(rng.uniform(0.4, 1), 2)
    x = start + np.linspace(0, 100, 250)
    y = 1 + 0.01 * (x - start) + rng.choice([-1, 1]) * 3.5 * bump(x, start + rng.uniform(5, 95), width)
    y += rng.normal(0, 0.4, len(x))
    spec = f"""y ~ dnorm(a + b * (x - {start}) + h * exp(-((x - m) / {width})^2), s)
        a ~ dnorm(0, 3); b ~ dnorm(0, 0.1); h ~ dnorm(0, 5); m ~ dnorm(0, 2000); s ~ dexp(1)"""
    return by_quadrature(
        spec,
        {"x": x, "y": y},
        {"m": start + cells(-10, 110, 12_000)},
        lambda m: linear_evidence(y, 3, 0.1 * (x - start), 5 * bump(x, m, width)) + stats.norm.logpdf(m, 0, 2000),
    )


def positive_peak_under_vague_priors(rng):
    """Nearly all of the prior has the peak outside the data, and far too high."""
    x, centre = np.linspace(0, 100, 100), rng.uniform(20, 80)
    y = 3 * bump(x, centre, 4) + rng.normal(0, 0.4, len(x))
    spec = "y ~ dnorm(h * exp(-((x - m) / 4)^2), 0.4); h ~ dunif(0, 1000); m ~ dunif(-10000, 10000)"

    def log_density(m, h):
        return stats.norm.logpdf(y, h[:, None] * bump(x, m, 4), 0.4).sum(axis=1) - np.log(1000 * 20_000)

    return by_quadrature(spec, {"x": x, "y": y}, {"m": centre + cells(-3, 3, 200), "h": cells(1, 5, 200)}, log_density)


def peak_in_a_rate_under_vague_priors(rng):
    x, centre = np.linspace(0, 100, 100), rng.uniform(20, 80)
    y = rng.poisson(np.exp(1 + 2 * bump(x, centre, 4)))
    spec = "y ~ dpois(rate); log(rate) <- 1 + h * exp(-((x - m) / 4)^2); h ~ dexp(0.01); m ~ dunif(0, 100000)"

    def log_density(m, h):
        likelihood = stats.poisson.logpmf(y, np.exp(1 + h[:, None] * bump(x, m, 4))).sum(axis=1)
        return likelihood + stats.expon.logpdf(h, scale=100) - np.log(100_000)

    return by_quadrature(spec, {"x": x, "y": y}, {"m": centre + cells(-3, 3, 200), "h": cells(1, 3, 200)}, log_density)


def weak_peak(rng):
    """Much of the mass may be on the plateau where there is no peak, and its place is anywhere."""
    x = np.linspace(0, 100, 150)
    y = rng.uniform(1.2, 2.2) * bump(x, rng.uniform(10, 90), 3) + rng.normal(size=len(x))
    return by_quadrature(
        "y ~ dnorm(h * exp(-((x - m) / 3)^2), s); h ~ dnorm(0, 2); m ~ dnorm(50, 40); s ~ dexp(1)",
        {"x": x, "y": y},
        {"m": cells(-150, 250, 8000)},
        lambda m: linear_evidence(y, 2 * bump(x, m, 3)) + stats.norm.logpdf(m, 50, 40),
    )


def peak_in_each_group(rng):
    x, count = np.linspace(0, 100, 50), rng.integers(5, 20)
    ys = 3 * bump(x, rng.uniform(3, 97, count), 4) + rng.normal(0, 0.4, (count, len(x)))
    spec = "y ~ dnorm(3 * exp(-((x - m[g]) / 4)^2), 0.4); m[g] ~ dnorm(50, 25)"
    data = {"x": np.tile(x, count), "g": np.repeat(np.arange(count) + 1, len(x)), "y": ys.ravel()}

    def log_density(y, m):
        return stats.norm.logpdf(y, 3 * bump(x, m, 4), 0.4).sum(axis=1) + stats.norm.logpdf(m, 50, 25)

    axis = cells(-20, 120, 4000)
    groups = [by_quadrature(spec, data, {f"m[{g}]": axis}, partial(log_density, y)) for g, y in enumerate(ys, 1)]
    marginals = {name: marginal for group in groups for name, marginal in group.marginals.items()}
    return Case(spec, data, marginals, sum(group.log_evidence for group in groups))


def peak_with_group_effects(rng):
    x, g, width = rng.uniform(0, 100, 120), np.arange(120) % 6, round(rng.uniform(3, 6), 1)
    y = two_bumps(rng, x, width) + rng.normal(0, 1, 6)[g]
    spec = f"""y ~ dnorm(a[g] + h * exp(-((x - m) / {width})^2), s)
        a[g] ~ dnorm(0, tau); tau ~ dexp(1); h ~ dnorm(0, 5); m ~ dunif(0, 100); s ~ dexp(1)"""

    def log_density(m, tau):
        effects = (tau[:, None] * (g == level) for level in range(6))
        return linear_evidence(y, 5 * bump(x, m, width), *effects) - tau - np.log(100)

    axes = {"m": cells(0, 100, 1000), "tau": cells(0, 4, 40)}
    return by_quadrature(spec, {"x": x, "g": g + 1, "y": y}, axes, log_density, ["m"])


def frequency(rng):
    """With up to 250 local modes."""
    t, top = np.sort(rng.uniform(0, rng.choice([30, 80, 150]), 60)), 10
    y = 0.5 + rng.uniform(0.8, 2) * np.sin(rng.uniform(0.5, 9.5) * t + rng.uniform(0, 6)) + rng.normal(0, 0.7, 60)
    spec = (
        f"y ~ dnorm(a + b * sin(w * t) + d * cos(w * t), s); c(a, b, d) ~ dnorm(0, 2); w ~ dunif(0, {top}); s ~ dexp(1)"
    )

    def log_density(w):
        return linear_evidence(y, 2, 2 * np.sin(w[:, None] * t), 2 * np.cos(w[:, None] * t)) - np.log(top)

    return by_quadrature(spec, {"t": t, "y": y}, {"w": cells(0, top, 30_000)}, log_density)


def period_and_phase(rng):
    t = np.sort(rng.uniform(-20, 20, 40))
    y = rng.uniform(1.2, 2) * np.sin(2 * np.pi * t / rng.uniform(3, 9) + rng.uniform(0, 6)) + rng.normal(0, 0.8, 40)
    spec = """y ~ dnorm(h * sin(6.283185 * t / period + phase), s)
        h ~ dnorm(0, 2); period ~ dunif(2, 14); phase ~ dunif(0, 6.283185); s ~ dexp(1)"""

    def log_density(period, phase):
        wave = np.sin(2 * np.pi * t / period[:, None] + phase[:, None])
        return linear_evidence(y, 2 * wave) - np.log(12 * 2 * np.pi)

    axes = {"period": cells(2, 14, 2400), "phase": cells(0, 2 * np.pi, 90)}
    return by_quadrature(spec, {"t": t, "y": y}, axes, log_density)


def change_point(rng):
    x, width = np.linspace(0, 100, 120), round(rng.uniform(0.5, 2), 1)
    up, down = rng.uniform(15, 35), rng.uniform(65, 85)
    y = 2 * special.expit((x - up) / width) - rng.uniform(1.5, 2.5) * special.expit((x - down) / width)
    y += rng.normal(0, 0.4, len(x))
    spec = f"y ~ dnorm(a + d * inv_logit((x - k) / {width}), s); c(a, d) ~ dnorm(0, 3); k ~ dunif(0, 100); s ~ dexp(1)"
    return by_quadrature(
        spec,
        {"x": x, "y": y},
        {"k": cells(0, 100, 4000)},
        lambda k: linear_evidence(y, 3, 3 * special.expit((x - k[:, None]) / width)) - np.log(100),
    )


def change_in_a_rate(rng):
    x = np.arange(80.0)
    y = rng.poisson(np.where((x > rng.uniform(12, 28)) & (x < rng.uniform(52, 68)), 9, 3))
    spec = """y ~ dpois(rate); log(rate) <- a + d * inv_logit(x - k)
        a ~ dnorm(1.5, 1); d ~ dnorm(0, 1); k ~ dunif(0, 80)"""

    def log_density(k, a, d):
        linear = a[:, None] + d[:, None] * special.expit(x - k[:, None])
        likelihood = linear @ y - np.exp(linear).sum(axis=1) - special.gammaln(y + 1).sum()
        return likelihood + stats.norm.logpdf(a, 1.5) + stats.norm.logpdf(d) - np.log(80)

    axes = {"k": cells(0, 80, 320), "a": cells(0, 2.6, 52), "d": cells(-2, 2, 60)}
    return by_quadrature(spec, {"x": x, "y": y}, axes, log_density, ["k"])


def robust_location(rng):
    centres, scale = rng.permutation([-1, 0.2, 1]) * rng.uniform(10, 60), round(rng.uniform(0.3, 1), 1)
    y = np.repeat(centres + rng.uniform(-30, 30), [rng.integers(6, 9), 6, rng.integers(0, 5)])
    y += rng.normal(0, scale, len(y))
    return by_quadrature(
        f"y ~ dcauchy(m, {scale}); m ~ dnorm(0, 50)",
        {"y": y},
        {"m": cells(-150, 150, 30_000)},
        lambda m: stats.cauchy.logpdf(y, m[:, None], scale).sum(axis=1) + stats.norm.logpdf(m, 0, 50),
    )


def robust_regression(rng):
    """Two lines, of which a heavy-tailed likelihood can follow either."""
    x, is_first = rng.uniform(-3, 3, 30), np.arange(30) < rng.integers(14, 19)
    y = np.where(is_first, rng.uniform(-3, 3) + 3 * x, rng.uniform(-3, 3) - rng.uniform(1, 3) * x)
    y += rng.normal(0, 0.3, 30)

    def log_density(a, b):
        likelihood = stats.t.logpdf(y, 2, a[:, None] + b[:, None] * x, 0.3).sum(axis=1)
        return likelihood + stats.norm.logpdf(a, 0, 5) + stats.norm.logpdf(b, 0, 5)

    spec = "y ~ dstudent(2, a + b * x, 0.3); c(a, b) ~ dnorm(0, 5)"
    return by_quadrature(spec, {"x": x, "y": y}, {"a": cells(-6, 6, 400), "b": cells(-5, 5, 500)}, log_density)


def outliers_with_leverage(rng):
    """A far cluster pulls every fit that starts with all the rows, and the scale is not known."""
    count = rng.integers(5, 11)
    x = np.append(rng.normal(size=30), rng.normal(rng.uniform(4, 10), 0.3, count))
    y = np.append(3 * x[:30], np.full(count, -rng.uniform(3, 10))) + rng.normal(0, 0.3, len(x))

    def log_density(a, b, log_s):
        squares = (y - a[:, None] - b[:, None] * x) ** 2 * np.exp(-2 * log_s[:, None])
        likelihood = -1.5 * np.log(2 + squares).sum(axis=1) - len(y) * log_s
        return likelihood + stats.norm.logpdf(a, 0, 10) + stats.norm.logpdf(b, 0, 10) - np.exp(log_s) + log_s

    spec = "y ~ dstudent(2, a + b * x, s); c(a, b) ~ dnorm(0, 10); s ~ dexp(1)"
    axes = {"a": cells(-4, 4, 100), "b": cells(-3.5, 4, 300), "log_s": cells(-2.5, 2.5, 30)}
    return by_quadrature(spec, {"x": x, "y": y}, axes, log_density, ["b"])


def flipped_sign(rng):
    x, lean = (
        rng.normal(size=40),
        round(rng.choice([rng.uniform(0, 0.5), rng.uniform(1.5, 3)]) * rng.choice([-1, 1]), 2),
    )
    y = 1 + rng.uniform(3, 6) * x + rng.normal(0, 0.5, 40)
    spec = f"y ~ dnorm(a + b^2 * x, s); a ~ dnorm(0, 2); b ~ dnorm({lean}, 1); s ~ dexp(1)"

    def log_density(b, a, s):
        likelihood = stats.norm.logpdf(y, a[:, None] + b[:, None] ** 2 * x, s[:, None]).sum(axis=1)
        return likelihood + stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(b, lean) - s

    axes = {"b": cells(-2.7, 2.7, 900), "a": cells(0.3, 1.7, 20), "s": cells(0.2, 1, 20)}
    return by_quadrature(spec, {"x": x, "y": y}, axes, log_density, ["b"])


def product_of_two(rng):
    x, z, lean = rng.normal(size=30), rng.normal(size=30), round(rng.uniform(-3, 3), 2)
    y = rng.uniform(2, 4) * x + rng.normal(0, 0.5, 30)
    spec = f"y ~ dnorm(u * v * x + b * z, s); u ~ dnorm({lean}, 1); v ~ dnorm(0, 2); b ~ dnorm(0, 1); s ~ dexp(1)"
    return by_quadrature(
        spec,
        {"x": x, "z": z, "y": y},
        {"u": cells(-9, 9, 2000)},
        lambda u: linear_evidence(y, 2 * u[:, None] * x, z) + stats.norm.logpdf(u, lean),
    )


def mixture(rng):
    share = round(rng.uniform(0.25, 0.5), 2)
    y = np.where(np.arange(50) < 50 * share, -1, 1) * rng.choice([-1, 1]) * rng.uniform(2, 5) + rng.normal(size=50)
    spec = f"y ~ custom(log_mix({share}, normal_lpdf(y | m1, 1), normal_lpdf(y | m2, 1))); c(m1, m2) ~ dnorm(0, 10)"

    def log_density(m1, m2):
        parts = (np.log(p) + stats.norm.logpdf(y, m[:, None]) for p, m in ((share, m1), (1 - share, m2)))
        return np.logaddexp(*parts).sum(axis=1) + stats.norm.logpdf(m1, 0, 10) + stats.norm.logpdf(m2, 0, 10)

    return by_quadrature(spec, {"y": y}, {"m1": cells(-8, 8, 320), "m2": cells(-8, 8, 320)}, log_density)


def heavy_prior_against_the_data(rng):
    y, width = rng.uniform(4, 7) + rng.normal(size=1), float(f"{10 ** rng.uniform(-4, -2):.1g}")
    spec = f"y ~ dnorm(m, 1); m ~ dstudent(2, 0, {width})"
    return by_quadrature(
        spec,
        {"y": y},
        {"m": cells(-12, 12, 1_200_000)},
        lambda m: stats.norm.logpdf(y[0], m) + stats.t.logpdf(m, 2, 0, width),
    )


def normal_prior_against_the_data(rng):
    """Either the prior is wrong about the mean, or the spread is huge. No heavy tail is needed."""
    count = rng.integers(8, 16)
    y = np.sqrt(count) * rng.uniform(2.6, 3.8) + rng.normal(0, 0.2, count)

    def log_density(m, log_s):
        misfit = count * (y.var() + (y.mean() - m) ** 2) / np.exp(2 * log_s)
        likelihood = -(misfit + count * np.log(2 * np.pi)) / 2 - count * log_s
        return likelihood + stats.norm.logpdf(m) + stats.expon.logpdf(np.exp(log_s), scale=5) + log_s

    axes = {"m": cells(-5, 17, 2200), "log_s": cells(-3.5, 4.5, 160)}
    return by_quadrature("y ~ dnorm(m, s); m ~ dnorm(0, 1); s ~ dexp(0.2)", {"y": y}, axes, log_density, ["m"])


KINDS = (
    peak,
    narrow_peak_under_a_vague_prior,
    positive_peak_under_vague_priors,
    peak_in_a_rate_under_vague_priors,
    weak_peak,
    peak_in_each_group,
    peak_with_group_effects,
    frequency,
    period_and_phase,
    change_point,
    change_in_a_rate,
    robust_location,
    robust_regression,
    outliers_with_leverage,
    flipped_sign,
    product_of_two,
    mixture,
    heavy_prior_against_the_data,
    normal_prior_against_the_data,
)


def drawn(kind, number):
    return kind(np.random.default_rng([number, *kind.__name__.encode()]))
