"""On simulated systems with a known effect, the diagram vouches for the estimates that are right, and for no other."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

from bcm.errors import InputError
from support import fit

GROUPS, SIZE = 300, 3
N = GROUPS * SIZE
FORK, GROUPED = "x <- q -> y, x -> y", "x <- g -> y, x -> y"
POOLED = "u[g] ~ dnorm(0, tau)\ntau ~ dexp(1)"


def noise(count=N):
    return np.random.default_rng(5).normal(size=(4, count))


def fork():
    q, e, f, w = noise()
    return pd.DataFrame({"q": q, "w": w, "x": q + e, "y": (q + e) + 2.5 * q + w + f})


def treated():
    q, e, f, _ = noise()
    x = (q + e > 0) * 1
    return pd.DataFrame({"q": q, "x": x, "y": x + 2.5 * q + f, "arm": np.array(["a", "b"])[x]})


def pipe():
    x, e, f, _ = noise()
    return pd.DataFrame({"x": x, "q": x + e, "y": x + 2.5 * (x + e) + f})


def bystander():
    q, e, f, _ = noise()
    return pd.DataFrame({"q": q, "x": q + e, "y": q + e + f})


def grouped(is_balanced=False):
    g, u = np.repeat(np.arange(GROUPS), SIZE), np.repeat(noise(GROUPS)[3], SIZE)
    _, e, f, _ = noise()
    x = np.tile(np.arange(SIZE), GROUPS) if is_balanced else u + e
    table = pd.DataFrame({"g": g + 1, "x": x, "y": x + u + f})
    return table.assign(usual=table.groupby("g").x.transform("mean"))


def balanced():
    return grouped(is_balanced=True)


def series(confounding=0):
    """Yesterday's x acts on y, and so may a hidden cause of it."""
    hidden, e, f, _ = noise()
    x = hidden + e
    return pd.DataFrame({"x": x, "y": x + np.roll(0.5 * x + confounding * hidden, 1) + f})


def confounded_series():
    return series(2)


def counts():
    q, e, _, _ = noise()
    x, years = (q + e > 0) * 1, np.exp(q / 2)
    return pd.DataFrame({"x": x, "q": years, "y": np.random.default_rng(1).poisson(np.exp(1 + x / 2) * years**2)})


def assert_judged(system, arrows, lines, truth, fault, **options):
    names = sorted(set(re.findall(r"\b[abcd]\b", lines)))
    priors = "".join(f"\n{name} ~ dnorm(0, 5)" for name in names) + "\ns ~ dexp(1)" * (", s)" in lines)
    made = fit(
        f"dag({arrows})\n{lines}{priors}", system(), **({"draws": 400} if "tau" in lines else {"method": "laplace"})
    )
    with warnings.catch_warnings(action="ignore"):
        row = made.effect("x", only="y", **options).iloc[0]
    said = row.get("warning", "")
    assert fault in said if fault else "diagram" not in said
    assert (abs(row["mean"] - truth) > 3 * row.sd) == bool(fault)


