"""Cross-validation and exact refits. With known scales a model is one multivariate normal, which gives the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bcm.analysis.scoring.folds import deal
from bcm.analysis.scoring.stacking import stacking_weights
from bcm.model.binding.held_out import split
from support import printed, problem

RUGGED = "ch08-rugged-slope ch08-rugged-index ch08-rugged-restricted"
LINE = "y ~ dnorm(a + b * x, 1); a ~ dnorm(0, 2); b ~ dnorm(0, 2)"
COUNT = 24


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    x = rng.normal(size=COUNT)
    columns = {
        "x": x,
        "y": 0.5 * x + rng.normal(size=COUNT),
        "g": np.repeat(list("abcd"), 6),
        "m": x + rng.normal(size=COUNT),
    }
    return pd.DataFrame(columns).assign(u=np.repeat([-1.0, 0, 0.5, 2], 6), keep=np.arange(COUNT) % 4)


@pytest.fixture
def compare(run):
    def table(spec, data, options, status=0):
        data.to_csv("d.csv", index=False)
        Path("m.bcm").write_text(f'data("d.csv")\n{spec}\n')
        result = run(f"compare m.bcm --workers 1 --format csv {options}", status)
        return printed(result) if status == 0 else result

    return table


def exact_scores(y, folds, covariance, mean=0.0):
    """`covariance` takes the training rows, from which it may learn."""
    scores, y = np.empty(len(y)), np.asarray(y - mean)
    for fold in np.unique(folds):
        out = np.asarray(folds == fold)
        joint = covariance(~out)
        gain = np.linalg.solve(joint[~out][:, ~out], joint[~out][:, out]).T
        variance = np.diag(joint[out][:, out] - gain @ joint[~out][:, out])
        scores[out] = -2 * stats.norm.logpdf(y[out], gain @ y[~out], np.sqrt(variance))
    return scores


def line(x, sd=2.0):
    return sd**2 * (1 + np.outer(x, x)) + np.eye(len(x))


def test_twenty_folds_agree_with_psis_on_the_rugged_models(run, example_data):
    example_data("rugged")
    psis = printed(run(f"compare {RUGGED} --format csv")).set_index("model")
    folded = printed(run(f"compare {RUGGED} --criterion kfold --folds 20 --workers 1 --format csv")).set_index("model")
    assert (folded.score - psis.score).abs().max() < 4
    assert set(folded.criterion) == {"20-fold cross-validation deviance"} and "max_k" not in folded


@pytest.mark.parametrize("method", ["laplace", "sample"])
def test_exact_refits_match_the_closed_form(compare, data, method):
    data.loc[4, ["x", "y"]] = 12.0, 4.0
    options = f"--method {method} --draws {40000 if method == 'laplace' else 10000}"
    assert compare(LINE, data, options).n_bad_k[0] == 1
    rows = compare(LINE, data, f"{options} --refit --pointwise")
    assert rows.row[rows.refitted].tolist() == [5]
    exact = exact_scores(data.y, np.arange(COUNT), lambda _: line(data.x))
    np.testing.assert_allclose(rows.score, exact, atol=0.05)
    total = compare(LINE, data, f"{options} --refit")
    assert (total.n_bad_k[0], total.n_refit[0], total.score[0]) == (0, 1, pytest.approx(rows.score.sum()))


def test_predictors_are_learnt_in_each_fold_and_the_outcome_keeps_its_scale(compare, data):
    data["x"], data["y"] = data.x + 3 * data.u, 5 * data.y + 9 * data.u
    spec = "y <- standardize(y); z <- standardize(x); y ~ dnorm(a + b * z, 1); c(a, b) ~ dnorm(0, 0.3)"
    rows = compare(spec, data, "--criterion kfold --by g --pointwise --method laplace --draws 40000")
    y = (data.y - data.y.mean()) / data.y.std()
    exact = exact_scores(y, data.g, lambda train: line((data.x - data.x[train].mean()) / data.x[train].std(), 0.3))
    np.testing.assert_allclose(rows.score, exact, atol=0.03)
    leaky = exact_scores(y, data.g, lambda _: line((data.x - data.x.mean()) / data.x.std(), 0.3))
    assert np.abs(leaky - exact).max() > 0.3


def test_knots_come_from_the_training_rows(data):
    spec = "B <- bspline(center(x), knots = 4); y ~ dnorm(B %*% w, 1); w ~ dnorm(0, 1)"
    whole, held = problem(spec, data), (data.x > 0.5).to_numpy()
    bounds = split(whole, whole.model.likelihoods, held, True).training.bound, problem(spec, data[~held]).bound
    np.testing.assert_allclose(*(bound.value(bound.model.ref("B")) for bound in bounds), atol=1e-12)


def distances(x):
    return np.subtract.outer(np.asarray(x), np.asarray(x))


CASES = {
    "unseen levels with a predictor of their own": (
        "y ~ dnorm(a[g], 1); a[g] ~ dnorm(b * u, 0.7); b ~ dnorm(0, 1)",
        "--by g --method laplace",
        lambda d: 0.49 * (distances(d.u) == 0) + np.outer(d.u, d.u) + np.eye(len(d)),
    ),
    "row numbers after a filter": (
        "filter(keep > 0); t <- row_number() / 6; y ~ dnorm(a + b * t, 1); c(a, b) ~ dnorm(0, 2)",
        "--folds 3 --method laplace",
        lambda d: line(np.arange(1, len(d) + 1) / 6),
    ),
    "an effect for each row": (
        "i <- row_number(); y ~ dnorm(a + b * x + e[i], 1); e[i] ~ dnorm(0, 0.8); c(a, b) ~ dnorm(0, 2)",
        "--folds 3 --method laplace",
        lambda d: line(d.x) + 0.64 * np.eye(len(d)),
    ),
    "levels that are alone among the held-out rows": (
        "y ~ dnorm(a[g], 1); a[g] ~ dnorm(0, 2)",
        "--folds 8 --method laplace",
        lambda d: 4 * (distances(d.u) == 0) + np.eye(len(d)),
    ),
    "a level for each row": (
        "y ~ dnorm(a + e[x], 1); e[x] ~ dnorm(0, 3); a ~ dnorm(0, 2)",
        "--folds 3 --method laplace",
        lambda d: 4 + 10 * np.eye(len(d)),
    ),
    "a mean over all the rows' linear models": (
        "mu <- b * x; y ~ dnorm(a + mu - mean(mu), 1); c(a, b) ~ dnorm(0, 2)",
        "--by g --method laplace",
        lambda d: line(d.x - d.x.mean()),
    ),
    "a process over the rows": (
        "D <- distance(x); y ~ dnorm(a + k, 1); a ~ dnorm(0, 1); k ~ multi_normal(0, cov_GPL2(D, 1, 0.5, 0.01))",
        "--folds 3 --method laplace",
        lambda d: np.exp(-0.5 * distances(d.x) ** 2) + 1 + 1.01 * np.eye(len(d)),
    ),
    "a process over levels": (
        "D <- distance(u); y ~ dnorm(a + k[g], 1); a ~ dnorm(0, 1); k[g] ~ multi_normal(0, cov_GPL2(D, 1, 0.5, 0.01))",
        "--by g --method laplace",
        lambda d: np.exp(-0.5 * distances(d.u) ** 2) + 1 + 0.01 * (distances(d.u) == 0) + np.eye(len(d)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_held_out_rows_are_predicted_as_the_joint_normal_says(compare, data, case):
    spec, options, covariance = CASES[case]
    rows = compare(spec, data, f"--criterion kfold --pointwise --draws 40000 {options}")
    used = data.iloc[rows.row - 1]
    assert len(used) == (18 if "filter" in spec else COUNT)
    np.testing.assert_allclose(rows.score, exact_scores(used.y, rows.fold, lambda _: covariance(used)), atol=0.06)


def test_a_held_out_row_keeps_what_another_line_says_of_its_unknown(compare, data):
    spec = "i <- row_number(); t[i] ~ dnorm(0, 1); m ~ dnorm(t[i], 1); y ~ dnorm(a + t[i], 1); a ~ dnorm(0, 2)"
    rows = compare(spec, data, "--criterion kfold --folds 3 --pointwise --outcome y --method laplace --draws 40000")
    exact = exact_scores(data.y, rows.fold, lambda _: 4 + 1.5 * np.eye(COUNT), mean=data.m / 2)
    np.testing.assert_allclose(rows.score, exact, atol=0.06)


def test_conditional_scores_are_not_taken_from_the_cache_of_the_others(compare, data):
    spec = "i <- row_number(); y ~ dnorm(a + e[i], 1); e[i] ~ dnorm(0, 2); a ~ dnorm(0, 2)"
    usual, conditional = (
        compare(spec, data, f"--criterion waic --method laplace {flag}") for flag in ("", "--conditional")
    )
    exact = exact_scores(data.y, np.arange(COUNT), lambda _: 4 + 5 * np.eye(COUNT)).sum()
    assert usual.score[0] == pytest.approx(exact, abs=0.3) and abs(conditional.score[0] - exact) > 3
    assert conditional.criterion[0] == "conditional WAIC deviance"


def test_missing_outcomes_are_not_dealt_into_folds(compare, data):
    data.loc[[2, 9], "y"] = np.nan
    rows = compare(LINE, data, "--criterion kfold --folds 3 --pointwise --method laplace --draws 40000")
    seen = data.dropna()
    np.testing.assert_allclose(rows.score, exact_scores(seen.y, rows.fold, lambda _: line(seen.x)), atol=0.05)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (LINE, "--folds 3", "goes with --criterion kfold"),
        (LINE, "--criterion waic --refit", "goes with --criterion psis"),
        (LINE, "--refit --conditional", "goes with neither"),
        (LINE, "--criterion kfold --folds 1", "2 or more"),
        (LINE, "--criterion kfold --folds 5 --by g", "5 folds cannot be made from 4 values of g"),
        (LINE, "--criterion kfold --by kep", "did you mean 'keep'"),
        ("y ~ dnorm(a[g], 1); a[g] ~ dflat()", "--criterion kfold --by g", "prior of 'a' is flat"),
        (
            "y ~ multi_normal(a, cov_GPL2(distance(x), 1, 1, 1)); a ~ dnorm(0, 1)",
            "--criterion kfold",
            "none can be held out",
        ),
    ],
)
def test_what_cannot_be_cross_validated_is_refused(compare, data, spec, options, message):
    assert message in compare(spec, data, f"{options} --method laplace", status=2).stderr


def test_a_failed_fold_is_reported_and_the_others_are_kept(compare, data):
    spec = 'z <- x / sd(x[g == "a"]); y ~ dnorm(b * z, 1); b ~ dnorm(0, 1)'
    result = compare(spec, data, "--criterion kfold --by g --pointwise --method laplace", status=3)
    assert "1 of 4 refits failed" in result.stderr
    assert printed(result).score.isna().tolist() == (data.g == "a").tolist()


def test_folds_are_even_and_keep_groups_whole():
    assert sorted(np.bincount(deal(np.arange(23), 5, seed=1))) == [4, 4, 5, 5, 5]
    groups = np.repeat(np.arange(6.0), [6, 1, 2, 3, 5, 1])
    folds = deal(np.arange(18), 3, 1, ("g", groups))
    assert np.bincount(folds).tolist() == [6, 6, 6] and len(set(zip(groups, folds, strict=True))) == 6


def test_stacking_finds_the_best_mixture():
    # One model is right on 30 rows and another on 70. The third is everywhere worse than their mixture.
    elpd = np.where(np.arange(100) < 30, [[0], [-np.inf], [-3]], [[-800], [0], [-3]]) - 2000
    np.testing.assert_allclose(stacking_weights(elpd), [0.3, 0.7, 0], atol=1e-6)
    np.testing.assert_allclose(stacking_weights(elpd[[0, 1, 1]]), [0.3, 0.35, 0.35], atol=1e-6)
    np.testing.assert_array_equal(stacking_weights(np.array([[np.nan, 0], [-1, -2]])), [0, 1])


@pytest.mark.parametrize(
    ("term", "is_warned"), [("b * as.integer(factor(g))", False), ("a[g] + b; a[g] ~ dnorm(0, 1)", True)]
)
def test_only_levels_with_effects_are_said_to_be_held_out_whole(run, data, term, is_warned):
    data.to_csv("d.csv", index=False)
    spec = f'data("d.csv"); y ~ dnorm(mu, 1); mu <- {term}; b ~ dnorm(0, 1)'
    Path("m.bcm").write_text(spec)
    said = run("compare m.bcm --workers 1 --method laplace --criterion kfold --by g").stderr
    assert ("held out whole" in said) == is_warned
