import numpy as np

from bcm.model.evaluation.batches import in_groups
from bcm.model.evaluation.simulate import complete_draws
from support import problem


def test_groups_share_a_value_that_is_near_each_members_own():
    bound = problem("corr_matrix[2]:Rho ~ dlkjcorr(2)\ns ~ dlnorm(0, 0.2)\nb ~ dnorm(0, 1)").bound
    draws = complete_draws(bound, {}, np.random.default_rng(1), 4000)
    shared = {name: np.full_like(values, np.nan) for name, values in draws.items()}
    groups = list(in_groups(bound, draws, ["Rho", "s"], 64, 4))
    for members, part in groups:
        for name, values in part.items():
            shared[name][..., members] = values
    assert len(groups) == 64
    np.testing.assert_array_equal(shared["b"], draws["b"])
    assert np.corrcoef(shared["s"], draws["s"])[0, 1] > 0.95
    assert np.corrcoef(shared["Rho"][0, 1], draws["Rho"][0, 1])[0, 1] > 0.95