@pytest.mark.parametrize(
    ("system", "arrows", "mean", "truth", "fault"),
    [
        (fork, FORK, "a + b * x + c * q", 1, ""),
        (fork, FORK, "a + b * x + q", 1, "q is only an offset, with no coefficient, and the back-door path"),
        (fork, FORK, "a + 0.5 * q + b * x", 1, "needs a coefficient for q"),
        (fork, FORK, "a + b * x + q + c * q", 1, ""),
        (fork, f"{FORK}, w -> y", "a + b * x + c * q + w", 1, ""),
        (fork, FORK, "a + b * (x + q)", 1, "q enters only together with x"),
        (fork, FORK, "a + (b + c * q) * x", 1, "q enters only together with x"),
        (fork, FORK, "a + b * x + c * q + d * x * q", 1, ""),
        (fork, FORK, "a + b * x + d * inv_logit(c * q) * 20", 1, ""),
        (treated, FORK, "a + b * x + c * x * q", 1, "q enters only together with x"),
        (treated, FORK, "a + b * x + c * x * q + d * (1 - x) * q", 1, ""),
        (bystander, "q -> x -> y", "a + b * x + q", 1, "x <- q is open"),
        (pipe, "x -> q -> y, x -> y", "a + b * x + q", 1, "the indirect path x -> q -> y is open"),
        (fork, FORK, "a + 2 * x + c * q", 1, "its effect is assumed"),
    ],
)
def test_a_variable_needs_a_coefficient_of_its_own(system, arrows, mean, truth, fault):
    assert_judged(system, arrows, f"y ~ dnorm({mean}, s)", truth, fault)


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("y ~ dpois(exp(a + log(q) + b * x))", "only an offset"),
        ("y ~ dpois(q * exp(a) * exp(b * x))", "q enters only together with x"),
        ("y ~ dpois(r[x] * q)\nr[x] ~ dexp(0.1)", "does not identify"),
        ("y ~ dpois(exp(a + c * log(q) + b * x))", ""),
        ("y ~ dpois(q ^ c * exp(a + b * x))", ""),
    ],
)
def test_a_time_at_risk_is_an_offset(lines, fault):
    assert_judged(counts, FORK, lines, np.exp(0.5), fault, ratio=True)


def test_a_mediator_that_follows_may_be_an_offset():
    assert_judged(pipe, "x -> q -> y, x -> y", "y ~ dnorm(a + b * x + q, s)\nq ~ dnorm(c * x, 1)", 3.5, "", total=True)
    lines = "y ~ dnorm(a + q, s)\nq ~ dnorm(c * x, 1)"
    assert_judged(pipe, "x -> q -> y", lines, 3.5, "its effect is assumed", total=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "arrows", "lines", "fault"),
    [
        (grouped, GROUPED, f"y ~ dnorm(a + b * x + u[g], s)\n{POOLED}", "g has only pooled effects"),
        (grouped, "x <- u -> y, x -> y", f"y ~ dnorm(a + b * x + u[g], s)\n{POOLED}", "u has only pooled effects"),
        (grouped, GROUPED, "y ~ dnorm(b * x + tau * z[g], s)\nz[g] ~ dnorm(0, 1)\ntau ~ dexp(1)", "only pooled"),
        (grouped, GROUPED, "y ~ dnorm(b * x + u[g], s)\nu[g] ~ dnorm(0, 10)", ""),
        (grouped, GROUPED, f"y ~ dnorm(a + b * x + c * usual + u[g], s)\n{POOLED}", ""),
        (grouped, GROUPED, f"y ~ dnorm(a + b * x + c * usual^2 + u[g], s)\n{POOLED}", "only pooled"),
        (grouped, GROUPED, f"y ~ dnorm(a + b * (x - usual) + u[g], s)\n{POOLED}", ""),
        (grouped, GROUPED, "y ~ dnorm(b * x + u[g], s)\nu[g] ~ dnorm(a + c * usual, tau)\ntau ~ dexp(1)", ""),
        (grouped, GROUPED, f"y ~ dnorm(a + b * x + u[g], s)\nx ~ dnorm(c * u[g], 1)\n{POOLED}", ""),
        (balanced, GROUPED, f"y ~ dnorm(a + b * x + u[g], s)\n{POOLED}", ""),
    ],
)
def test_pooled_effects_close_a_path_only_with_the_levels_means(system, arrows, lines, fault):
    assert_judged(system, arrows, lines, 1, fault)


@pytest.mark.parametrize(
    ("system", "arrows", "mean", "total", "truth", "fault"),
    [
        (series, "p -> y, x -> y", "b * x + c * p", True, 1.5, ""),
        (confounded_series, "p -> y, x -> y, p <-> y", "b * x + c * p", False, 1, ""),
        (confounded_series, "p -> y, x -> y, p <-> y", "b * x + c * p", True, 1.5, "the total effect of p on y"),
        (series, "p -> y, x -> y", "a + c * p", False, 0.5, ""),
        (confounded_series, "p -> y, x -> y, p <-> y", "a + c * p", False, 0.5, "the total effect of p on y"),
    ],
)
def test_a_lag_that_moves_is_an_exposure_too(system, arrows, mean, total, truth, fault):
    assert_judged(system, arrows, f"p <- lag(x)\ny ~ dnorm({mean}, s)", truth, fault, total=total)


