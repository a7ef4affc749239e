"""Multilevel models in many spellings, on one table."""

import numpy as np
import pandas as pd

CORRELATED = "Rho ~ dlkjcorr(2)\nvector[2]:tau ~ dexp(1)\n"
FACTOR = "cholesky_factor_corr[2]:L ~ lkj_corr_cholesky(2)\nvector[2]:tau ~ dexp(1)\n"

POPULATIONS = {
    "normal": ("c0 + c1 * x", "c(c0, c1) ~ dnorm(0.2, 1)"),
    "centred": ("c0 + c1 * x + c2 * x * d", "c0 <- mid - c1 * mean(x)\nmid ~ dstudent(3, 0, 2.5)\nc(c1, c2) ~ dflat()"),
    "index": ("c0[k] - c1 * (x - 1) + log(n) / 4", "c0[k] ~ dnorm(0, 1.5)\nc1 ~ dlnorm(-1, 0.5)"),
    "matrix": ("X %*% c0", "X <- cbind(x, d)\nc0 ~ dnorm(0, 1)"),
    "joint": ("c0 + c1 * d", "c(c0, c1) ~ multi_normal(c(0, 1), diag_matrix(c(1, 2)))"),
    "chained": ("c0[k]", "c0[k] ~ dnorm(c1, 0.5)\nc1 ~ dnorm(0, 1)"),
}
"""A part of the linear model, and its lines."""

EFFECTS = {
    "none": ("0", ""),
    "centred": ("a[g]", "a[g] ~ dnorm(m + e * z, s)\nc(m, e) ~ dnorm(0, 1)\ns ~ dexp(1)"),
    "nested": ("a[g]", "a[g] ~ dnorm(b[school], s)\nb[school] ~ dnorm(0, t)\nc(s, t) ~ dexp(1)"),
    "by hand": ("a[g] * s - x * t * b[g]", "a[g] ~ dnorm(0, 1)\nb[g] ~ dnorm(0, 2)\nc(s, t) ~ dexp(1)"),
    "crossed": ("a[g] + b[h] * d", "a[g] ~ dnorm(0, s)\nb[h] ~ dnorm(0, exp(t))\ns ~ dunif(0, 3)\nt ~ dnorm(0, 1)"),
    "named": ("a[g] + b[g] * x", f"c(a, b)[g] ~ multi_normal(c(m, e), Rho, tau)\nc(m, e) ~ dnorm(0, 1)\n{CORRELATED}"),
    "vector": ("v[g, 1] + v[g, 2] * d", f"vector[2]:v[g] ~ multi_normal(0, Rho, tau)\n{CORRELATED}"),
    "composed": (
        "v[g, 1] + v[g, 2] * x",
        f"matrix[g, 2]:v <- compose_noncentered(tau, L, u)\nmatrix[2, g]:u ~ dnorm(0, 1)\n{FACTOR}",
    ),
    "twice": ("a[g] + b[g]", "a[g] ~ dnorm(0, s)\nb[g] ~ dnorm(0, t)\nc(s, t) ~ dexp(1)"),
    "level's scale": ("a[g]", "a[g] ~ dnorm(0, s * exp(z))\ns ~ dexp(1)"),
    "smooth": ("B %*% w + a[h]", "B <- bspline(x, knots = 4)\nw ~ dnorm(0, s)\na[h] ~ dnorm(0, t)\nc(s, t) ~ dexp(1)"),
    "each row": ("u[i] * x + a[h]", "u[i] ~ dnorm(0, s)\na[h] ~ dnorm(0, t)\nc(s, t) ~ dexp(1)"),
    "pairs": ("a[g, h] + b[k, h] * x", "matrix[g, h]:a ~ dnorm(0, s)\nmatrix[k, h]:b ~ dnorm(0, 1)\ns ~ dexp(1)"),
    "chosen": ("ifelse(d, a[g], b[h] * x)", "a[g] ~ dnorm(0, s)\nb[h] ~ dnorm(0, t)\nc(s, t) ~ dexp(1)"),
    "fixed": ("a[many]", "a[many] ~ dnorm(0.3, 0.7)"),
}

FAMILIES = {
    "normal": "y ~ dnorm(eta, sigma)\nsigma ~ dexp(1)",
    "known errors": "y ~ dnorm(eta, sqrt(n + sigma^2))\nsigma ~ dexp(1)",
    "scale by index": "y ~ dnorm(eta, sigma[k])\nsigma[k] ~ dexp(1)",
    "student": "y ~ dstudent(nu, eta, sigma)\nsigma ~ dexp(1)\nnu ~ dgamma(2, 0.1)",
    "truncated": "y ~ dnorm(eta, sigma) & T[-9, ]\nsigma ~ dexp(1)",
    "bernoulli": "yes ~ dbern(p)\nlogit(p) <- eta",
    "probit": "yes ~ dbern(Phi(eta / 4))",
    "binomial": "count ~ dbinom(n, inv_logit(eta))",
    "poisson": "count ~ dpois(rate)\nlog(rate) <- eta",
    "exposure": "count ~ dpois(n * exp(eta))",
    "gamma-poisson": "count ~ dgampois(exp(eta), phi)\nphi ~ dexp(1)",
    "gamma": "n ~ dgamma(shape, shape / exp(eta))\nshape ~ dexp(1)",
    "ordered": "rating ~ dordlogit(eta, cuts)\ncuts ~ dnorm(0, 2)",
}


def spec_of(family, population, effects):
    (first, lines), (second, more) = POPULATIONS[population], EFFECTS[effects]
    return f"{FAMILIES[family]}\neta <- {first} + {second}\n{lines}\n{more}\n"


def table(rows=400, seed=0):
    """Few of its columns' values differ, so that rows can be merged."""
    rng = np.random.default_rng(seed)
    g, n = rng.integers(0, 8, rows), rng.integers(3, 5, rows)
    columns = {"g": g + 1, "school": g // 3 + 1, "z": np.sin(g), "n": n, "i": np.arange(rows) + 1}
    columns |= {"h": rng.integers(1, 4, rows), "k": rng.integers(1, 3, rows), "many": rng.permutation(rows) % 60 + 1}
    columns |= {"x": rng.integers(0, 9, rows) / 4 - 1, "d": rng.integers(0, 2, rows), "y": rng.normal(size=rows)}
    columns |= {"yes": rng.integers(0, 2, rows), "count": rng.binomial(n, 0.4), "rating": rng.integers(1, 5, rows)}
    return pd.DataFrame(columns)
