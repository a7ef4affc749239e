"""Distributions of a category, numbered from 1."""

import numpy as np

from bcm.model.arguments import CATEGORY, Argument, Domain
from bcm.model.distributions.record import CONCAVE_IN_MEAN, Concavity, Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.special import log1p_exp, log_softmax

_CATEGORY = Argument("y", CATEGORY)
SIMPLEX = Domain("proportions that add up to 1", 0, 1, structure="simplex")
ORDERED = Domain("in increasing order", open=True, structure="ordered")


def _chosen(table: Array, y: Array) -> Array:
    """For each cell of `y`, that entry of the last dimension of `table`."""
    position = np.expand_dims(np.atleast_1d(y).astype(int) - 1, -2)
    if table.ndim == 2 and position.shape[-1] == 1:
        return table[position[..., 0, 0]]
    table = table.reshape((1,) * (position.ndim - table.ndim) + table.shape)
    return np.take_along_axis(table, position, axis=-2).squeeze(-2)


def _draw_category(rng: np.random.Generator, shape: tuple[int, ...], p: Array) -> Array:
    below = np.cumsum(p, axis=-2)[..., :-1, :]
    return 1 + np.sum(np.expand_dims(rng.random(shape), -2) > below, axis=-2)


def _ordered_log_density(y: Array, phi: Array, cutpoints: Array) -> Array:
    edge = np.full_like(cutpoints[..., :1, :], np.inf)
    edges = np.concatenate([-edge, cutpoints, edge], axis=-2)
    below, above = _chosen(edges, y), _chosen(edges, y + 1)
    # F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), for the logistic F
    return -log1p_exp(phi - above) - log1p_exp(below - phi) + np.log(-np.expm1(below - above))


CATEGORICAL_LOGIT = Distribution(
    ("categorical_logit",),
    "Categorical-logit",
    _CATEGORY,
    (Argument("beta", core="k"),),
    "categorical_logit",
    lambda y, scores: _chosen(log_softmax(scores), y),
    lambda rng, shape, scores: _draw_category(rng, shape, np.exp(log_softmax(scores))),
    stan_by_row="categorical_logit_rows",
    outcomes="categories",
    concavity=CONCAVE_IN_MEAN,
)

CATEGORICAL = (
    Distribution(
        ("dcategorical", "categorical"),
        "Categorical",
        _CATEGORY,
        (Argument("prob", SIMPLEX, ("theta", "p"), core="k"),),
        "categorical",
        lambda y, p: np.log(_chosen(p, y)),
        _draw_category,
        linked=(0, "softmax", CATEGORICAL_LOGIT),
        outcomes="categories",
        concavity=Concavity((None, "softmax")),
    ),
    CATEGORICAL_LOGIT,
    Distribution(
        ("dordlogit", "ordered_logistic"),
        "Ordered-logit",
        _CATEGORY,
        (Argument("phi", aliases=("eta",)), Argument("cutpoints", ORDERED, ("a", "c"), core="k")),
        "ordered_logistic",
        _ordered_log_density,
        lambda rng, shape, phi, cuts: 1 + np.sum(np.expand_dims(phi + rng.logistic(size=shape), -2) > cuts, -2),
        outcomes="categories - 1",
        ordered=True,
        concavity=CONCAVE_IN_MEAN,
        note="`P(y <= k) = inv_logit(cutpoints[k] - phi)`",
    ),
)
