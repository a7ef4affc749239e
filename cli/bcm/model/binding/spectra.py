"""The prior of an approximate Gaussian process's weights, and the check that its basis is large enough."""

from collections.abc import Iterator

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.functions.kernels import BASIS_SDS, GP_BASIS, HSGP_BASIS, Box, basis_points
from bcm.model.graph.editor import changed
from bcm.model.graph.expressions import Apply, Computed, Expr, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array

MOST_ERROR = 0.05
"""In the root mean square of the correlation, among pairs of points that are correlated."""
_CHECKED_POINTS = 150
"""A chosen budget, since every pair of them is compared."""


def with_spectra(bound: Bound) -> Bound:
    if not (calls := tuple(_calls(bound.model))):
        return bound
    spelt_out = bound.with_model(changed(bound.model, lambda e: _sds(bound, e) if e in calls else None))
    spelt_out.basis_sds = calls
    return spelt_out


def basis_cautions(bound: Bound, draws: Draws) -> Iterator[str]:
    """Compares the correlation that each basis gives with the kernel's own."""
    for call in bound.basis_sds:
        names = bound.model.parameters_of(call)
        typical = Evaluator(bound, {name: np.median(draws[name], axis=-1, keepdims=True) for name in names})
        basis, box = _basis_of(bound, call)
        points = basis_points(*map(bound.value, basis.operands[:2]))
        points = points[:, :: max(1, points.shape[1] // _CHECKED_POINTS)]
        etasq, reach = map(typical, call.operands[1:])
        functions = box.basis(points) * typical(_sds(bound, call))[:, 0] / np.sqrt(etasq)
        distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=0)
        exact = BASIS_SDS[call.function.name].correlation(distances, reach)
        gaps = functions @ functions.T - exact
        error = max(_rms(gaps[exact > MOST_ERROR]), _rms(np.diag(gaps)))
        if error > MOST_ERROR:
            # The edge pulls the variance down by about the correlation at twice the distance to it.
            margin = 2 * np.abs(box.edges - box.fitted).min()
            is_tight = BASIS_SDS[call.function.name].correlation(margin, reach) > 2 * error
            cure = "Raise boundary, and k in proportion" if is_tight else "Raise k"
            yield (
                f"the basis {written(call.operands[0])} is too small for the fitted process: "
                f"its correlations are off by {error:.2f}. {cure}"
            )


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _calls(model: Model) -> Iterator[Apply]:
    roots = [*map(model.ref, model.nodes), *model.inputs]
    return (expr for expr in model.reach(roots) if is_call(expr, *BASIS_SDS))


def _basis_of(bound: Bound, call: Expr) -> tuple[Apply, Box]:
    basis = bound.model.definition(call.operands[0])
    if not (isinstance(basis, Apply) and basis.function in (GP_BASIS, HSGP_BASIS)):
        raise SpecError("this must be a basis made by gp_basis(...)", call.operands[0].span)
    bound.value(basis)
    return basis, Box(*bound.learnt[basis.key])


def _sds(bound: Bound, call: Expr) -> Expr:
    assert isinstance(call, Apply)
    frequencies, (_, etasq, reach) = _basis_of(bound, call)[1].frequencies, call.operands
    squared = Computed(call.span, call.dims, "frequency_squared", np.sum(frequencies**2, axis=0), "of each function")
    dimensions = formula(str(len(frequencies)), w2=squared)
    # The floor keeps an sd from underflowing to 0, where it has no gradient.
    text = f"sqrt(etasq * ({BASIS_SDS[call.function.name].spectrum} + 1e-100))"
    return formula(text, w2=squared, d=dimensions, etasq=etasq, reach=reach)
