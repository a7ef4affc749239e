"""A mixture of each family, plain, truncated and censored, against its record's density at each value."""

import numpy as np
import pytest
from scipy.special import logsumexp

from agreement import assert_agrees
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density, log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.rewrites import rewrite
from families import FAMILIES
from support import problem


@pytest.mark.slow
@pytest.mark.parametrize("by_row", [False, True], ids=["scalars", "vectors"])
@pytest.mark.parametrize("family", [each for each in FAMILIES if each.parameters], ids=repr)
def test_a_mixture_of_it(family, by_row):
    spec, data = family.likelihoods(by_row)
    lines = [line for line in spec.replace(" / 10", " * z / 10").splitlines() if "weights(" not in line]
    written = problem("\n".join([*lines, "z[i] ~ dcategorical(c(0.3, 0.7))"]), data).bound
    summed, model = rewrite(written, "sample", literal=True).bound, written.model
    coordinates = Coordinates(summed)
    draws = coordinates.constrain(np.random.default_rng(0).uniform(-0.3, 0.3, (coordinates.size, 3)))[0]
    by_rows = [line for line in model.factors if line.dims]
    given = (Evaluator(written, draws | {"z": np.full((len(data["x"]), 3), k)}) for k in (1.0, 2.0))
    rows = logsumexp([sum(log_terms(line, each) for line in by_rows) for each in given], axis=0)
    priors = log_density(written, draws, [line for line in model.factors if not line.dims])
    np.testing.assert_allclose(log_density(summed, draws), rows.sum(axis=0) + priors, rtol=1e-8)
    assert_agrees(summed, spread=0.3, gradient_tolerance=1e-3)
