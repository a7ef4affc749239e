"""The model as written stands beside a rewritten program."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

LITERAL = Path("results/m/model.literal.stan")


@pytest.fixture
def regression(run):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    pd.DataFrame({"x": x, "y": x + rng.normal(size=2000)}).to_csv("d.csv", index=False)
    Path("m.bcm").write_text('data("d.csv"); y ~ dnorm(a + b * x, s); c(a, b) ~ dnorm(0, 1); s ~ dexp(1)')
    run("fit m.bcm --method laplace")


def test_it_is_what_literal_runs_and_leaves_when_that_is_fitted(run, regression):
    written = LITERAL.read_text()
    assert "y ~ normal(a + b * x, s);" in written
    assert "y ~ normal(a + b * x, s);" not in LITERAL.with_name("model.stan").read_text()
    run("fit m.bcm --method laplace --literal")
    assert LITERAL.with_name("model.stan").read_text() == written
    assert not LITERAL.exists()


def test_it_is_written_where_the_method_could_not_run_it(run):
    rng = np.random.default_rng(0)
    g = np.arange(60) % 10
    pd.DataFrame({"g": g + 1, "y": g + rng.normal(size=60)}).to_csv("d.csv", index=False)
    Path("m.bcm").write_text('data("d.csv"); y ~ dnorm(a[g], 1); a[g] ~ dnorm(4, tau); tau ~ dexp(1)')
    run("fit m.bcm --method laplace")
    assert "a ~ normal(4, tau);" in LITERAL.read_text()
