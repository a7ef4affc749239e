"""Formulas on the command line and in Python."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from formula_support import TABLE, bare, called
from support import edit, estimates, fit, printed

QUICK = "--method laplace --format csv"


@pytest.fixture
def table(run):
    shutil.copy(TABLE, "d.csv")
    return pd.read_csv("d.csv")


def test_a_formula_is_saved_with_its_family_and_priors(run, table):
    options = f"--data d.csv --family student --prior 'normal(2, 0.001), coef = x' {QUICK}"
    first = printed(run(f"fit 'y ~ x + a' {options}")).set_index("parameter")
    assert list(first.index) == ["b_Intercept", "b_x", "b_alow", "b_amid", "sigma", "nu"]
    assert first["mean"]["b_x"] == pytest.approx(2, abs=0.001)
    assert "up to date" in run(f"fit 'y ~ x + a' {options}").stderr
    [folder] = Path("results").glob("y-*")
    for model in ("'y~x+a'", folder.name):
        again = run(f"precis {model} --format csv")
        assert "using the saved fit" in again.stderr
        assert printed(again)["mean"].tolist() == first["mean"].tolist()
    assert "nu" not in run(f"precis {folder.name} --family gaussian").stdout


def test_predictions_are_in_the_tables_own_columns(run, table):
    run(f"fit 'y ~ poly(x, 2) + factor(k) * b' --data d.csv --name m {QUICK}")
    ours = printed(run("link m --at x=0.5 --at k=10 --at 'b=t 2' --format csv"))["mean"].item()

    def design(x, k, b):
        return np.column_stack(
            [x, x**2, *((k == level) & (b == label) for level in (2, 4, 10) for label in ("t 2", "t-1"))]
        )

    slopes = np.linalg.lstsq(design(table.x, table.k, table.b), table.y, rcond=None)[0]
    assert ours == pytest.approx((design(np.array([0.5]), np.array([10]), np.array(["t 2"])) @ slopes).item(), abs=0.1)


def test_a_new_level_in_the_data_gets_its_coefficient(run, table):
    Path("m.bcm").write_text('data("d.csv")\nm <- lm(y ~ a, data = d)\n')
    assert "b_aother" not in run(f"fit m.bcm {QUICK}").stdout
    table.assign(a=np.where(table.h == 1, "other", table.a)).to_csv("d.csv", index=False)
    assert "b_aother" in run("precis m").stdout


def test_a_fit_outlives_its_call_and_its_data(run, table):
    Path("m.bcm").write_text('data("d.csv")\nbrm(y ~ scale(x) + gappy, seed = 7)\n')
    first = run(f"fit m.bcm {QUICK}")
    assert "3 incomplete rows of 96 dropped" in first.stderr
    for gone in ("d.csv", "m.bcm"):
        Path(gone).unlink()
        assert "using the saved fit (--method laplace --seed 7)" in run("precis m").stderr
    assert printed(run("precis m --seed 8 --format csv"))["mean"][1] == pytest.approx(printed(first)["mean"][1])


def test_an_edited_call_is_fitted_again(run, table):
    Path("m.bcm").write_text('data("d.csv")\nlm(y ~ x)\n')
    run(f"fit m.bcm {QUICK}")
    edit("m.bcm", "~ x", "~ z")
    assert "b_z" in run("precis m").stdout


def test_new_writes_a_spec_that_gives_the_same_fit(run, table):
    model = "--data d.csv --family negbinomial --prior 'normal(0, 1), class = b'"
    run(f"new specs/mine --formula 'count ~ z * b + offset(log(w))' {model}")
    assert 'data("../d.csv")' in Path("specs/mine.bcm").read_text()
    of_formula = run(f"fit 'count ~ z * b + offset(log(w))' {model} {QUICK}")
    assert run(f"fit specs/mine.bcm {QUICK}").stdout == of_formula.stdout


def test_a_later_refusal_does_not_pass_for_a_line_of_the_users_file(run, table):
    Path("m.bcm").write_text('data("d.csv")\nbrm(y ~ x)\n')
    assert "--> the spec of m.bcm:" in run("bf m.bcm --null b_x=0", status=2).stderr


def test_options_of_a_formula_do_not_go_with_a_spec(run):
    assert "goes with a bare formula" in run("fit ch08-rugged-slope --family student", status=2).stderr


def test_the_settings_of_a_call_are_honoured_or_noted():
    inputs = called('brm(y ~ x, iter = 900, warmup = 600, chains = 2, seed = 5, cores = 2, file = "kept")')
    assert "'cores' and 'file' of brm() not used" in inputs.notes[-1]
    fitted = fit(inputs.source.text).fit
    assert (fitted.chain_count, fitted.draw_count, fitted.settings.seed) == (2, 600, 5)


def test_the_parts_of_a_call_may_be_named_first():
    script = """library(brms)
    f <- bf(y ~ x, sigma ~ z)
    priors <- c(prior(normal(0, 3), class = b),
                set_prior("normal(0, 1)", dpar = "sigma"))
    m1 <- brms::brm(f, data = d, prior = priors)"""
    whole = "brm(bf(y ~ x, sigma ~ z), prior = prior(normal(0, 3)) + prior(normal(0, 1), dpar = sigma))"
    assert called(script).spec.source.text.splitlines()[1:] == called(whole).spec.source.text.splitlines()[1:]


def test_python_takes_a_formula(table):
    fitted = fit("hits | trials(n) ~ 1", table, family="binomial", prior="normal(0, 100), class = Intercept")
    share = table.hits.sum() / table.n.sum()
    assert estimates(fitted)["mean"]["b_Intercept"] == pytest.approx(np.log(share / (1 - share)), abs=0.01)
    assert "p" in bcm.check("p ~ dbeta(1, 1); hits ~ dbinom(n, p)", table)


def test_odd_names_and_labels_stay_text(table):
    labels = ['say "hi"', "back\\slash", "two\nlines", "`tick`", ") + x # ü", "\u200d\U0001f600"]
    data = {"my y": table.y, "the group": np.resize(labels, 96), "sigma": table.x, "mu": table.z, "Intercept": table.w}
    ours = estimates(fit("`my y` ~ 0 + `the group` + sigma + mu", data, method="laplace"))["mean"]
    dummies = pd.get_dummies(data["the group"]).to_numpy(float)
    expected = np.linalg.lstsq(np.column_stack([dummies, table.x, table.z]), table.y, rcond=None)[0]
    np.testing.assert_allclose(np.sort(ours[:8]), np.sort(expected), atol=0.05)
    assert list(ours.index[6:]) == ["b_sigma", "b_mu", "sigma_par"]


def test_a_column_that_is_not_used_does_not_take_a_parameters_name(table):
    reported = bare("pos ~ x", table.assign(shape=1.0, Sigma=2.0), family="weibull").problem().model.headline
    assert reported == ("b_Intercept", "b_x", "shape")


def test_a_logical_column_is_a_category_as_in_r(run, table):
    table.assign(tall=table.z > 2, won=table.hits > 2).to_csv("d.csv", index=False)
    assert "b_tallTRUE" in run(f"fit 'won ~ tall' --family bernoulli --data d.csv --name m {QUICK}").stdout
    shares = (table.hits > 2).groupby(table.z > 2).mean()
    np.testing.assert_allclose(printed(run("link m --at tall=FALSE,TRUE --format csv"))["mean"], shares, atol=0.02)


@pytest.mark.slow
def test_a_smooth_by_a_category_is_drawn_as_curves(run, table):
    run("plot 'y ~ b + s(z, by = b, k = 4)' --data d.csv -o curves.png")
    assert Path("curves.png").stat().st_size


@pytest.mark.slow
def test_a_process_by_a_category_has_a_curve_for_each_level():
    x, g = np.tile(np.linspace(0, 6, 60), 2), np.repeat(["u", "v"], 60)
    truth = np.where(g == "u", np.sin(x), np.cos(x / 2))
    data = {"x": x, "g": g, "y": truth + np.random.default_rng(1).normal(0, 0.1, 120)}
    fitted = fit("y ~ gp(x, by = g, k = 10, c = 2)", data, chains=2)
    assert {"sdgp_gpxgu", "lscale_gpxgv"} <= set(estimates(fitted).index)
    np.testing.assert_allclose(fitted.link()["mean"], truth, atol=0.12)


def test_a_dot_stands_for_the_other_columns(table):
    reported = bare("log(pos) | weights(w) ~ . - z", table[["x", "pos", "w", "z", "b"]]).problem().model.headline
    assert reported == ("b_Intercept", "b_x", "b_btM1", "sigma")


@pytest.mark.parametrize("count", [130, pytest.param(700, marks=pytest.mark.slow)])
def test_a_category_may_have_hundreds_of_levels(count):
    rng, labels = np.random.default_rng(1), [f"g{at:03}" for at in range(count)]
    data = pd.DataFrame({"g": np.repeat(labels, 4), "y": rng.normal(np.repeat(rng.normal(5, 1, count), 4), 0.1)})
    fitted, means = fit("y ~ g", data), data.groupby("g").y.mean()
    ours = estimates(fitted)["mean"]
    np.testing.assert_allclose(ours[:count], [means["g000"], *(means[1:] - means["g000"])], atol=0.03)
    np.testing.assert_allclose(fitted.link(at={"g": labels[-2:]})["mean"], means[-2:], atol=0.01)


@pytest.mark.parametrize(("column", "reference"), [("a", "mid"), ("k", "10")])
def test_a_releveled_outcome_is_measured_from_its_reference(column, reference):
    counts = pd.read_csv(TABLE).query("x > 1")[column].astype(str).value_counts()
    others = counts.drop(reference)
    flat = " + ".join(f'prior("", Intercept, dpar = mu{level})' for level in others.index)
    call = f'brm(relevel(factor({column}), "{reference}") ~ 1, family = categorical, prior = {flat})'
    ours = estimates(fit(f'data("{TABLE.as_posix()}")\nfilter(x > 1)\n{call}', method="laplace"))["mean"]
    for level, count in others.items():
        assert ours[f"b_mu{level}_Intercept"] == pytest.approx(np.log(count / counts[reference]), abs=1e-3)


def test_the_mean_may_have_its_formula_by_name():
    assert list(called("brm(bf(y ~ 1, mu ~ z))").problem().model.headline) == ["b_Intercept", "b_z", "sigma"]


@pytest.mark.parametrize(
    ("terms", "asked"),
    [
        ("factor(k)", "--at k=3"),
        ("factor(pmin(h, 3))", "--at h=1.5"),
        ("factor(k) + k:x", "--at k=3"),
        ("a + (1 | g)", "--at a=Low --at g=new --new-levels mean"),
    ],
)
def test_a_level_without_a_coefficient_does_not_pass_for_the_baseline(run, table, terms, asked):
    run(f"fit 'y ~ {terms}' --data d.csv --name m {QUICK}")
    assert "the fitted data has no" in run(f"link m {asked}", status=2).stderr


@pytest.mark.parametrize("terms", ["factor(pmin(h, 3))", "factor(pmin(h, 3)) + h:x"])
def test_a_factor_of_numbers_is_not_held_between_its_levels(run, table, terms):
    run(f"fit 'y2 ~ {terms} + x' --data d.csv --name m {QUICK}")
    ours = printed(run("link m --at x=0 --format csv")).drop_duplicates("mean")
    design = [*(np.minimum(table.h, 3) == level for level in (1, 2, 3)), table.x, *[table.h * table.x] * (":" in terms)]
    expected = np.linalg.lstsq(np.column_stack(design), table.y2, rcond=None)[0][:3]
    np.testing.assert_allclose(ours["mean"], expected, atol=0.03)
    run("plot m --x h")
    changes = printed(run("effect m h --at x=0 --format csv"))["mean"]
    np.testing.assert_allclose(changes[:2], expected[1:] - expected[0], atol=0.03)


def test_a_logical_column_with_gaps_is_a_category_too(table):
    tall = (table.z > 2).astype("boolean").mask(table.h == 1)
    assert "b_tallFALSE" in bare("y ~ 0 + tall", table.assign(tall=tall)).problem().model.headline


def test_an_effect_may_be_asked_for_by_the_name_that_brms_gives_it(run, table):
    run("fit 'y ~ (x | g)' --data d.csv --name m --draws 100")
    ours = run("precis m --pars 'r_g__x[s2],r_g__Intercept[s1]'").stdout
    assert "r_g__x[s2]" in ours
    assert run("precis m --pars 'r_g[s2,x],r_g[s1,Intercept]'").stdout == ours


def test_intervals_and_labels_hold_at_new_rows(run, table):
    run(f"""fit 'y ~ cut(z, 3) + factor(k, labels = c("u", "v", "u"))' --data d.csv --name m {QUICK}""")
    design = pd.get_dummies(pd.cut(table.z, 3)).assign(v=table.k == 4).to_numpy(float)
    slopes = np.linalg.lstsq(design, table.y, rcond=None)[0]
    ours = printed(run(f"link m --at z={table.z.max()} --at k=4,10 --format csv"))["mean"]
    np.testing.assert_allclose(ours, [slopes[2] + slopes[3], slopes[2]], atol=0.1)
    run("link m --at z=100 --at k=4", status=2)
    run("link m --at z=2 --at k=3", status=2)