def test_the_diagram_cannot_vouch_for_a_lag_that_it_lacks():
    made = fit("dag(x -> y)\ny ~ dnorm(b * x + c * lag(x), 1)\nc(b, c) ~ dnorm(0, 5)", series(), method="laplace")
    with pytest.warns(match="lacks a lag"):
        made.effect("x", total=True)


def test_a_total_effect_through_the_outcomes_past_is_refused_in_its_own_terms():
    made = fit("y ~ dnorm(b * x + c * lag(y), 1)\nc(b, c) ~ dnorm(0, 5)", series(), method="laplace")
    with pytest.raises(InputError, match="--total would have to follow 'y'"):
        made.effect("x", total=True)


def sized():
    x, e, f, _ = noise()
    return pd.DataFrame({"x": x, "y": x + f, "q": abs(x + f + e / 5)})


@pytest.mark.parametrize(
    ("system", "arrows", "mean", "fault"),
    [
        (sized, "x -> y -> q", "a + b * x", "the rows count by a spread or weight that depends on q"),
        (bystander, "q -> x -> y", "a + b * x", ""),
    ],
)
def test_what_the_spread_reads_can_open_a_path(system, arrows, mean, fault):
    assert_judged(system, arrows, f"y ~ dnorm({mean}, exp(c + d * q))", 1, fault)


def by_group():
    table = grouped()
    u = np.repeat(noise(GROUPS)[3], SIZE)
    x, later = (u > 0) * 1, np.tile([0, 0, 1], GROUPS)
    return table.assign(x=x, later=later, y=x + 4 * u + noise()[2])


def test_unpooled_effects_close_no_path_to_an_exposure_that_is_constant_within_levels():
    lines = "y ~ dnorm(u[g] + b * x, s); u[g] ~ dnorm(0, 5)"
    assert_judged(by_group, GROUPED, lines, 1, "x does not vary within the levels of g")


def test_a_difference_in_differences_is_told_from_unpooled_effects():
    lines = "y ~ dnorm(u[g] + (b * x + c) * later, s); u[g] ~ dnorm(0, 50)"
    assert_judged(by_group, GROUPED, lines, 0, "")


def test_weights_that_follow_from_the_outcome_open_a_path():
    assert_judged(sized, "x -> y -> q", "y ~ dnorm(a + b * x, s) & weights(q)", 1, "weight that depends on q")
    assert_judged(bystander, "q -> x -> y", "y ~ dnorm(a + b * x, s) & weights(1 + 0.2 * (q > 0))", 1, "")


def responders():
    """The effect is 1 on average, and larger in the treated whose outcome was high."""
    own, e, f, before = noise()
    x = (e > 0) * 1
    y = x * (1 + 3 * own) + f
    return pd.DataFrame({"x": x, "y": y, "high": (y > 1) * 1, "old": (before > 0) * 1, "gain": 1 + 3 * own})


@pytest.mark.parametrize(("column", "is_doubted"), [("high", True), ("old", False)])
@pytest.mark.parametrize("option", ["by", "weight_by"])
def test_an_effect_among_rows_chosen_by_a_consequence_of_the_outcome_is_doubted(option, column, is_doubted):
    table = responders()
    spec = "dag(old -> x -> y -> high)\ny ~ dnorm(a + b * x, s)\nc(a, b) ~ dnorm(0, 5)\ns ~ dexp(1)"
    with warnings.catch_warnings(action="ignore"):
        row = fit(spec, table, method="laplace").effect("x", **{option: column}).iloc[-1]
    assert ("a consequence of y" in row.get("warning", "")) == is_doubted
    assert (abs(row["mean"] - table.gain[table[column] == 1].mean()) > 3 * row.sd) == is_doubted
