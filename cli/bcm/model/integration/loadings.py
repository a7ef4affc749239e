"""Reading a mean, however it is spelt, as an offset plus linear maps of standard normal vectors."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.graph.building import picked, spread, times
from bcm.model.graph.nodes import Apply, Broadcast, Dim, Expr, Gather, Literal, Model, Ref, is_call
from bcm.model.graph.notation import written
from bcm.model.queries.linear_form import is_product, linear_groups, signed_terms
from bcm.numerics.arrays import Array


class Unsuited(Exception):
    """Says why the effects cannot be integrated out."""


class StandardVector(NamedTuple):
    """A standard normal vector: a parameter, or one row or column of one."""

    name: str
    dim: Dim
    axis: int | None = None
    position: int = 0

    @property
    def part(self) -> tuple[slice | int, ...]:
        """Its index in the parameter."""
        return () if self.axis is None else (*[slice(None)] * self.axis, self.position)


class Loading(NamedTuple):
    """`weight * known * map(scale * (root %*% source))`, where the map is an index, a matrix or neither.

    `known`, `codes` (from 0) and `matrix` are data; the others may depend on parameters.
    """

    source: StandardVector
    root: Expr | None = None
    scale: Expr | None = None
    codes: Array | None = None
    matrix: Array | None = None
    known: Array | None = None
    weight: Expr | None = None

    @property
    def is_mapped(self) -> bool:
        return self.codes is not None or self.matrix is not None


def by_source(model: Model, loadings: list[Loading]) -> dict[StandardVector, list[Loading]]:
    grouped: dict[StandardVector, list[Loading]] = {}
    for each in loadings:
        grouped.setdefault(each.source, []).append(each)
    for source, own in grouped.items():
        axes = {other.axis for other in grouped if other.name == source.name}
        if len(axes) > 1 or len({each.root for each in own}) > 1:
            raise Unsuited(f"'{model.shown(source.name)}' enters the mean in two unlike ways")
    return grouped


class LoadingReader:
    """Expressions that are linear in the `effects`, which are standard normal parameters."""

    def __init__(self, bound: Bound, effects: Collection[str]) -> None:
        self.bound, self.model, self.effects = bound, bound.model, set(effects)

    def involves(self, expr: Expr) -> bool:
        return bool(self.model.parameters_of(expr) & self.effects)

    def loadings(self, expr: Expr, part: tuple[int, int] | None = None) -> list[Loading]:
        """Of a vector, or of the `part` of a matrix: an axis, and the position that is fixed on it."""
        if not self.involves(expr):
            return []
        source = self.model.definition(expr)
        if len(source.dims) != 1 + bool(part):
            raise _not_linear(expr)
        if isinstance(source, Ref):
            axis, position = part or (None, 0)
            return [Loading(StandardVector(source.name, source.dims[int(axis == 0)], axis, position))]
        if isinstance(source, Gather):
            return self._indexed(source, part)
        if not isinstance(source, Apply):
            raise _not_linear(expr)
        name, operands = source.function.name, source.operands
        if signed := signed_terms(source):
            minus = Literal(expr.span, (), -1.0)
            sides = [(sign, self.loadings(term, part)) for sign, term in signed]
            return [each for sign, side in sides for each in (side if sign > 0 else self._scaled(side, minus))]
        if name == "t" and part:
            return self.loadings(operands[0], (1 - part[0], part[1]))
        effect, other = operands[0], operands[-1]
        effect, other = (effect, other) if self.involves(effect) else (other, effect)
        is_linear = is_product(source) and (effect,) in linear_groups(source) and not self.involves(other)
        if not is_linear or (name == "diag_pre_multiply" and effect is operands[0]):
            raise _not_linear(expr)
        if name == "%*%":
            return self._product(source, effect, other, part)
        if part and (len(other.dims) == 2 or (name == "diag_pre_multiply" and part[0] == 0)):
            other = picked(other, _position(expr, part[1]), part[0])
        return self._scaled(self.loadings(effect, part), formula("1 / x", x=other) if name == "/" else other)

    def offset(self, expr: Expr) -> Expr | None:
        """The value with the effects at 0, which may be a scalar. None if that is 0. Call `loadings` first."""
        if not self.involves(expr):
            return None if isinstance(expr, Literal) and expr.value == 0 else expr
        source = self.model.definition(expr)
        if isinstance(source, Ref):
            return None
        parts = [self.offset(operand) if self.involves(operand) else operand for operand in source.operands]
        name = source.function.name if isinstance(source, Apply) else ""
        if name in ("+", "-") and None in parts:
            return parts[0] or (parts[1] and (parts[1] if name == "+" else formula("-x", x=parts[1])))
        present = [part for part in parts if part]
        if len(present) < len(parts):
            return None
        if isinstance(source, Gather):
            return _indexed_offset(source, present[0])
        if signed_terms(source) or name in ("*", "/"):
            return replace(source, dims=max((part.dims for part in present), key=len), operands=tuple(present))
        filled = [spread(new, old.dims) for new, old in zip(present, source.operands, strict=True)]
        return replace(source, operands=tuple(filled))

    def _scaled(self, loadings: list[Loading], factor: Expr) -> list[Loading]:
        changed = []
        for each in loadings:
            if not (factor.dims and each.is_mapped):
                changed.append(each._replace(scale=times(each.scale, factor)))
            elif factor.is_data:
                changed.append(
                    each._replace(known=self.bound.value(factor) * (1 if each.known is None else each.known))
                )
            else:
                changed.append(each._replace(weight=times(each.weight, factor)))
        return changed

    def gathered(self, loadings: list[Loading], codes: Expr) -> list[Loading]:
        at = self.bound.value(codes).astype(np.intp) - 1
        return [
            each._replace(
                codes=each.codes[at] if each.codes is not None else None if each.is_mapped else at,
                matrix=None if each.matrix is None else each.matrix[at],
                known=None if each.known is None else each.known[at],
                weight=each.weight and picked(each.weight, codes),
            )
            for each in loadings
        ]

    def _indexed(self, expr: Gather, part: tuple[int, int] | None) -> list[Loading]:
        base, *codes = expr.operands
        mapped = [code for code in codes if code.dims]
        fixed = [
            (axis, int(self.bound.value(code)) - 1)
            for axis, code in zip(expr.axes, codes, strict=True)
            if not code.dims
        ]
        if len(mapped) > 1 or (part and part[0] == 0):
            raise _not_linear(expr)
        if part:
            fixed = [(1 - expr.axes[0], part[1])]
        loadings = self.loadings(base, fixed[0] if fixed else None)
        return self.gathered(loadings, mapped[0]) if mapped else loadings

    def _is_lower(self, matrix: Expr, transposed: bool) -> bool:
        """Whether the matrix, or its transpose, is a Cholesky factor with its rows scaled."""
        source = self.model.definition(matrix)
        if transposed:
            return is_call(source, "t") and self._is_lower(source.operands[0], False)
        if isinstance(source, Ref):
            return getattr(self.model.nodes[source.name], "structure", "") == "cholesky_factor_corr"
        if is_call(source, "diag_pre_multiply"):
            return self._is_lower(source.operands[1], False)
        return is_call(source, "cholesky_decompose")

    def _product(self, product: Apply, effect: Expr, other: Expr, part: tuple[int, int] | None) -> list[Loading]:
        side = product.operands.index(effect)
        if len(effect.dims) == 2:  # a few components are mixed, so each is taken by itself
            if part and part[0] != 1 - side:
                raise _not_linear(product)
            mixing = picked(other, _position(product, part[1]), part[0]) if part else other
            if len(mixing.dims) != 1 and (part or mixing.dims != effect.dims):
                raise _not_linear(product)
            axis, is_triangular = 1 - side if part else 1, self._is_lower(other, transposed=side == 0)
            return [
                loading
                for at in range(part[1] + 1 if part and is_triangular else self.bound.size(effect.dims[axis]))
                for multiplier in [picked(mixing, _position(product, at), len(mixing.dims) - 1)]
                for loading in self._scaled(self.loadings(effect, (axis, at)), multiplier)
            ]
        loadings = self.loadings(effect)
        if side == 0 or any(each.is_mapped for each in loadings):
            raise _not_linear(product)
        is_root = other.dims[0] == other.dims[1] and not any(
            each.root or (each.scale and each.scale.dims) for each in loadings
        )
        if not (is_root or other.is_data):
            raise _not_linear(product)
        return [
            each._replace(root=other) if is_root else each._replace(matrix=self.bound.value(other)) for each in loadings
        ]


def _indexed_offset(gather: Gather, base: Expr) -> Expr:
    """A mean that all levels share needs no index, which keeps it one column of the design."""
    codes = gather.operands[1:]
    if isinstance(base, Broadcast) and len(base.operands[0].dims) == 1 and len(gather.dims) == 1:
        axis = base.dims.index(base.operands[0].dims[0])
        if axis in gather.axes:
            return picked(base.operands[0], codes[gather.axes.index(axis)])
    base = base.operands[0] if isinstance(base, Broadcast) and not base.operands[0].dims else base
    return replace(gather, operands=(base, *codes)) if base.dims else base


def _position(near: Expr, at: int) -> Expr:
    return Literal(near.span, (), at + 1.0)


def _not_linear(expr: Expr) -> Unsuited:
    return Unsuited(f"{written(expr)} is not a sum of effects times coefficients")
