import pytest

from bcm.model.queries.hierarchy import scaled_by_hand
from support import problem

DATA = {"y": [0.3, -1.0, 2.0, 1.1], "g": [1, 1, 2, 3], "treated": [0, 1, 1, 0]}


@pytest.mark.parametrize(
    ("effect", "is_scaled"),
    [
        ("z[g] * s * t", True),
        ("-(z * s)[g] / t", True),
        ("z[g] * ifelse(treated == 1, s, t)", True),
        ("z[g] * inv_cloglog(s - t)", True),
        ("z[g] + s * t", False),
        ("s * t / z[g]", False),
    ],
)
def test_an_effect_is_non_centred_by_hand_however_its_scale_is_spelt(effect, is_scaled):
    spec = f"y ~ dnorm({effect}, 1); z[g] ~ dnorm(0, 1); s ~ dexp(1); t ~ dexp(1)"
    assert scaled_by_hand(problem(spec, DATA).model) == ["z"] * is_scaled
