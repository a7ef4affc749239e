"""Each distribution of one number beside its twin in SciPy, and specs that use it in every way."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from bcm.model.distributions import ALL_DISTRIBUTIONS

ROWS = 12
X = np.linspace(-1, 1, ROWS)


class WithZeros:
    """Zero with chance `p`, and otherwise `base`, without its own zeros if there is a hurdle."""

    def __init__(self, p, base, hurdle):
        self.p, self.base = p, base
        self.lost = base.cdf(0) if hurdle else 0

    def cdf(self, y):
        return np.where(y < 0, 0, self.p + (1 - self.p) * (self.base.cdf(y) - self.lost) / (1 - self.lost))

    def logpmf(self, y):
        return np.log(np.where(y == 0, self.cdf(0), (1 - self.p) * np.exp(log_density(self.base, y)) / (1 - self.lost)))

    def ppf(self, q):
        return np.where(q < 0.4, 0, self.base.ppf(q))

    def mean(self):
        return (1 - self.p) * self.base.mean() / (1 - self.lost)


def log_density(twin, y):
    return twin.logpmf(y) if hasattr(twin, "logpmf") else twin.logpdf(y)


def _gamma_poisson(mu, phi):
    return stats.nbinom(phi, phi / (mu + phi))


def _gamma2(mu, scale):
    return stats.gamma(mu / scale, scale=scale)


def _lognormal(mu, sigma):
    return stats.lognorm(sigma, scale=np.exp(mu))


def _skew_normal(mu, sigma, alpha):
    standard = stats.skewnorm(alpha)
    return stats.skewnorm(alpha, mu - sigma * standard.mean() / standard.std(), sigma / standard.std())


def _asymmetric_laplace(mu, sigma, q):
    return stats.laplace_asymmetric(np.sqrt(q / (1 - q)), mu, sigma / np.sqrt(q * (1 - q)))


def _beta2(p, theta):
    return stats.beta(p * theta, (1 - p) * theta)


def _beta_binomial2(n, p, theta):
    return stats.betabinom(n, p * theta, (1 - p) * theta)


class WithEnds:
    """0 or 1 with chance `p`, and then 1 with chance `one`."""

    def __init__(self, p, one, *beta):
        self.zero, self.one, self.base = p * (1 - one), p * one, _beta2(*beta)

    def cdf(self, y):
        return (y >= 0) * self.zero + (y >= 1) * self.one + (1 - self.zero - self.one) * self.base.cdf(y)

    def logpmf(self, y):
        return np.log(np.select([y == 0, y == 1], [self.zero, self.one], (1 - self.zero - self.one) * self.base.pdf(y)))

    def ppf(self, q):
        return np.select([q < 0.4, q > 0.7], [0, 1], self.base.ppf(q))

    def mean(self):
        return self.one + (1 - self.zero - self.one) * self.base.mean()


class OnTheCircle:
    """SciPy's von Mises runs from mu - pi to mu + pi."""

    def __init__(self, mu, kappa):
        self.base = stats.vonmises(kappa, mu)
        self.logpdf, self.ppf, self.mean = self.base.logpdf, self.base.ppf, lambda: mu

    def cdf(self, y):
        return self.base.cdf(np.clip(y, -np.pi, np.pi)) - self.base.cdf(-np.pi)


