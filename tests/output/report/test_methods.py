"""What a reviewer reads: the methods, and tables and pictures that show only what has a meaning."""

import re

import numpy as np
import pandas as pd
import pytest

from bcm.analysis.summaries.intervals import Interval
from bcm.output.report.columns import columns_in_use
from bcm.output.report.methods import Methods
from pictures import picture, texts
from support import fit, problem

rng = np.random.default_rng(2)
DATA = pd.DataFrame({"id": np.repeat(np.arange(301, 313), 8), "x": rng.normal(size=96), "status": [1, 2, 2] * 32})
DATA["y"] = rng.normal(size=12).repeat(8) * (1 + DATA.x) + rng.normal(size=96)
LINE = "y ~ dnorm(a + b * x, s); c(a, b) ~ dnorm(0, 2); s ~ dcauchy(0, 1)"
POOLED = "y ~ dnorm(a[id], s); a[id] ~ dnorm(0, tau); c(s, tau) ~ dexp(1)"
SLOPES = """y ~ dnorm(a[id] + b[id] * x, s); c(a, b)[id] ~ multi_normal(c(a0, b0), Rho, tau)
c(a0, b0) ~ dnorm(0, 1); s ~ dexp(1); tau ~ dexp(1); Rho ~ dlkjcorr(2)"""


@pytest.mark.parametrize(
    ("spec", "options", "said", "unsaid"),
    [
        (LINE, {"sampler": "nuts", "draws": 500, "chains": 2}, "No-U-Turn.*1,000 draws from 2 chains", "block"),
        (POOLED, {}, r"pooled over id \(12 levels\).*block sampler", "Stan|NUTS|diverged"),
        (LINE, {"method": "laplace"}, r"Normal\(0, 2\) for a and b; Cauchy\(0, 1\), kept above 0, for s", "R-hat"),
        (LINE, {"method": "optimize"}, r"\(96 observations\).*posterior mode", "interval|draw"),
        (POOLED, {"method": "laplace"}, "Laplace.*pooled effects integrated out", "NUTS"),
    ],
)
def test_the_methods_tell_what_ran(spec, options, said, unsaid):
    fitted = fit(spec, DATA, **options)
    methods = Methods(fitted.fit, Interval(), "bcm 1", [])
    assert re.search(said, methods.paragraph) and not re.search(unsaid, methods.paragraph)
    cited = re.findall(r"[(;] ?([A-Z]\w+)[A-Za-z ,.]* (\d{4})", methods.paragraph)
    assert sorted(cited) == [re.match(r"(\w+).*?\((\d{4})\)", entry).groups() for entry in methods.references]
    if "rhat" in (table := fitted.precis()):
        assert f"R-hat was {table.rhat.max():.3f}" in methods.paragraph


@pytest.mark.parametrize(
    ("spec", "labels"),
    [
        (POOLED, ["id"]),
        ("k <- as.integer(factor(id)); y ~ dnorm(a[k], 1); a[k] ~ dnorm(0, 1)", ["id"]),
        ("y ~ dnorm(a * x, 1) & censored(right = 2 - status); a ~ dnorm(0, 1)", ["status"]),
        ("status ~ dcategorical(p); simplex[2]:p ~ ddirichlet(1)", ["status"]),
        ("y ~ dnorm(a[id] + b * id, 1); a[id] ~ dnorm(0, 1); b ~ dnorm(0, 1)", []),
    ],
)
def test_labels_have_no_mean(spec, labels):
    table = columns_in_use(problem(spec, DATA).bound, Interval()).to_frame().set_index("column")
    assert table.index[table["mean"].isna()].tolist() == labels
    assert table["mean"].dropna().to_dict() == pytest.approx(DATA[table.index].drop(columns=labels).mean().to_dict())


def test_a_correlation_has_its_own_axis_and_its_diagonal_no_trace():
    fitted = fit(SLOPES, DATA, draws=300)
    for axes in picture(fitted, "precis").figure.axes:
        is_correlation = {label.get_text().startswith("Rho") for label in axes.get_yticklabels()}
        assert is_correlation == {axes.get_xlabel() == "correlation"}
    for pars in ([], ["Rho"]):
        shown = " ".join(texts(picture(fitted, "trace", pars=pars).figure))
        assert "nan" not in shown and not re.search(r"Rho\[(\w+), ?\1\]", shown)


def test_a_known_error_has_no_effect_to_report():
    fitted = fit("y ~ dnorm(a + b * x, se); c(a, b) ~ dnorm(0, 1)", DATA.assign(se=DATA.status / 2), method="laplace")
    assert fitted.effect()["term"].tolist() == ["x"]
