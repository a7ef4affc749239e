from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from support import printed

SPECS = {
    "low": "y ~ dnorm(mu, 1); mu <- a + 0 * x; a ~ dnorm(-4, 0.001)",
    "high": "y ~ dnorm(mu, 1); mu <- a + 0 * x; a ~ dnorm(4, 0.001)",
    "slope": "z <- standardize(x); y ~ dnorm(mu, 4); mu <- a + b * z; c(a, b) ~ dnorm(0, 1)",
    "groups": "y ~ dstudent(5, mu, 3.8); mu <- a[g]; a[g] ~ dnorm(0, 1)",
    "centred": "z <- center(x); y ~ dnorm(mu, 4); mu <- b * z; b ~ dnorm(0, 1)",
    "logged": "w <- log(x); y ~ dnorm(mu, 4); mu <- b * w; b ~ dnorm(0, 1)",
}


@pytest.fixture(autouse=True)
def models(run):
    rng = np.random.default_rng(2)
    y = np.where(np.arange(40) < 10, -4, 4) + rng.normal(size=40)
    pd.DataFrame({"y": y, "x": y + rng.uniform(8, 30, 40), "g": ["a"] * 18 + ["b"] * 22}).to_csv("d.csv", index=False)
    for name, spec in SPECS.items():
        Path(f"{name}.bcm").write_text(f'data("d.csv")\nmethod(laplace)\n{spec}\n')


def test_the_interval_is_that_of_the_mixture(run):
    table = printed(run("compare low high --weights stacking --format csv")).set_index("model")
    assert table.weight.to_dict() == pytest.approx({"low": 0.25, "high": 0.75}, abs=1e-4)
    assert set(table.weighting) == {"stacking"}
    assert "by stacking weights from PSIS deviance: low 0.25, high 0.75" in run("sim low high --at x=1").stdout
    mixed = printed(run("sim low high --at x=1 --format csv")).iloc[0]

    def quantile(share):
        return optimize.brentq(lambda y: 0.25 * stats.norm.cdf(y, -4) + 0.75 * stats.norm.cdf(y, 4) - share, -9, 9)

    expected = [2, np.sqrt(13), quantile(0.055), quantile(0.945)]
    assert mixed[["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(expected, abs=0.12)
    assert printed(run("link low high --at x=1 --weights akaike --format csv"))["mean"][0] == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("rows", ["--at x=20,10", "", "--newdata d.csv"])
def test_models_with_other_predictors_are_mixed_at_the_same_rows(run, rows):
    weight = printed(run("compare slope groups --format csv")).set_index("model").weight
    assert weight.min() > 0.02
    mixed = printed(run(f"link slope groups {rows} --weights akaike --format csv"))
    inputs = mixed[["x", "g"]] if rows else pd.read_csv("d.csv")
    assert len(mixed) == (4 if "--at" in rows else 40)
    inputs.to_csv("rows.csv", index=False)
    alone = {name: printed(run(f"link {name} --newdata rows.csv --format csv"))["mean"] for name in weight.index}
    np.testing.assert_allclose(mixed["mean"], sum(weight[name] * alone[name] for name in alone), atol=0.04)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("link slope centred --at z=1", "would not be set alike"),
        ("link slope logged --at z=1", "would not be set alike"),
        ("link slope logged --at z=1 --average", "uses x, but not as 'z'"),
        ("link slope logged groups --at g=a", "would not be set alike"),
        ("link slope groups --at nothing=1", "not a predictor"),
        ("link slope --weights stacking", "there is one"),
        ("sim slope groups --prior", "goes with one MODEL"),
    ],
)
def test_rows_that_would_differ_between_the_models_are_refused(run, line, message):
    assert message in run(line, status=2).stderr
