"""A matrix of outcomes means what the same cells mean in a long table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.errors import InputError
from support import estimates, fit, printed, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

RNG = np.random.default_rng(1)
PEOPLE, ITEMS = [f"p{n}" for n in range(12, 0, -1)], ["sums", "words", "maps"]
Y = pd.DataFrame(1.0 * (RNG.random((12, 3)) < 0.5), PEOPLE, ITEMS)
Y.iloc[2, 1] = Y.iloc[7, 0] = np.nan
AGE = pd.Series(RNG.normal(size=12).round(2), PEOPLE, name="age")
LONG = Y.join(AGE).reset_index(names="person").melt(["person", "age"], var_name="item", value_name="Y").dropna()
REST = """ ~ dbern(p)
logit(p) <- ability[person] + b * age - difficulty[item]
ability[person] ~ dnorm(0, 1)
difficulty[item] ~ dnorm(0, 1)
b ~ dnorm(0, 1)
"""
WIDE = "Y <- cbind(sums, words, maps)\nY[person, item]" + REST
SHUFFLED = AGE.sample(frac=1, random_state=1)


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        (WIDE, Y.join(AGE).reset_index(names="person")),
        ("Y[person, item]" + REST, {"Y": Y, "age": AGE.to_numpy()}),
        ("Y[item, person]" + REST, {"Y": Y.T, "age": AGE.to_numpy()}),
        ("Y[person, item]" + REST, {"Y": Y, "name": list(SHUFFLED.index), "age": SHUFFLED.to_numpy()}),
        ("Y[person, item]" + REST, {"Y": Y.to_numpy(), "person": PEOPLE, "item": ITEMS, "age": AGE.to_numpy()}),
        ("Y[person, item]" + REST, {"Y": Y, "age": np.tile(AGE.to_numpy()[:, None], 3)}),
    ],
)
def test_each_form_gives_the_fit_of_the_long_table(spec, data):
    found, expected = (estimates(fit(*each, method="optimize"))["mean"] for each in ((spec, data), ("Y" + REST, LONG)))
    np.testing.assert_allclose(found[expected.index], expected, atol=1e-5)


def test_a_saved_fit_is_predicted_and_scored_by_cell(run):
    Y.join(AGE).assign(school=list("ab" * 6)).to_csv("wide.csv", index_label="person")
    LONG.to_csv("long.csv", index=False)
    Path("wide.bcm").write_text('data("wide.csv")\nmethod(laplace)\n' + WIDE)
    Path("long.bcm").write_text('data("long.csv")\nmethod(laplace)\nY' + REST)
    assert "34 rows of 36" in run("fit wide.bcm").stderr
    for line in (
        "link {} --at person=p10 --at item=words",
        "sim {} --average",
        "contrast {} p --between item=sums,maps",
    ):
        wide, long = (printed(run(line.format(name) + " --format csv")).iloc[0] for name in ("wide", "long"))
        assert wide["mean"] == pytest.approx(long["mean"], abs=0.02)
    cells = printed(run("compare wide --pointwise --label person,item,school --format csv"))
    assert cells.loc[7, ["row", "person", "item", "school"]].tolist() == [9, "p10", "maps", "a"]
    assert cells["score"].sum() == pytest.approx(printed(run("compare long --format csv"))["score"][0], abs=1)
    assert printed(run("compare wide --criterion kfold --by item --workers 1 --format csv"))["folds"][0] == 3
    assert printed(run("describe wide.bcm --columns item --format csv"))["distinct"][0] == 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"Y": Y.iloc[:3], "age": [1, 2, 3]}, "each person or to each item"),
        ({"Y": Y, "person": PEOPLE[1:], "age": AGE.to_numpy()[1:]}, "lacks 'p12'"),
        ({"Y": Y.T.to_numpy(), "person": PEOPLE, "age": AGE.to_numpy()}, "not as long as its side"),
        ({"Y": Y, "age": Y.iloc[::-1].fillna(0)}, "another order"),
    ],
)
def test_values_that_cannot_be_placed_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        problem("Y[person, item]" + REST, data)
