"""The user's own labels and size, on every picture."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from bcm.errors import InputError
from pictures import assert_tidy, texts
from support import fit

rng = np.random.default_rng(1)
DATA = pd.DataFrame(rng.normal(size=(40, 3)), columns=["x", "z", "y"])
SPEC = "y ~ dnorm(a + b * x + c * z, s); c(a, b, c) ~ dnorm(0, 1); s ~ dexp(1)"
POWER = pd.DataFrame({"rows": [10, 20], "power": [0.3, 0.7], "power_se": 0.05, "test": "b > 0", "threshold": 0.95})
OWN = {"title": "Fig. $1", "xlab": "Dose", "ylab": "Gain", "caption": "", "width": "127mm", "height": 3, "dpi": 300}


@pytest.fixture(scope="module")
def fitted():
    return fit(SPEC, DATA, method="laplace")


@pytest.mark.parametrize(
    "draw",
    [
        lambda fitted: bcm.plot(fitted, x="x", **OWN),
        lambda fitted: bcm.plot(fitted, kind="precis", **OWN),
        lambda fitted: fitted.plot_effect("x", **OWN),
        lambda _: bcm.plot_dag("X -> Y; Z -> X; Z -> Y", **OWN),
        lambda _: bcm.plot_power(POWER, **OWN),
    ],
)
def test_each_picture_takes_them(fitted, draw):
    figure = draw(fitted)
    assert figure.bbox.size == pytest.approx([1500, 900])
    assert {"Dose", "Gain"} <= set(texts(figure)) and [each.get_text() for each in figure.texts] == ["Fig. $1"]
    assert_tidy(figure)


def test_panels_of_different_predictors_are_never_labelled_alike(fitted):
    with pytest.raises(InputError, match="has 2 labels"):
        bcm.plot(fitted, xlab="Dose")
    assert [axes.get_xlabel() for axes in bcm.plot(fitted, xlab=["Dose", "Age"]).axes] == ["Dose", "Age"]


def test_a_size_too_small_names_one_that_works(fitted):
    with pytest.raises(InputError) as refusal:
        bcm.plot(fitted, width=1.5)
    assert_tidy(bcm.plot(fitted, width=float(refusal.value.hint.split()[2])))


@pytest.mark.parametrize("size", [{"width": "wide"}, {"height": -1}, {"width": 800}, {"dpi": 0}])
def test_a_bad_size_is_refused(fitted, size):
    with pytest.raises(InputError, match="takes a"):
        bcm.plot(fitted, **size)


@pytest.mark.parametrize(
    "command",
    ["plot m.bcm --data d.csv --x x -o", "effect m.bcm x --data d.csv --picture", "dag X->Y --picture"],
)
def test_the_file_has_that_size(run, command):
    DATA.to_csv("d.csv", index=False)
    Path("m.bcm").write_text(SPEC)
    run(f"{command} p.png --width 5 --height 4 --dpi 100 --xlab Dose")
    header = Path("p.png").read_bytes()
    assert (int.from_bytes(header[16:20]), int.from_bytes(header[20:24])) == (500, 400)
