"""Every spelling of a random model, holding the same draws, gives the same predictions and scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import bcm
from spellings import SEEDS, STANDARD_ERRORS, World, written_with

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

DRAWS, FEW_DRAWS, SPREAD = 400, 5, 0.05
ROUNDING = 1e-8
INTEGRATION = 0.03
"""Relative: one standard error of a mean over a thousand new levels that vary by as much as that mean."""


class Question(NamedTuple):
    options: dict
    needs: tuple[str, ...] = ()
    """The model must have one of these features."""
    expression: str | None = None


def questions(world):
    x, ends, kinds = {"x": [-1, 1.5]}, {"x": [1.5, -1]}, world.kinds
    z, v = {"z": [2, -1]}, {"v": [1, -2]}
    new = world.data.drop(columns="y").iloc[:5].assign(x=np.linspace(-1, 2, 5), q=2.0, t_obs=np.linspace(2, -2, 5))
    new_classes = new.assign(g=[91, 92, 93, 94, 95], z=np.linspace(-2, 2, 5))
    new_schools = new_classes.assign(s=[81, 81, 82, 82, 83], v=[1.0, 1, -1, -1, 0], h=71)
    average, level, nested = {"average": True}, ("level predictor",), ("nested",)
    return {
        "fitted rows": Question({}),
        "at x": Question({"at": x}),
        "at q": Question({"at": {"q": [0.5, 3]}}),
        "at a class": Question({"at": {"g": [2, 5]}}),
        "at a school": Question({"at": {"s": [1, 3]}}, nested),
        "at z": Question({"at": z}, level),
        "at a class and z": Question({"at": {"g": [4], **z}}, level),
        "at v": Question({"at": v}, nested),
        "at a category": Question({"at": {"k": kinds[1:]}}, ("category",)),
        "at the mediator": Question({"at": {"m": [0.5, 2]}}, ("mediator",)),
        "at a measurement": Question({"at": {"t_obs": [-2, 2], "g": [1]}}, ("measurement",)),
        "averaged at x": Question({"at": x, **average}),
        "averaged at z": Question({"at": z, **average}, level),
        "averaged at v": Question({"at": v, **average}, nested),
        "averaged at a class": Question({"at": {"g": [1, 6]}, **average}),
        "averaged by a column": Question({"at": x, **average, "by": ["g"], "weight_by": "q"}),
        "do x": Question({"do": x, "at": {"g": [3]}}),
        "do x, averaged": Question({"do": ends, **average}),
        "do z, averaged": Question({"do": z, **average}, level),
        "do the mediator": Question({"do": {"m": [2, 0.5]}, **average}, ("mediator",)),
        "new rows": Question({"newdata": new}),
        "new rows, post-stratified": Question({"newdata": new, **average, "weight_by": "w", "by": ["h"]}),
        "new classes, drawn": Question({"newdata": new_classes, "new_levels": "draw"}),
        "new classes, at their mean": Question({"newdata": new_classes, "new_levels": "mean"}),
        "new schools, drawn": Question({"newdata": new_schools, "new_levels": "draw"}),
        "new schools, at their mean": Question({"newdata": new_schools, "new_levels": "mean"}),
        "a new class by name": Question({"at": {"g": ["new"], **x}, "new_levels": "mean"}),
        "between x": Question({"between": ends}, expression="mu"),
        "between x, averaged": Question({"between": ends, **average}, expression="mu"),
        "between z": Question({"between": z}, level, "mu"),
        "between z, averaged": Question({"between": z, **average}, level, "mu"),
        "between classes": Question({"between": {"g": [1, 2]}}, expression="mu"),
        "between schools, averaged": Question({"between": {"s": [1, 2]}, **average}, nested, "mu"),
        "between x and z": Question({"between": ends | z, **average}, level, "mu"),
        "between x and categories": Question({"between": ends | {"k": kinds[:2]}}, ("category",), "mu"),
        "a contrast of do x": Question({"do": ends, **average}, expression="mu"),
        "a summary": Question({}, expression="mean(mu)"),
        "a summary at x": Question({"at": x}, expression="sd(mu)"),
        "a summary between z": Question({"between": z}, level, "mean(mu)"),
        "a summary of new rows": Question({"newdata": new}, expression="max(mu) - mean(mu)"),
    }


def cases():
    """Each question that a model admits, by a command and with a treatment of pooled effects that the seed picks."""
    for seed in SEEDS:
        world, rng = World(*seed.values), np.random.default_rng(seed.values)
        for name, question in questions(world).items():
            command = "contrast" if question.expression else str(rng.choice(["link", "link", "expected", "sim"]))
            pooled = str(rng.choice(["fitted", "fitted", "population", "marginal"]))
            names_levels = any(question.options.get(key, {}).keys() & {"g", "s"} for key in ("at", "between"))
            if names_levels or "new_levels" in question.options:
                pooled = "fitted"
            if not question.needs or world.has(*question.needs):
                yield pytest.param(world.seed, name, command, pooled, marks=seed.marks)


def answer(written, question, command, pooled):
    options = question.options | {"per_draw": True} | ({} if pooled == "fitted" else {pooled: True})
    if command == "contrast":
        return written.fitted.contrast(question.expression, **options)
    if command == "sim":
        return written.fitted.sim(only="y", **options)
    return written.fitted.link(
        **options, **({"expected": True, "only": "y"} if command == "expected" else {"only": "mu"})
    )


def is_drawn(world, question, command):
    """Whether the answer takes random numbers, which two spellings may use in different ways."""
    options = question.options
    is_of_fitted_rows = options.get("average") or question.expression not in (None, "mu") or not options
    has_new_rows = "newdata" in options or not is_of_fitted_rows
    return (
        command == "sim"
        or options.get("new_levels") == "draw"
        or ("x" in options.get("do", {}) and world.has("mediator"))
        or (has_new_rows and world.has("row effect", "measurement"))
    )


def lined_up(world, count, *tables):
    """Each table's inputs, and its values as (row, draw). Rows are sorted, as crossing may go in any order."""
    shared = [name for name in (*world.data, "row", "quantity") if all(name in table for table in tables)]
    for table in tables:
        inputs = table[shared].iloc[::count].reset_index(drop=True).round(8).sort_values(shared)
        yield inputs.reset_index(drop=True), table["value"].to_numpy().reshape(-1, count)[inputs.index]


