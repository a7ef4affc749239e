"""One Stan program whose data switch on each behaviour under test, so that CmdStan compiles once."""

from contextlib import ExitStack, closing

import numpy as np
import pytest

from bcm.engines import open_session
from bcm.engines.interface import Program, SamplerPlan

CODE = """
data {
  int<lower=0> K;
  int<lower=0> R;
  vector[K] centre;
  matrix[K, K] precision;
  matrix[R, 3] M;
  real cap;
  real wall;
  real<lower=0> shape;
}
parameters {
  vector<upper=cap>[K] x;
  matrix[R, 3] A;
  array[R] vector[3] B;
  real<lower=0> s;
}
model {
  if (x[1] > wall) reject("x is beyond the wall");
  target += -0.5 * dot_product(x - centre, precision * (x - centre));
  target += -50 * dot_self(to_vector(A - M));
  for (r in 1:R) target += -50 * dot_self(B[r] + M[r]');
  target += (shape - 1) * log(s) - s;
}
"""


def gaussian(centre=(1.0, -2.0), precision=None, matrix=None, wall=np.inf, shape=4.0):
    """x ~ N(centre, precision^-1), A ~ N(matrix, 0.1), B ~ N(-matrix, 0.1) and s ~ gamma(shape, 1)."""
    matrix = np.empty((0, 3)) if matrix is None else matrix
    size, rows = len(centre), len(matrix)
    precision = np.eye(size) if precision is None else precision
    data = {
        "K": size,
        "R": rows,
        "centre": centre,
        "precision": precision,
        "M": matrix,
        "cap": np.inf,
        "wall": wall,
        "shape": shape,
    }

    def constrain(point):
        x, a, b, log_s = np.split(point, np.cumsum([size, 3 * rows, 3 * rows]))
        return {"x": x, "A": a.reshape(3, rows).T, "B": b.reshape(rows, 3), "s": np.exp(log_s[0])}

    def unconstrain(values):
        return np.hstack([values["x"], values["A"].T.ravel(), values["B"].ravel(), np.log(values["s"])])

    shapes = {"x": (size,), "A": (rows, 3), "B": (rows, 3), "s": ()}
    return Program(CODE, {k: np.asarray(v) for k, v in data.items()}, shapes, constrain, unconstrain)


@pytest.fixture(params=["embedded", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def engine(request):
    return request.param


@pytest.fixture
def program():
    return gaussian


@pytest.fixture
def session(engine):
    with ExitStack() as stack:
        yield lambda **data: stack.enter_context(closing(open_session(engine, gaussian(**data))))


@pytest.fixture
def plan():
    def make(start=(1.0, -2.0, 1.0), chains=2, **settings):
        defaults = {"warmup": 200, "draws": 500, "seed": 1, "adapt_delta": 0.8, "max_treedepth": 10}
        return SamplerPlan(np.tile(start, (chains, 1)), **defaults | settings)

    return make
