"""Small models with hidden categories, and their densities by listing every value of those."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.rewrites import rewrite
from support import problem

DATA = pd.DataFrame(
    {
        "y": [0.3, 2.2, 1.1, 0.6, 3.4, 1.7],
        "signed": [-0.3, 2.2, 1.1, -1.6, 0.4, 0.7],
        "gappy": [0.3, None, 1.1, 0.6, None, 1.7],
        "x": [-1.0, 0.5, 0.0, 1.2, -0.4, 0.9],
        "seen": [0, 1, 0, 0, 1, 0],
        "other": [1, 1, 0, 1, 0, 0],
        "half": [1, None, 0, 1, None, 0],
        "count": [0, 3, 1, 0, 2, 1],
        "rating": [1, 3, 2, 2, 3, 1],
        "site": list("abcabb"),
        "rater": list("uuuvvw"),
        "day": [2, 3, 7, 1, 1, 2],
        "t": [1, 2, 3, 4, 5, 6],
    }
)
TWO = "z[i] ~ dcategorical(p); simplex[2]:p ~ ddirichlet(2); "
BY_SITE = "z[site] ~ dcategorical(p); simplex[2]:p ~ ddirichlet(2); "
CHAIN = "simplex[2]:G[z] ~ ddirichlet(2); "
MU, RATE, S, Q = "mu[z] ~ dnorm(0, 1); ", "r[z] ~ dexp(1); ", "s ~ dexp(1); ", "q ~ dbeta(2, 2); "
AB = "c(a, b) ~ dnorm(0, 1); "

MODELS = {
    "normal": TWO + MU + RATE + "y ~ dnorm(mu[z], r[z])",
    "three": "z[i] ~ dcategorical(p); simplex[3]:p ~ ddirichlet(2); mu ~ dnorm(0, 1); y ~ dnorm(mu[z], 1)",
    "regressions": TWO + MU + S + "b[z] ~ dnorm(0, 1); m <- mu[z] + b[z] * x; y ~ dnorm(m, s)",
    "a design": TWO + "matrix[2, 2]:B ~ dnorm(0, 1); y ~ dnorm(B[z, 1] + B[z, 2] * x, 1)",
    "columns": TWO + AB + "M <- cbind(a * x, b + x); y ~ dnorm(M[i, z], 1)",
    "a list": TWO + AB + "y ~ dnorm(c(a, b)[z], c(1, 3)[z])",
    "weights by row": AB + MU + "z[i] ~ dcategorical(softmax(a + b * x, 0)); y ~ dnorm(mu[z], 1)",
    "scores by row": AB + MU + "z[i] ~ categorical_logit(cbind(a * x, b)); y ~ dnorm(mu[z], 1)",
    "0 or 1": AB + MU + "z[i] ~ dbern(w); logit(w) <- a + b * x; y ~ dnorm(mu[z], 1 + z)",
    "computed position": Q + "z[i] ~ dbern(q); vector[3]:m ~ dnorm(0, 1); y ~ dnorm(m[1 + z + seen], 1)",
    "student": TWO + MU + S + "y ~ dstudent(1 + s, mu[z], s)",
    "lognormal": TWO + MU + S + "y ~ dlnorm(mu[z], s)",
    "gamma": TWO + RATE + S + "y ~ dgamma2(r[z], s)",
    "weibull": TWO + RATE + S + "y ~ dweibull(s, r[z])",
    "poisson": TWO + RATE + "count ~ dpois(r[z])",
    "poisson by a link": TWO + MU + "count ~ dpois(m); log(m) <- mu[z] * x",
    "binomial": TWO + MU + "v[z] ~ dbeta(2, 2); count ~ dbinom(4, v[z]); rating ~ dbinom(3, inv_logit(mu[z] + x))",
    "negative binomial": TWO + RATE + S + "count ~ dgampois(r[z], s)",
    "extra zeros": TWO + RATE + Q + "count ~ dzipois(q, r[z])",
    "zeros by hand": Q + S + "z[i] ~ dbern(q); count ~ dpois(z * s)",
    "ordered": TWO + MU + "rating ~ dordlogit(mu[z] * x, cut); cut ~ dnorm(0, 1)",
    "joint normal": TWO
    + "matrix[2, 2]:M ~ dnorm(0, 1); c(y, x) ~ multi_normal(M[z], R, v); R ~ dlkjcorr(2); v ~ dexp(1)",
    "truncated": TWO + MU + "y ~ dnorm(mu[z], 1) & T[0, ]; count ~ dpois(exp(mu[z])) & T[, 4]",
    "censored": TWO + RATE + "y ~ dexp(r[z]) & censored(right = seen == 1, left = t == 1)",
    "shifted": TWO + MU + Q + "y - q ~ dlnorm(mu[z], 1)",
    "custom": TWO + MU + "y ~ custom(normal_lpdf(y | mu[z], 1))",
    "some rows": TWO + MU + "y | seen == 0 ~ dnorm(mu[z], 1); y | seen == 1 ~ dexp(1)",
    "families": TWO + AB + S + "signed | z == 1 ~ dnorm(a + b * x, 1); signed | z == 2 ~ dlnorm(b, s)",
    "contaminated": Q + S + "z[i] ~ dbern(q); y | z == 1 ~ dunif(0, 3); y | z == 0 ~ dnorm(1, s)",
    "a moving bound": Q + S + "z[i] ~ dbern(q); y | z == 1 ~ dunif(0, 2 * s); y | z == 0 ~ dnorm(1, 1)",
    "classes": TWO + "u[z] ~ dbeta(2, 2); v[z] ~ dbeta(2, 2); seen ~ dbern(u[z]); other ~ dbern(v[z])",
    "classes of a rating": TWO + "simplex[3]:v[z] ~ ddirichlet(2); rating ~ dcategorical(v[z])",
    "classes of items": TWO + "Y <- cbind(seen, other); matrix[2, 2]:P ~ dbeta(2, 2); Y ~ dbern(P[z])",
    "by person": BY_SITE + MU + S + "y ~ dnorm(mu[z[site]] + x, s)",
    "mixed effects": BY_SITE + MU + S + "a[site] ~ dnorm(mu[z[site]], s); y ~ dnorm(a[site], 1)",
    "occupancy": Q + "z[site] ~ dbern(psi); psi ~ dbeta(2, 2); seen ~ dbern(z[site] * q)",
    "detection": Q + AB + "z[site] ~ dbern(q); seen ~ dbern(z[site] * d); logit(d) <- a + b * x",
    "unsurveyed": Q + S + "z[site] ~ dbern(q); seen ~ dbern(z[site] * (t > 1) * inv_logit(s))",
    "abundance": Q + S + "n[site] ~ dpois(s) & T[, 5]; count ~ dbinom(n[site], q)",
    "raters": Q + "z[site] ~ dbern(q); hit[rater, z] ~ dbeta(2, 2); other ~ dbern(hit[rater, z[site]])",
    "change point": "k ~ dcategorical(rep(1 / 6, 6)); c(a, b) ~ dexp(1); count ~ dpois(ifelse(t < k, a, b))",
    "change of level": "k ~ dcategorical(p); simplex[6]:p ~ ddirichlet(1); vector[2]:m ~ dnorm(0, 1); "
    "late <- day >= k; y ~ dnorm(m[1 + late], 1); seen ~ dbern(0.5 * (t > k - 2))",
    "an episode": AB + "k ~ dbinom(5, 0.5); y ~ dnorm(ifelse(abs(t - k) < 2, a, b), 1)",
    "confusion": BY_SITE + "simplex[3]:theta[rater, z] ~ ddirichlet(A); A <- rbind(c(4, 1, 1), c(1, 2, 3)); "
    "rating ~ dcategorical(theta[rater, z[site]])",
    "hinge": AB + "k ~ dcategorical(rep(1 / 6, 6)); y ~ dnorm(a + b * pmax(t - k, 0), 1)",
    "selection": AB + "c(g, h) ~ dbern(0.3); y ~ dnorm(g * a * x + h * b, 1)",
    "two in a row": TWO + MU + Q + "w[i] ~ dbern(q / z); y ~ dnorm(mu[z], 1 + 2 * w)",
    "nested": BY_SITE + MU + Q + "w[i] ~ dbern(q); y ~ dnorm(mu[z[site]] * w, 1)",
    "boxes": "s[i] ~ dcategorical(p); simplex[3]:p ~ ddirichlet(4); "
    "seen ~ dbern(ifelse(s == 1, other, ifelse(s == 2, 1 - other, 0.5)))",
    "missing predictor": TWO + MU + Q + "half ~ dbern(q); y ~ dnorm(mu[z] * half, 1)",
    "chain": CHAIN + MU + "z[i] ~ dmarkov(G, start = c(0.2, 0.8)); y ~ dnorm(mu[z], 1)",
    "chains": CHAIN + MU + RATE + "z[i] ~ dmarkov(G, start = p, by = site, time = day); p ~ ddirichlet(2); "
    "y ~ dnorm(mu[z], 1); count ~ dpois(r[z])",
    "chain of levels": CHAIN + MU + "z[site] ~ dmarkov(G); y ~ dnorm(mu[z[site]], 1)",
    "one way": Q + MU + "G <- rbind(c(q, 1 - q), c(0, 1)); z[i] ~ dmarkov(G, c(1, 0)); y ~ dnorm(mu[z], 1)",
    "chain with outliers": CHAIN + MU + Q + "z[i] ~ dmarkov(G); w[i] ~ dbern(q); y ~ dnorm(mu[z], 1 + 4 * w)",
}


def discrete_unknowns(bound):
    return [each for each in bound.model.parameters if bound.model.priors[each.name].distribution.discrete]


def enumerated(bound, point, factors=None):
    """Every joint value of the discrete unknowns as (*dims, value), and the written model's log density at each."""
    unknowns, options = discrete_unknowns(bound), []
    for each in unknowns:
        first, count = (each.hidden.first, bound.size(each.hidden.dim)) if each.hidden else (0, 2)
        options += [range(first, first + count)] * math.prod(bound.shape(each.dims))
    cells, values = iter(np.array(list(itertools.product(*options)), dtype=float).T), {}
    for each in unknowns:
        shape = bound.shape(each.dims)
        values[each.name] = np.array(list(itertools.islice(cells, math.prod(shape)))).reshape(*shape, -1)
    count = math.prod(map(len, options))
    rest = {name: np.repeat(value, count, axis=-1) for name, value in point.items()}
    return values, log_density(bound, rest | values, factors)


def log_total(bound, point, factors=None):
    return logsumexp(enumerated(bound, point, factors)[1])


def points_of(bound, count):
    coordinates = Coordinates(bound)
    return coordinates.constrain(np.random.default_rng(1).normal(0, 0.7, (coordinates.size, count)))[0]


def fit_at_points(spec, count=3, data=DATA):
    """With arbitrary points for its draws."""
    prepared = problem(spec, data)
    draws = points_of(rewrite(prepared.bound, "laplace", literal=True).bound, count)
    return Fit(prepared, Settings(), draws).with_hidden_drawn()


def one_draw(fit, at):
    hidden = [each.name for each in fit.bound.model.hidden]
    return {name: fit.draws[name][..., [at]] for name in fit.draws if name not in hidden}
