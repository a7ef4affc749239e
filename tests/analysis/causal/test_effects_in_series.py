"""Effects in models whose rows read each other, with coefficients pinned so that the slopes are known."""

import numpy as np
import pandas as pd
import pytest

from bcm.errors import InputError
from support import fit

RNG = np.random.default_rng(0)
X = RNG.lognormal(size=30)
TABLE = pd.DataFrame({"x": X, "y": RNG.normal(size=30), "g": np.repeat(["p", "q"], 15), "t": np.tile(range(15), 2)})
TABLE["rain"] = np.maximum(X - 1, 0)
PAST = "0.8 * lag(y, by = g, time = t)"


def fitted(mean, table=TABLE):
    return fit(
        f"y ~ dnorm({mean}, 1); b ~ dnorm(0.5, 1e-6)",
        table,
        method="sample" if table.y.hasnans else "laplace",
        draws=100,
    )


@pytest.mark.parametrize(
    ("mean", "term", "slope"),
    [
        ("b * lag(x)", "x", 0.5),
        ("x + b * lag(x, 2)", "x", 1),
        ("b * lag(log(x))", "x", np.mean(0.5 / X[:-1])),
        ("b * cumsum(x)", "x", 0.5 * 15.5),
        ("b * lag(rain) + (lag(rain) > 0)", "rain", 0.5),
        (f"{PAST} + b * t", "t", 0.5),
    ],
)
def test_a_slope_moves_every_row_alike(mean, term, slope):
    assert fitted(mean).effect(term)["mean"].item() == pytest.approx(slope, rel=1e-4)


def test_the_total_effect_changes_the_past_too():
    assert fitted("x + b * lag(x, 2)").effect("x", total=True)["mean"].item() == pytest.approx(1.5, rel=1e-4)


@pytest.mark.parametrize("gaps", [[], [4, 5, 20]])
def test_an_autoregression_has_the_effects_of_its_predictors(gaps):
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index.isin(gaps))).sample(frac=1, random_state=0)
    model = fitted(f"{PAST} + b * x", table)
    effects = model.effect()
    assert dict(zip(effects["term"], effects["mean"], strict=True)) == {"x": pytest.approx(0.5, rel=1e-4)}
    with pytest.raises(InputError, match="the outcome itself"):
        model.effect("y")
