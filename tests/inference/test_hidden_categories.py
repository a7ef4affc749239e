"""Fitting mixtures and chains: the references, switching labels, and what is saved."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import bcm
from support import estimates, fit

RNG = np.random.default_rng(5)
CLUSTERS = {"y": RNG.choice([-3.0, 3.0], 100) + RNG.normal(size=100)}
SPREADS = {"y": RNG.normal(0, RNG.choice([0.3, 4], 200))}
WEIGHTS = "; z[i] ~ dcategorical(p); simplex[2]:p ~ ddirichlet(3)"


@pytest.mark.parametrize("engine", ["embedded", pytest.param("cmdstan", marks=[pytest.mark.slow, pytest.mark.cmdstan])])
@pytest.mark.parametrize("name", ["two-clusters", "hidden-states"])
def test_the_references(name, engine, references):
    fitted = fit(references / "dynamic" / f"{name}.bcm", engine=engine, draws=500)
    table = estimates(fitted)
    assert not fitted.fit.doubts
    for element, (mean, sd) in json.loads((references / "dynamic" / f"{name}.json").read_text()).items():
        assert table["mean"][element] == pytest.approx(mean, abs=0.2 * sd)
        assert table["sd"][element] == pytest.approx(sd, rel=0.15)


@pytest.mark.parametrize(
    ("data", "mu", "cure", "method"),
    [
        (CLUSTERS, "mu[z]", "ordered[2]:mu", "sample"),
        (CLUSTERS, "mu[z]", "ordered[2]:mu", "laplace"),
        (SPREADS, "ordered[2]:mu", "positive_ordered[2]:s", "sample"),
    ],
)
def test_the_advice_on_switching_labels_cures_them(data, mu, cure, method):
    def fitted(first, second):
        spec = f"y ~ dnorm(mu[z], s[z]); {first} ~ dnorm(0, 5); {second} ~ dlnorm(0, 1)" + WEIGHTS
        return fit(spec, data, method=method, draws=500).fit

    advice = fitted(mu, "s[z]").cautions[0]
    assert "labels of 'z' can switch" in advice and re.search(r"writing (\S+)", advice)[1] == cure
    cured = fitted(cure, "s[z]") if cure.endswith("mu") else fitted("mu[z]", cure)
    assert not cured.doubts and not any("labels" in each for each in cured.cautions)


def test_the_evidence_counts_every_labelling():
    """Ordering the means keeps one of the 3! modes, and makes the prior 3! times as dense there."""
    y = {"y": np.repeat([-5, 0, 5], 30) + np.random.default_rng(1).normal(size=90)}
    spec = "y ~ dnorm(mu[z], 1); z[i] ~ dcategorical(p); simplex[3]:p ~ ddirichlet(3); {} ~ dnorm(0, 5)"
    fits = {mu: fit(spec.format(mu), y, method="laplace") for mu in ("mu[z]", "ordered[3]:mu")}
    assert bcm.bf(fits)["bf10"].item() == pytest.approx(1, abs=0.05)


def test_tied_values_do_not_collapse_a_category():
    y = np.random.default_rng(1).normal(np.repeat([54, 80], [100, 170]), 6).round()
    fitted = fit("y ~ dnorm(mu[z], s[z]); ordered[2]:mu ~ dnorm(70, 20); s[z] ~ dexp(0.1)" + WEIGHTS, {"y": y})
    assert not fitted.fit.doubts
    np.testing.assert_allclose(estimates(fitted)["mean"][["s[1]", "s[2]"]], [y[:100].std(), y[100:].std()], rtol=0.15)


def test_shuffled_series_of_unequal_lengths_give_the_same_fit():
    spec = """y ~ dnorm(mu[z], 1); z[i] ~ dmarkov(G, by = id, time = t); simplex[2]:G[z] ~ ddirichlet(1)
    ordered[2]:mu ~ dnorm(0, 5)"""
    table = pd.DataFrame({"id": np.repeat(["a", "b"], [70, 30]), "t": np.arange(100), "y": np.sort(CLUSTERS["y"])})
    order = np.random.default_rng(1).permutation(100)
    first, second = (fit(spec, each, method="optimize") for each in (table, table.iloc[order]))
    np.testing.assert_allclose(second.precis()["mean"], first.precis()["mean"], atol=1e-5)
    np.testing.assert_allclose(second.fit.values(["z"])[0], first.fit.values(["z"])[0][order], atol=1e-6)


def test_a_saved_fit_draws_the_same_categories(tmp_path):
    fitted = fit("y ~ dnorm(mu[z], 3); ordered[2]:mu ~ dnorm(0, 5)" + WEIGHTS, CLUSTERS, method="laplace", draws=200)
    fitted.save(tmp_path)
    assert bcm.load(tmp_path).link().equals(fitted.link())
    assert fitted.precis(pars=["z"])["parameter"][:3].tolist() == ["z[1,1]", "z[1,2]", "z[2,1]"]


def test_an_ordered_vector_with_a_prior_for_each_element_has_prior_draws():
    gaps = np.diff(bcm.prior("ordered[2]:mu ~ dnorm(c(0, 1), 1)").fit.draws["mu"], axis=0)
    # The gap is Normal(1, sqrt 2) above 0, whose mean is from scipy.stats.truncnorm.
    assert gaps.min() > 0 and gaps.mean() == pytest.approx(1.5779, abs=0.06)
