"""What `bf` writes, what it refuses, and when it says not to trust it."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bcm.analysis.bayes_factor.hypotheses import BayesFactor, Hypothesis
from bcm.analysis.bayes_factor.tabulating import ratio_text
from bcm.inference.evidence.integrand import Evidence
from bcm.numerics.weights import tail_index
from support import printed

TABLE = "y,x,g,k\n1.2,0.1,a,1\n0.4,0.5,b,0\n2.2,0.9,a,3\n1.7,1.4,b,1\n0.9,1.1,a,2\n"
LINE = "y ~ dnorm(mu, s)\nmu <- a[g] + b * x\na[g] ~ dnorm(0, 1)\nb ~ dnorm(0, 1) & T[-2, ]\ns ~ dexp(1)\n"


@pytest.fixture
def bf(run):
    def invoke(options, *specs, status=0, table=TABLE):
        Path("d.csv").write_text(table)
        for at, spec in enumerate(specs or [LINE]):
            Path(f"m{at}.bcm").write_text(spec)
        return run(f"bf {' '.join(f'm{at}.bcm' for at in range(len(specs) or 1))} --data d.csv {options}", status)

    return invoke


def test_table_and_files(bf):
    done = bf("--null b=0 --format csv")
    table = printed(done)
    assert list(table.columns[:7]) == [
        "bf10",
        "bf01",
        "log_bf10",
        "log_error",
        "method",
        "log_evidence1",
        "log_evidence0",
    ]
    assert table.log_bf10[0] == pytest.approx(table.log_evidence1[0] - table.log_evidence0[0])
    assert Path("results/m0/bf.csv").read_text() == done.stdout == bf("--null b=0 --format csv").stdout
    assert "H0: b = 0" in Path("results/m0/bf.md").read_text()
    assert bf("--null b=0 --format csv --seed 2").stdout != done.stdout


def test_factor_too_large_for_a_float(bf):
    spec, table = "y ~ dnorm(m, 1)\nm ~ dnorm(0, 1)", "y\n63\n"
    truth = (stats.norm.logpdf(63, 0, math.sqrt(2)) - stats.norm.logpdf(63)) / math.log(10)
    assert (int(truth), round(10 ** (truth % 1), 1)) == (430, 6.0)
    header, row, *_ = bf("--null m=0", spec, table=table).stdout.splitlines()
    shown = dict(zip(header.split(), row.split(), strict=False))
    assert shown["bf10"].endswith("e+430") and shown["bf01"].endswith("e-431")
    assert float(shown["bf10"][:4]) == pytest.approx(10 ** (truth % 1), rel=0.02)


@pytest.mark.parametrize(
    ("ratio", "text"),
    [(6.0806, "6.08"), (13.787, "13.8"), (358.7, "359"), (9999.2, "9999"), (0.00279, "0.00279"), (9.999e7, "1.00e+08")],
)
def test_ratio_text(ratio, text):
    assert ratio_text(math.log(ratio)) == text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "nothing to set this model against"),
        ("--null b=-3", "outside the support of b, which is never below -2"),
        ("--null s=-1", "outside the support of s"),
        ("--null s=0", "outside the support: 'sigma' must be above 0"),
        ("--null s=a[a]", "narrower range on the right"),
        ("--null b=Inf", "not a finite number"),
        ("--null b='\"x\"'", "not a finite number"),
        ("--null bb=0", "did you mean 'b'"),
        ("--null a[3]=0", "no level of g called '3'"),
        ("--null a=c(1,2,3)", "different lengths"),
        ("--null b=0 --null b=1", "no values of the parameters can satisfy"),
        ("--null b=b", "fixes no parameter"),
        ("--null x=0", "holds no parameter"),
        ("--null b*s=0", "computed from b and s"),
        ("--null b", "not a comparison"),
        ("--null b!=0", "not a comparison"),
        ("--null b=", "expected a name"),
        ("--null ''", "is empty"),
        ("--null 'b=0 | b=1'", "one of several alternatives"),
        ("--restrict s<0", "no probability"),
        ("--restrict 1<b<0", "no probability"),
        ("--restrict a[a]<a[b]<a[a]", "no probability"),
        ("--restrict b^2<0", "no probability"),
        ("--null b=0 --vary width=1,2", "cannot set 'width'"),
    ],
)
def test_refused_hypotheses(bf, options, message):
    assert message in bf(f"{options} --method optimize", status=2).stderr


@pytest.mark.parametrize(
    ("spec", "null", "message"),
    [
        ("y ~ dnorm(m, 1)\nm ~ dflat()", "m=0", "'m' is improper"),
        ("y ~ dnorm(m, s)\nm ~ dnorm(0, 1)\ns ~ dflat()", "m=0", "'s' is improper"),
        ("y ~ dnorm(m, 1)\nm ~ custom(-m^2)", "m=0", "not known to integrate to 1"),
        ("k ~ dbinom(3, p)\np ~ dbeta(1, 1)", "p=0", "makes the data impossible"),
        ("k ~ dbinom(3, p)\np ~ dbeta(1, 1)", "p=1.5", "never above 1"),
        ("r <- k + 1\nr ~ dcategorical(p)\np ~ ddirichlet(c(2, 2, 2, 2))", "p[1]=0.5", "cannot be fixed in part"),
        ("r <- k + 1\nr ~ dcategorical(p)\np ~ ddirichlet(c(2, 2, 2, 2))", "p=0.3", "no values of the parameters"),
    ],
)
def test_refused_models(bf, spec, null, message):
    assert message in bf(f"--null {null} --method optimize", spec, status=2).stderr


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("z <- log(y)\nz ~ dnorm(m, 1)", "which is 1.2 in row 1"),
        ("filter(x > 0.2)\ny ~ dnorm(m, 1)", "5 rows of y, but m1 scores 4"),
        ("y ~ dnorm(m + x, 1)\nx ~ dnorm(m, 1)", "m0 observes y, but m1 observes y and x"),
        ("y ~ dnorm(m, 1) & censored(right = x > 1)", "as censored"),
    ],
)
def test_other_observations_are_refused(bf, other, message):
    assert message in bf("--method optimize", LINE, f"{other}\nm ~ dnorm(0, 1)", status=2).stderr


def test_two_models_take_no_null(bf):
    assert "go with one model" in bf("--null b=0", LINE, LINE, status=2).stderr


def test_constant_of_one_of_two_models_can_vary(bf):
    specs = "y ~ dnorm(m, 1)\nm ~ dnorm(0, w)\nw <- 1", "y ~ custom(normal_lpdf(y | m, 1))\nm ~ dnorm(0, 3)"
    y = [1.2, 0.4, 2.2, 1.7, 0.9]
    truths = [stats.multivariate_normal.logpdf(y, cov=np.eye(5) + w**2) for w in (0.2, 3)]
    table = printed(bf("--vary w=0.2,3 --format csv", *specs))
    assert table.log_bf10.tolist() == pytest.approx([truths[0] - truths[1], 0], abs=0.015)
    assert Path("results/bf-vary.csv").exists()


@pytest.mark.parametrize("line", ["y ~ dnorm(m, s + x)", "k ~ dpois(exp(m) + s * x)", "y ~ dnorm(m + log(s + x), 1)"])
def test_prior_mass_at_which_the_likelihood_is_undefined_is_refused_with_a_cure(bf, line):
    spec = f"{line}\nm ~ dnorm(0, 1)\ns ~ dnorm(0, 1)"
    assert "dnorm(0, 1) & T[0, ]" in bf("--null m=0", spec, status=2).stderr
    bf("--null m=0", f"{spec} & T[0, ]")
    assert "warning" not in bf("--null b=0").stderr


def test_rarely_met_restriction_that_must_be_counted_is_not_trusted(bf):
    done = bf("--restrict m^3<0 --format csv", "y ~ dnorm(m, 0.001)\nm ~ dnorm(0, 1)", status=3)
    assert "only an upper limit" in done.stderr
    assert "above 0.02" in printed(done).warning[0]


def test_modes_without_end_are_not_trusted(bf):
    assert (
        "may have missed others"
        in bf("--null m=0 --method optimize", "y ~ dnorm(2 * sin(m), 1)\nm ~ dnorm(0, 300)", status=3).stderr
    )


@pytest.mark.parametrize(("error", "is_doubted"), [(0.014, False), (0.0145, True), (math.nan, True)])
def test_errors_add_up_to_the_limit(error, is_doubted):
    each = Hypothesis("", Evidence(0.0, error, ""))
    assert bool(BayesFactor(each, each).doubts) == is_doubted


@pytest.mark.parametrize("index", [0.2, 0.7])
def test_tail_index_of_pareto_weights(index):
    log_weights = index * np.random.default_rng(1).exponential(size=20_000)
    assert tail_index(log_weights) == pytest.approx(index, rel=0.25)
