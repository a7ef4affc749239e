"""Gaussian processes, against the textbook formulas and against the literal program."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

import bcm
from bcm.analysis.prediction import kriging
from bcm.analysis.prediction.predict import link
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.tabulate import interval_table
from bcm.analysis.scoring.scores import log_likelihoods, observations
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.model.evaluation import batches
from bcm.model.evaluation.evaluate import Evaluator
from support import estimates, fit, problem

_RNG = np.random.default_rng(3)
N = 40
POINTS = _RNG.uniform(0, 3, (N, 2))
DATA = {"x": POINTS[:, 0], "y": POINTS[:, 1], "w": _RNG.normal(size=N)}
DATA["z"] = np.sin(2 * DATA["x"]) + np.cos(DATA["y"]) + 0.5 * DATA["w"] + 0.4 * _RNG.normal(size=N)
NEW = {"x": [0.5, 0.6, 3.4], "y": [1.0, 1.0, 2.0], "w": [0, 1, -1]}
PRIORS = "b ~ dnorm(0, 1)\nsigma ~ dlnorm(-1, 0.3)\netasq ~ dlnorm(0, 0.4)\nrhosq ~ dlnorm(0, 0.4)\n"
PROCESS = "z ~ dnorm(mu, sigma)\nmu <- k + b * w\nk ~ multi_normal(0, cov_GPL2(distance(x, y), etasq, rhosq, 0.01))\n"
SPEC = PROCESS + PRIORS


def textbook(fitted, new=NEW, rows=slice(None), every=2):
    """The mean and covariance of mu at new points, averaged over draws of the hyperparameters."""
    draws, points = fitted.fit.draws, np.column_stack([new["x"], new["y"]])
    both, means, covariances = np.vstack([POINTS[rows], points]), [], []
    for b, sigma, etasq, rhosq in zip(*(draws[n][::every] for n in ("b", "sigma", "etasq", "rhosq")), strict=True):
        joint, n = etasq * np.exp(-rhosq * cdist(both, both) ** 2) + 0.01 * np.eye(len(both)), len(both) - len(points)
        weights = np.linalg.solve(joint[:n, :n] + sigma**2 * np.eye(n), joint[:n, n:]).T
        means.append(weights @ (DATA["z"] - b * DATA["w"])[rows] + b * np.array(new["w"]))
        covariances.append(joint[n:, n:] - weights @ joint[:n, n:])
    return np.mean(means, axis=0), np.mean(covariances, axis=0) + np.cov(np.transpose(means))


def assert_matches(table, mean, covariance):
    sd = np.sqrt(np.diag(covariance))
    assert (np.abs(table["mean"] - mean) < 0.08 * sd).all()
    np.testing.assert_allclose(table["sd"], sd, rtol=0.06)


def terms(fitted):
    return np.concatenate(list(log_likelihoods(fitted.fit, observations(fitted.fit))))


@pytest.fixture(scope="module")
def quick():
    return fit(SPEC, DATA, method="laplace")


@pytest.fixture
def in_groups(monkeypatch):
    """As a large process is treated."""
    monkeypatch.setattr(batches, "_AFFORDABLE_OPERATIONS", 0)


def test_the_integrated_and_the_literal_program_agree(engine_or_slow):
    integrated, literal = (fit(SPEC, DATA, engine=engine_or_slow, literal=choice) for choice in (False, True))
    assert "vector[N] k" in literal.stan
    assert "vector[N] k" not in integrated.stan
    first, second = estimates(integrated), estimates(literal)
    error = first["sd"] * np.sqrt(1 / first["ess_bulk"] + 1 / second["ess_bulk"])
    assert (np.abs(first["mean"] - second["mean"]) < 4 * error).all()
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.1)
    for each in (integrated, literal):
        assert_matches(each.link(newdata=NEW), *textbook(integrated, every=2))


def test_new_points_are_drawn_jointly(quick):
    mean, covariance = textbook(quick)
    draws = quick.link(newdata=NEW, per_draw=True)["value"].to_numpy().reshape(3, -1)
    scales = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose((np.cov(draws) - covariance) / scales / scales[:, None], 0, atol=0.08)
    outcomes = quick.sim(newdata=NEW)
    assert_matches(outcomes, mean, covariance + np.mean(quick.fit.draws["sigma"] ** 2) * np.eye(3))


@pytest.mark.parametrize("most_joint", [1000, 1])
def test_contrasts_between_places_and_at_one_place(quick, monkeypatch, most_joint):
    monkeypatch.setattr(kriging, "MOST_JOINT_POINTS", most_joint)
    mean, covariance = textbook(quick, {"x": [0.5, 0.6], "y": [1, 1], "w": [0, 0]})
    table = quick.contrast("mu", {"y": [1], "w": [0]}, between={"x": [0.5, 0.6]})
    assert_matches(table, mean @ [1, -1], np.atleast_2d([1, -1] @ covariance @ [1, -1]))
    slope = quick.contrast("mu", {"x": [1, 2], "y": [1]}, between={"w": [1, 0]})
    np.testing.assert_allclose(slope["sd"], quick.fit.draws["b"].std(ddof=1))


def test_sharing_factorisations_among_like_draws_changes_nothing_that_matters(in_groups):
    fitted = fit(SPEC, DATA, method="laplace")
    grid = {"x": np.linspace(-0.5, 3.5, 2600), "y": np.linspace(0, 3, 2600), "w": np.zeros(2600)}
    table = fitted.link(newdata=grid)
    assert_matches(table[::130], *textbook(fitted, {name: values[::130] for name, values in grid.items()}, every=2))


def test_rows_with_a_missing_outcome_are_predicted_like_new_points():
    gaps = np.arange(N) < 4
    fitted = fit(SPEC, DATA | {"z": np.where(gaps, np.nan, DATA["z"])}, method="laplace")
    mean, covariance = textbook(fitted, {name: values[gaps] for name, values in DATA.items()}, ~gaps)
    assert_matches(fitted.link()[gaps], mean, covariance)
    imputed = estimates(fitted).loc[[f"z_impute[{row}]" for row in (1, 2, 3, 4)]]
    assert_matches(imputed, mean, covariance + np.mean(fitted.fit.draws["sigma"] ** 2) * np.eye(4))
    assert len(terms(fitted)) == N - 4
    assert_matches(fitted.link(newdata=NEW), *textbook(fitted, rows=~gaps))


MARGINAL = "z ~ multi_normal(b * w, cov_GPL2(distance(x, y), etasq, rhosq, 0.01 + sigma^2))\n" + PRIORS


@pytest.mark.parametrize("spec", [SPEC, MARGINAL])
def test_scores_are_leave_one_out_conditionals(spec):
    fitted = fit(spec, DATA, method="laplace", draws=200)
    b, sigma, etasq, rhosq = (fitted.fit.draws[name][7] for name in ("b", "sigma", "etasq", "rhosq"))
    covariance = etasq * np.exp(-rhosq * cdist(POINTS, POINTS) ** 2) + (0.01 + sigma**2) * np.eye(N)
    residual, logpdf = DATA["z"] - b * DATA["w"], stats.multivariate_normal.logpdf
    without = [logpdf(residual[kept], cov=covariance[kept][:, kept]) for kept in ~np.eye(N, dtype=bool)]
    np.testing.assert_allclose(terms(fitted)[:, 7], logpdf(residual, cov=covariance) - np.array(without), atol=1e-8)


def test_an_outcome_that_is_itself_the_process_is_conditioned_on(quick):
    fitted = fit(MARGINAL, DATA, method="laplace")
    mean, covariance = textbook(fitted)
    assert_matches(fitted.sim(newdata=NEW), mean, covariance + np.mean(fitted.fit.draws["sigma"] ** 2) * np.eye(3))
    np.testing.assert_allclose(fitted.sim()["mean"], fitted.link()["mean"], atol=0.1)
    scores = bcm.compare(fitted, quick)["score"]
    assert scores[0] == pytest.approx(scores[1], abs=0.5)


def test_a_saved_process_predicts_and_exports_the_same(quick, tmp_path):
    quick.save(tmp_path)
    reopened = bcm.load(tmp_path)
    pd.testing.assert_frame_equal(reopened.link(newdata=NEW), quick.link(newdata=NEW))
    assert reopened.to_arviz()["log_likelihood"]["z"].shape == (1, 4000, N)


def test_optimize_predicts_the_conditional_mean():
    fitted = fit(SPEC, DATA, method="optimize")
    with np.errstate(all="ignore"), pytest.warns(RuntimeWarning):
        mean, _ = textbook(fitted)
    np.testing.assert_allclose(fitted.link(newdata=NEW)["mean"], mean, atol=1e-8)


def test_repeated_sites():
    sites = np.repeat(np.arange(N), 3)
    data = {name: values[sites] for name, values in DATA.items()} | {"site": np.char.add("s", sites.astype(str))}
    data["z"] = data["z"] + np.resize([-0.7, 0, 0.7], 3 * N)
    spec = SPEC.replace("k +", "k[site] +").replace("k ~", "k[site] ~").replace("mu, sigma", "mu, sigma * sqrt(3)")
    fitted = fit(spec, data, method="laplace")
    assert_matches(fitted.link(newdata=NEW), *textbook(fitted))
    moved = {"x": np.full(N, 0.5), "y": DATA["y"], "w": DATA["w"]}
    mean, covariance = textbook(fitted, moved, every=10)
    assert_matches(fitted.link({"x": [0.5]}, average=True), mean.mean(), [[covariance.mean()]])
    named = NEW | {"site": ["s0", "far", "farther"]}
    with pytest.raises(InputError, match="no level 'far'"):
        fitted.link(newdata=named)
    table = fitted.link(newdata=named, new_levels="draw")
    assert table["mean"][0] == pytest.approx(fitted.fit.draws["k"][0].mean())
    assert_matches(table[1:], *textbook(fitted, {name: values[1:] for name, values in NEW.items()}))


def test_a_labelled_matrix_is_aligned_by_label(run, tmp_path):
    labels, order = [f"island {at}" for at in range(8)], [3, 1, 7, 0, 2, 6, 5, 4]
    distances = pd.DataFrame(cdist(POINTS[:8], POINTS[:8]), labels, labels)
    counts = [3, 9, 4, 20, 7, 1, 12, 5]
    pd.DataFrame({"island": labels, "tools": counts, "x": POINTS[:8, 0], "y": POINTS[:8, 1]}).to_csv("islands.csv")
    distances.iloc[order, order].to_csv("distances.csv")
    spec = """data("islands.csv", Dmat = "distances.csv")
    tools ~ dpois(exp(a + k[island]))
    vector[8]:k ~ multi_normal(0, SIGMA)
    matrix[8, 8]:SIGMA <- cov_GPL2(Dmat, etasq, rhosq, 0.01)
    a ~ dnorm(2, 0.5)
    c(etasq, rhosq) ~ dlnorm(0, 0.5)"""
    labelled = fit(spec)
    by_coordinates = fit(
        spec.replace("vector[8]:k", "k[island]").replace("matrix[8, 8]:", "").replace("(Dmat,", "(distance(x, y),")
    )
    first, second = estimates(labelled).sort_index(), estimates(by_coordinates).sort_index()
    assert (np.abs(first["mean"] - second["mean"]) < 0.15 * first["sd"]).all()
    assert any("non-centring" in line for line in labelled.fit.history)
    assert len(labelled.link({"island": ["island 3"]})) == 1
    with pytest.raises(InputError, match="known at the fitted points alone"):
        labelled.link({"island": ["another"]}, new_levels="draw")


@pytest.mark.parametrize(
    ("kernel", "nu", "reach", "rate"),
    [("GPL1", 0.5, 2, 2), ("matern32", 1.5, 0.7, 3**0.5 / 0.7), ("matern52", 2.5, 0.7, 5**0.5 / 0.7)],
)
def test_kernels_and_their_bases_are_materns(kernel, nu, reach, rate):
    spec = f"""K <- cov_{kernel}(distance(x, y), 2, r, 0.1)
    B <- gp_basis(x, y, k = 50, boundary = 2)
    z ~ dnorm(k + B %*% u, 1)
    k ~ multi_normal(0, K)
    u ~ dnorm(0, basis_sd_{kernel}(B, 2, r))
    r ~ dexp(1)"""
    bound = problem(spec, DATA).bound
    evaluate, model = Evaluator(bound, {"r": np.array([reach])}), bound.model
    r = np.maximum(rate * cdist(POINTS, POINTS), 1e-12)
    expected = 2 * 2 ** (1 - nu) / special.gamma(nu) * r**nu * special.kv(nu, r)
    np.testing.assert_allclose(evaluate(model.ref("K"))[..., 0], expected + 0.1 * np.eye(N), atol=1e-9)
    functions = bound.value(model.ref("B")) * evaluate(model.priors["u"].arguments[1])[:, 0]
    assert np.abs(functions @ functions.T - expected).mean() < 0.01


BASIS = "z ~ dnorm(mu, sigma)\nmu <- B %*% u + b * w\nu ~ dnorm(0, basis_sd_GPL2(B, etasq, rhosq))\n" + PRIORS


@pytest.mark.parametrize("coordinates", ["x, y", "x"])
def test_the_basis_approximates_the_exact_process(coordinates):
    exact = fit(SPEC.replace("x, y", coordinates).replace("0.01", "0"), DATA, method="laplace")
    approximate = fit(f"B <- gp_basis({coordinates}, k = 16, boundary = 2.5)\n{BASIS}", DATA, method="laplace")
    names = ["b", "sigma", "etasq", "rhosq"]
    np.testing.assert_allclose(estimates(approximate)["mean"][names], estimates(exact)["mean"][names], rtol=0.01)
    table, expected = approximate.link(newdata=NEW), exact.link(newdata=NEW)
    assert_matches(table, expected["mean"], np.diag(expected["sd"] ** 2))
    assert table["extrapolated"].tolist() == [False, False, True]
    assert not any("basis" in caution for caution in approximate.fit.cautions)
    with pytest.raises(InputError, match="outside this basis"):
        approximate.link({"x": [9]})


@pytest.mark.parametrize(
    ("settings", "cure"), [("k = 3, boundary = 2.5", "Raise k"), ("boundary = 1.05", "Raise boundary")]
)
def test_a_basis_that_is_too_small_is_pointed_out(settings, cure):
    fitted = fit(f"B <- gp_basis(x, {settings})\n{BASIS}", DATA, method="optimize")
    assert any(cure in caution for caution in fitted.fit.cautions)


def test_a_predictor_with_a_spatial_line_is_carried_with_its_uncertainty():
    spec = SPEC + "v ~ dnorm(m, s)\nm <- c * z\nc ~ dnorm(0, 3)\ns ~ dexp(1)"
    fitted = fit(spec, DATA | {"v": 2 * DATA["z"] + 0.01 * np.cos(np.arange(N))}, method="laplace")
    mean, covariance = textbook(fitted)
    covariance += np.mean(fitted.fit.draws["sigma"] ** 2) * np.eye(3)
    assert_matches(fitted.link(newdata=NEW, only="m"), 2 * mean, 4 * covariance)
    z, v = fitted.sim(newdata=NEW, per_draw=True)["value"].to_numpy().reshape(2, -1)
    np.testing.assert_allclose(v, 2 * z, atol=0.06)
    assert fitted.link({"x": [1], "y": [1], "z": [3]})["mean"].iloc[-1] == pytest.approx(6, abs=0.01)


def test_other_predictors_are_held_unless_they_are_carried():
    spec = "z ~ dnorm(m, s)\nm <- c * w\nw ~ dnorm(a * x, t)\nc(a, c) ~ dnorm(0, 1)\nc(s, t) ~ dexp(1)"
    fitted = fit(spec, DATA, method="laplace")
    d = fitted.fit.draws
    assert fitted.sim({"x": [9]}, only=["z", "w"])["w"][0] == pytest.approx(DATA["w"].mean())
    carried = interval_table(link(fitted.fit, Scenario({"x": [9]}, carry=["w"])), Interval()).to_frame()
    variance = np.var(9 * d["a"] * d["c"]) + np.mean((d["c"] * d["t"]) ** 2)
    assert_matches(carried, np.mean(9 * d["a"] * d["c"]), [[variance]])


@pytest.mark.parametrize(
    ("spec", "data", "message"),
    [
        (SPEC.replace("0.01", "0"), {n: v[[0, 1, 2, 1]] for n, v in DATA.items()}, "is 0 from row 2 to row 4"),
        (
            SPEC.replace("distance(x, y)", "D"),
            DATA | {"D": np.tri(N, k=-1)},
            "not the same from row 1 to row 2 as back",
        ),
        (SPEC.replace("distance(x, y)", "D"), DATA | {"D": np.ones((N, N))}, "not 0 from row 1 to itself"),
        (SPEC, {name: np.arange(200_000.0) for name in DATA}, "at most 2,000 points.*gp_basis"),
        (SPEC, DATA | {"x": np.where(np.arange(N) == 5, np.nan, DATA["x"])}, "'x' is missing in row 6"),
    ],
)
def test_bad_distances_are_refused(spec, data, message):
    with pytest.raises(InputError, match=message):
        problem(spec, data)


def test_two_points_in_one_place_work_with_the_nugget():
    assert not fit(SPEC, {name: values[[*range(N), 0]] for name, values in DATA.items()}, method="laplace").doubts


def test_a_process_written_non_centred_is_never_drawn_from_its_prior_at_new_points():
    spec = SPEC.replace("k ~ multi_normal(0, ", "u ~ dnorm(0, 1)\nk <- cholesky_decompose(").replace(
        "0.01))", "0.01)) %*% u"
    )
    fitted = fit(spec, DATA, method="laplace", draws=200)
    with pytest.raises(InputError, match="says nothing of new ones"):
        fitted.link(newdata=NEW)
