"""Random multilevel models, each as plain NumPy and as specs that write one joint distribution in different ways.

A model's unknowns are kept in one form, with every effect as a standard normal residual. Each spelling works its own
parameters out from those, so that all spellings hold the same draws and none has to be sampled.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bcm.api.fitted import Fitted
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import problem

QUICK = (1, 7, 8, 10)
"""Between them, these models have every feature."""
SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] * (seed not in QUICK)) for seed in range(12)]
STANDARD_ERRORS = 5.5
"""A normal deviate passes this once in 26 million times, and the tests compare some hundred thousand figures."""
ROWS, CLASSES, SCHOOLS, RATERS = 24, 6, 3, 4
ERROR = 0.4
"""The standard deviation of `t_obs` around `t`."""
CUTS = np.array([-0.5, 0.8])


class Family(NamedTuple):
    lines: str
    inverse_link: Callable
    draw: Callable
    """From a generator, `mu` and `sigma`."""
    mean: Callable = lambda mu, sigma: mu


def _ordered(rng, mu, sigma):
    return 1 + np.searchsorted(CUTS, mu + rng.logistic(size=mu.shape))


FAMILIES = {
    "normal": Family("y ~ dnorm(mu, sigma); mu <- {}", np.positive, lambda rng, mu, sigma: rng.normal(mu, sigma)),
    "poisson": Family("y ~ dpois(mu); log(mu) <- {}", np.exp, lambda rng, mu, sigma: rng.poisson(mu)),
    "binomial": Family(
        "y ~ dbinom(5, mu); logit(mu) <- {}", expit, lambda rng, mu, sigma: rng.binomial(5, mu), lambda mu, _: 5 * mu
    ),
    "lognormal": Family(
        "y ~ dlnorm(mu, sigma); mu <- {}",
        np.positive,
        lambda rng, mu, sigma: rng.lognormal(mu, sigma),
        lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    ),
    "ordered": Family("y ~ dordlogit(mu, cuts); mu <- {}; cuts ~ dnorm(0, 2)", np.positive, _ordered),
    "gamma-poisson": Family(
        "y ~ dgampois(mu, sigma); log(mu) <- {}",
        np.exp,
        lambda rng, mu, sigma: rng.poisson(rng.gamma(sigma, mu / sigma)),
    ),
}
FEATURES = ("nested", "crossed", "slopes", "row effect", "level predictor", "category", "mediator", "measurement")
_SLOPES = ("a0", "bx", "bq", "bxq", "bz", "bv", "bxz", "bm", "am", "bxm", "bt", "mt", "bs")
_SCALES = ("sigma", "tau", "tau_b", "tau_s", "tau_h", "tau_u", "sm", "st")
_RESIDUALS = {"zg": CLASSES, "zb": CLASSES, "zs": SCHOOLS, "zh": RATERS, "zu": ROWS, "zt": ROWS}


@dataclass(frozen=True)
class Spelling:
    centred: bool = False
    """Effects are drawn around the intercept, the mean slope and the level above, and not around 0."""
    standardised: bool = False
    """Effects are a standard normal times their scale."""
    predictors_in_priors: bool = False
    named: bool = False
    dummies: bool = False
    logged: bool = False
    """The mediator's line is a normal for its logarithm."""

    def __str__(self):
        return " and ".join(name for name, chosen in vars(self).items() if chosen) or "plain"