def assert_same_distributions(first, second):
    """Row by row: the same mean, and the same share of draws in each tail."""
    low, high = np.quantile(np.hstack([first, second]), [0.2, 0.8], axis=1, keepdims=True)
    for statistic in (np.positive, lambda x: x < low - ROUNDING, lambda x: x > high + ROUNDING):
        a, b = statistic(first), statistic(second)
        error = np.sqrt((a.var(axis=1) + b.var(axis=1)) / a.shape[1])
        np.testing.assert_array_less(abs(a.mean(axis=1) - b.mean(axis=1)), STANDARD_ERRORS * error + ROUNDING)


@pytest.mark.parametrize(("seed", "name", "command", "pooled"), list(cases()))
def test_predictions(seed, name, command, pooled):
    world = World(seed)
    asked = questions(world)[name], command, pooled
    drawn = is_drawn(world, *asked[:2])
    # An integral over new levels costs a thousand evaluations of each draw.
    count = (DRAWS // 4 if pooled == "marginal" and command != "sim" else DRAWS) if drawn else FEW_DRAWS
    _, (plain, *others) = written_with(seed, count, SPREAD)
    expected = answer(plain, *asked)
    assert np.isfinite(expected["value"]).all() and expected["value"].any()
    for other in others:
        with other.blamed():
            (inputs, values), (other_inputs, other_values) = lined_up(world, count, expected, answer(other, *asked))
            pd.testing.assert_frame_equal(other_inputs, inputs)
            if drawn:
                assert_same_distributions(other_values, values)
            elif pooled == "marginal":
                np.testing.assert_allclose(other_values, values, atol=INTEGRATION * abs(values).max())
            else:
                np.testing.assert_allclose(other_values, values, rtol=ROUNDING, atol=ROUNDING)


@pytest.mark.parametrize("seed", SEEDS)
def test_scores(seed):
    world, spellings = written_with(seed, 100, SPREAD)
    # A row's own unknowns are integrated out numerically, on a grid that depends on their coordinates.
    tolerance = 1e-4 if world.has("row effect", "measurement") else ROUNDING
    columns = ["score", "penalty", "waic_penalty"]
    options = {"pointwise": True} | ({"outcome": "y"} if world.has("measurement") else {})
    expected = bcm.compare(spellings[0].fitted, **options)[columns]
    for other in spellings[1:]:
        with other.blamed():
            np.testing.assert_allclose(bcm.compare(other.fitted, **options)[columns], expected, atol=tolerance)


@pytest.mark.parametrize("seed", SEEDS)
def test_sensitivity(seed):
    _, spellings = written_with(seed, DRAWS, SPREAD)
    columns, shared = ["prior", "likelihood"], ["a0", "bx", "bq"]
    expected = spellings[0].fitted.sensitivity(shared)[columns]
    for other in spellings[1:]:
        with other.blamed():
            np.testing.assert_allclose(other.fitted.sensitivity(shared)[columns], expected, rtol=1e-6)