_TWINS = {
    "dskewnorm(mu, sigma, alpha)": ((0.5, 2, 3), _skew_normal),
    "skew_normal(xi, omega, alpha)": ((0.5, 2, -2), lambda xi, omega, alpha: stats.skewnorm(alpha, xi, omega)),
    "dasymlaplace(mu, sigma, quantile)": ((0.5, 2, 0.3), _asymmetric_laplace),
    "skew_double_exponential(mu, sigma, quantile)": ((0.5, 2, 0.7), lambda m, s, q: _asymmetric_laplace(m, s / 2, q)),
    "dshiftlnorm(meanlog, sdlog, shift)": ((0.5, 0.7, -1), lambda m, s, shift: stats.lognorm(s, shift, np.exp(m))),
    "dinvgauss(mu, shape)": ((2, 5), lambda mu, shape: stats.invgauss(mu / shape, scale=shape)),
    "dfrechet(shape, scale)": ((3, 2), lambda shape, scale: stats.invweibull(shape, scale=scale)),
    "dvonmises(mu, kappa)": ((0.5, 2), OnTheCircle),
    "dzibeta(p_zero, prob, theta)": ((0.3, 0.3, 6), lambda p, *a: WithZeros(p, _beta2(*a), True)),
    "dzoibeta(zoi, coi, prob, theta)": ((0.3, 0.4, 0.3, 6), WithEnds),
    "dzibetabinom(p_zero, size, prob, theta)": (
        (0.3, 9, 0.3, 6),
        lambda p, *a: WithZeros(p, _beta_binomial2(*a), False),
    ),
    "dnorm(mu, sigma)": ((0.5, 2), stats.norm),
    "dhalfnorm(mu, sigma)": ((0.5, 2), stats.norm),
    "dstudent(nu, mu, sigma)": ((4, 0.5, 2), stats.t),
    "dcauchy(location, scale)": ((0.5, 2), stats.cauchy),
    "dhalfcauchy(location, scale)": ((0.5, 2), stats.cauchy),
    "dunif(min, max)": ((-2, 7), lambda a, b: stats.uniform(a, b - a)),
    "dlaplace(location, lambda)": ((0.5, 2), stats.laplace),
    "dlogis(location, scale)": ((0.5, 2), stats.logistic),
    "dexgauss(mu, sigma, lambda)": ((0.5, 2, 0.7), lambda m, s, rate: stats.exponnorm(1 / (s * rate), m, s)),
    "dlnorm(meanlog, sdlog)": ((0.5, 0.7), _lognormal),
    "dexp(rate)": ((0.4,), lambda rate: stats.expon(scale=1 / rate)),
    "dgamma(shape, rate)": ((3, 0.4), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    "dgamma(shape, scale)": ((3, 0.4), lambda shape, scale: stats.gamma(shape, scale=scale)),
    "dgamma2(mu, scale)": ((3, 0.4), _gamma2),
    "dchisq(df)": ((3,), stats.chi2),
    "dinvgamma(shape, scale)": ((3, 2), lambda shape, scale: stats.invgamma(shape, scale=scale)),
    "dweibull(shape, scale)": ((1.5, 2), lambda shape, scale: stats.weibull_min(shape, scale=scale)),
    "dpareto(xmin, alpha)": ((2, 0.8), lambda least, alpha: stats.pareto(alpha, scale=least)),
    "dbeta(shape1, shape2)": ((2, 3), stats.beta),
    "dbeta2(prob, theta)": ((0.3, 6), _beta2),
    "dbern(prob)": ((0.4,), stats.bernoulli),
    "bernoulli_logit(alpha)": ((0.4,), lambda a: stats.bernoulli(expit(a))),
    "dbinom(size, prob)": ((9, 0.4), stats.binom),
    "binomial_logit(size, alpha)": ((9, 0.4), lambda n, a: stats.binom(n, expit(a))),
    "dbetabinom(size, prob, theta)": ((9, 0.3, 6), _beta_binomial2),
    "beta_binomial(size, alpha, beta)": ((9, 2, 3), stats.betabinom),
    "dpois(lambda)": ((3.5,), stats.poisson),
    "poisson_log(alpha)": ((1.2,), lambda a: stats.poisson(np.exp(a))),
    "dgampois(mu, phi)": ((3.5, 2), _gamma_poisson),
    "dnbinom(size, prob)": ((2.5, 0.3), stats.nbinom),
    "dnbinom(size, mu)": ((2.5, 4), lambda size, mu: _gamma_poisson(mu, size)),
    "dgeom(prob)": ((0.2,), lambda p: stats.geom(p, loc=-1)),
    "dzipois(p_zero, lambda)": ((0.3, 2), lambda p, rate: WithZeros(p, stats.poisson(rate), False)),
    "dzibinom(p_zero, size, prob)": ((0.3, 9, 0.2), lambda p, *a: WithZeros(p, stats.binom(*a), False)),
    "dzigampois(p_zero, mu, phi)": ((0.3, 3.5, 2), lambda p, *a: WithZeros(p, _gamma_poisson(*a), False)),
    "dhurdlepois(p_zero, lambda)": ((0.3, 2), lambda p, rate: WithZeros(p, stats.poisson(rate), True)),
    "dhurdlegampois(p_zero, mu, phi)": ((0.3, 3.5, 2), lambda p, *a: WithZeros(p, _gamma_poisson(*a), True)),
    "dhurdlelnorm(p_zero, meanlog, sdlog)": ((0.3, 0.5, 0.7), lambda p, *a: WithZeros(p, _lognormal(*a), True)),
    "dzagamma2(p_zero, mu, scale)": ((0.3, 3, 0.4), lambda p, *a: WithZeros(p, _gamma2(*a), True)),
}


def signature(record):
    return f"{record.name}({', '.join(argument.name for argument in record.arguments)})"


class Line(NamedTuple):
    """One way to write a likelihood. The other fields say the same in values."""

    text: str
    lower: object = -np.inf
    upper: object = np.inf
    right: object = False
    left: object = False
    counted: object = True
    within: object = False
    """Where the value is known to lie from `y` to `Family.high`."""


class Family:
    """A record, with typical arguments that one parameter each moves a little. Names end in `tag`."""

    def __init__(self, record, tag):
        self.record, self.tag = record, tag
        self.typical, self.twin = _TWINS[signature(record)]
        shares = np.linspace(0.55 if record.truncated_at_zero else 0.25, 0.85, ROWS)
        self.y = np.random.default_rng(0).permutation(self.twin(*self.typical).ppf(shares).astype(float))
        room = 0 if record.discrete else 0.02
        self.low, self.high = self.y.min() - room, self.y.max() + room
        # Every third bound lies outside the support, if that has an end.
        self.lows = np.where(np.arange(ROWS) % 3 == 0, -2 - abs(self.low), self.low)
        self.highs = np.where(np.arange(ROWS) % 3 == 1, 9 + self.high, self.high)

    def __repr__(self):
        return signature(self.record)

    def arguments(self, shift):
        """Their values, given the shift on the link's scale."""
        values = []
        for argument, typical in zip(self.record.arguments, self.typical, strict=True):
            domain = argument.domain
            if domain.integer:
                values.append(typical + 0 * shift)
            elif domain.upper == 1:
                values.append(expit(logit(typical) + shift))
            else:
                values.append(typical * np.exp(shift) if domain.lower == 0 else typical + shift)
        return values

    def call(self, by_row):
        """The distribution, with the arguments of `arguments` at a shift of a / 10, or a (1 + x) / 10."""
        passed = []
        for at, (argument, typical) in enumerate(zip(self.record.arguments, self.typical, strict=True)):
            shift, domain = f"a{at}{self.tag}{' * (1 + x)' * by_row} / 10", argument.domain
            if domain.integer:
                text = f"{typical}{' + 0 * x' * by_row}"
            elif domain.upper == 1:
                text = f"inv_logit(logit({typical}) + {shift})"
            else:
                text = f"{typical} * exp({shift})" if domain.lower == 0 else f"{typical} + {shift}"
            passed.append(f"{argument.name} = {text}")
        return f"{self.record.name}({', '.join(passed)})"

    @property
    def parameters(self):
        return [f"a{at}{self.tag}" for at, each in enumerate(self.record.arguments) if not each.domain.integer]

    def lines(self):
        """Formats of the outcome `y` and the distribution `d`."""
        low, high, tag = self.low, self.high, self.tag
        lines = {"plain": Line("{y} ~ {d}"), "conditional": Line("{y} | x > -0.5 ~ {d}", counted=X > -0.5)}
        lines["weighted"] = Line("{y} ~ {d} & weights(abs(1 + x))", counted=1 + X)
        if self.record.tail is None:
            return lines
        censored, sides = "censored(right = x > 0.4, left = x < -0.4)", {"right": X > 0.4, "left": X < -0.4}
        per_row = f"T[lows{tag}, highs{tag}]"
        return lines | {
            "below": Line(f"{{y}} ~ {{d}} & T[{low}, ]", lower=low),
            "above": Line(f"{{y}} ~ {{d}} & T[, {high}]", upper=high),
            "between": Line(f"{{y}} ~ {{d}} & T[{low}, {high}]", low, high),
            "per_row": Line(f"{{y}} ~ {{d}} & {per_row}", self.lows, self.highs),
            "censored": Line(f"{{y}} ~ {{d}} & {censored}", **sides),
            "interval": Line(
                f"{{y}} ~ {{d}} & censored(right = x > 0.4, interval = x < 0, upper = {high})",
                right=X > 0.4,
                within=X < 0,
            ),
            "everything": Line(
                f"{{y}} | x < 0.9 ~ {{d}} & {per_row} & {censored}", self.lows, self.highs, **sides, counted=X < 0.9
            ),
        }

    def likelihoods(self, by_row, ways=None):
        """A spec with an outcome for each way of writing the line, and its data."""
        lines = {f"{way}{self.tag}": line for way, line in self.lines().items() if ways is None or way in ways}
        spec = [line.text.format(y=name, d=self.call(by_row)) for name, line in lines.items()]
        spec += [f"{name} ~ dnorm(0, 1)" for name in self.parameters]
        bounds = {f"lows{self.tag}": self.lows, f"highs{self.tag}": self.highs}
        return "\n".join(spec) + "\n", {"x": X, **bounds, **dict.fromkeys(lines, self.y)}


def is_scalar(record):
    return record.proper and not any(argument.core for argument in (record.variate, *record.arguments))


FAMILIES = [Family(record, f"_{at}") for at, record in enumerate(filter(is_scalar, ALL_DISTRIBUTIONS))]

_RNG = np.random.default_rng(1)
SHAPED_DATA = {
    "x": X,
    "g": np.arange(ROWS) % 4 + 1,
    "kind": np.arange(ROWS) % 3 + 1,
    **{name: _RNG.normal(size=ROWS) for name in ("u", "v", "w")},
    **dict(zip(("s1", "s2", "s3"), _RNG.dirichlet([2, 3, 4], ROWS).T, strict=True)),
}
_PAIR = "c(m1, m2) ~ dnorm(0, 1); sigma ~ dexp(1); "
_EFFECTS = "w ~ dnorm(p[g] + q[g] * x, 1); "
_LKJ, _LKJ_ROOT = "Rho ~ dlkjcorr(2)", "L ~ lkj_corr_cholesky(2)"


def _as_outcome_and_effects(call, prior):
    by_row = call.replace("m1", "m1 + m2 * x")
    lines = (f"c(u, v) ~ {call}", f"c(u, v) | x > 0 ~ {by_row}", f"{_EFFECTS}c(p, q)[g] ~ {call}")
    return [f"{line}; {_PAIR}{prior}" for line in lines]


def _by_category(call):
    return [
        f"kind ~ {call.format('c(0, b, -b / 2)')}; b ~ dnorm(0, 1)",
        f"kind ~ {call.format('c(0, b * x, b - x)')}; b ~ dnorm(0, 1)",
        f"kind | x > 0 ~ {call.format('c(0, b * x, b - x)')}; b ~ dnorm(0, 1)",
    ]


def _ordinal(name):
    return [
        f"kind ~ {name}(0, cut); cut ~ dnorm(0, 1)",
        f"kind | x > 0 ~ {name}(b * x, cut); cut ~ dexp(1); b ~ dnorm(0, 1)",
        f"kind ~ {name}(b, cut - outer(x / 9, e)); ordered[2]:cut ~ dnorm(0, 1); b ~ dnorm(0, 1); e ~ dnorm(0, 1)",
    ]


SHAPED = {
    **{signature(record): _ordinal(record.name) for record in ALL_DISTRIBUTIONS if record.ordered},
    "dcategorical(prob)": [*_by_category("dcategorical(softmax({}))"), "kind ~ dcategorical(p); p ~ ddirichlet(2)"],
    "categorical_logit(beta)": _by_category("categorical_logit({})"),
    "dordlogit(phi, cutpoints)": [
        "kind ~ dordlogit(0, cut); cut ~ dnorm(0, 1)",
        "kind | x > 0 ~ dordlogit(b * x, cut); cut ~ dexp(1); b ~ dnorm(0, 1)",
        "kind ~ dordlogit(b, c(k1, k2)); c(k1, k2) ~ dnorm(0, 1); b ~ dnorm(0, 1)",
        "kind ~ dordlogit(b, c(x - 1, x + exp(b))); b ~ dnorm(0, 1)",
    ],
    "multi_normal(mu, Rho, sigma)": _as_outcome_and_effects("multi_normal(c(m1, m2), Rho, sigma)", _LKJ),
    "dmvnorm(mu, Sigma)": [
        *_as_outcome_and_effects("dmvnorm(c(m1, m2), quad_form_diag(Rho, sigma))", _LKJ),
        "u ~ multi_normal(b * x, diag_matrix(exp(b + x))); b ~ dnorm(0, 1)",
    ],
    "dmvnorm2(mu, sigma, Rho)": _as_outcome_and_effects("dmvnorm2(c(m1, m2), sigma, Rho)", _LKJ),
    "dmvnormNC(sigma, Rho)": [f"{_EFFECTS}c(p, q)[g] ~ dmvnormNC(sigma, Rho); sigma ~ dexp(1); {_LKJ}"],
    "multi_normal_cholesky(mu, L_Rho, sigma)": _as_outcome_and_effects(
        "multi_normal_cholesky(c(m1, m2), L, sigma)", _LKJ_ROOT
    ),
    "multi_normal_cholesky(mu, L)": _as_outcome_and_effects(
        "multi_normal_cholesky(c(m1, m2), diag_pre_multiply(sigma, L))", _LKJ_ROOT
    ),
    "multi_student_t(nu, mu, Sigma)": _as_outcome_and_effects(
        "multi_student_t(nu, c(m1, m2), quad_form_diag(Rho, sigma))", f"{_LKJ}; nu ~ dexp(1)"
    ),
    "dlkjcorr(eta)": ["c(u, v, w, x) ~ multi_normal(0, Rho, c(1, 2, 3, 4)); Rho ~ dlkjcorr(eta); eta ~ dexp(1)"],
    "lkj_corr_cholesky(eta)": [
        "c(u, v, w, x) ~ multi_normal_cholesky(0, L, c(1, 2, 3, 4)); L ~ lkj_corr_cholesky(eta); eta ~ dexp(1)"
    ],
    "ddirichlet(alpha)": [
        "c(s1, s2, s3) ~ ddirichlet(alpha); vector[3]:alpha ~ dexp(1)",
        "c(s1, s2, s3) ~ ddirichlet(c(1, exp(b * x), 2)); b ~ dnorm(0, 1)",
        "u ~ dnorm(p[g], 1); simplex[4]:p ~ ddirichlet(alpha); alpha ~ dexp(1)",
    ],
    "dflat()": ["u ~ dnorm(m, s); m ~ dflat(); s ~ dflat()", "u ~ dnorm(m, 1); m ~ dflat() & T[-1, 3]"],
    "custom(log_density)": [
        "u ~ custom(-abs(u - m)); m ~ custom(-m^4)",
        "u | x > 0 ~ custom(log_mix(p, normal_lpdf(!Y | 0, 1), cauchy_lpdf(u | x, 2))); p ~ dbeta(2, 2)",
        "u | x > 0 ~ custom(log(p)); u | x <= 0 ~ custom(log(x^2 * p)); p ~ dbeta(2, 2)",
    ],
}
"""Specs for the records that are not of one number, or have no twin."""
