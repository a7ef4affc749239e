"""mgcv's `s()` and `t2()` as the matrices of a mixed model, on the scales that brms gives them.

Part 0 holds the columns that are not penalised. The weights of each other part are normal, with one sd.
What is learnt is a matrix that combines the margins' curves, and then those curves.
"""

import itertools
from functools import reduce

import numpy as np

from bcm.model.arguments import BINARY, Argument
from bcm.model.functions.bases import row_products, too_bunched, whole_setting
from bcm.model.functions.margins import Curves, Margin, curves_at, margin
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

_USUAL_K = {1: 10, 2: 30, 3: 110}
"""mgcv's, by the number of variables."""
_MOST_COLUMNS = 1000  # a chosen budget


def _points(*variables: Array) -> Array:
    """As (row, variable). One that was left out is a single 0."""
    if not variables[0].ndim or any(each.ndim > 1 for each in variables):
        raise Refusal("a smooth takes columns of the table, one for each variable")
    return np.column_stack([each for each in variables if each.ndim])


def _complete(points: Array) -> Array:
    """The check of the data names any missing cells."""
    if not (is_complete := np.isfinite(points).all(axis=1)).any():
        raise Refusal("a smooth needs columns that vary, and these have no values")
    return points[is_complete]


def _curves(learnt: tuple[Array, ...]) -> list[Curves]:
    return list(zip(learnt[1::3], learnt[2::3], learnt[3::3], strict=True))


def _beyond(learnt: tuple[Array, ...], x: Array, y: Array, z: Array, *_settings: Array) -> Array:
    low, high = np.column_stack([ends[:2] for ends, _, _ in _curves(learnt)])
    return np.asarray(((_points(x, y, z) < low) | (_points(x, y, z) > high)).any(axis=1))


def _orthogonal_to(vector: Array) -> Array:
    return np.linalg.qr(vector[:, None], mode="complete").Q[:, 1:]


def _split(design: Array, own: Margin, penalty: Array, centred: bool, by: Array) -> tuple[Array, Array]:
    """Combinations of the curves: those whose penalty is their sum of squares, and the polynomials at a like size."""
    k, free = design.shape[1], own.unpenalised.shape[1]
    allowed = _orthogonal_to(design.mean(axis=0)) if centred else np.eye(k)
    roughness, directions = (each[..., free - k :] for each in np.linalg.eigh(allowed.T @ penalty @ allowed))
    if roughness[0] < 1e-13 * roughness[-1]:  # chosen: within a few hundred roundings of singular
        raise too_bunched(k)
    bent = allowed @ directions / np.sqrt(roughness)
    polynomials = (own.unpenalised - own.unpenalised.mean(axis=0))[:, 1:] if centred else own.unpenalised
    size = np.sqrt(np.mean((by * design @ bent) ** 2) / np.mean((by * polynomials) ** 2, axis=0))
    return np.linalg.lstsq(design, polynomials * size)[0], bent


def _chosen(parts: list[Array], part: Array, design: Array) -> Array:
    if part >= len(parts):
        raise Refusal(f"this smooth has the parts 0 to {len(parts) - 1}")
    if not (combined := parts[int(part)]).shape[1]:
        raise Refusal("a cyclic smooth has no part 0, since all of it is penalised")
    if not part:
        return combined
    # A rotation leaves the prior as it is, and makes the weights nearly independent in the posterior.
    combined = combined @ np.linalg.eigh((columns := design @ combined).T @ columns).eigenvectors[:, ::-1]
    return combined * np.where(design[0] @ combined < 0, -1, 1)


def _learn_s(
    x: Array, y: Array, z: Array, k: Array, kind: Array, part: Array, centred: Array, by: Array
) -> tuple[Array, ...]:
    points, by = np.hsplit(_complete(np.column_stack([_points(x, y, z), by + 0 * x])), [-1])
    own = margin(points, int(k) or _USUAL_K[points.shape[1]], str(kind))
    design = curves_at(own.curves, points, str(kind))
    penalty = own.penalty * np.linalg.norm(design, np.inf) ** 2 / np.linalg.norm(own.penalty, 1)
    straight, bent = _split(design, own, penalty, bool(centred), by)
    if kind == "tp" and bent.shape[1] == 1:  # whose penalty is diagonal as it comes, so mgcv leaves its scale alone
        straight /= np.sqrt(np.mean((design @ straight) ** 2, axis=0))
    return _chosen([straight, bent], part, design), *own.curves


