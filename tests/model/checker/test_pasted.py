"""Specs as people paste them, and text that is no spec at all."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bcm
from agreement import assert_agrees
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, SpecError
from bcm.language.syntax import Call, Number
from bcm.model.evaluation.coordinates import Coordinates
from mutants import SOUND_SPECS, accepted, mutant
from support import problem

DATA = {"y": [0.5, 1.5, 1.0], "x": [1.0, 2.0, 4.0], "g": ["a", "b", "a"]}
LINES = ["y ~ dnorm(mu, 1)", 'mu <- a - b * x * (g == "a")', "a ~ dnorm(-1, 1e-1)", "b ~ dnorm(0, 1)"]
CLEAN, LISTED = "\n".join(LINES), "alist(\n  " + " ,\n  ".join(LINES) + "\n)"
PASTED = {
    "curly quotes": CLEAN.replace('"a"', "“a”"),
    "curly single quotes": CLEAN.replace('"a"', "‘a’"),
    "German quotes": CLEAN.replace('"a"', "„a“"),
    "minus signs": CLEAN.replace("-", "−"),
    "dashes": CLEAN.replace("-", "–"),
    "tilde operators": CLEAN.replace("~", "∼"),
    "small tildes": CLEAN.replace("~", "˜"),
    "arrows and crosses": CLEAN.replace("<-", "←").replace("*", "×"),
    "non-breaking spaces": CLEAN.replace(" ", "\u00a0"),
    "zero-width spaces": CLEAN.replace(" ", "\u200b "),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": "#\r" + CLEAN.replace("\n", "\r"),
    "equals signs": CLEAN.replace("<-", "="),
    "double arrows": CLEAN.replace("<-", "<<-"),
    "semicolons": "; ".join(LINES),
    "trailing commas": CLEAN.replace("\n", ",\n") + ",",
    "a trailing comma in a call": CLEAN.replace("1)", "1, )"),
    "a break after an operator": CLEAN.replace("- b", "-\n b"),
    "a break before an operator": CLEAN.replace("- b", "\n - b"),
    "a list": LISTED,
    "a list with a trailing comma": LISTED.replace("\n)", ",\n)"),
    "a named list": f"flist <- {LISTED}",
    "a named list and its call": f"flist <- {LISTED}\nm <- ulam(flist, data = d)",
    "a whole call": f"m4.3 <- ulam(\n{LISTED} , data=d2 , chains=4 , control=list(adapt_delta=0.99), log_lik=T )",
    "a call with the list named": f"m = ulam(flist = {LISTED}, data = list(y = d$y, x = d$x, g = d$g))",
    "a pipe": f"m <- {LISTED} |> ulam(data = d)",
}


def program(text, data=DATA, **options):
    return bcm.stan(text + "\n", data, literal=True, **options)


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize("form", PASTED)
def test_a_pasted_spec_is_read_as_meant(form):
    assert program(PASTED[form]) == program(CLEAN)


def test_quap_means_laplace_and_says_what_it_leaves_unread():
    with pytest.warns(bcm.BcmWarning, match="'data' and 'start' of quap"):
        fitted = bcm.fit(f"m <- quap({LISTED}, data = d, start = list(a = 0))", DATA)
    assert fitted.fit.settings.method == "laplace"


def test_quaps_gamma_poisson_is_pointed_out():
    with pytest.warns(bcm.BcmWarning, match="as in ulam and unlike quap"):
        bcm.check("quap(alist(x ~ dgampois(m, 2), m ~ dexp(1)))", DATA)


@pytest.mark.parametrize(
    "spec",
    [
        "m <- ulam(alist(Y ~ dnorm(m, 1), m ~ dnorm(0, 1)), data = list(Y = log(d$x), unused = d$absent))",
        "dat <- list(\nY = log(d$x))\nm <- ulam(alist(Y ~ dnorm(m, 1), m ~ dnorm(0, 1)), data = dat)",
    ],
)
def test_a_data_list_defines_what_the_table_does_not_hold(spec):
    for data, expected in ((DATA, np.log(DATA["x"])), ({"Y": [7.0]}, [7.0])):
        bound = problem(spec, data).bound
        np.testing.assert_allclose(bound.value(bound.model.ref("Y")), expected)


def test_constraints_truncate_the_priors_that_they_name():
    spec = "y ~ dnorm(a + b * x + d, 1), c(a, b, d) ~ dnorm(0, 1)"
    code = program(f'ulam(alist({spec}), constraints = list(a = "lower=0", b = "lower=-1, upper=.5"))')
    assert "real<lower=0> a;" in code and "real<lower=-1, upper=0.5> b;" in code and "real d;" in code


def _chain(line, count):
    return "\n".join(["y ~ dnorm(v0, 1)", *(line.format(at, at + 1) for at in range(count)), f"v{count} ~ dnorm(0, 1)"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 200_001, "at most 200,000 characters"),
        ("z <- c(" + "1, " * 10_000 + "1)", "at most 20,000 names"),
        ("z" * 1001, "at most 1,000 characters"),
        ("z <- " + "(" * 5000, "at most 250 terms or levels"),
        ("z <- " + "-" * 5000 + "1", "at most 250 terms or levels"),
        ("z <- 1" + " + 1" * 5000, "at most 250 terms or levels"),
        ("z <- x" + "[" * 5000, "at most 250 terms or levels"),
        ("z <- x" + "[i]" * 5000, "at most 250 terms or levels"),
        ('z <- "' + "\\" * 500, "never closed"),
        (_chain("v{} <- exp(v{})", 1000), "at most 600 deep"),
        ("\n".join(_chain("v{} <- exp(v{})", 1000).splitlines()[::-1]), "at most 600 deep"),
        (_chain("v{} ~ dnorm(v{}, 1)", 1000), "at most 600 deep"),
        (_chain("v{0} <- v{1} + v{1}", 60), "over 100,000 terms"),
        ("z <- " + "standardize(" * 60 + "x" + ")" * 60, "over 100,000 terms"),
        ("".join(f"v{at} <- c(1, 2) + c(1, 2)\n" for at in range(1000)), "too many vectors"),
        (CLEAN + "\nz <- 1:1e9", "at most 100,000 elements"),
        (CLEAN + "\nz <- rep(1:1000, 1000)", "to 100,000 elements"),
    ],
    ids=lambda text: text[:24],
)
def test_past_a_limit_a_spec_is_refused(text, message):
    with pytest.raises(SpecError, match=message):
        problem(text, DATA)


@pytest.mark.parametrize(
    "text",
    [
        _chain("v{} <- sin(v{})", 295),
        _chain("v{} ~ dnorm(v{}, 1)", 590),
        "y ~ dnorm(b" + " + b * x" * 245 + ", 100); b ~ dnorm(0, 1)",
    ],
    ids=["definitions", "priors", "terms"],
)
def test_just_within_the_limits_a_spec_works(text):
    assert_agrees(problem(text, DATA).bound)


_BINDING = {"|": 1, "&": 2, "<": 4, "+": 5, "-": 5, "*": 6, "/": 6, "%%": 7, ":": 8, "negate": 9, "^": 10}
"""From R's own table of operators."""


