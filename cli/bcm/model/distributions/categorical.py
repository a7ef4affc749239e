"""Distributions of a category, numbered from 1."""

import numpy as np

from bcm.model.arguments import CATEGORY, Argument, Domain
from bcm.model.distributions.record import CONCAVE_IN_MEAN, Concavity, Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_softmax

ANY_CATEGORY = Argument("y", CATEGORY)
SIMPLEX = Domain("proportions that add up to 1", 0, 1, structure="simplex")


def chosen(table: Array, y: Array) -> Array:
    """For each cell of `y`, that entry of the last dimension of `table`."""
    position = np.expand_dims(np.atleast_1d(y).astype(int) - 1, -2)
    if table.ndim == 2 and position.shape[-1] == 1:
        return table[position[..., 0, 0]]
    table = table.reshape((1,) * (position.ndim - table.ndim) + table.shape)
    return np.take_along_axis(table, position, axis=-2).squeeze(-2)


def draw_category(rng: np.random.Generator, shape: tuple[int, ...], p: Array) -> Array:
    below = np.cumsum(p, axis=-2)[..., :-1, :]
    return 1 + np.sum(np.expand_dims(rng.random(shape), -2) > below, axis=-2)


CATEGORICAL_LOGIT = Distribution(
    ("categorical_logit",),
    "Categorical-logit",
    ANY_CATEGORY,
    (Argument("beta", core="k"),),
    "categorical_logit",
    lambda y, scores: chosen(log_softmax(scores), y),
    lambda rng, shape, scores: draw_category(rng, shape, np.exp(log_softmax(scores))),
    stan_by_row="categorical_logit_rows",
    outcomes="categories",
    concavity=CONCAVE_IN_MEAN,
)

CATEGORICAL = (
    Distribution(
        ("dcategorical", "categorical"),
        "Categorical",
        ANY_CATEGORY,
        (Argument("prob", SIMPLEX, ("theta", "p"), core="k"),),
        "categorical",
        lambda y, p: np.log(chosen(p, y)),
        draw_category,
        linked=(("softmax", CATEGORICAL_LOGIT),),
        outcomes="categories",
        concavity=Concavity((None, "softmax")),
    ),
    CATEGORICAL_LOGIT,
)
