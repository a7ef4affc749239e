"""Which parameters can make a latent walk explode."""

import pytest

from bcm.model.queries.series import carrying_over
from support import problem


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ("m + phi * (lag(h, first = m) - m)", ["phi"]),
        ("lag(h * phi, first = 0) + m * x", ["phi"]),
        ("lag(h, first = m) + phi * x", []),
    ],
)
def test_only_those_that_multiply_its_past(mean, expected):
    spec = f"y ~ dnorm(0, exp(h / 2))\nh[i] ~ dnorm({mean}, tau)\nc(m, phi) ~ dnorm(0, 1)\ntau ~ dexp(1)"
    assert carrying_over(problem(spec, {"y": [0.3, -1, 2], "x": [1.0, 2, 4]}).bound.model) == expected
