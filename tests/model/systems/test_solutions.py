"""Both solvers against closed forms."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.stats import lognorm

from bcm.inference.settings import Settings
from bcm.inference.solvers import suitable_solvers, with_solvers
from bcm.inference.target import open_target
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.rewrites import rewrite
from equations import CASES, SUBJECTS, in_blood, subjects
from support import problem


def value(bound, draws, name):
    return np.concatenate(
        [b(bound.model.ref(name)) for b in Evaluator(bound, draws).blocks(bound.model.ref(name).dims)]
    )


@pytest.mark.parametrize("name", CASES)
def test_numpy_agrees_with_the_closed_form_throughout_the_prior(name):
    case = CASES[name]
    bound = problem(case.spec(), case.data()).bound
    draws = complete_draws(bound, {}, np.random.default_rng(1), 200)
    exact = case.exact(case.times[:, None], **{each: draws[each] for each in case.truth})
    np.testing.assert_allclose(value(bound, draws, "x"), exact, rtol=2e-6, atol=1e-13 * exact.max())


def check_stan(name, engine):
    case = CASES[name]
    bound, closed = (problem(case.spec(is_closed), case.data()).bound for is_closed in (False, True))
    solvers = suitable_solvers(bound, Settings("laplace"))
    assert [solver.is_stiff for solver in solvers.values()] == [name == "stiff"]
    rng = np.random.default_rng(1)
    draws = {each: truth * rng.uniform(0.98, 1.02, 6) for each, truth in {**case.truth, "s": 0.05}.items()}
    with open_target(rewrite(with_solvers(bound, solvers), "laplace"), engine) as target:
        found = target.session.gradients(target.coordinates.unconstrain(draws).T)[0]
    exact = Coordinates(closed).log_density(Coordinates(closed).unconstrain(draws))
    assert np.ptp(exact) > 0.5
    assert np.ptp(found - exact) < 0.002


@pytest.mark.parametrize("name", CASES)
def test_stan_agrees_with_the_closed_form(name):
    check_stan(name, "embedded")


@pytest.mark.slow
@pytest.mark.cmdstan
@pytest.mark.parametrize("name", ["stiff", "a short dose"])
def test_cmdstan_does_too(name):
    check_stan(name, "cmdstan")


def test_each_subject_has_a_system_in_both():
    table = subjects()
    bound = problem(SUBJECTS, table).bound
    draws = complete_draws(bound, {"s": np.ones(5)}, np.random.default_rng(1), 5)
    k = np.exp(draws["log_k"])[table["subject"].str[1].astype(int)]
    t, dose, conc = (table[[name]].to_numpy() for name in ("t", "dose", "conc"))
    exact = in_blood(t, dose, draws["ka"], k)
    np.testing.assert_allclose(value(bound, draws, "blood"), exact, rtol=1e-6)
    likelihood = lognorm.logpdf(conc, 1, scale=exact / draws["volume"]).sum(axis=0)
    doubled = lognorm.logpdf(2 * conc, 1, scale=exact / draws["volume"]).sum(axis=0)
    found = []
    for each in (bound, problem(SUBJECTS, table.assign(conc=2 * table["conc"])).bound):
        with open_target(rewrite(each, "sample", literal=True), "embedded") as target:
            found.append(target.session.gradients(target.coordinates.unconstrain(draws).T)[0])
    assert np.ptp(found[0] - found[1] - likelihood + doubled) < 1e-3


def test_a_subject_may_have_its_own_start_and_switch_or_no_later_time():
    table = {"g": list("aaabbc"), "t": [1, 2, 5, 3, 6, 4], "begin": [0, 0, 0, 2, 2, 4], "end": [1.5] * 3 + [9, 9, 1]}
    spec = "y ~ dnorm(x, 1)\nderiv(x, t) <- k[g] * (t < end)\ninitial(x, at = begin) <- 1\nk[g] ~ dnorm(0, 1)"
    bound = problem(spec, table | {"y": [0.5] * 6}).bound
    found = value(bound, {"k": np.array([[2.0], [3], [5]])}, "x")[:, 0]
    np.testing.assert_allclose(found, [3, 4, 4, 4, 13, 1])
    with open_target(rewrite(bound, "sample"), "embedded") as target:
        assert target.disagreement(np.random.default_rng(1).normal(0, 0.3, (3, 5))) < 1e-6


def test_robertsons_reactions_over_ten_decades_of_time():
    spec = """y ~ dnorm(A, 1)
    deriv(A, t) <- -k * A + 1e4 * B * C
    deriv(B, t) <- k * A - 1e4 * B * C - 3e7 * B^2
    deriv(C, t) <- 3e7 * B^2
    initial(A) <- 1; initial(B) <- 0; initial(C) <- 0
    k ~ dexp(1)"""
    t = np.geomspace(1e-4, 1e6, 11)
    bound = problem(spec, {"t": t, "y": np.linspace(1, 0, 11)}).bound

    def rates(_, y):
        made, lost = 0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return -made, made - lost, lost

    expected = solve_ivp(rates, (0, 1e6), [1, 0, 0], "LSODA", t, rtol=1e-11, atol=1e-22).y
    found = [value(bound, {"k": np.array([0.04])}, name)[:, 0] for name in "ABC"]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_chain_of_empty_compartments_and_a_second_system():
    chain = "\n".join(f"deriv(x{n}, t) <- k * (x{n - 1} - x{n})\ninitial(x{n}) <- 0" for n in range(1, 8))
    spec = f"""y ~ dnorm(x7 + other, 1)\n{chain}\nderiv(x0, t) <- -k * x0\ninitial(x0) <- 1\nk ~ dexp(1)
    deriv(other, t) <- k * t\ninitial(other, at = -2) <- 0"""
    t = np.array([0.01, 1, 20])
    bound, draws = problem(spec, {"t": t, "y": t / 2}).bound, {"k": np.array([1.0])}
    np.testing.assert_allclose(value(bound, draws, "x7")[:, 0], t**7 * np.exp(-t) / 5040, rtol=1e-6)
    np.testing.assert_allclose(value(bound, draws, "other")[:, 0], t**2 / 2 - 2)
