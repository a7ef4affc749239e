"""`& weights(w)`, censoring to an interval, and `show(...)`."""

import numpy as np
import pytest
from scipy import stats

import bcm
from agreement import assert_agrees
from bcm.analysis.bayes_factor.requirements import require_same_data
from bcm.analysis.checks.replication import binned_shares, replicate
from bcm.analysis.panels.responses import outcome_responses
from bcm.errors import InputError
from bcm.model.binding.draft import Applied
from bcm.model.binding.synthetic import require_simulable
from bcm.model.evaluation.density import log_density
from bcm.rewrites import rewrite
from support import estimates, fit, problem

RNG = np.random.default_rng(0)
ROWS = 1500
DATA = {"x": RNG.integers(0, 4, ROWS) / 2, "z": RNG.normal(size=ROWS), "w": RNG.integers(0, 4, ROWS)}
DATA |= {"y": DATA["x"] + RNG.normal(size=ROWS), "n": RNG.poisson(np.exp(DATA["x"]))}
REPEATED = {name: np.repeat(values, DATA["w"]) for name, values in DATA.items()}
FEW = {name: values[:40] for name, values in DATA.items()}
PRIORS = "; c(a, b) ~ dnorm(0, 1); s ~ dexp(1)"
LINE = "y ~ dnorm(a + b * x, s)"


@pytest.mark.parametrize(
    ("line", "applied"),
    [
        ("y ~ dnorm(a + b * z, s * (1 + x))", "sufficient statistics"),
        ("n ~ dpois(exp(a + b * x + s))", "merging equal rows"),
        ("n ~ dgampois(exp(a + b * x), s)", "merging equal rows"),
        ("y ~ dstudent(4, a + b * z, s) & T[-9, ] & censored(right = z > 1)", ""),
    ],
)
def test_a_whole_weight_is_that_many_rows_however_the_model_is_rewritten(line, applied):
    draws = {name: RNG.uniform(0.2, 1, 3) for name in "abs"}
    expected = log_density(problem(line + PRIORS, REPEATED).bound, draws)
    bound = problem(f"{line} & weights(w){PRIORS}", DATA).bound
    rewritten = rewrite(bound, "laplace")
    assert not applied or isinstance(rewritten.outcomes[applied], Applied)
    for each in (bound, rewritten.bound):
        np.testing.assert_allclose(log_density(each, draws), expected)
    assert_agrees(rewritten.bound, gradient_tolerance=1e-3)


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
def test_scores_are_weighted_and_compared_only_under_the_same_weights():
    plain, weighted = (fit(LINE + end + PRIORS, FEW, method="laplace") for end in ("", " & weights(w)"))
    a, b, s = (weighted.draws()[name].to_numpy() for name in "abs")
    terms = FEW["w"][:, None] * stats.norm(a + b * FEW["x"][:, None], s).logpdf(FEW["y"][:, None])
    waic = -2 * np.sum(np.log(np.exp(terms).mean(axis=1)) - terms.var(axis=1, ddof=1))
    assert bcm.compare({"w": weighted}, criterion="waic")["score"][0] == pytest.approx(waic)
    with pytest.raises(InputError, match="the weight of y in row"):
        bcm.compare({"plain": plain, "weighted": weighted})
    with pytest.raises(InputError, match="the weight of y in row"):
        require_same_data([("plain", plain.fit), ("weighted", weighted.fit)])


def test_the_check_of_a_table_of_counts_repeats_each_row():
    table = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "n": [30, 10, 0, 20]}
    fitted = fit("y ~ dbern(p) & weights(n); logit(p) <- a + b * x; c(a, b) ~ dnorm(0, 1)", table, method="laplace")
    (response,) = outcome_responses(fitted.fit)
    assert np.bincount(replicate(fitted.fit, response)[0].observed.astype(int)).tolist() == [30, 30]
    assert binned_shares(np.array(table["x"]), np.array(table["y"]), 2, response.weights)[1].tolist() == [0.25, 1]


def test_strict_censoring_leaves_the_count_itself_out():
    data = {"n": [2, 3, 1], "kind": [0, 1, 2], "top": [np.nan, np.nan, 4]}
    spec = "n ~ dpois(r) & censored(kind == 1, interval = kind == 2, upper = top, strict = TRUE); r ~ dexp(1)"
    bound, law = problem(spec, data).bound, stats.poisson(2.5)
    expected = np.log(law.pmf(2) * law.sf(3) * (law.cdf(4) - law.cdf(1))) - 2.5
    assert log_density(bound, {"r": np.array([2.5])}) == pytest.approx(expected)
    assert_agrees(bound, gradient_tolerance=1e-3)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (" & weights(z)", "a weight must be 0 or more, but in rows"),
        (" & weights(0 * w)", "every weight is 0"),
        (" & weights(a)", "weights works on data"),
        (" & weights(w) & weights(w)", "has weights already"),
        (" & censored(interval = x > 0)", "go together"),
        (" & censored(upper = z)", "go together"),
        (" & censored(interval = x > 0, upper = z)", "no value lies between 'y' and its upper end in rows"),
        ("; show(a + b)", "needs a name"),
        ("; show(x)", "neither a parameter"),
    ],
)
def test_mistakes(end, message):
    with pytest.raises(InputError, match=message):
        problem(LINE + end + PRIORS, FEW)


def test_weights_cannot_be_calibrated():
    with pytest.raises(InputError, match="has weights"):
        require_simulable(problem(f"{LINE} & weights(w){PRIORS}", FEW))


def test_show_chooses_and_orders_the_precis_and_hides_nothing_else():
    shown = fit(f"show(s, `a:b` = a * b); show(b); {LINE}{PRIORS}", FEW, draws=200)
    assert list(estimates(shown).index) == ["s", "a:b", "b"]
    assert list(estimates(shown, pars=["a"]).index) == ["a"]
    assert estimates(shown)["mean"]["a:b"] == pytest.approx(np.mean(shown.draws()["a"] * shown.draws()["b"]))
    assert estimates(shown, pars=["a"])["ess_bulk"]["a"] > 100
