"""Leave-one-out conditionals of rows that are jointly normal (Burkner, Gabry and Vehtari 2021)."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.kriging import integration_of
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import stan_arguments
from bcm.model.evaluation.batches import affordable_groups, in_groups
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.latent import frozen
from bcm.model.graph.nodes import Factor
from bcm.model.integration.marginal_forms import ByRows
from bcm.model.queries.gaussian_processes import processes
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import cholesky, multiply, solve_lower


class Joint(NamedTuple):
    bound: Bound
    value: Expr
    mean: Expr
    root: Expr


def is_joint_over_rows(factor: Factor) -> bool:
    return factor.distribution.is_joint_normal and factor.value.dims == (ROWS,)


def joint_normal(bound: Bound, factor: Factor, conditional: bool) -> Joint | None:
    """The outcome as one normal vector: as it is written, or once its Gaussian processes are integrated out."""
    if is_joint_over_rows(factor):
        return Joint(bound, factor.value, *stan_arguments(factor))
    integration = None if conditional or not processes(bound.model) else integration_of(bound, factor.name)
    if integration and isinstance(integration.form, ByRows):
        (line,) = integration.form.factors
        return Joint(integration.whole, line.value, *line.arguments)
    return None


def conditionals(joint: Joint, draws: Draws, counted: Array) -> tuple[Array, Array, Array]:
    """y_i, and its mean and sd given all other y, each as (counted row, draw)."""
    bound, size = joint.bound, joint.bound.size(joint.value.dims[0])
    model, kept = bound.model, ~np.isnan(bound.value(frozen(bound.model.nodes, joint.value)))
    shared, needed = sorted(model.parameters_of(joint.root)), model.parameters_of(*joint[1:])
    found = np.empty((3, kept.sum(), Evaluator(bound, draws).draw_count))
    known = {name: draws[name] for name in needed}
    for members, part in in_groups(bound, known, shared, 2 * affordable_groups(size**2), size**2):
        evaluate = Evaluator(bound, part)
        root = evaluate(joint.root)
        if not kept.all():
            root = cholesky(multiply(root[kept], root[kept].swapaxes(0, 1)))
        inverse = solve_lower(root, np.eye(len(root))[..., None])
        precision = np.einsum("ijs,ijs->js", inverse, inverse)
        value = evaluate(joint.value)
        surprise = multiply(inverse.swapaxes(0, 1), multiply(inverse, (value - evaluate(joint.mean))[kept]))
        found[..., members] = np.broadcast_arrays(value[kept], value[kept] - surprise / precision, precision**-0.5)
    value, mean, sd = found[:, counted[kept]] if len(counted) == size else found
    return value, mean, sd