def _random_tree(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.randrange(10)
    operator = rng.choice(list(_BINDING))
    return operator, *(_random_tree(rng, depth - 1) for _ in range(1 if operator == "negate" else 2))


def _printed(tree, above=0):
    """With no more parentheses than R needs."""
    if isinstance(tree, int):
        return str(tree)
    operator, *operands = tree
    binding, to_the_right = _BINDING[operator], operator == "^"
    if operator == "negate":
        text = f"- {_printed(operands[0], binding - 1)}"
    else:
        left, right = _printed(operands[0], binding - (not to_the_right)), _printed(operands[1], binding - to_the_right)
        text = f"{left} {operator} {right}"
    return text if binding > above else f"({text})"


def _tree(node):
    if isinstance(node, Number):
        return int(node.value)
    assert isinstance(node, Call)
    return node.function.name, *(_tree(passed.value) for passed in node.arguments)


def test_an_expression_parses_to_the_tree_that_it_was_printed_from():
    for seed in range(1000):
        tree = _random_tree(random.Random(seed), 4)
        assert _tree(parse_expression(Source("", _printed(tree)))) == tree


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sampled_from(SOUND_SPECS), st.integers(0, 200), st.text(max_size=4))
def test_any_characters_anywhere_give_a_model_or_a_message(spec, at, noise):
    accepted(spec[:at] + noise + spec[at:])


