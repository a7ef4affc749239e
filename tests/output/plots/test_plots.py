"""The pictures of parameters, checks and scores, and the command that writes them."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bcm
from pictures import assert_tidy, marks, picture, points, texts
from support import fit

rng = np.random.default_rng(5)
DATA = pd.DataFrame({"x": np.linspace(0, 4, 60), "n": rng.poisson(3, 60), "who": [f"p{row}" for row in range(1, 61)]})
DATA["y"] = 1 + DATA.x + rng.normal(size=60) + 7 * (DATA.who == "p58")
LINE = "y ~ dnorm(a + b * x, s); c(a, b) ~ dnorm(0, 10); s ~ dexp(1)"


@pytest.fixture(scope="module")
def line():
    return fit(LINE, DATA, draws=500)


@pytest.fixture(scope="module")
def flat():
    return fit("y ~ dnorm(a, s); a ~ dnorm(0, 10); s ~ dexp(1)", DATA, method="laplace")


def test_the_forest_holds_each_models_precis(line, flat):
    figure = picture({"line": line, "flat": flat}, "precis").figure
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b", "s"]
    for fitted, drawn, (means, _) in zip((line, flat), marks(axes, "interval"), points(axes, "mean"), strict=True):
        table, ends = fitted.precis(), [ends[:, 0] for ends in drawn.get_segments() if len(ends)]
        assert means[~np.isnan(means)] == pytest.approx(table["mean"])
        assert np.array(ends) == pytest.approx(table[["lower", "upper"]].to_numpy())
    assert_tidy(figure)


def test_the_trace_keeps_chains_apart_and_ranks_show_a_stray_one(line):
    draws = line.fit.draws | {"a": line.fit.draws["a"] + 100 * (np.arange(2000) >= 1500)}
    stray = bcm.Fitted(replace(line.fit, draws=draws, doubts=("the chains disagree",)))
    figure = picture(stray, "trace", pars=["a"]).figure
    trace, ranks = figure.axes
    assert np.array([y for _, y in points(trace, "chain")]) == pytest.approx(draws["a"].reshape(4, 500))
    assert ranks.patches[3].get_data().values.tolist() == [0] * 15 + [100] * 5
    assert "Not to be trusted: the chains disagree." in texts(figure)
    assert_tidy(figure)


def test_pairs_show_the_correlation(line):
    figure = picture(line, "pairs", pars=["a", "b"]).figure
    shown = float(figure.axes[1].texts[0].get_text().replace("−", "-"))
    assert shown == pytest.approx(-DATA.x.mean() / np.sqrt(np.mean(DATA.x**2)), abs=0.03)
    assert (figure.axes[2].get_xlabel(), figure.axes[2].get_ylabel()) == ("a", "b")
    assert_tidy(figure)


def test_a_model_without_predictors_shows_its_posterior_even_at_a_bound():
    drawn = picture(fit("W <- 4; W ~ dbinom(4, p); p ~ dunif(0, 1)", method="grid", draws=40_000))
    x, y = points(drawn.figure.axes[0], "density")[0]
    assert (drawn.kind, y) == ("pairs", pytest.approx(stats.beta(5, 1).pdf(x), abs=0.4))


def test_the_check_of_a_continuous_outcome_marks_the_outlier(line):
    figure = picture(line, "check", lines=12).figure
    curves, rows, _ = figure.axes
    x, y = points(curves, "observed")[0]
    assert len(marks(curves, "simulated")[0].get_segments()) == 12
    assert np.trapezoid(x * y, x) == pytest.approx(DATA.y.mean(), abs=0.15)
    (_, inside), (_, outside) = points(rows, "observed")
    assert DATA.y[57] in outside and sorted([*inside, *outside]) == sorted(DATA.y)
    assert_tidy(figure)


def test_the_check_of_counts_compares_frequencies():
    axes, _ = picture(fit("n ~ dpois(m); m ~ dgamma(1, 0.1)", DATA, method="grid"), "check").figure.axes
    counts, roots = points(axes, "simulated")[0]
    predictive = stats.nbinom(1 + DATA.n.sum(), 60.1 / 61.1)
    assert [bar.get_y() for bar in axes.patches] == pytest.approx(roots)
    assert [bar.get_height() ** 2 for bar in axes.patches] == pytest.approx([(DATA.n == n).sum() for n in counts])
    assert roots[:-1] ** 2 == pytest.approx(60 * predictive.pmf(counts[:-1]), abs=0.45)


@pytest.mark.filterwarnings("ignore:.*Pareto k")
def test_several_models_are_compared_by_default(line, flat):
    drawn, table = picture({"flat": flat, "line": line}), bcm.compare(flat=flat, line=line)
    axes, weights = drawn.figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["line", "flat"]
    assert points(axes, "score")[0][0] == pytest.approx(table.score)
    assert np.ptp(marks(axes, "delta_se")[0].get_segments()[0][:, 0]) == pytest.approx(2 * table.delta_se[1])
    assert [bar.get_width() for bar in weights.patches] == pytest.approx(table.weight)
    assert_tidy(drawn.figure)


def test_pareto_names_the_outlier(line):
    for label, name in ((None, "row 58"), ("who", "p58")):
        figure = picture(line, "pareto", label=label).figure
        assert marks(figure.axes[0], "label")[0].get_text() == name
        assert_tidy(figure)


@pytest.mark.parametrize("truncation", ["", "& T[0, ]"])
def test_the_savage_dickey_points_are_the_exact_densities(truncation):
    fitted = fit(f"y ~ dnorm(m, 1); m ~ dnorm(0, 1) {truncation}", {"y": [0.2, 0.9, 0.4]}, method="laplace")
    figure = picture(fitted, null="m=0").figure
    posterior = stats.norm(1.5 / 4, 0.5)
    heights = stats.norm.pdf(0) * (2 if truncation else 1), posterior.pdf(0) / (posterior.sf(0) if truncation else 1)
    for name, height in zip(("prior", "posterior"), heights, strict=True):
        assert points(figure.axes[0], f"{name} at null")[0].ravel() == pytest.approx([0, height], rel=0.02)
    assert (points(figure.axes[0], "prior")[0][0].min() >= 0) == bool(truncation)
    assert_tidy(figure)


@pytest.fixture
def folder(run):
    DATA.to_csv("d.csv", index=False)
    Path("m.bcm").write_text(f'# From $1 to $2 <b>\ndata("d.csv"); method(laplace); {LINE}')


def test_the_command_writes_each_format_and_leaves_matplotlib_as_it_was(run, folder):
    with mpl.rc_context({"text.usetex": True, "font.size": 40}):
        before = dict(mpl.rcParams)
        assert run("plot m.bcm").stdout.strip() == str(Path("results/m/plot-sim.png"))
        assert dict(mpl.rcParams) == before
    assert Path("results/m/plot-sim.png").read_bytes().startswith(b"\x89PNG")
    assert run("plot m.bcm --prior").stdout.strip() == str(Path("results/m/plot-sim-prior.png"))
    run("plot m --kind precis -o p.pdf")
    run("plot m --kind precis -o p.SVG")
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")
    assert "From $1 to $2 <b>" in ElementTree.parse("p.SVG").getroot().itertext()
    run("fit m.bcm --seed 2")
    assert not list(Path("results/m").glob("*.png"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kind trace --x x", "--x does not apply to --kind trace"),
        ("--kind compare --prob 0.5", "--prob does not apply"),
        ("--kind pareto --prior", "--prior does not apply"),
        ("--kind precis --lines 0", "--lines does not apply"),
        ("--kind contrast", "needs --expression"),
        ("--kind bf", "needs either --null or --restrict"),
        ("m.bcm --kind check", "draws one model"),
        ("--lines -1", "--lines takes"),
        ("-o p.jpg", "ends in .png, .svg or .pdf"),
    ],
)
def test_a_wrong_option_is_refused_before_any_fit(run, folder, options, message):
    assert message in run(f"plot m.bcm {options}", status=2).stderr
    assert not Path("results").exists()
