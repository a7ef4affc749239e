"""Holding a Stan program to the NumPy density of the graph that it was made from."""

import subprocess
from dataclasses import replace

import numpy as np

from bcm.codegen.program import stan_program
from bcm.engines.toolchain import require_cmdstan
from bcm.inference.target import open_target
from bcm.model.graph.expressions import Computed
from bcm.rewrites import Rewritten

STEP = 1e-5


def assert_agrees(bound, engine="embedded", spread=0.4, gradient_tolerance=1e-5):
    """The densities differ by a constant, and Stan's gradient is the slope of NumPy's density."""
    with open_target(Rewritten(bound, {}), engine) as target:
        density, size = target.coordinates.log_density, target.coordinates.size
        rng = np.random.default_rng(0)
        points = rng.uniform(-spread, spread, (size, 4))
        stans, gradients = target.session.gradients(points.T)
        own = density(points)
        assert np.isfinite(own).all(), target.code
        np.testing.assert_allclose(stans - stans[0], own - own[0], rtol=1e-8, atol=1e-7, err_msg=target.code)
        ways = rng.normal(size=points.shape)
        slopes = (density(points + STEP * ways) - density(points - STEP * ways)) / (2 * STEP)
        allowed = gradient_tolerance * (1 + np.linalg.norm(gradients, axis=1))
        assert (np.abs(np.sum(gradients * ways.T, axis=1) - slopes) < allowed).all(), target.code


def assert_valid_stan(bound, folder):
    """By CmdStan's own parser, which takes no compile."""
    code = stan_program(bound).code
    (folder / "model.stan").write_text(code)
    stanc = require_cmdstan().path / "bin" / "stanc"
    done = subprocess.run([stanc, "model.stan"], cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), code


def with_weights(bound):
    """Each cell of each likelihood counts 1, 2 or 3 times, as after merging rows."""

    def weighted(factor):
        shape = bound.shape(factor.dims)
        counts = 1.0 + (1 + np.arange(np.prod(shape))).reshape(shape) % 3
        return factor._replace(weight=Computed(factor.span, factor.dims, "weight", counts))

    factors = tuple(weighted(factor) if factor.observed else factor for factor in bound.model.factors)
    return bound.with_model(replace(bound.model, factors=factors))
