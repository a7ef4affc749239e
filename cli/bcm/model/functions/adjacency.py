"""The basis of an intrinsic autoregression: the eigenvectors of a map's Laplacian, less those that are level.

What is left sums to zero in each connected part, and its coefficients are independent (Rue and Held 2005, section 3.2).
"""

import numpy as np

from bcm.model.arguments import Argument
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

MOST_AREAS = 5000  # a chosen budget: the basis is then 200 MB


def _laplacian(weights: Array) -> Array:
    if len(weights) > MOST_AREAS:
        raise Refusal(f"this has {len(weights):,} areas, and {MOST_AREAS:,} is the most")
    weights = np.where(np.eye(len(weights), dtype=bool), 0, weights)  # an area's tie to itself changes nothing
    for is_bad, rule in (
        (~(np.isfinite(weights) & (weights >= 0)), "hold 0 or a positive weight for every pair"),
        (~np.isclose(weights, weights.T, atol=0), "be symmetric"),
    ):
        if is_bad.any():
            row, column = np.argwhere(is_bad)[0] + 1
            raise Refusal(f"an adjacency matrix must {rule}, and row {row}, column {column} breaks that")
    if not weights.any():
        raise Refusal("no two areas are neighbours here")
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)


def _learn_basis(weights: Array) -> tuple[Array]:
    """Kept with the fit, since eigenvectors are not unique."""
    from scipy.sparse.csgraph import connected_components

    laplacian = _laplacian(weights)
    parts = connected_components(laplacian != 0, return_labels=False)
    basis = np.linalg.eigh(laplacian)[1][:, parts:]
    return (np.where(np.diag(laplacian)[:, None] > 0, basis, 0),)  # an island's is 0, and not rounding


def _sds(basis: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("ak,ak->k", basis, _laplacian(weights) @ basis) ** -0.5)


_WEIGHTS = Argument("W", core="aa")
ICAR_BASIS = Function(
    "icar_basis", (_WEIGHTS,), "", lambda learnt, _: learnt[0], core="ak", batches=True, plain=True, learn=_learn_basis
)
ICAR_SDS = Function("icar_sd", (Argument("basis", core="ak"), _WEIGHTS), "", _sds, core="k", plain=True)