@pytest.mark.parametrize("seeds", [range(1000), pytest.param(range(1000, 30_000), marks=pytest.mark.slow)], ids=len)
def test_a_damaged_spec_gets_a_message_or_a_program_that_is_right(seeds):
    assert all(map(accepted, SOUND_SPECS))
    for bound in filter(None, map(accepted, map(mutant, seeds))):
        coordinates = Coordinates(bound)
        points = np.random.default_rng(0).uniform(-0.4, 0.4, (coordinates.size, 4))
        if (np.abs(coordinates.log_density(points)) < 1e6).all():
            assert_agrees(bound, gradient_tolerance=1e-3)


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize(
    ("ulams", "plain"),
    [
        (f"m <- rethinking::ulam({LISTED}, data = d)", CLEAN),
        (f"m <- {LISTED} |> rethinking::ulam(data = d)", CLEAN),
        ("z <- rethinking::standardize(x); y ~ stats::dnorm(b * z, 1)", "z <- standardize(x); y ~ dnorm(b * z, 1)"),
        ("transdata> vector[3]:z <<- log(x); y ~ dnorm(b * z, 1)", "z <- log(x); y ~ dnorm(b * z, 1)"),
        ("y ~ dexpnorm(b, 1, 2)", "y ~ exp_mod_normal(b, 1, 2)"),
        (
            "c(y, x) ~ dmvnorm(b, R, s); R ~ dlkjcorr(2); s ~ dexp(1)",
            "c(y, x) ~ multi_normal(b, R, s); R ~ dlkjcorr(2); s ~ dexp(1)",
        ),
        (
            "y ~ multi_normal('rep_vector(0, 3)', diag_matrix(exp(b * x)))",
            "y ~ multi_normal(rep_vector(0, 3), diag_matrix(exp(b * x)))",
        ),
        (
            'y ~ multi_normal("rep_vector(0,N)", diag_matrix(exp(b * x)))',
            "y ~ multi_normal(0, diag_matrix(exp(b * x)))",
        ),
    ],
)
def test_what_ulam_takes_is_read_as_its_plain_form(ulams, plain):
    prior = "" if plain is CLEAN else "; b ~ dnorm(0, 1)"
    assert program(ulams + prior) == program(plain + prior)


@pytest.mark.parametrize("method", ["sample", "laplace"])
def test_a_line_with_no_parameter_on_a_complete_column_changes_no_estimate(method):
    fitted = bcm.fit("y ~ dnorm(b * x, 1)\nx ~ normal(0, 1)\nb ~ dnorm(0, 1)", DATA, method=method)
    assert fitted.precis()["mean"].item() == pytest.approx(7.5 / 22, abs=0.015)


def test_ulams_gamma_is_pointed_out():
    with pytest.warns(bcm.BcmWarning, match=r"write dgamma2\(a, b\)"):
        bcm.check("ulam(alist(x ~ gamma(m, 2), m ~ dexp(1)))", DATA)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(r"\u00e9clair", "éclair"), (r"\u{E9}a", "éa"), (r"\\u00e9", r"\u00e9"), (r"C:\users\new", r"C:\users\new")],
)
def test_text_may_hold_rs_escape_for_a_letter(typed, meant):
    assert parse_expression(Source("", f'"{typed}"')).value == meant
