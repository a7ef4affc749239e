"""One short Gauss-Hermite rule for all the draws of a row's integral, where it is shown to suffice.

With many rows the draws differ little, and so do their integrands. A few nodes then do what takes `log_integral`
dozens or hundreds. They are used only where they give its answers for a sample of the draws.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bcm.numerics.arrays import Array
from bcm.numerics.quadrature import LogDensity, integral_about, located

_ORDERS = {1: (4, 6, 9, 14), 2: (4, 6, 9)}
"""By dimension, the nodes along each axis that are tried. In more, `log_integral` is too rough to check them by."""
_TOLERANCE = 1e-4
"""In the logarithm of each integral: as near as `log_integral` itself comes."""


class SharedRule(NamedTuple):
    centre: Array
    """As (row, coordinate)."""
    root: Array
    """Of the covariance, as (row, i, j)."""
    order: Array
    """The nodes that each row needs along each axis. It is 0 where no rule would do."""

    def at(self, rows: slice) -> "SharedRule":
        return SharedRule(self.centre[rows], self.root[rows], self.order[rows])

    def log_integral(self, log_density: LogDensity, order: int) -> Array:
        """As (row, draw). `log_density` is given points as (coordinate, row, 1)."""
        nodes, weights = hermegauss(order)
        log_weights, peak = np.log(weights) + nodes**2 / 2, log_density(self.centre.T[..., None])
        total = np.zeros(peak.shape)
        for at in map(list, itertools.product(range(order), repeat=self.centre.shape[1])):
            points = self.centre + self.root @ nodes[at]
            total += np.exp(log_density(points.T[..., None]) - peak + log_weights[at].sum())
        return peak + np.log(total * np.abs(np.linalg.det(self.root))[:, None])


@np.errstate(all="ignore")
def shared_rule(log_density: LogDensity, start: Array, scales: Array) -> SharedRule | None:
    """From a sample of the draws, given as to `log_integral` with cells as (row, draw)."""
    if len(start) not in _ORDERS:
        return None
    peak, root = located(log_density, start, scales)
    expected = integral_about(log_density, peak, root)
    covariance = np.einsum("ikrs,jkrs->rij", root, root) / root.shape[-1]
    variances, directions = np.linalg.eigh(np.nan_to_num(covariance))
    rule = SharedRule(peak.mean(axis=-1).T, directions * np.sqrt(variances)[:, None], np.zeros(len(expected), int))
    for order in _ORDERS[len(start)]:
        agrees = np.abs(rule.log_integral(log_density, order) - expected).max(axis=-1) < _TOLERANCE
        rule.order[agrees & (rule.order == 0)] = order
        if rule.order.all():
            break
    return rule