class World:
    """Rows lie in classes `g`, which lie in schools `s` and are crossed with raters `h`.

    `z` belongs to a class and `v` to a school; `k` is a category, `m` a mediator of `x`, and `t_obs` measures `t`.
    """

    def __init__(self, seed):
        self.seed, rng = seed, np.random.default_rng(seed)
        self.family_name = list(FAMILIES)[seed % len(FAMILIES)]
        self.family = FAMILIES[self.family_name]
        self.features = {name for name in FEATURES if rng.random() < 0.55}
        self.uses_log_m, self.kinds = rng.random() < 0.5, ([1, 2, 5], ["high", "low", "mid"])[rng.integers(2)]
        slopes = {name: rng.choice([-1, 1]) * rng.uniform(0.3, 0.6) for name in _SLOPES}
        # With a positive coefficient of a log-normal `m`, a log link would have no mean.
        slopes |= {"bm": -abs(slopes["bm"]), "bs": slopes["bs"] / 2, "bxq": slopes["bxq"] / 2}
        self.truth = slopes | {name: rng.uniform(0.4, 0.7) for name in _SCALES}
        self.truth |= {name: rng.normal(size=size) for name, size in _RESIDUALS.items()}
        self.truth |= {"rho": rng.choice([-0.7, 0.7]), "ck": rng.permutation([-0.6, 0.1, 0.7])}
        self.data = self._table(rng)

    def __repr__(self):
        return f"seed {self.seed}: {self.family_name} with {', '.join(sorted(self.features))}"

    def has(self, *features):
        return bool(self.features.intersection(features))

    def _table(self, rng):
        def dealt(count):
            return rng.permutation(np.arange(ROWS) % count)

        p, g = (
            self.truth,
            np.concatenate([np.arange(CLASSES).repeat(2), rng.integers(CLASSES, size=ROWS - 2 * CLASSES)]),
        )
        g = rng.permutation(g)
        s = rng.permutation(np.arange(CLASSES) % SCHOOLS)[g]
        data = pd.DataFrame({"g": g + 1, "s": s + 1, "h": dealt(RATERS) + 1, "k": np.array(self.kinds)[dealt(3)]})
        data["z"], data["v"] = rng.normal(0.3, 1, CLASSES)[g], rng.normal(-0.3, 1, SCHOOLS)[s]
        data["x"], data["q"], data["w"] = rng.uniform(-1, 2, ROWS), rng.lognormal(0, 0.7, ROWS), rng.uniform(1, 9, ROWS)
        data["m"] = rng.lognormal(p["am"] + p["bxm"] * data["x"], p["sm"])
        data["t_obs"] = rng.normal(p["mt"] + p["st"] * p["zt"], ERROR)
        self.mean_x = data["x"].mean()
        y = self.family.draw(rng, self.mu(data, self.fitted_residuals(data))[:, 0], p["sigma"])
        return data.assign(y=np.r_[1, 2, 3, y[3:]])  # so that every category occurs

    def fitted_residuals(self, rows):
        """The true ones of each row's levels, as (row, 1). Those of the rows themselves go by the frame's index."""
        levels = {"zg": rows["g"] - 1, "zb": rows["g"] - 1, "zs": rows["s"] - 1, "zh": rows["h"] - 1}
        return {name: self.truth[name][np.asarray(levels.get(name, rows.index)), None] for name in _RESIDUALS}

    def mu(self, rows, residuals, m=None):
        """The linear model at the true parameters, as (row, simulation)."""
        p, e = self.truth, residuals
        x, q, z, v = (rows[[name]].to_numpy(float) for name in "xqzv")
        m = rows[["m"]].to_numpy(float) if m is None else m
        terms = {
            "nested": p["bv"] * v + p["tau_s"] * e["zs"],
            "crossed": p["tau_h"] * e["zh"],
            "slopes": p["tau_b"] * (p["rho"] * e["zg"] + np.sqrt(1 - p["rho"] ** 2) * e["zb"]) * x,
            "row effect": p["tau_u"] * np.exp(p["bs"] * x) * e["zu"],
            "level predictor": p["bz"] * z + p["bxz"] * z * x * self.has("slopes"),
            "category": p["ck"][[self.kinds.index(kind) for kind in rows["k"]], None],
            "mediator": p["bm"] * (np.log(m) if self.uses_log_m else m),
            "measurement": p["bt"] * (p["mt"] + p["st"] * e["zt"]),
        }
        always = p["a0"] + p["bx"] * x + (p["bq"] + p["bxq"] * (x - self.mean_x)) * np.log(q) + p["tau"] * e["zg"]
        return self.family.inverse_link(always + sum(terms[name] for name in sorted(self.features)))

    def draws(self, count, spread):
        """Scattered about the truth. With no spread, the parameters are known."""
        rng, found = np.random.default_rng([self.seed, 1]), {}
        for name, value in (self.truth | {"cuts": CUTS}).items():
            # One row says little of its own unknowns, and the quadrature takes its scale from their draws.
            noise = spread * (10 if name in ("zu", "zt") else 1) * rng.normal(size=(*np.shape(value), count))
            value = np.asarray(value)[..., None]
            found[name] = value * np.exp(noise / 2) if name in (*_SCALES, "rho") else value + noise
        return found

    def spellings(self):
        """The plain one, each change that bears on this model, and two with changes together, which are quick."""
        bearing = ["centred", "standardised", "named"]
        bearing += ["predictors_in_priors"] * self.has("level predictor", "nested", "row effect")
        bearing += ["dummies"] * self.has("category") + ["logged"] * self.has("mediator")
        everything = Spelling(**dict.fromkeys(bearing, True))
        singly = [Spelling(**{name: True}) for name in bearing if self.seed not in QUICK]
        return [Spelling(), *singly, replace(everything, standardised=False), everything]


