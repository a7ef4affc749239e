"""Probabilities are never set against densities, by any command that weighs models."""

import numpy as np
import pytest

import bcm
from bcm.analysis.scoring.compare import entry, grouped
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import fit, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

_RNG = np.random.default_rng(0)
DATA = {"y": _RNG.poisson(4, 40) * (np.arange(40) % 4 > 0), "late": 1.0 * (np.arange(40) % 5 == 1)}
PRIORS = {"p": "dbeta(2, 2)", "m": "dlnorm(1, 1)", "s": "dlnorm(0, 1)"}
ABOVE_ZERO = "log1m(p) + lognormal_lpdf(y | log(m), s)"
KINDS = {
    "density": [
        "y ~ dnorm(m, s)",
        "y ~ dstudent(3, m, s) & T[-1, ]",
        "y | late ~ dnorm(m, s); y | !late ~ dlogis(m, s)",
        "y ~ custom(log_mix(p, normal_lpdf(y | 0, 1), normal_lpdf(y | m, s)))",
        "y ~ custom(normal_lpdf(y | m, s) - normal_lccdf(-1 | m, s))",
    ],
    "count": [
        "y ~ dpois(m)",
        "y ~ dzipois(p, m)",
        "y ~ dhurdlegampois(p, m, s)",
        "y ~ custom(poisson_lpmf(y | m))",
    ],
    "hurdle": [
        "y ~ dhurdlelnorm(p, log(m), s)",
        "y ~ dzagamma2(p, m, s)",
        f"y | y == 0 ~ custom(log(p)); y | y > 0 ~ custom({ABOVE_ZERO})",
        "y ~ custom(ifelse(y == 0, log(p), log1m(p) + normal_lpdf(y | m, s)))",
        "y | y == 0 ~ dbern(p); y | y > 0 ~ dlnorm(log(m), s)",
    ],
    "right": [
        "y ~ dnorm(m, s) & censored(right = late)",
        "y | !late ~ dnorm(m, s); y | late ~ dlogis(m, s) & censored(1)",
    ],
    "left": ["y ~ dnorm(m, s) & censored(left = late)"],
    "censored count": ["y ~ dpois(m) & censored(right = late)"],
}


def spec(lines):
    used = [name for name in PRIORS if any(f"{a}{name}{b}" in lines for a in "( " for b in ",) ")]
    return "; ".join([lines, *(f"{name} ~ {PRIORS[name]}" for name in used)])


def groups(*models):
    entries = [entry(lines, Fit(problem(spec(lines), DATA), Settings(), {})) for lines in models]
    return [[each.name for each in group] for group in grouped(entries)]


def test_models_are_grouped_by_what_they_give_each_cell():
    assert groups(*(lines for kind in KINDS.values() for lines in kind)) == list(KINDS.values())


def test_a_custom_tail_is_a_probability():
    by_hand = "y ~ custom(late * normal_lccdf(y | m, s) + (1 - late) * normal_lpdf(y | m, s))"
    rounded = "y ~ custom(log_diff_exp(normal_lcdf(y + 0.5 | m, s), normal_lcdf(y - 0.5 | m, s)))"
    plain, count, censored = (KINDS[kind][0] for kind in ("density", "count", "right"))
    assert groups(plain, count, censored, by_hand, rounded) == [[plain], [count, rounded], [censored, by_hand]]


def test_a_term_of_unknown_kind_does_not_join_two_kinds():
    unknown, plain, count = "y ~ custom(-(y - m)^2 / 2)", KINDS["density"][0], KINDS["count"][0]
    assert groups(unknown, plain, count) == [[unknown, plain], [count]]


def test_a_hurdle_over_data_without_zeros_is_a_density():
    specs = [spec(f"filter(y > 0); {KINDS[kind][0]}") for kind in ("hurdle", "density")]
    assert len(bcm.compare([fit(each, DATA, method="laplace") for each in specs])) == 2


@pytest.mark.parametrize("kind", ["hurdle", "count", "right"])
def test_every_command_that_weighs_models_refuses(kind):
    fits = {name: fit(spec(KINDS[name][0]), DATA, method="laplace") for name in (kind, "density")}
    for weigh, options in [(bcm.compare, {}), (bcm.compare, {"criterion": "kfold"}), (bcm.sim, {}), (bcm.bf, {})]:
        with pytest.raises(bcm.InputError, match=f"{kind} scores y in row .* the probability .* but density by a dens"):
            weigh(fits, **options)


def test_the_advised_line_for_the_zeros_is_accepted_and_units_then_change_nothing():
    by_hand = "y | y == 0 ~ custom(log(p)); y | y > 0 ~ custom(log1m(p) + normal_lpdf(y | m * k, s * k))"
    deltas = []
    for k in (1, 0.01):
        specs = [spec(f"k <- {k}; y <- y * k; {lines}") for lines in ("y ~ dhurdlelnorm(p, log(m * k), s)", by_hand)]
        table = bcm.compare({str(at): fit(each, DATA, method="laplace") for at, each in enumerate(specs)})
        deltas.append(table.set_index("model")["score"].sort_index().diff().iloc[1])
    assert deltas[0] == pytest.approx(deltas[1], abs=0.2)


def test_lines_on_a_redefined_column_are_one_outcome():
    lines = "y <- y / 2; y | late ~ custom(normal_lpdf(y | m, s)); y | !late ~ dnorm(m, s)"
    table = bcm.compare([fit(spec(each), DATA, method="laplace") for each in (lines, "y <- y / 2; y ~ dnorm(m, s)")])
    assert table["rows"].tolist() == [40, 40] and table["delta"].max() < 0.2
