import json

import numpy as np
import pandas as pd
import pytest

import bcm

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
RNG = np.random.default_rng(5)
X = RNG.normal(size=60)
DATA = pd.DataFrame({"x": X, "y": 1e6 + X + RNG.normal(size=60), "w": RNG.integers(1, 4, 60), "id": np.arange(60) + 1})
PRIORS = "; a ~ dnorm(1e6, 100); b ~ dnorm(0, 100)"


def figures(fit):
    return fit.r2().set_index("quantity")


@pytest.mark.parametrize("name", ["sleep-slopes", "schools-meta", "cars-truncated", "lake-autoregressive"])
def test_bayesian_r2_is_that_of_brms(references, name):
    found = figures(bcm.fit(references / f"formulas/{name}.bcm", draws=300)).loc["bayes_R2"]
    wanted = json.loads((references / f"formulas/{name}.json").read_text())["r2"]
    assert found["mean"] == pytest.approx(wanted, abs=0.15 * found["sd"])


@pytest.mark.parametrize(
    "line",
    ["y ~ dnorm(a + b * x, 1)", "y ~ dnorm(a + b * x + u[id], 0.6); u[id] ~ dnorm(0, 0.8)"],
    ids=["plain", "with an effect of each row"],
)
def test_loo_r2_is_that_of_the_exact_left_out_residuals(line):
    design = np.c_[np.ones(60), X]
    hat = design @ np.linalg.pinv(design)
    errors = (DATA["y"] - hat @ DATA["y"]).to_numpy() / (1 - np.diag(hat))
    weights = np.random.default_rng(0).dirichlet(np.ones(60), 20000)
    seen = DATA["y"].to_numpy() - 1e6
    wanted = 1 - (weights @ errors**2 - (weights @ errors) ** 2) / (weights @ seen**2 - (weights @ seen) ** 2)
    found = figures(bcm.fit(line + PRIORS, DATA, draws=500)).loc["loo_R2"]
    assert (found["mean"], found["sd"]) == pytest.approx((wanted.mean(), wanted.std()), abs=0.01)


def test_weights_count_as_repeated_rows_and_missing_outcomes_not_at_all():
    data = DATA.assign(y=DATA["y"].mask(DATA["id"] % 7 == 0) - 1e6)
    fit = bcm.fit("y | weights(w) ~ x", data.dropna(), method="laplace")
    long, draws = data.dropna().loc[lambda d: d.index.repeat(d["w"])], fit.draws()
    expected = np.outer(draws["b_x"], long["x"])
    explained, residual = expected.var(axis=1), (expected - long["y"].to_numpy()).var(axis=1)
    assert figures(fit)["mean"].to_dict() == pytest.approx({"bayes_R2": np.mean(explained / (explained + residual))})
    whole, gappy = (bcm.fit("y ~ dnorm(b * x, 1); b ~ dnorm(0, 9)", each, draws=500) for each in (data.dropna(), data))
    assert list(figures(gappy)["mean"]) == pytest.approx(list(figures(whole)["mean"]), abs=0.015)


def test_outcomes_without_residuals_are_refused():
    data = {"t": np.exp(X), "gone": 1 * (X > 1), "x": RNG.normal(size=60), "pick": list("abc") * 20}
    for formula, family, words in [
        ("t | cens(gone) ~ x", "lognormal", "censored"),
        ("pick ~ x", "categorical", "order"),
    ]:
        with pytest.raises(bcm.InputError, match=words):
            bcm.fit(formula, data, family=family, method="laplace").r2()


def test_the_command_writes_its_table(run):
    DATA.to_csv("d.csv", index=False)
    assert "loo_R2" in run("r2 'y ~ x' --data d.csv --median --method laplace -o r2.csv").stdout
    assert list(pd.read_csv("r2.csv"))[:7] == ["outcome", "quantity", "mean", "sd", "lower", "upper", "median"]