@lru_cache(maxsize=4)
def written_with(seed, count, spread):
    """A world, and each of its spellings with `count` draws."""
    world = World(seed)
    draws = world.draws(count, spread)
    return world, [Written(world, spelling, draws) for spelling in world.spellings()]


class _Sum(NamedTuple):
    """Terms of a spec, with their value."""

    terms: tuple[str, ...] = ()
    value: object = 0.0

    def __add__(self, other):
        return _Sum(self.terms + other.terms, self.value + other.value)

    def __str__(self):
        return " + ".join(self.terms) or "0"


class Written:
    """A world's spec in one spelling, with the world's draws as that spelling's parameters."""

    def __init__(self, world, spelling, draws):
        self.world, self.spelling, self.draws = world, spelling, dict(draws)
        self.lines, self.terms = [], []
        x, log_q = self._name("xc", "(x - mean(x))"), self._name("log_q", "log(q)")
        self.terms += [self._name("from_q", f"bq * {log_q} + bxq * {x} * {log_q}")]
        self._classes()
        if world.has("crossed"):
            self.terms.append(self._effect("r", "h", _Sum(), "tau_h", draws["tau_h"], "zh"))
        if world.has("category"):
            self._category()
        if world.has("mediator"):
            self._mediator()
        if world.has("measurement"):
            t = self._effect("t", "i", self._scalar("mt"), "st", draws["st"], "zt")
            self.lines.append(f"t_obs ~ dnorm({t}, {ERROR})")
            self.terms.append(f"bt * {t}")

    def _name(self, name, expression):
        if self.spelling.named:
            self.lines.append(f"{name} <- {expression}")
        return name if self.spelling.named else expression

    def _scalar(self, name):
        return _Sum((name,), self.draws[name])

    def _of_levels(self, column, index):
        return (self.world.data if index == "i" else self.world.data.groupby(index).first())[[column]].to_numpy()

    def _predictor(self, slope, column, index):
        return _Sum((f"{slope} * {column}",), self.draws[slope] * self._of_levels(column, index))

    def _placed(self, part, in_prior, times=""):
        """The part of a prior's mean, or else nothing, once the linear model has it."""
        if not in_prior:
            self.terms += [term + times for term in part.terms]
        return part if in_prior else _Sum()

    def _effect(self, name, index, centre, scale, scale_value, residual):
        self.draws[name] = centre.value + scale_value * self.draws[residual]
        if self.spelling.standardised:
            self.lines.append(f"{residual}[{index}] ~ dnorm(0, 1)")
            self.lines.append(f"{name}[{index}] <- {centre + _Sum((f'{scale} * {residual}[{index}]',))}")
        else:
            self.lines.append(f"{name}[{index}] ~ dnorm({centre}, {scale})")
        return f"{name}[{index}]"

    def _classes(self):
        world, draws, centred, inside = (
            self.world,
            self.draws,
            self.spelling.centred,
            self.spelling.predictors_in_priors,
        )
        centre, slope = self._placed(self._scalar("a0"), centred), self._scalar("bx")
        if world.has("nested"):
            centre += self._placed(self._predictor("bv", "v", "s"), inside)
            school = self._effect("sch", "s", centre, "tau_s", draws["tau_s"], "zs")
            centre = self._placed(_Sum((school,), draws["sch"][self._of_levels("s", "g")[:, 0] - 1]), centred)
        if world.has("level predictor"):
            centre += self._placed(self._predictor("bz", "z", "g"), inside)
        if world.has("slopes"):
            slope = self._placed(slope, centred, " * x")
            if world.has("level predictor"):
                slope += self._placed(self._predictor("bxz", "z", "g"), inside, " * x")
            self._correlated(centre, slope)
        else:
            self.terms.append(self._effect("a", "g", centre, "tau", draws["tau"], "zg"))
            slope = self._placed(self._predictor("bx", "x", "i"), inside and world.has("row effect"))
        if world.has("row effect"):
            scale = draws["tau_u"] * np.exp(self._predictor("bs", "x", "i").value)
            centre = _Sum() if world.has("slopes") else slope
            self.terms.append(self._effect("u", "i", centre, "tau_u * exp(bs * x)", scale, "zu"))

    def _correlated(self, centre, slope):
        d = self.draws
        one, rest = np.ones_like(d["rho"]), np.sqrt(1 - d["rho"] ** 2)
        d["taus"], d["zz"] = np.array([d["tau"], d["tau_b"]]), np.array([d["zg"], d["zb"]])
        d["Rho"], d["L"] = np.array([[one, d["rho"]], [d["rho"], one]]), np.array([[one, 0 * one], [d["rho"], rest]])
        effects = centre.value + d["tau"] * d["zg"], slope.value + d["tau_b"] * (d["rho"] * d["zg"] + rest * d["zb"])
        d["a_b"] = np.stack(effects, axis=1)
        self.lines.append("vector[2]:taus ~ dexp(1)")
        if self.spelling.standardised:
            self.lines.append("matrix[2, g]:zz ~ dnorm(0, 1); cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)")
            self.lines.append("ab <- compose_noncentered(taus, L, zz)")
            self.terms += [*centre.terms, "ab[g, 1]", f"({slope + _Sum(('ab[g, 2]',))}) * x"]
        else:
            self.lines.append(f"c(a, b)[g] ~ multi_normal(c({centre}, {slope}), Rho, taus); Rho ~ dlkjcorr(2)")
            self.terms += ["a[g]", "b[g] * x"]

    def _category(self):
        if not self.spelling.dummies:
            self.lines.append("ck[k] ~ dnorm(0, 1)")
            self.terms.append("ck[k]")
            return
        self.lines.append("c(c0, c1, c2) ~ dnorm(0, 1)")
        for at, (kind, test) in enumerate(zip(self.world.kinds, ("k == {}", "k %in% c({})", "{} == k"), strict=True)):
            self.draws[f"c{at}"] = self.draws["ck"][at]
            self.terms.append(f"c{at} * " + self._name(f"is_{at}", f"({test.format(repr(kind))})"))

    def _mediator(self):
        mean = self._name("mu_m", "am + bxm * x")
        logged = self.spelling.logged
        self.lines.append(f"log_m <- log(m); log_m ~ dnorm({mean}, sm)" if logged else f"m ~ dlnorm({mean}, sm)")
        self.terms.append("bm * " + (("log_m" if logged else "log(m)") if self.world.uses_log_m else "m"))

    @contextmanager
    def blamed(self):
        try:
            yield
        except Exception as error:
            error.add_note(f"{self.world}; written {self.spelling}:\n{self.spec}")
            raise

    @cached_property
    def spec(self):
        text = "\n".join([self.world.family.lines.format(" + ".join(self.terms)), *self.lines])
        words = set("".join(letter if letter.isalnum() or letter == "_" else " " for letter in text).split())
        slopes, scales = (", ".join(name for name in names if name in words) for names in (_SLOPES, _SCALES))
        return f"{text}\nc({slopes}) ~ dnorm(0, 0.5)" + f"\nc({scales}) ~ dexp(1)" * bool(scales)

    @cached_property
    def fitted(self):
        made = problem(self.spec, self.world.data)
        draws = {each.name: self.draws[each.shown] for each in made.model.parameters}
        for each in made.model.parameters:
            assert draws[each.name].shape[:-1] == made.bound.shape(each.dims)
        count = len(self.draws["a0"])
        return Fitted(Fit(made, Settings(method="sample", chains=1, draws=count, seed=self.world.seed), draws))