def _s(learnt: tuple[Array, ...], x: Array, y: Array, z: Array, _k: Array, kind: Array, *_others: Array) -> Array:
    return curves_at(_curves(learnt)[0], _points(x, y, z), str(kind)) @ learnt[0]


def _for_each(name: str, given: Array, points: Array) -> list[str]:
    if len(given) not in (1, points.shape[1]):
        raise Refusal(f"give one {name}, or one for each of the {points.shape[1]} variables")
    return list(map(str, np.broadcast_to(given, points.shape[1])))


def _learn_t2(x: Array, y: Array, z: Array, k: Array, kind: Array, part: Array, centred: Array) -> tuple[Array, ...]:
    """Wood, Scheipl and Faraway (2013): a part for each choice of the bent or the straight curves of each margin."""
    points = _complete(_points(x, y, z))
    sizes, kinds = list(map(float, _for_each("k", k, points))), _for_each("bs", kind, points)
    if not (np.isfinite(sizes).all() and all(map(float.is_integer, sizes)) and np.prod(sizes) <= _MOST_COLUMNS):
        raise Refusal(f"k must hold whole numbers whose product is at most {_MOST_COLUMNS:,}")
    curves, designs, halves = list[Array](), [], []
    for column, size, own_kind in zip(points.T[..., None], sizes, kinds, strict=True):
        curves += (own := margin(column, int(size), own_kind)).curves
        designs.append(design := curves_at(own.curves, column, own_kind))
        straight, bent = _split(design, own, own.penalty, centred=False, by=np.ones(()))
        halves.append([each / np.sqrt(np.mean((design @ each) ** 2)) for each in (bent, straight)])
    design = reduce(row_products, designs)
    *penalised, free = (reduce(np.kron, each[::-1]) for each in itertools.product(*halves[::-1]))
    scale = np.linalg.norm(design @ np.hstack([*penalised, free]), np.inf)
    free = free @ _orthogonal_to((design @ free).mean(axis=0)) if centred else free
    return _chosen([free, *(each / scale for each in penalised)], part, design), *curves


def _t2(learnt: tuple[Array, ...], x: Array, y: Array, z: Array, _k: Array, kind: Array, *_others: Array) -> Array:
    points = _points(x, y, z)
    margins = map(curves_at, _curves(learnt), points.T[..., None], _for_each("bs", kind, points))
    return reduce(row_products, margins) @ learnt[0]


_VARIABLES = (Argument("x"), Argument("y", default=0), Argument("z", default=0))
_PART = (whole_setting("part", 0, 7, default=1), Argument("centred", BINARY, default=1, setting=True))

SMOOTHS = (
    Function(
        "s_basis",
        (
            *_VARIABLES,
            whole_setting("k", 0, _MOST_COLUMNS, default=0),
            Argument("bs", takes="text", default="tp", setting=True),
            *_PART,
            Argument("scaled_by", default=1),
        ),
        "a part of mgcv's `s()`, as brms has it; `k = 0` is mgcv's choice",
        _s,
        core="k",
        batches=True,
        plain=True,
        learn=_learn_s,
        extrapolates=_beyond,
    ),
    Function(
        "t2_basis",
        (
            *_VARIABLES,
            Argument("k", core="m", scalar_fills=True, default=5),
            Argument("bs", core="n", scalar_fills=True, takes="text", default="cr"),
            *_PART,
        ),
        "a part of mgcv's `t2()`, as brms has it",
        _t2,
        core="k",
        batches=True,
        plain=True,
        learn=_learn_t2,
        extrapolates=_beyond,
    ),
)
