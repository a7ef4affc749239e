"""What cannot be summed out is refused, with the reason."""

import pytest

from bcm.language.source import SpecError
from bcm.rewrites import rewrite
from hidden_models import AB, BY_SITE, CHAIN, DATA, MU, TWO, Q
from support import problem

REFUSED = {
    "crossed": (
        BY_SITE + MU + "w[rater] ~ dbern(0.5); y ~ dnorm(mu[z[site]] * w[rater], 1)",
        "cannot be summed out together",
    ),
    "two chains": (
        CHAIN + MU + "z[i] ~ dmarkov(G); w[i] ~ dmarkov(G); y ~ dnorm(mu[z], w)",
        "cannot be summed out together",
    ),
    "a total": (Q + "z[i] ~ dbern(q); y ~ dnorm(sum(z), 1)", "joins the hidden 'z' of several rows"),
    "a lag": (TWO + MU + "y ~ dnorm(mu[z] + lag(z, first = 0), 1)", "joins the hidden 'z' of several rows"),
    "a vector": (Q + "vector[2]:g ~ dbern(q); y ~ dnorm(cbind(x, t) %*% g, 1)", "joins the hidden 'g'"),
    "too many": (AB + "c(j, k) ~ dbinom(30, 0.5); y ~ dnorm(a * j + b * k, 1)", "961 values of j and k"),
    "no limit": (Q + "n[i] ~ dpois(3); y ~ dnorm(n * q, 1)", "dpois is not continuous"),
    "no line": (Q + "z[site] ~ dbern(q); seen | z[site] == 1 ~ dbern(0.5)", "no line where z is 0"),
    "two lines": (TWO + "y | z >= 1 ~ dexp(1); y | z == 2 ~ dexp(2)", "two lines where z is 2"),
    "two kinds": (TWO + "count | z == 1 ~ dexp(1); count | z == 2 ~ dpois(2)", "different kinds of outcome"),
    "two bounds": (TWO + "y | z == 1 ~ dexp(1) & T[, 5]; y | z == 2 ~ dexp(2)", "differ in their bounds"),
    "a position": (Q + "z[i] ~ dbern(q); vector[2]:m ~ dnorm(0, 1); y ~ dnorm(m[2 * z], 1)", "where z is 0, this is 0"),
    "a length": (TWO + "vector[3]:m ~ dnorm(0, 1); y ~ dnorm(m[z], 1)", "length of"),
    "a scale of 0": (Q + "z[i] ~ dbern(q); y ~ dnorm(0, z)", "'sigma' of dnorm must be above 0"),
    "an observed chain": ("simplex[3]:G[rater] ~ ddirichlet(1); rating ~ dmarkov(G)", "a chain that is hidden"),
    "no matrix": (MU + "z[i] ~ dmarkov(p); simplex[2]:p ~ ddirichlet(1); y ~ dnorm(mu[z], 1)", "square matrix"),
    "impossible": (Q + "z[i] ~ dbern(q); y | z == 0 ~ dunif(0, 1); y | z == 1 ~ dunif(0, 3)", "in row 5"),
    "no change point": (Q + "k ~ dbinom(6, q); seen ~ dbern(1 * (t > k))", "impossible whatever"),
    "one weight": (TWO + MU + "y ~ dnorm(mu[z], 1) & weights(t); x ~ dnorm(mu[z], 1)", "counts a row several times"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_reason_is_given(name):
    spec, reason = REFUSED[name]
    with pytest.raises(SpecError, match=reason):
        rewrite(problem(spec, DATA).bound, "sample")
