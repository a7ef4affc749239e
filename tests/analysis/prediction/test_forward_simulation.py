"""Interventions, averages and pooled effects of random models, against simulating them in NumPy at known parameters."""

import itertools

import numpy as np
import pytest

from spellings import ERROR, QUICK, SEEDS, STANDARD_ERRORS, World, written_with

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

DRAWS, SIMULATIONS = 2000, 4000
POINTS, DRAWS_TO_INTEGRATE = 1000, 30
"""An integral over new levels is to be as good as a mean of so many of them. It costs as much for each draw."""
POOLED = ("zg", "zb", "zs", "zh", "zu")
XS = [1.5, -1.0]


def for_each(options, commands):
    """A quick seed tries one of the commands in each case, and a slow one all."""
    cases = []
    for seed in SEEDS:
        rng = np.random.default_rng([*seed.values, len(commands)])
        for option, pooled in itertools.product(options, ("fitted", "population", "marginal")):
            for command in commands if seed.marks else [str(rng.choice(commands))]:
                cases.append(pytest.param(*seed.values, option, pooled, command, marks=seed.marks))
    return pytest.mark.parametrize(("seed", "option", "pooled", "command"), cases)


def simulate(world, rows, option, pooled, command, *, is_new):
    """The quantity as (row, simulation). Fitted rows keep their own unknowns, and new ones draw them."""
    rng, p, shape = np.random.default_rng(0), world.truth, (len(rows), SIMULATIONS)
    residuals, m = world.fitted_residuals(rows), None
    if is_new:
        share = p["st"] ** 2 / (p["st"] ** 2 + ERROR**2)
        measured = share * (rows[["t_obs"]].to_numpy() - p["mt"]) / p["st"]
        residuals |= {"zu": rng.normal(size=shape), "zt": rng.normal(measured, np.sqrt(1 - share), shape)}
    if pooled == "population":
        residuals |= dict.fromkeys(POOLED, 0.0)
    if pooled == "marginal":  # all rows share one new level, which gives an average the most noise that it can have
        residuals |= {name: rng.normal(size=SIMULATIONS) for name in POOLED}
    if option == "do":
        m = rng.lognormal(p["am"] + p["bxm"] * rows[["x"]].to_numpy(), p["sm"], shape)
    mu = np.broadcast_to(world.mu(rows, residuals, m), shape)
    if command == "link":
        return mu
    if command == "expected" and world.family_name != "ordered":
        return world.family.mean(mu, p["sigma"])
    y = world.family.draw(rng, mu, p["sigma"])
    return y == 3 if world.family_name == "ordered" else y


def answer(written, command, options):
    if command == "link":
        return written.fitted.link(only="mu", **options)
    if command not in ("expected", "sim"):
        return written.fitted.contrast(command, **options)
    method, more = (written.fitted.sim, {}) if command == "sim" else (written.fitted.link, {"expected": True})
    table = method(only="y", **options, **more)
    return table[table["quantity"] == ("y[3]" if written.world.family_name == "ordered" else "y")]


def check(seed, pooled, command, options, simulated):
    """Of the spellings with the most changes. The other property test ties the rest to them."""
    is_integrated = pooled == "marginal" and command != "sim"
    count = DRAWS_TO_INTEGRATE if is_integrated else DRAWS
    variance = simulated.var(axis=1) * (1 / SIMULATIONS + 1 / (POINTS if is_integrated else DRAWS))
    *_, centred, standardised = written_with(seed, count, spread=0)[1]
    for written in [centred] if seed in QUICK else [centred, standardised]:
        with written.blamed():
            table = answer(written, command, options | ({} if pooled == "fitted" else {pooled: True}))
            assert len(table) == len(simulated)
            error = np.sqrt(variance + is_integrated * table["sd"] ** 2 / count)
            np.testing.assert_array_less(abs(table["mean"] - simulated.mean(axis=1)), STANDARD_ERRORS * error + 1e-9)
            if is_integrated and "do" not in options and not written.world.has("measurement"):
                np.testing.assert_allclose(table["sd"], 0, atol=1e-9)  # the parameters are known


def settings(world):
    """Of what a user can set beside `x`, those that this model has. `z` and `v` may act through a prior."""
    offered = {"level predictor": {"z": 1.8}, "nested": {"v": -1.6}, "category": {"k": world.kinds[1]}}
    return {"q": 2.0} | {name: x for each in sorted(world.features) for name, x in offered.get(each, {}).items()}


def as_lists(values):
    return {name: [value] for name, value in values.items()}


@for_each(["at", "do"], ["link", "expected", "sim"])
def test_one_unit_at_chosen_values(seed, option, pooled, command):
    world = World(seed)
    given = settings(world) | ({"t_obs": 1.5} if world.has("measurement") else {})
    given |= {"m": 0.7} if world.has("mediator") and option == "at" else {}
    if pooled == "fitted":
        given |= {name: world.data[name][0] for name in ["g", "h"][: 1 + world.has("crossed")]}
    simulated = simulate(world, world.data.iloc[[0, 0]].assign(x=XS, **given), option, pooled, command, is_new=True)
    options = {"at": as_lists(given)}
    options[option] = options.get(option, {}) | {"x": XS}
    check(seed, pooled, command, options, simulated)


@for_each(["at", "do"], ["link", "expected", "sim"])
def test_an_average_over_the_fitted_rows(seed, option, pooled, command):
    world = World(seed)
    given = settings(world)
    sides = [simulate(world, world.data.assign(x=x, **given), option, pooled, command, is_new=False) for x in XS]
    check(seed, pooled, command, {"average": True, option: {"x": XS} | as_lists(given)}, np.mean(sides, axis=1))


@for_each(["newdata"], ["link", "expected", "sim"])
def test_a_census_is_post_stratified(seed, option, pooled, command):
    world = World(seed)
    census = world.data.iloc[:9].assign(x=np.linspace(-1, 2, 9), region=np.resize(["east", "west"], 9))
    simulated = simulate(world, census, option, pooled, command, is_new=True)
    regions = [census["region"] == name for name in ("east", "west")]
    averages = np.array([np.average(simulated[rows], axis=0, weights=census["w"][rows]) for rows in regions])
    census = census.drop(columns=["y"] if pooled == "fitted" else ["y", "g", "s", "h"])
    check(seed, pooled, command, {"newdata": census, "average": True, "weight_by": "w", "by": ["region"]}, averages)


@for_each(["between", "do"], ["mu", "mean(mu)"])
def test_an_average_effect(seed, option, pooled, command):
    world = World(seed)
    first, second = (simulate(world, world.data.assign(x=x), option, pooled, "link", is_new=False) for x in XS)
    options = {option: {"x": XS}, "average": command == "mu"}
    check(seed, pooled, command, options, (first - second).mean(axis=0, keepdims=True))
